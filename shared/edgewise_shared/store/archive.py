"""The host's end of the store: an archive that any number of devices are pulled into."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from edgewise_shared.errors import SettingError
from edgewise_shared.graph import Graph
from edgewise_shared.packing import pack
from edgewise_shared.snapshot import Status
from edgewise_shared.store.database import RECORDS_PER_START, Record, Stream, records_between
from edgewise_shared.store.folder import IDENTITY, STORE
from edgewise_shared.store.reader import History, Store
from edgewise_shared.store.thinning import remainder, span_of


def check_archive(path: Path) -> None:
    """Refuse a path that could never be pulled into, without making or changing anything."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise SettingError(f"Cannot keep an archive at {path}. End the command with a file in an existing folder.")
    if path.name == STORE and path.with_name(IDENTITY).exists():
        raise SettingError(f"{path} is a device's own store. Name another file as the archive.")
    if path.exists() and (size := path.stat().st_size):
        Store(path, create=size > 1).close()  # SQLite would take a file of one byte for an empty one.


def _merged_into(record: Record, history: History) -> list[Record]:
    """The history's last snapshots, as far as they are part of this one."""
    reach = span_of(record).snapshots
    parts = itertools.takewhile(
        lambda earlier: (
            earlier.sequence % RECORDS_PER_START < record.sequence % RECORDS_PER_START
            and records_between(earlier.sequence, record.sequence) < reach
        ),
        history.records_backwards("snapshots"),
    )
    return list(parts)[::-1]


class Archive(Store):
    """It has no write-ahead log, so it is one file, which can be copied or kept on a network drive."""

    def __init__(self, path: Path) -> None:
        check_archive(path)
        super().__init__(path, create=True)
        try:
            self.upgrade()
        except BaseException:
            self.close()
            raise

    def enrol(self, status: Status, graph: Graph | None) -> History:
        """The device's history, begun with this status and graph if it is new here."""
        self.run(
            "INSERT OR IGNORE INTO devices VALUES (NULL, ?, ?, ?)", status.device, pack(status), graph and pack(graph)
        )
        return History(self, self.value("SELECT key FROM devices WHERE identity = ?", status.device))

    def add(self, history: History, stream: Stream, records: Sequence[Record]) -> int:
        """Returns how many were new. Of a merged snapshot that begins with some that are here, only the rest is."""
        with self.transaction():
            if stream == "snapshots":
                newest = history.newest(stream)
                records = [record for record in records if record.sequence > newest]
                if records and (known := _merged_into(records[0], history)):
                    records = [*filter(None, [remainder(records[0], known)]), *records[1:]]
            return self.insert(history.key, stream, records)

    def set_latest(self, history: History, status: Status, graph: Graph | None) -> None:
        self.run(
            "UPDATE devices SET status = ?, graph = coalesce(?, graph) WHERE key = ?",
            *(pack(status), graph and pack(graph), history.key),
        )
