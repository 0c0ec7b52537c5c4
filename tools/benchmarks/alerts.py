"""False events, delays and cost of the alerts, on 8 channels with default settings.

Each figure is given for the device's memory, and then for no forgetting, as `infer` runs. False events are
those of any type from sample 5000 on, over 20 seeds of each steady system, 100,000 samples each.
A delay runs from the change to the first event about it: 400 channels whose noise doubles in variance, and 100 losses
of a link that explained about 7% of its target's variance. A channel event is handed over up to 15 samples after the
one that it names.

The ideal CUSUM knows the variance, sees exact Gaussian errors, and is allowed all of one false event in 100,000
samples. Its run lengths come from the Markov chain of its statistic.
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import optimize, stats

from benchmarks import Row
from benchmarks._systems import found_links
from edgewise_device.monitoring.monitor import ChannelMonitor

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.disturbances import CHANNELS, STEADY, events_of, losing_a_weak_link, noisier, steady

SETTLED = 5000
PERIOD = 100_000
SEEDS = range(100, 120)


def false_events(kind, memory):
    runs = (events_of(steady(kind, SETTLED + PERIOD, seed), memory=memory) for seed in SEEDS)
    links = [event.channel is None for events in runs for event in events if event.sample > SETTLED]
    return f"{links.count(False) / len(SEEDS):.1f} + {links.count(True) / len(SEEDS):.1f}"


def linked_switches(length, memory):
    streams = (steady("on/off", length, seed) for seed in range(100, 150))
    return f"{np.mean([bool(found_links(samples, memory=memory)) for samples in streams]):.0%}"


def first_after(change, events):
    return min((event.sample - change for event in events if event.sample > change), default=10**6)


def doubling_delays(name, memory):
    for seed in range(100, 150):
        changes = {channel: SETTLED + 500 * channel + seed for channel in range(CHANNELS)}
        events = events_of(noisier(name, SETTLED + 4500, changes, seed=seed), memory=memory)
        for channel, change in changes.items():
            yield first_after(change, (event for event in events if event.channel == f"ch{channel + 1}"))


def loss_delays(memory):
    for seed in range(1000, 1100):
        change = SETTLED + 37 * seed % 1024
        events = events_of(losing_a_weak_link(change + 1500, change, seed), memory=memory)
        yield first_after(
            change, (e for e in events if (e.type, e.source, e.target) == ("link_vanished", "ch2", "ch1"))
        )


def spread(delays, target):
    delays = np.fromiter(delays, int)
    low, median, high = np.percentile(delays, [10, 50, 90])
    return f"{low:.0f}/{median:.0f}/{high:.0f}, {np.mean(delays <= target):.0%} in time"


def ideal_share(within, states=400):
    def moves(limit, variance):
        heights = np.arange(states) * limit / (states - 0.5)
        gains = heights + heights[1] / 2 - heights[:, None]
        return np.diff(stats.chi2.cdf((4 * gains + 2 * np.log(2)) / variance, 1), prepend=0)

    def run_length(limit):
        return np.linalg.solve(np.eye(states) - moves(limit, 1), np.ones(states))[0]

    limit = optimize.brentq(lambda limit: np.log(run_length(limit) / (CHANNELS * PERIOD)), 5, 15)
    before = np.linalg.matrix_power(moves(limit, 1), 1024)[0]
    return 1 - (before @ np.linalg.matrix_power(moves(limit, 2), within)).sum() / before.sum()


def cost():
    samples, spent, observe = steady("additive", PERIOD), [], ChannelMonitor.observe

    def timed(*arguments):
        start = time.process_time()
        events = observe(*arguments)
        spent.append(time.process_time() - start)
        return events

    with mock.patch.object(ChannelMonitor, "observe", timed):
        start = time.process_time()
        events_of(samples)
        whole = time.process_time() - start
    return f"{sum(spent) / samples.size * 1e9:.0f} ns, {sum(spent) / whole:.1%} of the estimator"


def for_both(figure):
    return "; ".join(figure(memory) for memory in (None, 0))


def measure():
    for kind in STEADY:
        figures = for_both(lambda memory, kind=kind: false_events(kind, memory))
        yield Row(f"False channel + link events in 100,000 samples: {kind}", figures, "at most 1")
    figures = for_both(lambda memory: linked_switches(10_000, memory))
    yield Row("Graphs of unrelated on/off channels with a link, 10,000 samples, 50 runs", figures, "5%")
    for name in ("linear", "interacting"):
        figures = for_both(lambda memory, name=name: spread(doubling_delays(name, memory), 100))
        yield Row(f"Delay, 10th/50th/90th percentile: doubled noise variance, {name}", figures, "100 samples")
    yield Row("The ideal CUSUM on doubled variance", f"{ideal_share(100):.0%} in time")
    figures = for_both(lambda memory: spread(loss_delays(memory), 600))
    yield Row("Delay, 10th/50th/90th percentile: loss of a weak link", figures, "600 samples")
    yield Row("Channel alerts, CPU time for a sample and channel", cost())
