"""Keeps the device's store, with its write-ahead log, within a number of bytes."""

import contextlib
import shutil
from pathlib import Path

from edgewise_shared.errors import SettingError
from edgewise_shared.store.database import PARTS, Database, StoreError, Stream

DEFAULT_BUDGET_BYTES = 1 << 30
MIN_BUDGET_BYTES = 1_000_000
SPARE_BYTES = 64 << 20
"""A store larger than this stops growing when the disk has only this much free, whatever its budget."""
SHARES: dict[Stream, float] = {"incidents": 0.15, "events": 0.05, "snapshots": 0.60, "raw": 0.20}
"""In a full store, the stream that is furthest over its share loses its oldest records."""


class DiskBudget:
    """Records are cut back to seven eighths of the budget. The rest is room for the next batch and for the log."""

    def __init__(self, database: Database, budget_bytes: int) -> None:
        if budget_bytes < MIN_BUDGET_BYTES:
            raise SettingError("The disk budget must be at least 1 MB.")
        self._database = database
        self._budget_bytes = budget_bytes
        self.batch_bytes = min(1 << 20, budget_bytes // 64)
        self._log_bytes = 2 * self.batch_bytes
        self._page_bytes: int = database.value("PRAGMA page_size")
        database.run(f"PRAGMA wal_autocheckpoint = {self._log_bytes // self._page_bytes}")
        database.run(f"PRAGMA journal_size_limit = {self._log_bytes}")

    def charge(self, stream: Stream, size: int) -> None:
        self._database.run(
            "INSERT INTO usage VALUES (?, ?) ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes", stream, size
        )

    def expire(self) -> None:
        """Delete the oldest records until the rest fit. Each stream keeps its newest, which carries its count."""
        try:
            room = max(0, shutil.disk_usage(self._database.path.parent).free - SPARE_BYTES)
        except OSError as error:
            raise StoreError(f"Cannot use {self._database.path}: {error.strerror}. Check the disk.") from error
        allowed = min(self._budget_bytes * 7 // 8, max(SPARE_BYTES, self._bytes("page_count") + room - self._log_bytes))
        streams = set(PARTS)
        while streams and (excess := self._bytes("page_count") - self._bytes("freelist_count") - allowed) > 0:
            usage = dict(self._database.run("SELECT stream, bytes FROM usage"))
            fullest = max(streams, key=lambda stream: usage.get(stream, 0) / SHARES[stream])
            if not self._delete_oldest(fullest, min(excess, self.batch_bytes)):
                streams.remove(fullest)

    def _delete_oldest(self, stream: Stream, wanted_bytes: int) -> bool:
        size = " + ".join(f"length({part})" for part in PARTS[stream])
        oldest = self._database.run(f"SELECT rowid, {size} FROM {stream} ORDER BY rowid LIMIT 65")[:-1]
        freed = 0
        for row, row_bytes in oldest:
            self._database.run(f"DELETE FROM {stream} WHERE rowid = ?", row)
            freed += row_bytes
            if freed >= wanted_bytes:
                break
        self.charge(stream, -freed)
        return bool(oldest)

    def limit_log(self) -> None:
        """Refuse to write while another program's lasting read keeps the log from being emptied."""
        log = Path(f"{self._database.path}-wal")
        too_long = log.exists() and log.stat().st_size > 3 * self._log_bytes
        if too_long and self._database.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StoreError(f"Another program keeps a read open on {self._database.path}. Close it.")

    def shrink_file(self) -> None:
        """Give the space back after the budget was lowered, if there is room for the copy that this takes."""
        if self._bytes("page_count") > self._budget_bytes:
            with contextlib.suppress(StoreError):
                self._database.run("VACUUM")
                self.limit_log()

    def _bytes(self, pages: str) -> int:
        return int(self._database.value(f"PRAGMA {pages}")) * self._page_bytes
