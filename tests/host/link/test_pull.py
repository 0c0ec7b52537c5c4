import contextlib
import json
import re
import shutil
import socket
import sqlite3
import subprocess

import numpy as np
import pytest

from edgewise_host.link.pull import pull
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.snapshot import Snapshot, Span, Status
from edgewise_shared.store import writer as writing
from edgewise_shared.store.database import DamagedStore
from edgewise_shared.store.folder import IDENTITY, STORE, set_store_aside
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums
from support.programs import EDGEWISE, EDGEWISE_DEVICE, edgewise
from support.stores import chain_graph, contents, write_store


@pytest.fixture
def state(tmp_path):
    write_store(tmp_path / "state", 20)
    return tmp_path / "state"


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive.db"


def test_a_repeated_pull_adds_nothing_and_raw_samples_come_on_request(state, archive):
    assert pull(str(state), archive).added == {"snapshots": 20, "events": 4}
    before = contents(archive)
    assert not pull(str(state), archive)
    assert contents(archive) == before == contents(state) | {"raw": []}
    write_store(state, 3)
    result = pull(str(state), archive, raw=True)
    assert (result.added["snapshots"], +result.expired) == (3, {})
    assert contents(archive) == contents(state)


def record_of(writer, n):
    names, rng = (f"ch{n}", "b", "c"), np.random.default_rng(n)
    span = Span(names, writer.status.samples + 10 * n, 10, 1.8e9)
    return Snapshot(span, WindowSums.of(rng.normal(size=(10, 3))), chain_graph((*names, *"defghij"), 10, rng))


def test_pull_says_what_expired_and_the_archive_shows_the_gap(state, archive):
    pull(str(state), archive)
    with StoreWriter(state, budget_bytes=1 << 20) as writer:
        for n in range(1500):  # Snapshots of different channels cannot be merged.
            writer.add_snapshot(snapshot := record_of(writer, n))
        writer.commit(Status(samples=snapshot.span.end_sample))
    kept = len(contents(state)["snapshots"])
    assert re.search(f" {1500 - kept:,} snapshots[^.]* expired", edgewise("pull", state, archive).stdout)
    with open_store(archive) as store:
        assert [place for place, (span, _) in enumerate(store.history().windows()) if span.gap] == [20]
    assert not pull(str(state), archive)


def test_devices_share_an_archive_and_one_failure_stops_no_other(tmp_path, archive):
    for name, snapshots in (("north", 300), ("south", 200)):
        write_store(tmp_path / name, snapshots, name=name)
    done = edgewise("pull", tmp_path / "absent", tmp_path / "north", tmp_path / "south", archive, "--raw", status=1)
    assert "absent" in done.stderr and "1 of 3" in done.stderr
    for name in ("north", "south"):
        assert contents(archive, name) == contents(tmp_path / name)
    with open_store(archive) as store:
        assert store.history(store.history("south").status.device[:8]).count() == 200
        with pytest.raises(SettingError, match=r"--device.*north"):
            store.history()
    shown = json.loads(edgewise("show", archive, "--json").stdout)
    assert {each["name"]: each["samples"] for each in (shown, *shown["other_devices"])} == {
        "north": 15000,
        "south": 10000,
    }
    assert "north" not in edgewise("show", archive, "--device", "south").stdout


@pytest.mark.parametrize("loss", ["commits undone", "set aside"])
def test_the_archive_keeps_what_the_device_lost_and_goes_on(tmp_path, state, archive, loss):
    shutil.copy(state / STORE, tmp_path / "before")
    write_store(state, 10)
    pull(str(state), archive)
    before = contents(archive)["snapshots"]
    if loss == "set aside":
        set_store_aside(state)
    else:
        shutil.copy(tmp_path / "before", state / STORE)
    write_store(state, 0)
    assert not pull(str(state), archive)
    write_store(state, 4, seed=1)
    assert pull(str(state), archive).added["snapshots"] == 4
    assert contents(archive)["snapshots"] == before + contents(state)["snapshots"][-4:]


@pytest.mark.parametrize("since", [2, 30])
def test_a_restored_backup_is_refused_until_it_is_a_new_device(tmp_path, state, archive, since):
    backup = shutil.copytree(state, tmp_path / "backup")
    write_store(state, 10)
    pull(str(state), archive)
    write_store(backup, since, seed=1)
    with pytest.raises(EdgewiseError, match="a copy or was restored"):
        pull(str(backup), archive)
    assert contents(archive)["snapshots"] == contents(state)["snapshots"]
    (backup / IDENTITY).unlink()
    write_store(backup, 0)
    assert pull(str(backup), archive).added["snapshots"] == 20 + since


def test_a_record_damaged_on_the_card_is_left_out_and_named(state, archive):
    with contextlib.closing(sqlite3.connect(state / STORE)) as connection, connection:
        connection.execute("UPDATE snapshots SET sums = zeroblob(90) WHERE rowid = 5")
    assert "damaged on the device: 1 snapshot" in str(pull(str(state), archive))
    with open_store(archive) as store:
        assert len(list(store.history().windows())) == 19


def test_damage_that_a_pull_meets_in_a_large_store_is_found_at_the_next_start(state, archive, monkeypatch):
    monkeypatch.setattr(writing, "MAX_CHECKED_BYTES", 0)
    write_store(state, 100, raw=False)
    with (state / STORE).open("r+b") as file:
        file.seek(-5 * 4096, 2)
        file.write(b"\xa5" * 4096)
    StoreWriter(state).close()
    with pytest.raises(EdgewiseError, match=r"damaged\. The service salvages"):
        pull(str(state), archive)
    with pytest.raises(DamagedStore):
        StoreWriter(state)


def test_a_pyserial_url(state, archive):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"socket://127.0.0.1:{listener.getsockname()[1]}"
        with subprocess.Popen([*EDGEWISE, "pull", url, archive, "--raw"]) as pulling:
            with listener.accept()[0] as line:
                subprocess.run([*EDGEWISE_DEVICE, "serve", state], stdin=line, stdout=line, check=True)
            assert pulling.wait() == 0
    assert contents(archive) == contents(state)


def test_no_other_file_is_taken_for_an_archive(tmp_path, state):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    (tmp_path / "newline").write_text("\n")
    with contextlib.closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE mine (x)")
    for path in (tmp_path / "notes.csv", tmp_path / "newline", tmp_path / "other.db", state / STORE):
        before = path.read_bytes()
        with pytest.raises(EdgewiseError, match=r"not an edgewise archive|own store"):
            pull(str(state), path)
        assert path.read_bytes() == before
    for path in (state, tmp_path / "no" / "archive.db"):
        with pytest.raises(SettingError, match="existing folder"):
            pull(str(state), path)


def test_an_unreachable_device_leaves_no_archive(tmp_path, archive):
    assert edgewise("pull", tmp_path / "absent", archive, status=1).stderr.count("\n") == 1
    assert not archive.exists()
