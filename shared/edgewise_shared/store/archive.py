"""The host's end of the store: an archive that any number of devices are pulled into."""

from collections.abc import Sequence
from pathlib import Path

from edgewise_shared.errors import SettingError
from edgewise_shared.graph import Graph
from edgewise_shared.packing import pack
from edgewise_shared.snapshot import Status
from edgewise_shared.store.database import Record, Stream
from edgewise_shared.store.folder import IDENTITY, STORE
from edgewise_shared.store.reader import History, Store


def check_archive(path: Path) -> None:
    """Refuse a path that could never be pulled into, without making or changing anything."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise SettingError(f"Cannot keep an archive at {path}. End the command with a file in an existing folder.")
    if path.name == STORE and path.with_name(IDENTITY).exists():
        raise SettingError(f"{path} is a device's own store. Name another file as the archive.")
    if path.exists() and (size := path.stat().st_size):
        Store(path, create=size > 1).close()  # SQLite would take a file of one byte for an empty one.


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
        """Returns how many were new."""
        with self.transaction():
            return self.insert(history.key, stream, records)

    def set_latest(self, history: History, status: Status, graph: Graph | None) -> None:
        self.run(
            "UPDATE devices SET status = ?, graph = coalesce(?, graph) WHERE key = ?",
            *(pack(status), graph and pack(graph), history.key),
        )
