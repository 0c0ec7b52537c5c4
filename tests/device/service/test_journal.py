"""The state folder through damage: what can be read is kept, and what was lost is said, with its cause."""

import contextlib
import itertools
import json
import os
import shutil
import sqlite3

import pytest

from edgewise_device.service.journal import Journal, Sources
from edgewise_host.link.client import connect
from edgewise_host.link.health import failures
from edgewise_host.link.pull import pull
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.snapshot import Status
from edgewise_shared.store import writer
from edgewise_shared.store.database import StoreError
from edgewise_shared.store.folder import STORE, hold_folder
from edgewise_shared.store.reader import open_store
from support.stores import contents, record

PAGE = 4096


@contextlib.contextmanager
def running(state, disk_mb=1000):
    with hold_folder(state), contextlib.closing(Journal(state, disk_mb)) as journal:
        yield journal


def add(journal, snapshots, **options):
    record(journal.writer, snapshots, commit=journal.commit, **options)


def run(state, snapshots=0, disk_mb=1000, **options):
    with running(state, disk_mb) as journal:
        add(journal, snapshots, **options)
        return journal.writer.status


def events(state, kind):
    with open_store(state) as store:
        return [event for event in store.history().events() if event.type == kind]


def faults(state):
    return [event.detail for event in events(state, "storage_fault")]


def spans(path):
    with open_store(path) as store:
        return [span for _, span in store.history().numbered_spans()]


def assert_rising(found):
    assert all(old.end_sample <= new.first_sample for old, new in itertools.pairwise(found))


def zero(path, start=0, size=None):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(size or path.stat().st_size))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive.db"


@pytest.mark.parametrize("channels", [3, 30])
def test_any_one_zeroed_page_costs_a_few_records(tmp_path, state, channels):
    """The first pages hold the schema and the root of every tree. Records of 30 channels overflow their pages."""
    run(state, 1800 // channels, channels=channels)
    before, pages = contents(state), (state / STORE).stat().st_size // PAGE
    for page in (*range(14), *range(14, pages, pages // 6)):
        copy = shutil.copytree(state, tmp_path / f"copy-{page}")
        zero(copy / STORE, page * PAGE, PAGE)
        run(copy)
        after = contents(copy)
        sound = [each for each in after["snapshots"] if each.is_sound]
        assert set(sound) <= set(before["snapshots"])
        assert len(sound) >= len(before["snapshots"]) - 15
        assert len(after["raw"]) >= len(before["raw"]) - 15
        if missing := len(before["snapshots"]) - len(after["snapshots"]):
            assert f"Snapshots missing: {missing}" in faults(copy)[0]


def test_a_salvaged_store_that_was_thinned_counts_no_sample_twice(state):
    run(state, 3000, disk_mb=1, channels=8, raw=False)
    before = spans(state)
    zero(state / STORE, 0, PAGE)
    run(state, disk_mb=2)
    assert spans(state) == before
    run(state, 2000, disk_mb=1, channels=8, raw=False)
    assert sum(span.samples for span in spans(state)) == spans(state)[-1].end_sample == 5000 * 50


def test_damage_that_a_pull_meets_is_unhealthy_then_salvaged_with_no_restart(state, archive, monkeypatch):
    monkeypatch.setattr(writer, "MAX_CHECKED_BYTES", 0)
    run(state, 1000, raw=False)
    place = (state / STORE).read_bytes().index(contents(state)["snapshots"][300].parts[1])
    zero(state / STORE, place - place % PAGE, PAGE)
    with running(state) as journal, connect(str(state)) as client:
        with pytest.raises(EdgewiseError, match="damaged"):
            pull(str(state), archive)
        assert "damaged" in " ".join(failures(client.status()))
        journal.tend(Sources(lambda: journal.writer.status, lambda: None, lambda: None))
        assert "damaged" not in " ".join(failures(client.status()))
    result = pull(str(state), archive)
    assert 0 < result.lost["snapshots"] == 1000 - len(spans(archive)) < 15
    assert "Salvaged" in str(result) and "budget" not in str(result)


@pytest.mark.parametrize(("loss", "cause"), [(lambda path: os.truncate(path, 0), "0 bytes"), (os.unlink, "is gone")])
def test_the_counts_go_on_when_the_store_is_lost(state, archive, loss, cause):
    run(state, 20)
    pull(str(state), archive)
    run(state, 5)
    loss(state / STORE)
    run(state, 4)
    result = pull(str(state), archive)
    assert cause in str(result) and "budget" not in str(result)
    assert (result.lost["snapshots"], spans(archive)[-1].end_sample) == (5, 29 * 50)
    assert_rising(spans(archive))


@pytest.mark.parametrize("damage", [zero, lambda path: os.truncate(path, path.stat().st_size // 2)])
def test_a_damaged_log_is_named(tmp_path, state, archive, damage):
    with running(tmp_path / "before") as journal:
        for commit in range(4):
            add(journal, 5)
            if commit == 0:
                pull(str(tmp_path / "before"), archive)
        shutil.copytree(tmp_path / "before", state, ignore=shutil.ignore_patterns("*-shm", "lock"))
    damage(state / f"{STORE}-wal")
    run(state, 3)
    said = str(pull(str(state), archive))
    assert "write-ahead log" in said and "Lost on the device" in said and "budget" not in said
    assert spans(archive)[-1].end_sample == 23 * 50
    assert "power failed" in events(state, "service_interrupted")[0].detail
    assert_rising(spans(archive))


@pytest.mark.parametrize("name", ["identity.json", "sensor.json", "mqtt.json", "totals.json"])
def test_a_zeroed_file_is_made_again_from_another_copy(state, archive, name):
    run(state)
    for kept in ("sensor.json", "mqtt.json"):
        (state / kept).write_text(json.dumps({"of": kept}))
    before = run(state, 20)
    pull(str(state), archive)
    zero(state / name)
    assert run(state, 3).device == before.device
    assert pull(str(state), archive).added["snapshots"] == 3
    assert [fault.split()[0] for fault in faults(state)] == [name]
    assert [json.loads((state / kept).read_text())["of"] for kept in ("sensor.json", "mqtt.json")] == [
        "sensor.json",
        "mqtt.json",
    ]


def test_orderly_restarts_report_nothing(state):
    for _ in range(3):
        run(state, 2)
    assert not faults(state) and not events(state, "service_interrupted")


def test_junk_in_the_lock_stops_neither_a_start_nor_the_locking(state):
    run(state, 1)
    (state / "lock").write_bytes(b"junk" * 500)
    with running(state), pytest.raises(EdgewiseError, match="already running"), hold_folder(state):
        pass


def test_a_damaged_store_is_set_aside_once_and_what_was_held_is_kept(state, monkeypatch):
    def refuse(*_):
        raise StoreError("full")

    with running(state) as journal:
        journal.writer.add_events([Event(7, "sensor_lost")])
        with contextlib.closing(sqlite3.connect(state / STORE)) as intruder:
            intruder.execute("DROP TABLE events")
        with monkeypatch.context() as full_disk:
            full_disk.setattr(writer, "write_identity", refuse)
            for _ in range(3):
                journal.commit(Status(), None)
            assert journal.problem
        journal.commit(Status(), None)
        assert journal.problem is None
    assert len(list(state.glob("*damaged*.db"))) == 1
    assert [event.sample for event in events(state, "sensor_lost")] == [7]


def test_one_damaged_event_does_not_hold_up_the_later_ones(state):
    with running(state) as journal:
        journal.writer.add_events([Event(sample, "sensor_lost") for sample in (1, 2, 3)])
        journal.commit(Status(), None)
    with contextlib.closing(sqlite3.connect(state / STORE)) as database, database:
        sequence, packed = database.execute("SELECT sequence, event FROM events ORDER BY sequence").fetchall()[1]
        flipped = packed[:5] + bytes([packed[5] ^ 1]) + packed[6:]
        database.execute("UPDATE events SET event = ? WHERE sequence = ?", (flipped, sequence))
    assert [event.sample for event in events(state, "sensor_lost")] == [1, 3]
