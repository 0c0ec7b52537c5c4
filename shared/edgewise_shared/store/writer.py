"""The device's end of the store: records gather in memory and go to the card in batches."""

import contextlib
import platform
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import msgspec
import numpy as np

from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.packing import DamagedRecord, pack, unpack
from edgewise_shared.snapshot import RawSamples, Snapshot, Status, StoreFacts
from edgewise_shared.store.budget import DEFAULT_BUDGET_BYTES, DiskBudget
from edgewise_shared.store.database import (
    FORMAT_VERSION,
    PARTS,
    RECORDS_PER_START,
    DamagedStore,
    Database,
    Record,
    StoreError,
    Stream,
)
from edgewise_shared.store.folder import CHECK_WANTED, COMMIT_WANTED, STORE, read_identity, write_identity
from edgewise_shared.store.records import pack_past_graph, pack_raw, without_traces

COMMIT_SECONDS = 30.0
WANTED_COMMIT_SECONDS = 0.25
"""The least time between two commits that readers ask for."""
RETRY_SECONDS = 5.0
MAX_HELD_BYTES = 8 << 20
"""For each stream, while commits fail. Past it the oldest records go."""
RAW_RECORD_BYTES = 128 << 10
MAX_CHECKED_BYTES = 64 << 20
"""A larger store would take too long to check at every start. Its damage shows when it is met."""
_KEY = 1


class StoreWriter:
    """Writes the store of a folder that the caller holds with `hold_folder`. One thread at a time may use it.

    Each writer counts a new start, durably and outside the store, before it numbers any record. So no sequence number
    comes twice, even if a power cut undoes commits or the store is set aside.
    """

    def __init__(self, folder: Path, *, budget_bytes: int = DEFAULT_BUDGET_BYTES, name: str = "") -> None:
        self._folder = folder
        self._name = name or platform.node()
        self._held: dict[Stream, deque[Record]] = {stream: deque() for stream in PARTS}
        self._held_bytes = dict.fromkeys(PARTS, 0)
        self._raw: list[RawSamples] = []
        self._raw_bytes = 0
        self._graph: Graph | None = None
        self._packed: tuple[Graph, bytes] | None = None
        self._attempted = time.monotonic()
        self._failed = False
        self.status = Status()
        """As last committed, also by an earlier run: the totals to go on from."""
        self._database = Database(folder / STORE, create=True, patience=1.0)
        try:
            self._check()
            self._budget = DiskBudget(self._database, budget_bytes)
            self._start()
        except BaseException:
            self._database.close()
            raise

    def _check(self) -> None:
        database, wanted = self._database, self._folder / CHECK_WANTED
        worth_checking = wanted.exists() or database.path.stat().st_size <= MAX_CHECKED_BYTES
        if worth_checking and database.value("PRAGMA quick_check(1)") != "ok":
            raise DamagedStore(f"{database.path} is damaged.")
        wanted.unlink(missing_ok=True)
        if (packed := database.value("SELECT status FROM devices")) is not None:
            try:
                self.status = unpack(packed, Status)
            except DamagedRecord as error:
                raise DamagedStore(f"{database.path} is damaged.") from error

    def _start(self) -> None:
        database = self._database
        database.run("PRAGMA journal_mode = WAL")
        database.run("PRAGMA synchronous = FULL")
        database.run("PRAGMA secure_delete = OFF")  # Some builds would write every expired page again, as zeros.
        database.upgrade()
        self.open_incidents = {incident.sample: incident for incident in self.status.open_incidents}
        last = {
            stream: database.value(f"SELECT max(sequence) FROM {stream} WHERE device = ?", _KEY) or 0
            for stream in PARTS
        }
        identity = read_identity(self._folder)
        starts = max(identity.starts, max(last.values()) // RECORDS_PER_START) + 1
        write_identity(self._folder, msgspec.structs.replace(identity, starts=starts))
        self._device = identity.device
        self._last = {stream: starts * RECORDS_PER_START + last[stream] % RECORDS_PER_START for stream in PARTS}
        self.commit(msgspec.structs.replace(self.status, rate=0.0, sensor_connected=False, problems=()))
        self._budget.shrink_file()

    def add_snapshot(self, snapshot: Snapshot) -> None:
        if self._packed is None or self._packed[0] is not snapshot.graph:  # A busy service repeats its graph.
            self._packed = snapshot.graph, pack_past_graph(snapshot.graph)
        self._hold("snapshots", (pack(snapshot.span), pack(snapshot.sums, numeric=True), self._packed[1]))
        self._graph = snapshot.graph

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self._hold("events", (pack(event),))

    def add_incidents(self, incidents: Iterable[Incident]) -> None:
        """Each replaces any earlier copy with the same `sample`."""
        for incident in incidents:
            self._hold("incidents", (pack(incident),))
            self.open_incidents[incident.sample] = without_traces(incident)
            if incident.end is not None:
                del self.open_incidents[incident.sample]

    def add_raw(self, raw: RawSamples) -> None:
        """Blocks of any size are welcome, and must not be changed afterwards."""
        if not raw.samples.size:
            return
        if self._raw:
            last = self._raw[-1]
            if raw.gap or raw.channels != last.channels or raw.first_sample != last.first_sample + len(last.samples):
                self._seal_raw()
        self._raw.append(raw)
        self._raw_bytes += raw.samples.nbytes
        if self._raw_bytes >= RAW_RECORD_BYTES:
            self._seal_raw()

    def take_over(self, old: StoreWriter) -> None:
        """Take the records that the writer of a damaged store still holds."""
        old._seal_raw()
        self.open_incidents = old.open_incidents
        for stream, records in old._held.items():
            for record in records:
                self._hold(stream, record.parts)

    def _seal_raw(self) -> None:
        if not self._raw:
            return
        first, samples = self._raw[0], np.concatenate([raw.samples for raw in self._raw])
        self._raw, self._raw_bytes = [], 0
        start, gap = first.first_sample, first.gap
        for piece in np.array_split(samples, max(1, samples.nbytes // RAW_RECORD_BYTES)):
            self._hold("raw", (pack_raw(RawSamples(first.channels, start, piece, gap)),))
            start, gap = start + len(piece), False

    def _hold(self, stream: Stream, parts: tuple[bytes, ...]) -> None:
        self._last[stream] += 1
        record = Record(self._last[stream], parts)
        self._held[stream].append(record)
        self._held_bytes[stream] += record.size
        while self._failed and self._held_bytes[stream] > MAX_HELD_BYTES and len(self._held[stream]) > 1:
            self._held_bytes[stream] -= self._held[stream].popleft().size

    @property
    def due(self) -> bool:
        """Whether to commit now: it is time, much has gathered, or a reader is waiting. Ask five times a second."""
        waited = time.monotonic() - self._attempted
        if self._failed:
            return waited >= RETRY_SECONDS
        if waited >= COMMIT_SECONDS or sum(self._held_bytes.values()) >= self._budget.batch_bytes:
            return True
        return waited >= WANTED_COMMIT_SECONDS and (self._folder / COMMIT_WANTED).exists()

    def commit(self, status: Status, graph: Graph | None = None) -> None:
        """Write all that is held, the status and the latest graph, at once. After a `StoreError` all is still held."""
        self._seal_raw()
        self._graph = graph or self._graph
        snapshots = self._last["snapshots"] % RECORDS_PER_START
        status = msgspec.structs.replace(
            status,
            device=self._device,
            name=self._name,
            snapshots=snapshots,
            time=time.time(),
            open_incidents=tuple(self.open_incidents.values()),
            store=StoreFacts(format=FORMAT_VERSION),
        )
        self._failed = True
        try:
            self._budget.limit_log()
            with self._database.transaction():
                self._write(status)
        finally:
            self._attempted = time.monotonic()
        self.status, self._graph, self._failed = status, None, False
        for stream in PARTS:
            self._held[stream].clear()
            self._held_bytes[stream] = 0
        with contextlib.suppress(OSError):
            (self._folder / COMMIT_WANTED).unlink()

    def _write(self, status: Status) -> None:
        self._database.run(
            "INSERT INTO devices VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE"
            " SET identity = excluded.identity, status = excluded.status, graph = coalesce(excluded.graph, graph)",
            *(_KEY, self._device, pack(status), self._graph and pack(self._graph)),
        )
        for stream, records in self._held.items():
            if records:
                self._database.insert(_KEY, stream, records)
                self._budget.charge(stream, self._held_bytes[stream])
        self._budget.expire()

    def close(self) -> None:
        """Commit first: this does not."""
        with contextlib.suppress(StoreError):  # Without a log, the file can be copied alone, and read by any user.
            self._database.run("PRAGMA journal_mode = DELETE")
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
