import contextlib
import shutil
import sqlite3
from types import SimpleNamespace

import numpy as np
import pytest

from edgewise_shared.errors import EdgewiseError
from edgewise_shared.snapshot import Status
from edgewise_shared.store import budget
from edgewise_shared.store import folder as state_folder
from edgewise_shared.store import held as holding
from edgewise_shared.store.database import RECORDS_PER_START, DamagedStore, StoreError
from edgewise_shared.store.folder import IDENTITY, STORE, hold_folder, is_held, set_store_aside
from edgewise_shared.store.reader import is_store, open_store
from edgewise_shared.store.writer import StoreWriter
from support.stores import contents, record, write_store

MB = 1 << 20


def keys(folder):
    with open_store(folder) as store:
        device = store.history().status.device
    return {(device, stream, each.sequence) for stream, records in contents(folder).items() for each in records}


def folder_bytes(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_what_is_written_is_read_back_over_restarts(tmp_path):
    made = write_store(tmp_path, 7) + write_store(tmp_path, 5, lost_samples=3)
    with open_store(tmp_path) as store:
        history = store.history()
        assert (history.status.samples, history.status.snapshots, history.status.lost_samples) == (600, 12, 3)
        assert [event.sample for event in history.events()] == [50, 300, 550]
        assert [event.sample for event in history.events(last=2)] == [300, 550]
        for snapshot, (sequence, span), (_, sums) in zip(
            made, history.numbered_spans(), history.windows(), strict=True
        ):
            assert span == snapshot.span
            np.testing.assert_array_equal(sums.scatter, snapshot.sums.scatter)
            np.testing.assert_array_equal(history.sums(sequence).mean, snapshot.sums.mean)
            graph = history.graph(sequence)
            assert [link.strength for link in graph.links] == [link.strength for link in snapshot.graph.links]
            np.testing.assert_allclose(graph.evidence.lagged, snapshot.graph.evidence.lagged, rtol=0.004)
        assert history.graph(1) is None
        latest = history.latest_graph()
        assert latest.as_dict() == made[-1].graph.as_dict()
        samples = np.concatenate([raw.samples for raw in history.raw()])
        np.testing.assert_allclose(samples[-50:].mean(0), made[-1].sums.mean)


@pytest.mark.parametrize("loss", ["commits undone", "set aside", "set aside with identity"])
def test_no_sequence_number_comes_twice(tmp_path, loss):
    state = tmp_path / "state"
    write_store(state, 3)
    shutil.copy(state / STORE, tmp_path / "before")
    early = keys(state)
    write_store(state, 10)
    seen = keys(state) - early
    if loss == "commits undone":
        shutil.copy(tmp_path / "before", state / STORE)
    else:
        assert set_store_aside(state).exists()
        seen |= early
    if loss == "set aside with identity":
        (state / IDENTITY).write_bytes(b"\xff\0")
    write_store(state, 10, seed=1)
    assert len(keys(state)) > 10
    assert not keys(state) & seen


def test_a_card_cloned_for_another_board_is_another_device(tmp_path, monkeypatch):
    monkeypatch.setattr(state_folder, "_BOARD_SERIAL", tmp_path / "serial")
    devices = []
    for serial in ("100a\0", "100a\0", "100b\0"):
        (tmp_path / "serial").write_text(serial)
        with StoreWriter(tmp_path) as writer:
            devices.append(writer.status.device)
    assert devices[0] == devices[1] != devices[2]


@pytest.mark.parametrize("channels", [3, 40])
def test_the_budget_holds_and_the_oldest_give_way(tmp_path, channels):
    with StoreWriter(tmp_path, budget_bytes=MB) as writer:
        for _ in range(100):
            record(writer, 20 if channels == 3 else 1, channels=channels, window=100)
            assert folder_bytes(tmp_path) <= 1.1 * MB
        total = writer.status.samples
    assert 0.8 * MB < folder_bytes(tmp_path) <= MB
    with open_store(tmp_path) as store:
        spans = [span for span, _ in store.history().windows()]
        raw = list(store.history().raw())
        assert next(store.history().events()).sample == 100
    assert spans[-1].end_sample == raw[-1].first_sample + len(raw[-1].samples) == total
    assert spans[0].first_sample == 0 < raw[0].first_sample
    assert spans[0].samples > spans[-1].samples == 100
    assert not any(span.gap for span in spans)


def test_a_lowered_budget_gives_the_space_back(tmp_path):
    write_store(tmp_path, 200, channels=30)
    assert folder_bytes(tmp_path) > 2 * MB
    StoreWriter(tmp_path, budget_bytes=MB).close()
    assert 0.7 * MB < folder_bytes(tmp_path) <= MB
    assert contents(tmp_path)["snapshots"][-1].sequence % RECORDS_PER_START == 200


def test_a_store_stops_growing_before_it_fills_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "SPARE_BYTES", MB)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=MB, total=100 * MB))
    with StoreWriter(tmp_path) as writer:
        for _ in range(40):
            record(writer, 10, channels=30)
    assert MB < folder_bytes(tmp_path) < 1.5 * MB
    assert contents(tmp_path)["snapshots"][-1].sequence % RECORDS_PER_START == 400


def test_a_lasting_reader_cannot_swell_the_log_and_nothing_is_lost(tmp_path):
    with StoreWriter(tmp_path, budget_bytes=4 * MB) as writer:
        with contextlib.closing(sqlite3.connect(tmp_path / STORE)) as reader:
            reader.executescript("BEGIN; SELECT * FROM devices")
            with pytest.raises(StoreError, match="keeps a read open"):
                for _ in range(100):
                    record(writer, 5)
            assert folder_bytes(tmp_path) < MB
        held = writer.status.snapshots + 5
        writer.commit(Status())
    assert len(contents(tmp_path)["snapshots"]) == held


def test_a_full_disk_keeps_the_newest_records_in_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(holding, "MAX_HELD_BYTES", 20_000)
    with StoreWriter(tmp_path) as writer:
        record(writer, 100)  # No limit holds while the disk works.
        assert len(contents(tmp_path)["snapshots"]) == 100
        writer._budget.store.run("PRAGMA max_page_count = 1")
        for snapshots in (50, 200):
            with pytest.raises(StoreError, match="free space") as failure:
                record(writer, snapshots)
        assert not isinstance(failure.value, DamagedStore)
        writer._budget.store.run("PRAGMA max_page_count = 10000")
        writer.commit(Status())
    with open_store(tmp_path) as store:
        spans = [span for span, _ in store.history().windows()]
    assert 120 < len(spans) < 200
    assert spans[-1].end_sample == 300 * 50


@pytest.mark.parametrize("damage", ["header", "schema", "middle", "cut"])
def test_damage_is_found_at_the_start_and_set_aside_whole(tmp_path, damage):
    write_store(tmp_path, 200)
    data = bytearray((tmp_path / STORE).read_bytes())
    start, end = {"header": (0, 100), "schema": (3000, 4096)}.get(damage, (len(data) // 2, len(data) * 3 // 4))
    data[start:end] = b"" if damage == "cut" else b"\xa5" * (end - start)
    (tmp_path / STORE).write_bytes(data)
    with pytest.raises(DamagedStore):
        StoreWriter(tmp_path)
    assert set_store_aside(tmp_path).read_bytes() == data
    write_store(tmp_path, 2)
    assert set_store_aside(tmp_path).name == "store.damaged-2.db"


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    write_store(tmp_path, 1)
    with contextlib.closing(sqlite3.connect(tmp_path / STORE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    for opener in (StoreWriter, open_store):
        with pytest.raises(EdgewiseError, match=r"format 99.*Upgrade") as failure:
            opener(tmp_path)
        assert not isinstance(failure.value, StoreError)


def test_one_service_holds_a_folder(tmp_path):
    assert not is_held(tmp_path)
    with hold_folder(tmp_path):
        assert is_held(tmp_path)
        with pytest.raises(EdgewiseError, match="already running"), hold_folder(tmp_path):
            pass
        assert is_held(tmp_path)
    assert not is_held(tmp_path)


def test_stores_are_told_from_recordings_whatever_their_names(tmp_path):
    state = tmp_path / "odd ?#%20 name"
    write_store(state, 1)
    (tmp_path / "data.db").write_text("a,b\n1,2\n")
    paths = (state, state / STORE, tmp_path, tmp_path / "data.db", tmp_path / "absent")
    assert [is_store(path) for path in paths] == [True, True, False, False, False]
    assert len(contents(state)["snapshots"]) == 1
