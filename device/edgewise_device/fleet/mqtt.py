"""Events, health and the latest graph, published from a thread of their own.

Events are read from the store, after the last one that the broker acknowledged. So an outage of any length, with
restarts in it, costs no memory and no event. Topics hold nothing that comes from the sensor.
"""

import contextlib
import itertools
import logging
import threading
from pathlib import Path

import msgspec

from edgewise_device.fleet.broker import Access, Connection, Message
from edgewise_device.fleet.settings import MqttSettings
from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.snapshot import Status
from edgewise_shared.store.reader import open_store

log = logging.getLogger("edgewise.mqtt")

_EVENTS_AT_ONCE = 100
_RETRY_SECONDS = (0.5, 1, 2, 4, 8, 15)
_GOODBYE_SECONDS = 5.0


class _Delivered(msgspec.Struct):
    """The last event that the broker has acknowledged."""

    device: str
    sequence: int


class Publisher:
    """Starts at once. `problem` says why the broker cannot be reached, while that is so."""

    def __init__(self, settings: MqttSettings, folder: Path, device: str) -> None:
        self.problem: str | None = None
        self._access = Access(settings)
        self._topic = settings.topic or f"edgewise/{device}"
        self._folder = folder
        self._delivered = self._recall(device)
        self._status: Status | None = None
        self._graph: Graph | None = None
        self._news = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._thread.start()

    def offer(self, status: Status, graph: Graph | None) -> None:
        """Only the newest offer is published."""
        self._status, self._graph = status, graph
        self._news.set()

    def look_for_events(self) -> None:
        self._news.set()

    def close(self) -> None:
        """Give the last messages a few seconds. Events that miss them go out after the next start."""
        self._closing.set()
        self._news.set()
        self._thread.join(_GOODBYE_SECONDS)

    def _run(self) -> None:
        failures = 0
        while True:
            try:
                will = Message(f"{self._topic}/online", b"false", retain=True)
                connection = Connection(self._access, f"edgewise{self._delivered.device[:15]}", will)
                try:
                    log.info("Publishing to %s under %s/.", self._access.host, self._topic)
                    self.problem, failures = None, 0
                    self._serve(connection, will)
                    return
                finally:
                    connection.drop()
            except OSError as error:
                problem = (
                    f"Cannot publish to {self._access.host}:{self._access.port}: {error.strerror or error}. "
                    "Events wait in the store. Check the broker and the [mqtt] settings."
                )
                if problem != self.problem:
                    log.warning("%s", problem)
                self.problem = problem
            if self._closing.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)]):
                return
            failures += 1

    def _serve(self, connection: Connection, will: Message) -> None:
        connection.publish([will._replace(payload=b"true")])
        sent_status = sent_graph = None
        while True:
            closing = self._closing.is_set()
            self._news.clear()
            self._send_events(connection)
            if (graph := self._graph) and graph is not sent_graph:
                connection.publish([self._message("graph", _summary(graph), retain=True)])
            if (status := self._status) and status is not sent_status:
                connection.publish([self._message("health", status, retain=True)])
            sent_status, sent_graph = status, graph
            if closing:
                connection.publish([will])
                connection.close()
                return
            while not self._news.wait(1.0) and not self._closing.is_set():
                connection.poll()

    def _send_events(self, connection: Connection) -> None:
        while events := self._undelivered():
            identity = {"device": self._delivered.device}
            connection.publish(
                self._message("events", identity | {"id": sequence} | msgspec.to_builtins(event), retain=False)
                for sequence, event in events
            )
            self._delivered.sequence = events[-1][0]
            self._remember(self._delivered)

    def _undelivered(self) -> list[tuple[int, Event]]:
        """A store that cannot be read has none for now: the service reports that, and replaces a damaged one."""
        with contextlib.suppress(EdgewiseError), open_store(self._folder) as store:
            return list(itertools.islice(store.history().events_after(self._delivered.sequence), _EVENTS_AT_ONCE))
        return []

    def _message(self, subject: str, content: object, *, retain: bool) -> Message:
        return Message(f"{self._topic}/{subject}", msgspec.json.encode(content), retain)

    def _recall(self, device: str) -> _Delivered:
        """The first time, events from before there was a broker count as delivered: they are no news."""
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            delivered = msgspec.json.decode((self._folder / "mqtt.json").read_bytes(), type=_Delivered)
            if delivered.device == device:
                return delivered
        with open_store(self._folder) as store:
            last = store.history().last_record("events")
        self._remember(delivered := _Delivered(device, last.sequence if last else 0))
        return delivered

    def _remember(self, delivered: _Delivered) -> None:
        with contextlib.suppress(OSError), replacing(self._folder / "mqtt.json") as file:
            file.write(msgspec.json.encode(delivered))


def _summary(graph: Graph) -> dict[str, object]:
    """Without the evidence and the links' shapes, which are bulky."""
    links = [
        {name: value for name, value in msgspec.structs.asdict(link).items() if name != "response"}
        for link in graph.links
    ]
    return {
        "channels": graph.channels,
        "samples": graph.samples,
        "ready": graph.ready,
        "links": links,
        "notes": graph.notes,
    }
