"""The device service as a real process on a pty, with its default settings and a warm Numba cache.

Throughput is the time from the first byte until `status` shows the last sample, beside `OnlineEstimator.update` on the
same samples in blocks of 1000. The sender keeps the queue at least half full. CPU time, peak memory and bytes written
come from /proc, so this runs on Linux only.

Bytes a day are the service's writes over one commit interval of a stream at its real rate, plus the checkpoints at
their default interval. Values have five decimals. What the file system and the card add is not counted.

Set ECOG_RECORDING to a CSV file of 76 channels to replay it at 400 Hz, pull it over a second pty and solve it. The
figures in the docs are for the 10 s before the third seizure in Kramer, Kolaczyk and Kirsch's recordings (2008).
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import Row
from edgewise_device import OnlineEstimator
from edgewise_device.service.checkpoint import FILE_NAME, default_interval
from edgewise_shared.store.writer import COMMIT_SECONDS

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.programs import EDGEWISE, edgewise
from support.ptys import cable
from support.services import Service, lines, stream

DAY = 86_400


@contextlib.contextmanager
def device():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Service(Path(folder))) as service:
        yield service


def proc(service, file, key):
    rows = Path(f"/proc/{service.pid}/{file}").read_text().splitlines()
    return next(int(row.split()[1]) for row in rows if row.startswith(key + ":"))


def peak_mb(service):
    return proc(service, "status", "VmHWM") * 1024 / 1e6


def cpu_seconds(service):
    threads = Path(f"/proc/{service.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def start_and_idle():
    with device() as service:
        starts = []
        for _ in range(4):
            service.kill()
            started = time.perf_counter()
            service.start(fresh=True)
            starts.append(time.perf_counter() - started)
        yield Row("Start to ready, best of 4", f"{min(starts):.2f} s", "under 2 s")
        service.send(stream(1000, 8))
        service.reaches(1000)
        for state, change in (("silent", lambda: None), ("unplugged", service.sensor.unplug)):
            change()
            time.sleep(2.5)
            before = cpu_seconds(service)
            time.sleep(5)
            yield Row(f"Idle, sensor {state}", f"{(cpu_seconds(service) - before) / 5:.2%} of a core", "under 1%")


def throughput(channels, length):
    samples = stream(length, channels, seed=3)
    pieces = [lines(piece) for piece in np.split(samples, 50)]
    estimator = OnlineEstimator(channels)
    with threadpool_limits(1):
        OnlineEstimator(channels).update(samples[:2000])
        started, own_cpu = time.perf_counter(), time.process_time()
        for block in np.split(samples, length // 1000):
            estimator.update(block)
        own, own_cpu = time.perf_counter() - started, time.process_time() - own_cpu
    with device() as service:
        service.start(fresh=True)
        started, cpu = time.perf_counter(), cpu_seconds(service)
        for sent, piece in enumerate(pieces):
            if sent % 5 == 0:
                least = sent * length / len(pieces) - 10e6 / (8 * channels)
                while least > 0 and service.status().samples < least:
                    time.sleep(0.2)
            service.sensor.write(piece)
        service.reaches(length)
        whole, cpu = time.perf_counter() - started, cpu_seconds(service) - cpu
        rates = f"{length / whole:,.0f} samples/s, {own / whole:.0%} of the estimator's own {length / own:,.0f}"
        yield Row(f"Pty to snapshot, {channels} channels", rates, "at least 70%")
        yield Row("... by CPU time, all threads together", f"{own_cpu / cpu:.0%}")
        yield Row("... peak memory, with the queue in use", f"{peak_mb(service):.0f} MB", "at most 256 MB")


def at_real_rate(channels, rate):
    ticks = min(rate, 50)
    seconds = int(COMMIT_SECONDS) + 3
    pieces = [lines(piece) for piece in np.split(stream(rate * seconds, channels), ticks * seconds)]
    with device() as service:
        service.start(fresh=True, config="[service]\ncheckpoint_minutes = 1e6")
        service.send(stream(5000, channels, seed=0))
        service.reaches(5000)
        written, cpu, started = proc(service, "io", "wchar"), cpu_seconds(service), time.monotonic()
        for tick, piece in enumerate(pieces):
            time.sleep(max(0.0, started + tick / ticks - time.monotonic()))
            service.sensor.write(piece)
        written, cpu, peak = proc(service, "io", "wchar") - written, cpu_seconds(service) - cpu, peak_mb(service)
        service.stop()
        size = (service.state / FILE_NAME).stat().st_size
    # Each page of the write-ahead log is later copied into the store, which is too rare to fall into this run.
    store, checkpoints = 2 * written * DAY / COMMIT_SECONDS, size * DAY / default_interval(size)
    return [
        Row(f"{channels} channels at {rate} Hz", f"{cpu / seconds:.1%} of a core, {peak:.0f} MB at the peak"),
        Row(
            "... written a day",
            f"at most {store / 1e6:,.0f} MB to the store, {checkpoints / 1e6:.0f} MB in checkpoints",
        ),
    ]


def ecog(recording):
    with device() as service, cable(service.folder) as (device_end, host_end):
        service.sensor.unplug()
        service.start("--link", device_end, fresh=True)
        replay = [*EDGEWISE, "emulate", "--replay", recording, "--port", service.sensor.path, "--rate", "400"]
        with subprocess.Popen(replay, stderr=subprocess.DEVNULL):
            service.says("Reading the sensor")
            cpu, started = cpu_seconds(service), time.perf_counter()
        seconds = time.perf_counter() - started
        status = service.until(lambda: not (status := service.status()).details["queued_bytes"] and status)
        cpu = cpu_seconds(service) - cpu
        edgewise("pull", host_end, service.folder / "archive", "--raw")
        edgewise("solve", service.folder / "archive", "--window", 200, "--out", service.folder / "graphs.npz")
        with np.load(service.folder / "graphs.npz") as solved:
            windows = len(solved["weights"])
        taken = f"{status.samples:,} samples in {seconds:.1f} s, {status.lost_samples + status.rejected_lines} lost"
        yield Row("ECoG replay at 400 Hz", f"{taken}; pulled, and solved in {windows} windows", "none lost")
        yield Row("... the service", f"{cpu / seconds:.0%} of a core, {peak_mb(service):.0f} MB at the peak", "256 MB")


def measure():
    yield from start_and_idle()
    yield from throughput(8, 600_000)
    yield from throughput(76, 50_000)
    with ThreadPoolExecutor() as pool:  # They mostly wait, so they share their half minute.
        for rows in pool.map(at_real_rate, (8, 8, 76), (1, 100, 400)):
            yield from rows
    if recording := os.environ.get("ECOG_RECORDING"):
        yield from ecog(recording)
