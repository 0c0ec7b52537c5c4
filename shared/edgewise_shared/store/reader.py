"""Reading an archive or a device's store. Reads go a page of records at a time, so memory and locks stay small."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.packing import DamagedRecord, unpack
from edgewise_shared.snapshot import RawSamples, Span, Status
from edgewise_shared.store.database import PARTS, DamagedStore, Database, Record, Stream
from edgewise_shared.store.folder import STORE
from edgewise_shared.store.records import unpack_raw
from edgewise_shared.window_sums import WindowSums

_PAGE_BYTES = 1 << 20


def is_store(path: Path) -> bool:
    """Whether `path` is for `open_store`, rather than a recording."""
    try:
        if not path.is_file():
            return (path / STORE).is_file()
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError:
        return False


def open_store(path: Path | str) -> Store:
    """Open an archive or a state folder for reading, in a `with` statement."""
    path = Path(path)
    if path.is_dir():
        if not (path / STORE).exists():
            raise EdgewiseError(f"{path} holds no store. Name the --state folder of 'edgewise-device run'.")
        return Store(path / STORE)
    if not path.exists():
        raise EdgewiseError(f"{path} does not exist. Make an archive with 'edgewise pull DEVICE ARCHIVE'.")
    return Store(path)


class Store(Database):
    def histories(self) -> list[History]:
        """One for each device, in the order of their first pulls."""
        return [History(self, key) for (key,) in self.run("SELECT key FROM devices ORDER BY key")]

    def history(self, device: str | None = None) -> History:
        """That of the only device, or of the one with this name or this start of an identity."""
        histories = self.histories()
        if not histories:
            raise EdgewiseError(f"{self.path} holds nothing yet. Fill it with 'edgewise pull'.")
        matches = [history for history in histories if device in (None, history.status.name)] or [
            history for history in histories if history.status.device.startswith(device or "")
        ]
        if len(matches) != 1:
            known = ", ".join(history.status.label for history in histories)
            raise SettingError(f"Choose one device of {self.path} with --device: {known}.")
        return matches[0]


class History:
    """What one device recorded, oldest first. `gap` is also set after records that expired before they were pulled."""

    def __init__(self, store: Store, key: int) -> None:
        self._store = store
        self.key = key
        self.status = self._unpack(store.value("SELECT status FROM devices WHERE key = ?", key), Status)
        """As of the last commit, or in an archive the last pull."""

    def latest_graph(self) -> Graph | None:
        """With exact evidence and the links' shapes, which past graphs lack. A running device may have only those."""
        packed = self._store.value("SELECT graph FROM devices WHERE key = ?", self.key)
        return self.graph(self.newest("snapshots")) if packed is None else self._unpack(packed, Graph)

    def count(self, stream: Stream = "snapshots") -> int:
        return self._aggregate("count(*)", stream)

    def numbered_spans(self) -> Iterator[tuple[int, Span]]:
        """Each snapshot's sequence number and span: quick to go through, to choose which `graph` or `sums` to read."""
        return ((row[0], span) for span, row in self._snapshot_rows())

    def graph(self, sequence: int) -> Graph | None:
        """None if that snapshot has expired meanwhile."""
        return self._part(sequence, "graph", Graph)

    def sums(self, sequence: int) -> WindowSums | None:
        """None if that snapshot has expired meanwhile."""
        return self._part(sequence, "sums", WindowSums)

    def windows(self) -> Iterator[tuple[Span, WindowSums]]:
        return ((span, self._unpack(row[2], WindowSums)) for span, row in self._snapshot_rows("sums"))

    def events(self, last: int | None = None) -> Iterator[Event]:
        query = "SELECT sequence FROM events WHERE device = ? ORDER BY sequence DESC LIMIT 1 OFFSET ?"
        after = 0 if last is None else self._store.value(query, self.key, last) or 0
        return (event for _, event in self.events_after(after))

    def events_after(self, sequence: int) -> Iterator[tuple[int, Event]]:
        """Each with its sequence number, from which a later call can go on. A damaged one does not hold up the rest."""
        records = self.records("events", sequence)
        return ((record.sequence, self._unpack(record.parts[0], Event)) for record in records if record.is_sound)

    def incidents(self, last: int | None = None) -> Iterator[Incident]:
        """The newest copy of each, in the order in which they were raised. `last` never leaves out an open one."""
        if "incidents" not in self._store.streams:
            return
        query = "SELECT sample FROM incidents WHERE device = ? ORDER BY sample DESC LIMIT ?"
        samples = {sample for (sample,) in self._store.run(query, self.key, -1 if last is None else last)}
        for sample in sorted(samples | {incident.sample for incident in self.status.open_incidents}):
            if incident := self.incident(sample):
                yield incident

    def incident(self, sample: int) -> Incident | None:
        """The one that was raised at this sample, unless it is damaged."""
        packed = self._store.value("SELECT incident FROM incidents WHERE device = ? AND sample = ?", self.key, sample)
        return self._unpack(packed, Incident) if Record(0, (packed,)).is_sound else None

    def incidents_after(self, sequence: int) -> Iterator[tuple[int, Incident]]:
        """Those that were raised or changed since, each with the sequence number from which a later call can go on."""
        records = self.records("incidents", sequence)
        return ((record.sequence, self._unpack(record.parts[0], Incident)) for record in records if record.is_sound)

    def raw(self, since: int = 0) -> Iterator[RawSamples]:
        """The raw samples, from the block that holds the sample `since`. An archive has them only from `pull --raw`."""
        expected, after = None, 0
        for record in self.records_backwards("raw") if since else ():
            if unpack_raw(record.parts[0]).end_sample <= since:
                after = record.sequence
                break
        for _, block in self._rows("raw", ("block",), after):
            raw = unpack_raw(block)
            yield raw if expected in (None, raw.first_sample) else msgspec.structs.replace(raw, gap=True)
            expected = raw.end_sample

    def records(self, stream: Stream, after: int = 0) -> Iterator[Record]:
        """Still packed, as the link carries them."""
        return (Record(row[0], row[1:]) for row in self._rows(stream, PARTS[stream], after))

    def records_backwards(self, stream: Stream) -> Iterator[Record]:
        query = f"SELECT max(sequence) FROM {stream} WHERE device = ? AND sequence < ?"
        sequence = self.newest(stream)
        while sequence:
            yield next(self.records(stream, sequence - 1))
            sequence = self._store.value(query, self.key, sequence)

    def oldest(self, stream: Stream) -> int:
        """The lowest sequence number, or 0."""
        return self._aggregate("min(sequence)", stream)

    def newest(self, stream: Stream) -> int:
        """The highest sequence number, or 0."""
        return self._aggregate("max(sequence)", stream)

    def last_record(self, stream: Stream) -> Record | None:
        return next(self.records(stream, self.newest(stream) - 1), None)

    def _aggregate(self, expression: str, stream: Stream) -> int:
        if stream not in self._store.streams:
            return 0
        return int(self._store.value(f"SELECT {expression} FROM {stream} WHERE device = ?", self.key) or 0)

    def _part[Value](self, sequence: int, part: str, kind: type[Value]) -> Value | None:
        packed = self._store.value(
            f"SELECT {part} FROM snapshots WHERE device = ? AND sequence = ?", self.key, sequence
        )
        return None if packed is None else self._unpack(packed, kind)

    def _snapshot_rows(self, *parts: str) -> Iterator[tuple[Span, Any]]:
        expected = None
        for row in self._rows("snapshots", ("span", *parts)):
            span = self._unpack(row[1], Span)
            yield span if expected in (None, span.first_sample) else msgspec.structs.replace(span, gap=True), row
            expected = span.end_sample

    def _rows(self, stream: Stream, parts: tuple[str, ...], after: int = 0) -> Iterator[Any]:
        columns = ", ".join(f"CAST({part} AS BLOB)" for part in parts)
        query = f"SELECT sequence, {columns} FROM {stream} WHERE device = ? AND sequence > ? ORDER BY sequence LIMIT ?"
        limit = 1
        while stream in self._store.streams and (rows := self._store.run(query, self.key, after, limit)):
            if not all(type(row[0]) is int and row[0] > after and None not in row for row in rows):
                raise DamagedStore(f"{self._store.path} is damaged. Use a backup, or pull into a new archive.")
            yield from rows
            after = rows[-1][0]
            limit = min(4 * limit, 1024, 1 + _PAGE_BYTES // (1 + sum(map(len, rows[-1][1:]))))

    def _unpack[Value](self, packed: bytes, kind: type[Value]) -> Value:
        try:
            return unpack(packed, kind)
        except DamagedRecord as error:
            raise DamagedRecord(f"{self._store.path}: {error} Use a backup, or pull into a new archive.") from error
