"""The service on a device that crashes, fills up, loses files and loses track of time."""

import contextlib
import itertools
import os
import random
import resource
import sqlite3
import threading
import time

import pytest

from edgewise_device import OnlineEstimator
from edgewise_shared.store.reader import open_store
from support.programs import EDGEWISE_DEVICE, edgewise
from support.services import lines, stream

NAMES = ("pump", "flow", "level", "valve")
KILLS = 100 if os.environ.get("CI") else 10


def run_once(service, length, *options):
    service.start(*options)
    service.send(stream(length), NAMES)
    service.stop()


def records(service):
    with open_store(service.state) as store:
        assert store.value("PRAGMA integrity_check") == "ok"
        return dict(store.history().records("snapshots"))


def checkpoint_samples(service):
    with (service.state / "checkpoint").open("rb") as file:
        return OnlineEstimator.load(file).samples


@contextlib.contextmanager
def chattering(sensor):
    """Keep the sensor sending, whether or not anything reads it."""
    text, stopping = lines(stream(1000)), threading.Event()

    def send():
        rest = b""
        while not stopping.wait(0.01):
            rest = rest or text
            with contextlib.suppress(BlockingIOError):
                rest = rest[os.write(sensor.fd, rest[:2000]) :]

    os.set_blocking(sensor.fd, False)
    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def test_kill_9_at_random_moments_loses_nothing_that_was_committed(service):
    """Checkpoints are set to follow each other without rest, so that most kills fall into one or into a commit."""
    chance, seen = random.Random(0), {}
    run_once(service, 500)
    saved = checkpoint_samples(service)
    with chattering(service.sensor):
        for kill in range(KILLS):
            during_start = kill % 4 == 3
            service.start(config="[service]\ncheckpoint_minutes = 1e-6", until="" if during_start else "Ready")
            if not during_start:
                assert f"Resuming the model after {saved:,} samples" in service.log
                service.until(lambda saved=saved: checkpoint_samples(service) > saved)
                seen |= records(service)
            time.sleep(chance.uniform(0, 0.05 if during_start else 0.25))
            service.kill()
            assert records(service).items() >= seen.items()
            seen = records(service)
            before, saved = saved, checkpoint_samples(service)
            assert before <= saved <= service.status().samples
    spans = service.spans()
    assert all(earlier.end_sample <= later.first_sample for earlier, later in itertools.pairwise(spans))
    assert not list(service.state.glob("*damaged*"))
    assert {file.name for file in service.state.glob("checkpoint*")} <= {
        f"checkpoint{kind}{part}" for kind in ("", ".json") for part in ("", ".part")
    }


def test_a_young_model_is_saved_early_by_default(service):
    service.start()
    service.send(stream(500), NAMES)
    service.until(lambda: (service.state / "checkpoint").exists() and checkpoint_samples(service) > 0)
    service.kill()
    assert "Resuming the model" in service.start().log


def test_a_full_disk_stops_neither_the_estimator_nor_the_snapshots(service):
    """The limit on a file's size stands in for the disk's: it can be set on a running process, without root."""
    run_once(service, 400)
    service.start(config="[service]\ncheckpoint_minutes = 1e-6")
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (4000, -1))
    service.send(stream(1000))
    service.says("Check the disk")
    service.says("Cannot write")
    assert checkpoint_samples(service) == 400
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert not service.reaches(1400).problems
    service.stop()
    assert sum(span.samples for span in service.spans()) == checkpoint_samples(service) == 1400


def test_stopping_on_a_full_disk_is_a_failure_and_harms_nothing(service):
    run_once(service, 400)
    service.start()
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (4000, -1))
    service.send(stream(300))
    service.stop(status=1)
    assert "not saved" in service.log
    assert service.status().samples == checkpoint_samples(service) == 400
    assert service.start().status().lost_samples == 300


DAMAGE = {
    "overwritten": lambda data: random.Random(0).randbytes(len(data)),
    "cut short": lambda data: data[: len(data) // 2],
    "partly wiped": lambda data: data[: len(data) // 4] + b"\xff" * (len(data) // 2) + data[len(data) * 3 // 4 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_set_aside_and_no_sequence_number_comes_again(service, damage):
    run_once(service, 1000)
    before, path = records(service), service.state / "store.db"
    path.write_bytes(damaged := DAMAGE[damage](path.read_bytes()))
    run_once(service, 500)
    assert (service.state / "store.damaged-1.db").read_bytes() == damaged
    assert all(before.get(key) == parts or key > max(before) for key, parts in records(service).items())
    assert len(service.events("storage_fault")) == 1
    assert service.status().samples == service.latest().graph.samples == 1500


def test_a_store_that_is_damaged_while_running_is_replaced(service):
    service.start()
    with contextlib.closing(sqlite3.connect(service.state / "store.db")) as intruder:
        intruder.execute("DROP TABLE snapshots")
    service.send(stream(500), NAMES)
    (service.state / "commit-wanted").touch()
    service.says("store.damaged-1.db")
    service.reaches(500)
    service.send(stream(300))
    service.stop()
    assert service.status().samples == service.spans()[-1].end_sample == 800


@pytest.mark.parametrize("damage", [*DAMAGE, "emptied"])
def test_a_damaged_checkpoint_is_set_aside(service, damage):
    run_once(service, 500)
    path = service.state / "checkpoint"
    path.write_bytes(damaged := DAMAGE.get(damage, lambda _: b"")(path.read_bytes()))
    run_once(service, 300)
    assert (service.state / "checkpoint.damaged-1").read_bytes() == damaged
    assert [event.sample for event in service.events("model_restarted")] == [500]
    assert (service.status().samples, service.latest().graph.samples) == (800, 300)


def test_changed_settings_start_a_new_model_and_keep_the_history(service):
    run_once(service, 500)
    run_once(service, 300, "--budget-mb", 500, "--window", 50)
    assert service.latest().graph.samples == 800
    run_once(service, 200, "--max-lag", 3)
    assert [(e.sample, e.detail) for e in service.events("model_restarted")] == [(800, "settings changed: max_lag")]
    assert service.latest().graph.samples == 200
    assert sum(span.samples for span in service.spans()) == 1000


def test_a_second_instance_is_refused_and_disturbs_nothing(service):
    service.start()
    service.send(stream(300), NAMES)
    refusal = edgewise(*service.arguments(), program=EDGEWISE_DEVICE, status=1).stderr
    assert "already running" in refusal and refusal.count("\n") == 1
    service.send(stream(200))
    assert service.reaches(500).running


def test_the_clock_may_jump_either_way(service):
    year, error = 365 * 86400, service.folder / "clock-error"
    service.start()
    for step, seconds in enumerate((0, -10 * year, 10 * year)):
        error.unlink(missing_ok=True)
        error.symlink_to(str(seconds))
        service.send(stream(400, seed=step))
        service.reaches(400 * (step + 1))
    service.stop()
    spans = service.spans()
    assert [span.first_sample for span in spans[1:]] == [span.end_sample for span in spans[:-1]]
    years = {span.end_sample: round((span.time - time.time()) / year) for span in spans}
    assert [years[400], years[800], years[1200]] == [0, -10, 10]


def test_it_starts_with_an_empty_a_damaged_and_an_unwritable_cache(service, tmp_path):
    """The paper's method has the fewest kernels to compile. Samples that come during the compile are kept."""
    cache = tmp_path / "cache"
    for run, folder in enumerate((cache, cache, service.folder / "settings.toml" / "nowhere"), start=1):
        only_there = {"NUMBA_CACHE_DIR": str(folder), "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
        service.start("--method", "subgradient", environment=only_there, fresh=True, until="Loading")
        service.send(stream(300), NAMES)
        service.says("Ready")
        service.stop()
        assert (service.status().samples, service.status().lost_samples) == (300 * run, 0)
        files = list(cache.rglob("*.nb?"))
        assert files
        for file in files:
            file.write_bytes(b"")


def test_a_signal_breaks_off_the_first_compile(service, tmp_path):
    service.start(environment={"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, fresh=True, until="Loading")
    assert service.until(lambda: service.status().details.get("phase")) == "compiling"
    service.stop()
    assert "Ready" not in service.log
