"""Incidents with a device's defaults, beside a PCA chart. `pace` is a plant's time constant in samples.

A plant is healthy for 1500 paces, and then has a fault of 50 paces in every 200. A fault is found if an incident opens
while it lasts, and blamed if the first such names its channel in the end. An incident is false if it opens at any time
from the plant's start, except during a fault and the 30 paces after it.

The chart is told the healthy stretch and the pace. It watches T-squared and Q of the components that hold 90% of the
variance, with limits 25% above their highest healthy values, and blames the channel that contributes most. Alarms less
than 30 paces apart count as one. It cannot be wrong in the healthy stretch.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import Row
from benchmarks._plants import PLANTS
from edgewise_device import OnlineEstimator
from edgewise_device.monitoring.monitor import Monitor
from edgewise_host.emulator.scenarios import scenario

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.disturbances import STEADY, chain, incidents_of, steady

HEALTHY, APART, LASTING, AFTERMATH, FAULTS = 1500, 200, 50, 30, 12
SETTLED, PERIOD = 5000, 100_000
SEEDS = range(100, 105)


def spans(pace):
    return [(start, start + LASTING * pace) for start in pace * (HEALTHY + APART * np.arange(FAULTS))]


def failing_chain(pace, seed):
    """The samples, and each fault's column."""
    rng = np.random.default_rng(seed)
    kinds, columns = (
        rng.permutation(["load", "cut", "offset", "noise", "frozen", "load"] * 2),
        rng.integers(2, 5, FAULTS),
    )
    faults = [(kind, column, *span) for kind, column, span in zip(kinds, columns, spans(pace), strict=True)]
    return chain(pace * (HEALTHY + APART * FAULTS), pace, faults, seed), columns


def failing_scenario(name, pace, seed):
    rng, system, columns = np.random.default_rng(seed), scenario(name, seed=seed), []
    links = [link for link in system.links if link.target in system.recovery]
    for kind, (start, end) in zip(rng.permutation(["load", "cut", "offset", "frozen"] * 3), spans(pace), strict=True):
        link = links[rng.integers(len(links))]
        system = system.injecting(f"{kind}:{f'{link.source}:' * (kind == 'cut')}{link.target}@{start}..{end}")
        columns.append(system.channels.index(link.target))
    return system.samples(pace * (HEALTHY + APART * FAULTS)), columns


def edgewise(samples, _):
    """When each incident opened, and the column of its cause."""
    return [(one.sample, int(one.cause.removeprefix("ch")) - 1) for one in incidents_of(samples)]


def pca(samples, pace):
    healthy = HEALTHY * pace
    x = (samples - samples[:healthy].mean(axis=0)) / samples[:healthy].std(axis=0)
    variances, axes = np.linalg.eigh(np.cov(x[:healthy].T))
    kept = variances.cumsum() > 0.1 * variances.sum()
    scores = x @ axes
    parts = np.stack([(scores * kept / np.sqrt(variances)) @ axes.T, (scores * ~kept) @ axes.T]) ** 2
    parts /= 1.25 * parts.sum(axis=2)[:, :healthy].max(axis=1)[:, None, None] + 1e-12
    sizes = parts.sum(axis=2)
    over = np.flatnonzero(sizes.max(axis=0) > 1)
    firsts = over[np.diff(over, prepend=-np.inf) > AFTERMATH * pace]
    return [(row + 1, parts[sizes[:, row].argmax(), row].argmax()) for row in firsts]


def scored(runs, pace, detect):
    found, false = [], 0
    for samples, columns in runs:
        alarms = detect(samples, pace)
        false += len(alarms)
        for (start, end), column in zip(spans(pace), columns, strict=True):
            about = [alarm for alarm in alarms if start < alarm[0] <= end + AFTERMATH * pace]
            false -= len(about)
            if about and about[0][0] <= end:
                found.append((about[0][1] == column, about[0][0] - start, len(about)))
    blamed, delays, counts = np.transpose(found)
    return (
        f"{len(found) / FAULTS / len(runs):.0%} found, {blamed.sum() / FAULTS / len(runs):.0%} blamed, after "
        f"{np.median(delays):.0f} samples; {counts.mean():.2f} a fault, {false / len(runs):.1f} false a run"
    )


def drifts(length, detect, pace=5):
    """A sensor drifts by one spread of its channel. The delay is the share of that drift at the first incident."""
    start, found = HEALTHY * pace, []
    for seed, column in enumerate([2, 3, 4] * 4, SEEDS[0]):
        alarms = detect(chain(start + length, pace, [("drift", column, start, start + length)], seed), pace)
        if about := [alarm for alarm in alarms if alarm[0] > start]:
            found.append((about[0][1] == column, (about[0][0] - start) / length))
    if not found:
        return "0 of 12 found"
    blamed, shares = np.transpose(found)
    return f"{len(found)} of 12 found, {blamed.sum():.0f} blamed, at {np.median(shares):.2f} spreads"


def false_alarms(streams):
    counts = []
    for samples in streams:
        estimator = OnlineEstimator(samples.shape[1])
        estimator.update(samples)
        both = estimator.take_incidents(), [event for event in estimator.take_events() if event.channel]
        counts.append([sum(one.sample > SETTLED for one in found) for found in both])
    return "{:.1f}, {:.1f}".format(*np.mean(counts, axis=0))


def cost(samples):
    spent = []

    def timed(method):
        def call(*arguments):
            start = time.process_time()
            result = method(*arguments)
            spent.append(time.process_time() - start)
            return result

        return call

    with mock.patch.multiple(Monitor, update=timed(Monitor.update), follow=timed(Monitor.follow)):
        start = time.process_time()
        incidents_of(samples)
        whole = time.process_time() - start
    return f"{sum(spent) / samples.size * 1e9:.0f} ns, {sum(spent) / whole:.0%} of the estimator"


def measure():
    plants = {(f"chain, pace {pace}", pace): [failing_chain(pace, seed) for seed in SEEDS] for pace in (4, 30)}
    for name, pace in (("plant", 4), ("additive", 4), ("room", 60)):
        plants[f"emulated {name}", pace] = [failing_scenario(name, pace, seed) for seed in SEEDS]
    for (name, pace), runs in plants.items():
        for detect in (edgewise, pca):
            yield Row(f"{len(runs) * FAULTS} faults, {name}: {detect.__name__}", scored(runs, pace, detect))
    for length in (1000, 10_000, 100_000):
        for detect in (edgewise, pca):
            yield Row(f"A drift over {length:,} samples: {detect.__name__}", drifts(length, detect))
    what = f"False incidents and channel events in {PERIOD:,} samples, after the first {SETTLED:,}"
    for kind in STEADY:
        yield Row(f"{what}: {kind}", false_alarms(steady(kind, SETTLED + PERIOD, seed) for seed in SEEDS))
    for name, make in PLANTS.items():
        streams = (make(np.random.default_rng(seed), 20, (SETTLED + PERIOD) // 20)[0] for seed in SEEDS)
        yield Row(f"{what}: {name}, pace 20", false_alarms(streams))
    for channels, length in ((8, 300_000), (76, 30_000)):
        samples = scenario("additive", channels).samples(length)
        yield Row(f"The monitor's CPU time for a value, {channels} channels x {length:,} samples", cost(samples))
