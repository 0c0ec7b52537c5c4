"""The service's hold on its store: when records go to the card, also through a full disk and through damage."""

import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from edgewise_device.service.full_disk import is_full, keep_reserve, release_reserve, shrink_in_memory
from edgewise_device.service.raw_samples import RawKeeper
from edgewise_device.service.recovery import keep_copies, recover
from edgewise_device.service.systemd import notify
from edgewise_device.service.wear import (
    COMMIT_SECONDS,
    EARLY_COMMITS_A_DAY,
    GRAPH_BYTES_A_DAY,
    INCIDENT_BYTES_A_DAY,
    Allowance,
)
from edgewise_shared.events import Event, EventType
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.packing import DamagedRecord, pack, unpack
from edgewise_shared.snapshot import Snapshot, Status
from edgewise_shared.store import spool
from edgewise_shared.store.database import DamagedStore, StoreError, Stream, counted
from edgewise_shared.store.folder import CHECK_WANTED, STORE
from edgewise_shared.store.salvage import salvage
from edgewise_shared.store.writer import StoreWriter

log = logging.getLogger("edgewise.service")

SPOOL_SECONDS = 1.0
"""A service that is killed loses about this much."""
GRAPH_SECONDS = 30.0
"""For readers who may not ask."""
WISH_SECONDS = 0.1
ALERT_SECONDS = 5.0
RETRY_SECONDS = 5.0
"""After a failed commit. It doubles up to the usual interval, since a failed commit wears the card too."""
EARLY_COMMITS = 200
BURST_BYTES = 5e6
_LEFT_FOR_OTHERS = {"commit": 0.7, "pull": 0.3, "raw": 0.3, "events": 0.15, "incidents": 0.0}
"""For each reason to commit early, the share of the allowance that it must leave to more urgent ones."""


class Sources(NamedTuple):
    """Where the journal gets the state of this moment."""

    status: Callable[[], Status]
    graph: Callable[[], Graph | None]
    open_window: Callable[[], Snapshot | None]
    queued: Callable[[], int] = lambda: 0


class Journal:
    """Add records to `writer` and samples to `raw`, and call `tend` five times a second."""

    def __init__(self, folder: Path, disk_mb: int, keep_samples: bool | None = None) -> None:
        self._folder = folder
        self._budget_bytes = disk_mb * 1_000_000
        self._early_commits = Allowance(EARLY_COMMITS_A_DAY, EARLY_COMMITS)
        self._graphs = Allowance(GRAPH_BYTES_A_DAY, BURST_BYTES)
        self.traces = Allowance(INCIDENT_BYTES_A_DAY, BURST_BYTES)
        self._committed = self._spooled = self._described = self._asked = self._alerted = -math.inf
        self._wait = COMMIT_SECONDS
        self._graph: tuple[Graph, bytes] | None = None
        self._dropped: Counter[Stream] = Counter()
        self.problem: str | None = None
        release_reserve(folder)
        found = recover(folder)
        status = replace(found.status, rate=0.0, sensor_connected=False, problems=(), running=False)
        status = replace(status, store=replace(status.store, problem=None))
        self.writer = StoreWriter(folder, budget_bytes=self._budget_bytes, status=status)
        self.raw = RawKeeper(self.writer, keep_samples)
        self._damaged = found.emptied
        self.earlier = status
        """The totals of the runs before this one."""
        if found.pending:
            self._take_up(found.pending)
        for kind, detail in found.notices:
            self._note(kind, detail, status.samples)
        self.commit(status, None)
        self._make_room_at_the_start()

    def _take_up(self, pending: spool.Pending) -> None:
        writer = self.writer
        writer.dropped.update(pending.dropped)
        writer.graph = unpack(pending.graph, Graph) if pending.graph else None
        for stream, records in pending.records.items():
            for parts in records:
                if stream == "incidents":
                    writer.add_incidents([unpack(parts[0], Incident)])
                else:
                    writer.hold(stream, parts)
        if pending.window:
            writer.hold("snapshots", pending.window)
        for raw in pending.raw:
            writer.add_raw(raw)

    def _make_room_at_the_start(self) -> None:
        store = self._folder / STORE
        if is_full(self._folder) and (self.problem or store.stat().st_size > self._budget_bytes):
            self.writer.close()
            if shrink_in_memory(self._folder, self._budget_bytes):
                log.warning("The disk was full, so the oldest history has been thinned.")
            self.commit(self.earlier, None)

    def _note(self, kind: EventType, detail: str, sample: int) -> None:
        event = Event(sample, kind, detail=detail, time=time.time())
        log.warning("%s", event)
        self.writer.add_events([event])

    def tend(self, sources: Sources, *, alerts: bool = False) -> bool:
        """Commit or spool if it is time or a reader waits, and tell whether it committed.

        With `alerts`, events are committed within seconds, as incidents always are.
        """
        now = time.monotonic()
        wishes = {}
        if now - self._asked >= WISH_SECONDS:
            self._asked, wishes = now, spool.wishes(self._folder)
            if not self.problem and (self._folder / CHECK_WANTED).exists():
                self.writer.close()  # It checks the store as it opens it again.
                self._committed = -math.inf
        if self.problem:
            self.writer.drop_excess()
        if "raw" in wishes.values():
            self.raw.on_request()
        due = now - self._committed >= self._wait or (self.writer.due and not self.problem)
        if commits := due or self._may_commit_early(set(wishes.values()), sources, alerts=alerts):
            self.commit(sources.status(), sources.graph())
        if commits or wishes or now - self._spooled >= SPOOL_SECONDS:
            if wishes or now - self._described >= GRAPH_SECONDS:
                self._described, self.writer.graph = now, sources.graph() or self.writer.graph
            self._spool(sources)
        for path in wishes:
            with contextlib.suppress(OSError):
                path.unlink()
        return commits

    def _may_commit_early(self, wishes: set[spool.Wish], sources: Sources, *, alerts: bool) -> bool:
        writer, now = self.writer, time.monotonic()
        reasons: set[str] = set()
        if writer.held_bytes.total() or self.problem:
            reasons |= wishes - {"look"}
        elif "commit" in wishes and sources.status().samples != writer.status.samples:
            reasons.add("commit")
        if now - self._alerted >= ALERT_SECONDS and not self.problem:
            reasons |= {"events"} if alerts and writer.held["events"] else set()
            reasons |= {"incidents"} if writer.held["incidents"] and self._has_opened_or_closed() else set()
        if not reasons or self._early_commits.share <= min(_LEFT_FOR_OTHERS[reason] for reason in reasons):
            return False
        self._early_commits.spend(1)
        if reasons - wishes:
            self._alerted = now
        return True

    def _has_opened_or_closed(self) -> bool:
        """An incident that has only grown can wait."""
        stored = {incident.sample for incident in self.writer.status.open_incidents}
        return stored != self.writer.open_incidents.keys() or bool(self.writer.held_incidents.keys() - stored)

    def _spool(self, sources: Sources) -> None:
        self._spooled, writer = time.monotonic(), self.writer
        status = writer.stamped(sources.status())
        if self.problem:
            facts = replace(status.store, problem=self.problem)
            status = replace(status, problems=(*status.problems, self.problem), store=facts)
        if writer.graph and (not self._graph or self._graph[0] is not writer.graph):
            self._graph = writer.graph, pack(writer.graph)
        window = sources.open_window()
        pending = spool.Pending(
            status,
            self._graph[1] if self._graph else None,
            {stream: list(held) for stream, held in writer.held.items()},
            dict(writer.dropped),
            writer.pack_snapshot(window) if window else None,
            self.raw.uncommitted,
            sources.queued(),
        )
        for attempt in (
            pending,
            spool.Pending(status, queued=pending.queued, bare=True),
        ):  # Readers learn of the health at least.
            with contextlib.suppress(OSError):
                return spool.write_pending(self._folder, attempt)
        return None

    def commit(self, status: Status, graph: Graph | None, *, last: bool = False) -> None:
        """If the disk refuses, the records wait in the writer and `problem` says why."""
        self.raw.before_commit()
        self.writer.stores_graph = last or self._graphs.share > 0
        incident_bytes = self.writer.held_bytes["incidents"]
        self._dropped |= self.writer.dropped
        try:
            try:
                self._commit_or_salvage(status, graph)
            except StoreError:
                if not release_reserve(self._folder):
                    raise
                self._commit_or_salvage(status, graph)
        except StoreError as error:
            if self.problem is None:
                log.warning("%s The estimator goes on, and the newest records wait in memory.", error)
            self._wait = min(2 * self._wait, COMMIT_SECONDS) if self.problem else RETRY_SECONDS
            self.problem = str(error)
        else:
            if self.problem is not None:
                log.info("The store can be written again.")
            if self._dropped:
                detail = f"{counted(self._dropped)} were dropped while the store could not be written. {self.problem}"
                self._note("storage_fault", detail.removesuffix(" None"), status.samples)
            self.problem, self._wait, self._dropped = None, COMMIT_SECONDS, Counter()
            self._graphs.spend(self.writer.graph_bytes)
            self.traces.spend(incident_bytes)
            keep_copies(self._folder, replace(self.writer.status, running=True))
            keep_reserve(self._folder, self._budget_bytes)
        self._committed = time.monotonic()

    def _commit_or_salvage(self, status: Status, graph: Graph | None) -> None:
        if not self._damaged:
            with contextlib.suppress(DamagedStore, DamagedRecord):
                return self.writer.commit(status, graph)
        self._damaged = True
        self.writer.close()
        self._salvage(status.samples)
        self._damaged = False
        return self.writer.commit(status, graph)

    def _salvage(self, sample: int) -> None:
        try:
            size = (self._folder / STORE).stat().st_size
            result = salvage(self._folder, self.writer.status, meanwhile=lambda: notify("WATCHDOG=1"))
        except OSError as error:
            raise StoreError(f"Cannot mend the damaged store: {error.strerror}. Check the disk.") from error
        detail = f"{STORE} was {'damaged' if size else 'cut to 0 bytes'}, and is kept as {result.aside.name}. "
        detail += f"Salvaged: {counted(result.saved) or 'nothing'}. Snapshots missing: {result.missing_snapshots:,}"
        self._note("storage_fault", detail + ("" if result.had_room else ", as the disk had no room for more"), sample)

    def finish(self, sources: Sources) -> None:
        """The last commit. What the disk refuses stays in the spool, for the next start."""
        self.raw.hand_over()
        self.commit(sources.status(), sources.graph(), last=True)
        if self.problem:
            self._spool(sources)

    def close(self) -> None:
        self.writer.close()
        if not self.problem:
            spool.remove_spool(self._folder)
            keep_copies(self._folder, self.writer.status)
            keep_reserve(self._folder, self._budget_bytes)
