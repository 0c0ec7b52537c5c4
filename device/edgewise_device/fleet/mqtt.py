"""Incidents, events, health and the latest graph, published from a thread of their own.

Topics hold nothing that comes from the sensor.
"""

import contextlib
import logging
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from edgewise_device.fleet.broker import Access, Connection, Denied, Message, connect
from edgewise_device.fleet.home_assistant import discovery
from edgewise_device.fleet.mqtt_settings import MqttSettings
from edgewise_device.fleet.outbox import Outbox
from edgewise_shared.graph import Graph
from edgewise_shared.snapshot import Status
from edgewise_shared.store.reader import open_store

log = logging.getLogger("edgewise.mqtt")

_RETRY_SECONDS = (0.5, 1, 2, 4, 8, 15)
_GOODBYE_SECONDS = 5.0


class Publisher:
    """Starts at once. `problem` says why the broker cannot be reached or refuses messages, while that is so."""

    def __init__(self, settings: MqttSettings, folder: Path, device: str) -> None:
        self.problem: str | None = None
        self._access = Access(settings)
        self._topic = settings.topic or f"edgewise/{device}"
        self._client_id = f"edgewise{device[:15]}"
        self._outbox = Outbox(folder, device)
        self._announcement = None
        if settings.home_assistant:
            with open_store(folder) as store:
                payload = msgspec.json.encode(discovery(self._topic, device, store.history().status.name))
            self._announcement = Message(f"{settings.home_assistant}/device/{device}/config", payload, retain=True)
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
                connection = connect(self._access, self._client_id, will)
                try:
                    log.info("Publishing to %s under %s/.", self._access.host, self._topic)
                    failures = 0
                    self._announce(connection)
                    self._serve(connection)
                    return
                finally:
                    connection.drop()
            except OSError as error:
                self._complain(error.strerror or error)
            if self._closing.wait(_RETRY_SECONDS[min(failures, len(_RETRY_SECONDS) - 1)]):
                return
            failures += 1

    def _complain(self, cause: object) -> None:
        problem = (
            f"Cannot publish to {self._access.host}:{self._access.port}: {cause}. "
            "Events wait in the store. Check the broker and the [mqtt] settings."
        )
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem

    def _announce(self, connection: Connection) -> None:
        """Many accounts may write only their own topics, and some brokers hang up on them. So a failure is final."""
        announcement, self._announcement = self._announcement, None
        if announcement:
            try:
                connection.publish([announcement])
                self._announcement = announcement
            except Denied as error:
                log.warning("Home Assistant will not find this device, since the broker refuses: %s.", error)

    def _serve(self, connection: Connection) -> None:
        """A topic that is refused holds up no other, and is tried again with each report."""
        retained: dict[str, object] = {}
        denials: list[Denied] = []

        def publish(subject: str, contents: Iterable[object], retain: bool = False) -> None:
            connection.publish(Message(f"{self._topic}/{subject}", msgspec.json.encode(c), retain) for c in contents)

        @contextlib.contextmanager
        def noting_denial() -> Iterator[None]:
            try:
                yield
            except Denied as denial:
                denials.append(denial)

        def retain(subject: str, value: object) -> None:
            if value is not None and value is not retained.get(subject):
                with noting_denial():
                    publish(subject, [_summary(value) if isinstance(value, Graph) else value], retain=True)
                    retained[subject] = value

        while True:
            closing = self._closing.is_set()
            self._news.clear()
            retain("online", True)
            retain("health", self._status)
            with noting_denial():
                self._outbox.send_incidents(lambda payloads: publish("incidents", payloads))
            with noting_denial():
                self._outbox.send_events(lambda payloads: publish("events", payloads))
            retain("graph", self._graph)
            if denials:
                self._complain(denials[0])
            else:
                self.problem = None
            denials.clear()
            if closing:
                retain("online", False)
                connection.close()
                return
            while not self._news.wait(1.0) and not self._closing.is_set():
                connection.poll()


def _summary(graph: Graph) -> dict[str, object]:
    """Without the evidence and the links' curves, which are bulky."""
    fields = "channels", "samples", "ready", "period_s", "notes", "hidden_causes"
    links = [link.facts(graph.period_s) | {"effect": link.effect(graph.period_s)} for link in graph.links]
    return {name: getattr(graph, name) for name in fields} | {"links": links}
