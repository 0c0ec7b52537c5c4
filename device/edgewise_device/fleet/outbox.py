"""The events and incidents in the store that the broker has not acknowledged yet.

An outage of any length, with restarts in it, therefore costs no memory and loses none of them.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.store.reader import History, open_store

_AT_ONCE = 100
_INCIDENTS_REMEMBERED = 200

type Send = Callable[[list[dict[str, Any]]], None]
"""Returns once the broker has acknowledged them all, and raises otherwise."""


class _Delivered(msgspec.Struct):
    device: str
    sequence: int
    """Of the last event."""
    incident_sequence: int = 0
    closed: dict[int, bool] = {}
    """For the latest incidents, by sample: whether the broker has heard of their end."""


class Outbox:
    def __init__(self, folder: Path, device: str) -> None:
        """The first time, what was stored before there was a broker is no news, except an incident that is open."""
        self._folder, self._file = folder, folder / "mqtt.json"
        with contextlib.suppress(OSError, ValueError):
            self._delivered = msgspec.json.decode(self._file.read_bytes(), type=_Delivered)
            if self._delivered.device == device:
                return
        with open_store(folder) as store:
            history = store.history()
            still_open = (sequence - 1 for sequence, incident in history.incidents_after(0) if incident.end is None)
            known = next(still_open, history.newest("incidents"))
            self._delivered = _Delivered(device, history.newest("events"), known)
        self._remember()

    def send_events(self, send: Send) -> None:
        while events := self._read(lambda history: history.events_after(self._delivered.sequence)):
            send([self._payload(sequence, event) for sequence, event in events])
            self._delivered.sequence = events[-1][0]
            self._remember()

    def send_incidents(self, send: Send) -> None:
        """The store keeps only the newest copy. One that is over by then is still announced as opened, then closed."""
        while incidents := self._read(lambda history: history.incidents_after(self._delivered.incident_sequence)):
            closed, payloads = dict(self._delivered.closed), []
            for sequence, incident in incidents:
                was_closed = closed.pop(incident.sample, None)
                closed[incident.sample] = incident.end is not None
                steps = ["opened"] * (was_closed is None) + ["closed"] * (closed[incident.sample] and not was_closed)
                facts = self._payload(sequence, incident)
                del facts["traces"]
                payloads += [{"event_type": step} | facts for step in steps or ["changed"]]
            send(payloads)
            self._delivered.incident_sequence = incidents[-1][0]
            self._delivered.closed = dict(list(closed.items())[-_INCIDENTS_REMEMBERED:])
            self._remember()

    def _payload(self, sequence: int, record: msgspec.Struct) -> dict[str, Any]:
        return {"device": self._delivered.device, "id": sequence, **msgspec.to_builtins(record)}

    def _read[Record](self, records: Callable[[History], Iterator[Record]]) -> list[Record]:
        """A store that cannot be read has none for now: the service reports that, and replaces a damaged one."""
        with contextlib.suppress(EdgewiseError), open_store(self._folder) as store:
            return list(itertools.islice(records(store.history()), _AT_ONCE))
        return []

    def _remember(self) -> None:
        with contextlib.suppress(OSError), replacing(self._file) as file:
            file.write(msgspec.json.encode(self._delivered))
