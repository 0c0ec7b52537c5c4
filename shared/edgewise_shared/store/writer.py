"""The device's end of the store: records gather in memory and go to the card in batches."""

import contextlib
import platform
import time
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from edgewise_shared.graph import Graph
from edgewise_shared.packing import DamagedRecord, pack
from edgewise_shared.snapshot import Status
from edgewise_shared.store.budget import BATCH_BYTES, DEFAULT_BUDGET_BYTES, DiskBudget
from edgewise_shared.store.database import (
    DEVICE_KEY,
    FORMAT_VERSION,
    PARTS,
    RECORDS_PER_START,
    DamagedStore,
    Record,
    StoreError,
    Stream,
)
from edgewise_shared.store.folder import CHECK_WANTED, STORE, make_private, read_identity, write_identity
from edgewise_shared.store.held import HeldRecords
from edgewise_shared.store.reader import History, Store
from edgewise_shared.store.records import without_traces

MAX_CHECKED_BYTES = 64 << 20
"""A larger store would take too long to check at every start. Its damage shows when it is met."""


class StoreWriter(HeldRecords):
    """Writes the store of a folder that the caller holds with `hold_folder`. One thread at a time may use it.

    Each opening counts a new start, durably and outside the store, before it numbers any record. So no sequence number
    comes twice, even if a power cut undoes commits or the store is set aside.

    Given the `status` to go on from, it leaves the opening to the first commit, and holds records until one succeeds.
    """

    def __init__(
        self, folder: Path, *, budget_bytes: int = DEFAULT_BUDGET_BYTES, name: str = "", status: Status | None = None
    ) -> None:
        super().__init__()
        self._folder = folder
        self._budget_bytes = budget_bytes
        self._identity = read_identity(folder)
        self._name = name or platform.node()
        self._budget: DiskBudget | None = None
        self.stores_graph = True
        """Otherwise commits leave the latest graph out, and that of the last snapshot stands in for it."""
        self.graph_bytes = 0
        """What the last commit wrote for it."""
        self.status = Status()
        """As last committed, also by an earlier run: the totals to go on from."""
        self._go_on_from(status or self.status)
        if status is None:
            try:
                self._open()
                self.commit(replace(self.status, rate=0.0, sensor_connected=False, problems=()))
            except BaseException:
                self.close()
                raise

    def _go_on_from(self, status: Status) -> None:
        self.status = status
        self.open_incidents = {incident.sample: incident for incident in status.open_incidents}
        self.status = self.stamped(status)

    def _open(self) -> DiskBudget:
        store = Store(self._folder / STORE, create=True, patience=1.0)
        try:
            make_private(store.path)
            self._check(store)
            self._budget = self._start(store)
        except BaseException:
            store.close()
            raise
        return self._budget

    def _check(self, store: Store) -> None:
        wanted = self._folder / CHECK_WANTED
        check = "integrity_check" if wanted.exists() else "quick_check"
        worth_checking = wanted.exists() or store.path.stat().st_size <= MAX_CHECKED_BYTES
        if worth_checking and store.value(f"PRAGMA {check}(1)") != "ok":
            raise DamagedStore(f"{store.path} is damaged.")
        wanted.unlink(missing_ok=True)

    def _start(self, store: Store) -> DiskBudget:
        try:
            histories = store.histories()
        except DamagedRecord as error:
            raise DamagedStore(f"{store.path} is damaged.") from error
        store.run("PRAGMA journal_mode = WAL")
        store.run("PRAGMA synchronous = FULL")
        store.run("PRAGMA secure_delete = OFF")  # Some builds would write every expired page again, as zeros.
        store.upgrade()
        for history in histories:
            self._take_up(history)
        newest = self.status.store.newest
        starts = max(self._identity.starts, max(newest.values(), default=0) // RECORDS_PER_START) + 1
        write_identity(self._folder, identity := replace(self._identity, starts=starts))
        self._identity = identity
        budget = DiskBudget(store, self._budget_bytes)
        if histories:
            self._make_room(budget, 0)
            budget.shrink_file()
        return budget

    def _take_up(self, history: History) -> None:
        """Go on from what the store holds, where that is further than what is known already."""
        if history.status.progress > self.status.progress:
            self._go_on_from(history.status)
        facts = self.status.store
        newest = {stream: max(history.newest(stream), facts.newest.get(stream, 0)) for stream in PARTS}
        expired = facts.expired
        if history.status.store.format == 1:  # It kept no note of what had expired.
            expired = {stream: max(0, history.oldest(stream) - 1) for stream in PARTS}
        self.status = replace(self.status, store=replace(facts, newest=newest, expired=expired))
        for sample, incident in self.open_incidents.items():
            if (whole := history.incident(sample)) and without_traces(whole) == incident:
                self.open_incidents[sample] = whole

    @property
    def due(self) -> bool:
        """Whether so much has gathered that it should be committed now."""
        return self.held_bytes.total() >= (self._budget.batch_bytes if self._budget else BATCH_BYTES)

    def stamped(self, status: Status) -> Status:
        """With all that the store fills in."""
        facts = self.status.store
        numbered = facts.newest.get("snapshots", 0) % RECORDS_PER_START
        return replace(
            status,
            device=self._identity.device,
            name=self._name,
            snapshots=numbered + self.dropped["snapshots"] + len(self.held["snapshots"]),
            open_incidents=tuple(map(without_traces, self.open_incidents.values())),
            store=replace(facts, format=FORMAT_VERSION),
            time=time.time(),
        )

    def commit(self, status: Status, graph: Graph | None = None) -> None:
        """Write all that is held, the status and the latest graph. After a `StoreError` the rest is still held."""
        self.graph, self.graph_bytes = graph or self.graph, 0
        try:
            budget = self._budget or self._open()
            self._commit_batch(budget, status)
            while self.held_bytes.total():
                self._commit_batch(budget, status)
        except StoreError:
            self.drop_excess()
            raise

    def _commit_batch(self, budget: DiskBudget, status: Status) -> None:
        """A transaction is kept small, as the write-ahead log must hold all of it."""
        batch = self._numbered(2 * budget.batch_bytes)
        sizes = {stream: sum(record.size for record in records) for stream, records in batch.items()}
        self._make_room(budget, sum(sizes.values()))
        status = self.stamped(status)
        newest = status.store.newest | {stream: records[-1].sequence for stream, records in batch.items()}
        budget.limit_log()
        with budget.store.transaction():
            self._write_status(budget.store, status)
            self._write_graph(budget.store)
            for stream, records in batch.items():
                budget.store.insert(DEVICE_KEY, stream, records)
                budget.charge(stream, sizes[stream])
            facts = replace(
                status.store,
                commits=status.store.commits + 1,
                newest=newest,
                full_detail_samples=budget.full_detail_samples(),
            )
            self._write_status(budget.store, status := replace(status, store=facts))
        self.status = status
        for stream, records in batch.items():
            self.release(stream, len(records))
            del self.dropped[stream]

    def _numbered(self, room: int) -> dict[Stream, list[Record]]:
        batch: dict[Stream, list[Record]] = {}
        for stream, held in self.held.items():
            count = self.status.store.newest.get(stream, 0) % RECORDS_PER_START + self.dropped[stream]
            for sequence, parts in enumerate(held, self._identity.starts * RECORDS_PER_START + count + 1):
                if room <= 0:
                    return batch
                batch.setdefault(stream, []).append(record := Record(sequence, parts))
                room -= record.size
        return batch

    def _make_room(self, budget: DiskBudget, size: int) -> None:
        while budget.lacks_room(size):
            budget.limit_log()
            with budget.store.transaction():
                expired = dict(self.status.store.expired)
                if not budget.free_some(expired):
                    return
                if expired != self.status.store.expired:
                    stored = budget.store.history().status
                    self._write_status(budget.store, replace(stored, store=replace(stored.store, expired=expired)))
            self.status = replace(self.status, store=replace(self.status.store, expired=expired))

    def _write_status(self, store: Store, status: Status) -> None:
        """The identity is set apart, or each commit would write its index too."""
        store.run(
            "INSERT INTO devices VALUES (?, ?, ?, NULL) ON CONFLICT (key) DO UPDATE SET status = excluded.status",
            *(DEVICE_KEY, self._identity.device, pack(status)),
        )
        store.run("UPDATE devices SET identity = ? WHERE identity != ?", self._identity.device, self._identity.device)

    def _write_graph(self, store: Store) -> None:
        """Any change to the device's row writes its graph again, so an old one would cost as much as a new one."""
        if self.graph:
            packed = pack(self.graph) if self.stores_graph else None
            store.run("UPDATE devices SET graph = ?", packed)
            self.graph_bytes += len(packed or b"")

    def close(self) -> None:
        """Commit first: this does not. A later commit opens the store again."""
        if budget := self._budget:
            self._budget = None
            with contextlib.suppress(
                StoreError
            ):  # Without a log, the file can be copied alone and needs no write access.
                budget.store.run("PRAGMA journal_mode = DELETE")
            budget.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
