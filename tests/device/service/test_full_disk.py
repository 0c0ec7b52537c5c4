"""The service on a real file system of 12 MB, which a process of its own mounts where only it can see it."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from edgewise_device.service.full_disk import RESERVE
from edgewise_device.service.journal import Journal, Sources
from edgewise_host.link.client import connect
from edgewise_host.link.health import failures
from edgewise_host.link.pull import pull
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.snapshot import Status
from edgewise_shared.store import held
from edgewise_shared.store.folder import STORE, hold_folder
from edgewise_shared.store.reader import open_store
from support.programs import needs
from support.stores import record


def on_a_small_disk(case):
    """Makes a test that runs `case(disk, elsewhere)` in that process."""

    def test(tmp_path):
        unshare = [needs("unshare"), "--map-root-user", "--mount"]
        if subprocess.run([*unshare, "true"]).returncode:
            pytest.skip("this system lets no user mount a file system")
        (tmp_path / "disk").mkdir()
        script = 'mount -t tmpfs -o size=12m none disk && exec "$@"'
        command = [*unshare, "sh", "-c", script, "sh", sys.executable, __file__, case.__name__]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    test.case = case
    return test


@contextlib.contextmanager
def running(state, disk_mb=1000):
    with hold_folder(state), contextlib.closing(Journal(state, disk_mb)) as journal:
        yield journal


def store_batches(journal, batches):
    for _ in range(batches):
        record(journal.writer, 20, channels=30, commit=journal.commit)
        assert journal.problem is None


def fill(disk):
    with contextlib.suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def covered(state):
    with open_store(state) as store:
        return sum(span.samples for _, span in store.history().numbered_spans())


@on_a_small_disk
def test_the_store_never_fills_the_disk(disk, _):
    with running(disk / "state") as journal:
        store_batches(journal, 100)
    assert covered(disk / "state") == 100 * 20 * 50


@on_a_small_disk
def test_it_starts_and_prunes_on_a_disk_that_another_program_has_filled(disk, _):
    with running(disk / "state") as journal:
        store_batches(journal, 25)
    fill(disk)
    with running(disk / "state") as journal:
        store_batches(journal, 25)
    assert covered(disk / "state") == 50 * 20 * 50


@on_a_small_disk
def test_a_lower_budget_frees_a_full_disk_even_with_no_reserve(disk, _):
    with running(disk / "state") as journal:
        store_batches(journal, 40)
    (disk / "state" / RESERVE).unlink()
    fill(disk)
    with running(disk / "state", disk_mb=4) as journal:
        store_batches(journal, 5)
    assert (disk / "state" / STORE).stat().st_size <= 4e6
    assert covered(disk / "state") == 45 * 20 * 50


@on_a_small_disk
def test_with_no_room_at_all_it_starts_fails_the_check_and_says_what_it_dropped(disk, elsewhere):
    state, archive, held.MAX_HELD_BYTES = disk / "state", elsewhere / "archive.db", 1000
    with running(state) as journal:
        store_batches(journal, 1)
    pull(str(state), archive)
    (state / RESERVE).unlink()
    fill(disk)
    with running(state) as journal, connect(str(state)) as client:
        journal.writer.add_events(Event(n, "sensor_lost") for n in range(500))
        journal.tend(Sources(lambda: Status(samples=1000, sensor_connected=True), lambda: None, lambda: None))
        assert "free space" in " ".join(failures(client.status()))
        assert "cannot store" in (said := str(pull(str(state), archive))) and "nothing new" not in said
        (disk / "filler").unlink()
        for _ in range(2):
            journal.commit(Status(samples=1000), None)
        result = pull(str(state), archive)
    assert result.lost["events"] + result.added["events"] == 501
    assert f"{result.lost['events']} events were dropped" in str(result)


@on_a_small_disk
def test_a_read_only_folder_gets_a_plain_message(disk, _):
    with running(disk / "state"):
        pass
    subprocess.run(["mount", "-o", "remount,bind,ro", disk], check=True)
    with pytest.raises(EdgewiseError, match=r"is read-only\. Make it writable"), running(disk / "state"):
        pass


if __name__ == "__main__":
    globals()[sys.argv[1]].case(Path("disk"), Path())
