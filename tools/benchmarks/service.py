"""The device service as a real process on a pty, with its default settings and a warm Numba cache.

Throughput is the time from the first byte until `status` shows the last sample, beside `OnlineEstimator.update` on the
same samples in blocks of 1000. The sender keeps the queue at least half full. CPU time, peak memory and bytes written
come from /proc, so this runs on Linux only.

Bytes a day are all that the service's own loop writes to files, on a clock that jumps, while a reader looks every 21 s.
They are counted after a first stretch, in which the rations that start full are spent. Values have five decimals. What
the file system and the card add is not counted.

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
from edgewise_shared.store.spool import read_pending

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.hastened import hastened
from support.programs import EDGEWISE, edgewise
from support.ptys import cable
from support.services import Service, lines, stream


@contextlib.contextmanager
def device():
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Service(Path(folder))) as service:
        yield service


def proc_mb(pid, key):
    rows = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(row.split()[1]) for row in rows if row.startswith(key + ":")) * 1024 / 1e6


def peak_mb(service):
    return proc_mb(service.pid, "VmHWM")


def cpu_seconds(service, thread="*"):
    threads = Path(f"/proc/{service.pid}/task").glob(str(thread))
    return sum(int((each / "schedstat").read_text().split()[0]) for each in threads) / 1e9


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


def flood(service, pieces, samples):
    """Progress is read from the spool, since asking for the status would give the service more to do."""
    rows, room = len(samples) // len(pieces), 15e6 / samples[0].nbytes
    for sent, piece in enumerate(pieces):
        while sent * rows > room and read_pending(service.state).status.samples < sent * rows - room:
            time.sleep(0.05)
        service.sensor.write(piece)
    service.reaches(len(samples))


def throughput(channels, length):
    samples = stream(length, channels, seed=3)
    pieces = [lines(piece) for piece in np.split(samples, 200)]
    estimator = OnlineEstimator(channels)
    with threadpool_limits(1):
        OnlineEstimator(channels).update(samples[:2000])
        started, own_cpu = time.perf_counter(), time.process_time()
        for block in np.split(samples, length // 1000):
            estimator.update(block)
        own, own_cpu = time.perf_counter() - started, time.process_time() - own_cpu
    with device() as service:
        service.start(fresh=True)
        started, cpu, main_cpu = time.perf_counter(), cpu_seconds(service), cpu_seconds(service, service.pid)
        flood(service, pieces, samples)
        whole, cpu = time.perf_counter() - started, cpu_seconds(service) - cpu
        main_cpu = cpu_seconds(service, service.pid) - main_cpu
        rates = f"{length / whole:,.0f} samples/s, {own / whole:.0%} of the estimator's own {length / own:,.0f}"
        yield Row(f"Pty to snapshot, {channels} channels", rates, "at least 80%")
        yield Row("... by CPU time", f"{own_cpu / main_cpu:.0%}; with the reader's thread, {own_cpu / cpu:.0%}")
        yield Row("... peak memory, with the queue in use", f"{peak_mb(service):.0f} MB", "at most 256 MB")


def first_start(channels, length):
    """With an empty cache. Pages that the service and its compiler share count once in their joint size."""
    samples, compiler, joint = stream(length, channels, seed=3), 0, 0
    pieces = [lines(piece) for piece in np.split(samples, 200)]
    with device() as service:
        service.start(fresh=True, environment={"NUMBA_CACHE_DIR": str(service.folder / "cache")}, until="")
        while "Ready" not in service.log:
            assert service.exit_status is None, service.log
            with contextlib.suppress(OSError, StopIteration):  # A compiler has just ended.
                for child in Path(f"/proc/{service.pid}/task/{service.pid}/children").read_text().split():
                    compiler = max(compiler, proc_mb(child, "VmHWM"))
                    joint = max(joint, proc_mb(child, "VmRSS") + proc_mb(service.pid, "RssAnon"))
            time.sleep(0.05)
        flood(service, pieces, samples)
        yield Row(f"First start, {channels} channels", f"{peak_mb(service):.0f} MB at the peak", "at most 256 MB")
        yield Row("... its compiler", f"{compiler:.0f} MB; {joint:.0f} MB with the waiting service", "at most 256 MB")


def at_real_rate(channels, rate, seconds=30):
    ticks = min(rate, 50)
    pieces = [lines(piece) for piece in np.split(stream(rate * seconds, channels), ticks * seconds)]
    with device() as service:
        service.start(fresh=True)
        service.send(stream(5000, channels, seed=0))
        service.reaches(5000)
        cpu, started = cpu_seconds(service), time.monotonic()
        for tick, piece in enumerate(pieces):
            time.sleep(max(0.0, started + tick / ticks - time.monotonic()))
            service.sensor.write(piece)
        return Row(f"{channels} channels at {rate} Hz", f"{(cpu_seconds(service) - cpu) / seconds:.1%} of a core")


def written(channels, rate, hours, most_mb):
    with tempfile.TemporaryDirectory() as folder, hastened(Path(folder), channels, rate) as service:
        service.run(max(hours, 4) * 1800)
        before = service.bytes_written
        service.run(hours * 3600, asking=["look"])
        a_day = (service.bytes_written - before) * 24 / hours / 1e6
    return Row(f"Written a day, {channels} channels at {rate} Hz", f"{a_day:,.0f} MB", f"at most {most_mb:,} MB")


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
    yield from throughput(8, 2_000_000)
    yield from throughput(76, 200_000)
    yield from first_start(76, 200_000)
    with ThreadPoolExecutor() as pool:  # They mostly wait, so they share their half minute.
        yield from pool.map(at_real_rate, (8, 8, 76), (1, 100, 400))
    yield from map(written, (8, 8, 76), (1, 100, 400), (24, 2, 1), (30, 1000, 1000), strict=True)
    if recording := os.environ.get("ECOG_RECORDING"):
        yield from ecog(recording)
