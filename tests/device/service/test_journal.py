"""The store through damage, down to single records."""

import contextlib
import sqlite3

from edgewise_device.service.journal import Journal
from edgewise_shared.events import Event
from edgewise_shared.snapshot import Status
from edgewise_shared.store import writer
from edgewise_shared.store.database import StoreError
from edgewise_shared.store.folder import STORE
from edgewise_shared.store.reader import open_store


def stored_events(folder):
    with open_store(folder) as store:
        return [event.sample for event in store.history().events()]


def raising(error):
    def fail(*_):
        raise error

    return fail


def test_a_damaged_store_is_set_aside_once_and_what_was_held_is_kept(tmp_path, monkeypatch):
    with contextlib.closing(Journal(tmp_path, disk_mb=1)) as journal:
        journal.writer.add_events([Event(7, "sensor_lost")])
        with contextlib.closing(sqlite3.connect(tmp_path / STORE)) as intruder:
            intruder.execute("DROP TABLE events")
        with monkeypatch.context() as full_disk:
            full_disk.setattr(writer, "write_identity", raising(StoreError("full")))
            for _ in range(3):
                journal.commit(Status(), None)
            assert journal.problem
        journal.commit(Status(), None)
        assert journal.problem is None
    assert len(list(tmp_path.glob("*damaged*.db"))) == 1
    assert stored_events(tmp_path) == [7, 0]


def test_one_damaged_event_does_not_hold_up_the_later_ones(tmp_path):
    with contextlib.closing(Journal(tmp_path, disk_mb=1)) as journal:
        journal.writer.add_events([Event(sample, "sensor_lost") for sample in (1, 2, 3)])
        journal.commit(Status(), None)
    with contextlib.closing(sqlite3.connect(tmp_path / STORE)) as database, database:
        sequence, packed = database.execute("SELECT sequence, event FROM events ORDER BY sequence").fetchall()[1]
        flipped = packed[:5] + bytes([packed[5] ^ 1]) + packed[6:]
        database.execute("UPDATE events SET event = ? WHERE sequence = ?", (flipped, sequence))
    assert stored_events(tmp_path) == [1, 3]
