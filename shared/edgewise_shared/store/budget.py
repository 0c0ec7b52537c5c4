"""Keeps the device's store, with its write-ahead log, within a number of bytes.

A stream's records lie in tiers, the oldest in the highest. Room is made by moving the oldest records of one tier up:
snapshots are merged on the way, and raw samples are dropped unless they are near an incident. Records that leave the
top tier are deleted.
"""

import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple

from edgewise_shared.errors import SettingError
from edgewise_shared.snapshot import samples_near_incident
from edgewise_shared.store.database import DEVICE_KEY, PARTS, Record, StoreError, Stream
from edgewise_shared.store.reader import Store
from edgewise_shared.store.records import unpack_raw
from edgewise_shared.store.thinning import FACTOR, group_of, span_of, thinned

DEFAULT_BUDGET_BYTES = 1 << 30
MIN_BUDGET_BYTES = 1_000_000
BATCH_BYTES = 256 << 10
SPARE_BYTES = 64 << 20
"""Left free on the disk, whatever the budget. On a small disk it is a third."""
SHARES: dict[Stream, float] = {"incidents": 0.15, "events": 0.05, "snapshots": 0.60, "raw": 0.20}
"""In a full store, the stream that is furthest over its share gives way."""
TIER_WEIGHTS: dict[Stream, tuple[int, ...]] = {
    "incidents": (1,),
    "events": (1,),
    "snapshots": (3, 1, 1, 1, 1, 1, 1),
    "raw": (1, 1),
}
"""Likewise for the tiers of a stream, from that of the newest records."""


class _Tier(NamedTuple):
    after: int
    """The last sequence number of the tiers above."""
    newest: int
    size: int


def _merges(records: list[Record], record: Record, level: int) -> bool:
    """A batch is drawn out to the end of its last group, unless that holds far more records than it should."""
    group = group_of(record, level)
    return group == group_of(records[-1], level) and (
        len(records) < FACTOR or group != group_of(records[-FACTOR], level)
    )


class DiskBudget:
    """Records are cut back to seven eighths of the budget. The rest is room for the log."""

    def __init__(self, store: Store, budget_bytes: int) -> None:
        if budget_bytes < MIN_BUDGET_BYTES:
            raise SettingError("The disk budget must be at least 1 MB.")
        self.store = store
        self._budget_bytes = budget_bytes
        self._page_bytes: int = store.value("PRAGMA page_size")
        self.batch_bytes = min(BATCH_BYTES, self._allowed() // 56)
        self._log_bytes = 2 * self.batch_bytes
        store.run(f"PRAGMA wal_autocheckpoint = {self._log_bytes // self._page_bytes}")
        store.run(f"PRAGMA journal_size_limit = {self._log_bytes}")

    def _allowed(self) -> int:
        try:
            disk = shutil.disk_usage(self.store.path.parent)
        except OSError as error:
            raise StoreError(f"Cannot use {self.store.path}: {error.strerror}. Check the disk.") from error
        reach = self._bytes("page_count") + disk.free
        fitting = max(reach - min(SPARE_BYTES, disk.total // 3), reach // 2, MIN_BUDGET_BYTES // 2)
        return min(self._budget_bytes * 7 // 8, fitting)

    def charge(self, stream: Stream, size: int) -> None:
        self.store.run(
            "INSERT INTO usage VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes", stream, size
        )

    def lacks_room(self, size: int) -> bool:
        return self._bytes("page_count") - self._bytes("freelist_count") + size > self._allowed()

    def free_some(self, expired: dict[str, int]) -> bool:
        """Move one batch up a tier, if any can go. `expired` gets the last sequence number that was deleted."""
        usage = dict(self.store.run("SELECT stream, bytes FROM usage"))
        for stream in sorted(PARTS, key=lambda stream: -usage.get(stream, 0) / SHARES[stream]):
            tiers, weights = self._tiers(stream), TIER_WEIGHTS[stream]
            for level in sorted(range(len(tiers)), key=lambda level: -tiers[level].size / weights[level]):
                if records := self._oldest(stream, level, tiers[level]):
                    kept = self._kept(stream, level + 1, records)
                    self._move(stream, level, records, kept)
                    if stream != "snapshots" or not kept:
                        expired[stream] = max(expired.get(stream, 0), records[-1].sequence)
                    return True
        return False

    def _tiers(self, stream: Stream) -> list[_Tier]:
        """The lowest leaves out the newest record, by which a host knows the device again."""
        rows = self.store.run("SELECT level, newest, bytes FROM tiers WHERE stream = ?", stream)
        known = {level: (newest, size) for level, newest, size in rows}
        total = self.store.value("SELECT bytes FROM usage WHERE stream = ?", stream) or 0
        last = self.store.value(f"SELECT max(sequence) FROM {stream} WHERE device = ?", DEVICE_KEY) or 0
        known[0] = last - 1, total - sum(size for _, size in known.values())
        levels = range(len(TIER_WEIGHTS[stream]))
        return [_Tier(known.get(level + 1, (0, 0))[0], *known.get(level, (0, 0))) for level in levels]

    def _oldest(self, stream: Stream, level: int, tier: _Tier) -> list[Record]:
        records: list[Record] = []
        size = 0
        for record in self.store.history().records(stream, tier.after):
            if record.sequence > tier.newest:
                break
            if size >= self.batch_bytes and not (stream == "snapshots" and _merges(records, record, level + 1)):
                break
            records.append(record)
            size += record.size
        return records

    def _kept(self, stream: Stream, level: int, records: list[Record]) -> list[Record]:
        if level == len(TIER_WEIGHTS[stream]):
            return []
        return thinned(records, level) if stream == "snapshots" else list(filter(self._is_near_incident, records))

    def _is_near_incident(self, record: Record) -> bool:
        if not record.is_sound:
            return False
        raw = unpack_raw(record.parts[0])
        margin = samples_near_incident(len(raw.channels))
        return bool(
            self.store.value(
                "SELECT 1 FROM incidents WHERE device = ? AND sample BETWEEN ? AND ? LIMIT 1",
                *(DEVICE_KEY, raw.first_sample - margin, raw.end_sample + margin),
            )
        )

    def _move(self, stream: Stream, level: int, records: list[Record], kept: list[Record]) -> None:
        for record in set(records) - set(kept):
            self.store.run(f"DELETE FROM {stream} WHERE device = ? AND sequence = ?", DEVICE_KEY, record.sequence)
        self.store.insert(DEVICE_KEY, stream, kept)
        before, after = (sum(record.size for record in each) for each in (records, kept))
        self.charge(stream, after - before)
        self.store.run("UPDATE tiers SET bytes = bytes - ? WHERE stream = ? AND level = ?", before, stream, level)
        self.store.run(
            "INSERT INTO tiers VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET newest = excluded.newest, bytes = bytes + excluded.bytes",
            *(stream, level + 1, records[-1].sequence, after),
        )

    def full_detail_samples(self) -> int | None:
        """About how many samples the snapshots of the lowest tier will cover once the store is full."""
        history, tier = self.store.history(), self._tiers("snapshots")[0]
        ends = [next(history.records("snapshots", after), None) for after in (tier.after, tier.newest)]
        spans = [span_of(record) for record in ends if record and record.is_sound]
        if len(spans) < 2 or tier.size <= 0:
            return None
        weights = TIER_WEIGHTS["snapshots"]
        room = self._allowed() * SHARES["snapshots"] * weights[0] / sum(weights)
        return max(0, int((spans[1].end_sample - spans[0].first_sample) * room / tier.size))

    def limit_log(self) -> None:
        """Refuse to write while another program's lasting read keeps the log from being emptied."""
        log = Path(f"{self.store.path}-wal")
        too_long = log.exists() and log.stat().st_size > 3 * self._log_bytes
        if too_long and self.store.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StoreError(f"Another program keeps a read open on {self.store.path}. Close it.")

    def shrink_file(self) -> None:
        """Give the space back after the budget was lowered, if there is room for the copy that this takes."""
        if self._bytes("page_count") > self._budget_bytes:
            with contextlib.suppress(StoreError):
                self.store.run("VACUUM")
            with contextlib.suppress(StoreError):
                self.limit_log()

    def _bytes(self, pages: str) -> int:
        return int(self.store.value(f"PRAGMA {pages}")) * self._page_bytes
