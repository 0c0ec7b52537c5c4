"""The online estimator's speed and memory, through `OnlineEstimator` with the device's defaults, on one core.

Streams are the emulator's scenarios. A rate is samples per second of CPU time in blocks of 1000, the search and the
monitor included, after the first 8192 samples. Kinds of signal are compared over their second million.
The yardstick is the paper's Algorithm 1 with 9 atoms in vectorised NumPy, checked here against the compiled one.

The queue row replays the measured time of every update, multiplied by 10, against samples that arrive at 400 Hz, from
an empty model and through five switches of the graph. The queue's room is for samples that arrive one by one, its worst
case.

Memory is the resident size of a fresh process, from /proc. Start is the wall time of a fresh process that imports the
estimator, loads or compiles every kernel, and ends. The `service` benchmark has both for the whole device process.
"""

import itertools
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import Row
from benchmarks._numpy_algorithm1 import derivative_norms
from benchmarks._plants import first_order, switches
from edgewise_device import OnlineEstimator
from edgewise_device.estimator.paper.method import TICK
from edgewise_device.estimator.paper.scaling import MOMENTS, standardise
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.online import warm_up
from edgewise_device.service.backlog import Backlog
from edgewise_device.service.settings_file import ServiceSettings
from edgewise_host.emulator.scenarios import scenario
from edgewise_shared.samples import Block

SETTLING, RATE, SLOWDOWN = 8192, 400, 10
TIMED = {8: 200_000, 76: 24_000, 256: 8000}
START = """
from edgewise_device.online import warm_up
from edgewise_device.estimator.settings import EstimatorSettings
warm_up(EstimatorSettings())
"""


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def in_fresh_process(work: Callable[..., object], *arguments: object):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def settled(name: str, channels: int) -> tuple[OnlineEstimator, np.ndarray]:
    """An estimator past its start, and the samples that follow."""
    samples, estimator = (
        scenario(name, channels, seed=11).samples(SETTLING + TIMED[channels]),
        OnlineEstimator(channels),
    )
    estimator.update(samples[:SETTLING])
    return estimator, samples[SETTLING:]


def rate(estimator: OnlineEstimator, samples: np.ndarray, one_by_one: bool = False) -> float:
    blocks = list(samples) if one_by_one else np.split(samples, range(1000, len(samples), 1000))
    return len(samples) / cpu_seconds(lambda: [estimator.update(block) for block in blocks])


def algorithm1_rates() -> tuple[float, float]:
    """In NumPy, and compiled."""
    settings = EstimatorSettings(method="subgradient", memory=0, atoms=9)
    samples, moments = scenario("additive", 8, seed=11).samples(40 * TICK), np.zeros(8, MOMENTS)
    standard = np.concatenate([standardise(moments, block, 0) for block in np.split(samples, 40)])
    started = time.process_time()
    norms = derivative_norms(standard, settings)
    in_numpy = len(samples) / (time.process_time() - started)
    warm_up(settings)
    estimator = OnlineEstimator(8, settings)
    compiled = rate(estimator, samples)
    np.testing.assert_allclose(estimator.graph().evidence.instant.T[~np.eye(8, dtype=bool)], norms.ravel(), rtol=1e-5)
    return in_numpy, compiled


def steady_streams() -> Iterator[Row]:
    with threadpool_limits(1):
        yardstick, compiled = algorithm1_rates()
    yield Row("Algorithm 1 in vectorised NumPy, 8 channels", f"{yardstick:,.0f} samples/s")
    yield Row("`--method subgradient`, 8 channels", f"{compiled:,.0f} samples/s, {compiled / yardstick:.1f}x NumPy")
    rates = {}
    for name in ("additive", "interacting"):
        narrow, wide = rates[name] = [rate(*settled(name, channels)) for channels in (8, 76)]
        yield Row(f"Steady, 8 channels, {name}", f"{narrow:,.0f} samples/s, {narrow / yardstick:.0f}x NumPy", "150x")
        yield Row(f"Steady, 76 channels, {name}", f"{wide:,.0f} samples/s, {wide / RATE:.0f}x real time", "50x")
    widest = rate(*settled("additive", 256))
    yield Row("Steady, 256 channels, additive", f"{widest:,.0f} samples/s, {widest / RATE:.1f}x real time", "works")
    for channels, in_blocks in zip((8, 76), rates["additive"], strict=True):
        single = rate(*settled("additive", channels), one_by_one=True)
        yield Row(
            f"One sample at a time, {channels} channels",
            f"{1e6 / single:.1f} us a call, {in_blocks / single:.1f}x the cost in blocks",
            "cheap",
        )


def kinds_of_signal(length: int = 2_000_000) -> Iterator[Row]:
    def late_rate(samples: np.ndarray) -> float:
        estimator = OnlineEstimator(8)
        estimator.update(samples[: length // 2])
        return rate(estimator, samples[length // 2 :])

    rng = np.random.default_rng(11)
    fast, slow = (late_rate(np.hstack([first_order(rng, pace, length // pace)[0] for _ in "ab"])) for pace in (2, 100))
    yield Row("A slow plant, 8 channels", f"{slow:,.0f} samples/s, {slow / fast:.1f}x a fast one ({fast:,.0f})", "3x")
    noise, on_off = late_rate(rng.normal(size=(length, 8))), late_rate(switches(rng, length))
    yield Row("On/off channels", f"{on_off:,.0f} samples/s, {noise / on_off:.1f}x the cost of noise", "at most 1.5x")


def queue_room(channels: tuple[str, ...]) -> int:
    """How many lone samples the service's default queue takes before it turns one away."""
    backlog = Backlog(ServiceSettings(sensor="none", state=Path()).queue_mb * 10**6)
    block = Block(channels, np.zeros((1, len(channels))))
    return next(taken for taken in itertools.count() if backlog.put(block) or backlog.lost)


def stalls(block: int = 8) -> Iterator[Row]:
    samples, estimator = scenario("switching", 76, seed=11).samples(28_000), OnlineEstimator(76)
    seconds = [cpu_seconds(estimator.update, part) for part in np.split(samples, len(samples) // block)]
    waiting = itertools.accumulate(
        seconds, lambda queued, spent: max(queued - block, 0) + SLOWDOWN * spent * RATE, initial=0
    )
    peak, room, busy = max(waiting), queue_room(estimator.channels), SLOWDOWN * sum(seconds) * RATE / len(samples)
    yield Row(f"Longest update of {block} samples, 76 channels", f"{max(seconds) * 1e3:.0f} ms", "50 ms")
    yield Row(
        f"... the queue at {RATE} Hz on a core {SLOWDOWN}x slower",
        f"at most {peak:,.0f} of {room:,} samples, with the core {busy:.0%} busy"
        + ", so it fills in the end" * (busy >= 1),
        "never full",
    )
    yield Row("`graph()`, 76 channels", f"{cpu_seconds(estimator.graph) * 1e3:.0f} ms")


def resident_mb(lengths: tuple[int, ...]) -> list[float]:
    estimator, blocks, sizes = OnlineEstimator(8), scenario("additive", 8, seed=11).blocks(), []
    for length in lengths:
        while estimator.samples < length:
            estimator.update(next(blocks).samples)
            estimator.take_events()
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6)
    return sizes


def memory(lengths: tuple[int, ...] = (100_000, 1_000_000, 10_000_000)) -> Iterator[Row]:
    buffers = (f"{OnlineEstimator(channels).memory_bytes / 1e6:.1f} MB at {channels}" for channels in TIMED)
    yield Row("Buffers, known before the first sample", f"{', '.join(buffers)} channels")
    sizes = zip(in_fresh_process(resident_mb, lengths), lengths, strict=True)
    yield Row("Process, 8 channels", ", ".join(f"{mb:.1f} MB after {n:,}" for mb, n in sizes) + " samples", "flat")


def starts() -> Iterator[Row]:
    def seconds(cache: str) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", START], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        return time.perf_counter() - started

    with tempfile.TemporaryDirectory() as cache:
        yield Row("Start, first compile", f"{seconds(cache):.1f} s", "12 s")
        yield Row(
            "Start, warm cache, median of 3", f"{np.median([seconds(cache) for _ in range(3)]):.2f} s", "under 2 s"
        )


def measure() -> Iterator[Row]:
    warm_up(EstimatorSettings())
    yield from steady_streams()
    yield from kinds_of_signal()
    yield from stalls()
    yield from memory()
    yield from starts()
