"""The schema, and opening a file that has it."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import quote

from edgewise_shared.errors import EdgewiseError
from edgewise_shared.incidents import Incident
from edgewise_shared.packing import DamagedRecord, inflate, unpack

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"EDGW")

Stream = Literal["incidents", "events", "snapshots", "raw"]
PARTS: dict[Stream, tuple[str, ...]] = {
    "incidents": ("incident",),
    "events": ("event",),
    "snapshots": ("span", "sums", "graph"),
    "raw": ("block",),
}
"""Each stream is a table with its own sequence numbers. A record's parts are columns, so each can be read alone."""

RECORDS_PER_START = 10**10
"""A sequence number is the service's start count times this, plus the count of records in the stream."""
DEVICE_KEY = 1
"""That of the one device in a store."""
_NOUNS: dict[Stream, str] = {"incidents": "incident", "snapshots": "snapshot", "events": "event", "raw": "raw block"}

Parts = tuple[bytes, ...]


def records_between(earlier: int, later: int) -> int:
    """From one sequence number to another. The count runs on over restarts, unless every copy of it was lost."""
    before, count = earlier % RECORDS_PER_START, later % RECORDS_PER_START
    return count - before if count > before else count


def counted(counts: Mapping[Stream, int]) -> str:
    return ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for stream, noun in _NOUNS.items() if (n := counts.get(stream)))


def _stream_table(stream: Stream, more: str = "") -> str:
    parts = "".join(f"{part} BLOB NOT NULL, " for part in PARTS[stream])
    key = "device INTEGER NOT NULL REFERENCES devices, sequence INTEGER NOT NULL"
    return f"CREATE TABLE {stream} ({key}, {parts}{more}PRIMARY KEY (device, sequence))"


_UPGRADES = (
    (
        "CREATE TABLE devices"
        " (key INTEGER PRIMARY KEY, identity TEXT NOT NULL UNIQUE, status BLOB NOT NULL, graph BLOB)",
        "CREATE TABLE usage (stream TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID",
        *(_stream_table(stream) for stream in PARTS if stream != "incidents"),
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
    (
        _stream_table("incidents", "sample INTEGER NOT NULL, UNIQUE (device, sample), "),
        "CREATE TABLE tiers (stream TEXT, level INTEGER, newest INTEGER NOT NULL, bytes INTEGER NOT NULL,"
        " PRIMARY KEY (stream, level)) WITHOUT ROWID",
    ),
)
"""Each leads to the next format, the first from an empty file."""


class Record(NamedTuple):
    """A row of a stream. It travels from store to archive unchanged."""

    sequence: int
    parts: Parts

    @property
    def size(self) -> int:
        return sum(map(len, self.parts))

    @property
    def is_sound(self) -> bool:
        """Whether each part passes the checksum that it got when it was packed."""
        try:
            return all(map(inflate, self.parts))
        except DamagedRecord:
            return False


class StoreError(EdgewiseError):
    """The file cannot be read or written just now: a full disk, a missing permission, another program's lock."""


class DamagedStore(StoreError):
    """The file is not a sound store."""


def sqlite_uri(path: PurePath, mode: str) -> str:
    """Not `as_uri()`, which makes the server of a Windows share the URI's authority: SQLite refuses any."""
    return f"file:{quote(os.fsencode(path.as_posix()), safe='')}?mode={mode}"


class Database:
    """A connection whose failures are `StoreError`s. One thread at a time may use it."""

    def __init__(self, path: Path, *, create: bool = False, patience: float = 30.0) -> None:
        self.path = path
        with self.explained():
            # Readers ask for write access too, to recover after a crash. SQLite settles for less if it must.
            address = sqlite_uri(path.resolve(), "rwc" if create else "rw")
            self.connection = sqlite3.connect(
                address, uri=True, timeout=patience, isolation_level=None, check_same_thread=False
            )
        try:
            self._check_format(create)
        except BaseException:
            self.close()
            raise

    def _check_format(self, create: bool) -> None:
        if create and not self.value("SELECT count(*) FROM sqlite_master"):
            self.upgrade()
        if self.value("PRAGMA application_id") != APPLICATION_ID:
            raise DamagedStore(f"{self.path} is not an edgewise archive. Name a file that 'edgewise pull' made.")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise EdgewiseError(
                f"{self.path} has format {version}, but this edgewise reads up to {FORMAT_VERSION}. Upgrade edgewise."
            )
        self.streams = tuple(stream for stream in PARTS if version > 1 or stream != "incidents")

    def upgrade(self) -> None:
        """Bring the file to the present format. Only writers do: a reader takes an older file as it is."""
        if self.value("PRAGMA user_version") < FORMAT_VERSION:
            with self.transaction():
                for statements in _UPGRADES[
                    self.value("PRAGMA user_version") :
                ]:  # Another process may have come first.
                    for statement in statements:
                        self.run(statement)
                self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
        self.streams = tuple(PARTS)

    def run(self, statement: str, *values: object) -> list[Any]:
        """All the rows at once: an open cursor would hold a lock, and make the write-ahead log grow."""
        with self.explained():
            return self.connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def insert(self, device: int, stream: Stream, records: Sequence[Record]) -> int:
        """Add the records that are not there yet, and return their number."""
        statement = f"INSERT OR IGNORE INTO {stream} VALUES (?, ?{', ?' * len(PARTS[stream])})"
        rows: list[tuple[object, ...]] = [(device, record.sequence, *record.parts) for record in records]
        if stream == "incidents":  # A later copy replaces the earlier.
            statement = (
                "INSERT OR IGNORE INTO incidents VALUES (?, ?, ?, ?) ON CONFLICT (device, sample) DO UPDATE"
                " SET sequence = excluded.sequence, incident = excluded.incident WHERE excluded.sequence > sequence"
            )
            rows = [(device, sequence, packed, unpack(packed, Incident).sample) for sequence, (packed,) in records]
        with self.explained():
            return self.connection.executemany(statement, rows).rowcount

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE")
        with self.explained(), self.connection:
            yield

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise _explain(self.path, error) from error

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _explain(path: Path, error: Exception) -> StoreError:
    match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
        case sqlite3.SQLITE_NOTADB:
            return DamagedStore(f"{path} is not an edgewise archive. Name a file that 'edgewise pull' made.")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR | sqlite3.SQLITE_CONSTRAINT:
            return DamagedStore(f"{path} is damaged ({error}). Use a backup, or pull into a new archive.")
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return StoreError(f"Cannot use {path}: {error}. Check the disk and its free space.")
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return StoreError(f"Another program has locked {path}. Close it and try again.")
        case _:
            return StoreError(f"Cannot use {path}: {error}. Check that its folder exists, and its permissions.")
