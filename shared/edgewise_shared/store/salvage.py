"""A new store from all that can still be read in a damaged one. Each record has its own checksum."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from edgewise_shared.events import Event
from edgewise_shared.packing import DamagedRecord, pack, unpack
from edgewise_shared.snapshot import Status
from edgewise_shared.store.budget import BATCH_BYTES
from edgewise_shared.store.database import DEVICE_KEY, PARTS, RECORDS_PER_START, Record, Stream, records_between
from edgewise_shared.store.folder import STORE, make_private, set_store_aside
from edgewise_shared.store.pages import Row, scan_rows
from edgewise_shared.store.reader import Store
from edgewise_shared.store.thinning import StoredSpan, span_of

_DRAFT = "store.salvaged.db"
_SPARE_BYTES = 4 * BATCH_BYTES


class Salvage(NamedTuple):
    aside: Path
    saved: Counter[Stream]
    missing_snapshots: int
    had_room: bool
    """Otherwise the disk filled before all was copied."""


def salvage(folder: Path, known: Status, meanwhile: Callable[[], None] = lambda: None) -> Salvage:
    """Replace the folder's store, whose writer is closed. `known` is its last status, as far as other copies tell."""
    (folder / _DRAFT).unlink(missing_ok=True)
    with Store(folder / _DRAFT, create=True) as store:
        make_private(store.path)
        store.run("PRAGMA journal_mode = MEMORY")  # A draft that a crash breaks off is begun again.
        copy = _Copy(store, known)
        had_room = copy.fill(folder / STORE, meanwhile)
        missing = copy.tidy(meanwhile)
        saved = Counter({stream: store.history().count(stream) for stream in PARTS})
    aside = set_store_aside(folder)
    finish_salvage(folder)
    return Salvage(aside, saved, missing, had_room)


def finish_salvage(folder: Path) -> None:
    """The last step, which a crash may have left undone."""
    if (folder / _DRAFT).exists() and not (folder / STORE).exists():
        (folder / _DRAFT).rename(folder / STORE)


class _Copy:
    def __init__(self, store: Store, known: Status) -> None:
        self._store = store
        self._status = known
        self._graph: bytes | None = None

    def fill(self, damaged: Path, meanwhile: Callable[[], None]) -> bool:
        """Tell whether there was room for all."""
        rows = scan_rows(damaged)
        while (room := shutil.disk_usage(damaged.parent).free - _SPARE_BYTES) > 0:
            meanwhile()
            room = min(room // 2 + 1, 16 * BATCH_BYTES)
            with self._store.transaction():
                for row in rows:
                    with contextlib.suppress(DamagedRecord):
                        self._take(row)
                    room -= sum(len(value) for value in row if isinstance(value, bytes))
                    if room <= 0:
                        break
                else:
                    return True
        return False

    def _take(self, row: Row) -> None:
        """A row's table is told by its form."""
        match row:
            case [None, bytes(), bytes(packed), bytes() | None as graph]:
                if (status := unpack(packed, Status)).progress >= self._status.progress:
                    self._status = status
                self._graph = graph if graph and Record(0, (graph,)).is_sound else self._graph
            case [1, int(sequence), bytes(span), bytes(sums), bytes(graph)]:
                self._take_snapshot(Record(sequence, (span, sums, graph)))
            case [1, int(sequence), bytes(incident), int()]:
                self._insert("incidents", Record(sequence, (incident,)))
            case [1, int(sequence), bytes(packed)]:
                try:
                    unpack(packed, Event)
                except DamagedRecord:
                    self._insert("raw", Record(sequence, (packed,)))
                else:
                    self._insert("events", Record(sequence, (packed,)))

    def _take_snapshot(self, record: Record) -> None:
        """A deleted snapshot may turn up beside the merged one that took its number."""
        where = "FROM snapshots WHERE device = ? AND sequence = ?"
        rival = self._store.value(f"SELECT span {where}", DEVICE_KEY, record.sequence)
        if rival and record.is_sound and unpack(rival, StoredSpan).snapshots < span_of(record).snapshots:
            self._store.run(f"DELETE {where}", DEVICE_KEY, record.sequence)
        self._insert("snapshots", record)

    def _insert(self, stream: Stream, record: Record) -> None:
        expired = 0 if stream == "raw" else self._status.store.expired.get(stream, 0)
        last_start = max(self._status.store.newest.values(), default=2**62) // RECORDS_PER_START + 1
        if expired < record.sequence < (last_start + 1) * RECORDS_PER_START and record.is_sound:
            self._store.insert(DEVICE_KEY, stream, [record])

    def tidy(self, meanwhile: Callable[[], None]) -> int:
        """Delete snapshots that a merged one holds too, do the sums, and return how many snapshots are missing."""
        store, facts = self._store, self._status.store
        with store.transaction():
            device = (DEVICE_KEY, self._status.device, pack(self._status), self._graph)
            store.run("INSERT INTO devices VALUES (?, ?, ?, ?)", *device)
            covered, reach, later = 0, 0, 0
            for record in store.history().records_backwards("snapshots"):
                if later and records_between(record.sequence, later) < reach:
                    store.run("DELETE FROM snapshots WHERE device = ? AND sequence = ?", DEVICE_KEY, record.sequence)
                else:
                    later, reach = record.sequence, span_of(record).snapshots
                    covered += reach
                if record.sequence % 10_000 == 0:
                    meanwhile()
            for stream, parts in PARTS.items():
                size = " + ".join(f"length({part})" for part in parts)
                store.run(f"INSERT INTO usage SELECT ?, coalesce(sum({size}), 0) FROM {stream}", stream)
        return max(0, self._status.snapshots - facts.expired.get("snapshots", 0) % RECORDS_PER_START - covered)
