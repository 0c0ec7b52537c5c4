"""How right a link's figures and support are, and how right and quick `compare` is.

A steady system is cut into halves. They serve twice: to count false differences, and links that come back. Times are
CPU times, the least of three.
"""

import functools
import time
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np

import edgewise
from benchmarks import Row
from benchmarks._known import CHANGES, RESPONSES, changed_link, known_link
from benchmarks._plants import PLANTS
from benchmarks._systems import SYSTEMS
from edgewise_host.compare.archived import Graphs
from edgewise_host.compare.snapshots import judge_graphs
from edgewise_shared.arrays import Floats
from edgewise_shared.graph import Graph

PACES = 3, 10, 30
SEEDS = range(100, 104)


def device_graphs(estimator: edgewise.OnlineEstimator, samples: Floats) -> Graphs:
    """What `compare` reads of these samples in an archive that lacks them."""
    graphs = []
    for window in np.array_split(samples, 16):
        estimator.update(window)
        graphs.append(estimator.graph())
    return Graphs(graphs[8:], dict(zip(estimator.channels, samples.std(axis=0).tolist(), strict=True)))


def by_graphs(before: Floats, after: Floats) -> dict[str, str]:
    estimator = edgewise.OnlineEstimator(before.shape[1])
    found = judge_graphs(device_graphs(estimator, before), device_graphs(estimator, after))
    return {one.link.label: one.verdict for one in found}


def by_samples(before: Floats, after: Floats) -> dict[str, str]:
    return {one.link.label: one.verdict for one in edgewise.compare(before, after).differences}


def figures() -> Iterator[Row]:
    for kind in RESPONSES:
        right: Counter[str] = Counter()
        cases = [known_link(np.random.default_rng([seed, pace]), kind, pace) for seed in SEEDS for pace in PACES]
        for samples, known in cases:
            live = edgewise.OnlineEstimator(3)
            live.update(samples)
            for where, graph in (("file", edgewise.infer(samples).graph), ("live", live.graph())):
                right[where] += any(link.label == "ch1 -> ch3" and known.match(link) for link in graph.links)
        yield Row(f"Figures right, {kind}", f"{right['file']} of {len(cases)}; live {right['live']}", "90%")


def steady_systems() -> Iterator[tuple[str, list[Floats]]]:
    randoms = [np.random.default_rng(seed) for seed in SEEDS]
    yield "quick systems", [make(rng)[0] for make in SYSTEMS.values() for rng in randoms]
    yield "slow plants", [make(rng, pace)[0] for make in PLANTS.values() for rng in randoms[:2] for pace in PACES]
    lengths = {"plant": 6000, "linear": 2000, "interacting": 4000, "lorenz96": 2000, "room": 60_000}
    yield "emulator", [edgewise.scenario(name, seed=seed).samples(n) for name, n in lengths.items() for seed in SEEDS]


def comebacks(one: Graph, other: Graph) -> Iterator[tuple[bool, bool]]:
    """Whether each link of either is doubtful, and whether the other has it too."""
    for here, there in ((one, other), (other, one)):
        yield from ((link.doubtful, link.key in {link.key for link in there.links}) for link in here.links)


def halves() -> Iterator[Row]:
    for name, systems in steady_systems():
        sides = [np.array_split(samples, 2) for samples in systems]
        found = [edgewise.compare(*pair) for pair in sides]
        alike = sum(set(by_graphs(*pair).values()) <= {"same", "undecided"} for pair in sides)
        runs = f"{sum(not one.differs for one in found)} of {len(found)}; by graphs {alike}"
        yield Row(f"Steady halves with no difference, {name}", runs, "95%")
        links = Counter(outcome for one in found for outcome in comebacks(one.before, one.after))
        sure, doubtful = (f"{links[kind, True]} of {links[kind, True] + links[kind, False]}" for kind in (False, True))
        yield Row(f"Sure links that come back, {name}", f"{sure}; doubtful {doubtful}", "90%")


def changes() -> Iterator[Row]:
    for change, verdict in CHANGES.items():
        cases = [changed_link(np.random.default_rng([seed, pace]), change, pace) for seed in SEEDS for pace in PACES]
        wanted = {"ch1 -> ch3": verdict, "ch2 -> ch3": "same"}
        right = [sum(way(*case) == wanted for case in cases) for way in (by_samples, by_graphs)]
        yield Row(f"All verdicts right, {change}", f"{right[0]} of {len(cases)}; by graphs {right[1]}")


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speed() -> Iterator[Row]:
    for channels, length in ((8, 3000), (8, 30_000), (80, 3000)):
        sides = np.array_split(edgewise.scenario("interacting", channels).samples(2 * length), 2)
        whole = seconds(functools.partial(edgewise.compare, *sides))
        apart = sum(seconds(functools.partial(edgewise.infer, side)) for side in sides)
        yield Row(f"`compare`, {channels} x {length:,} a side", f"{whole:.2f} s; `infer` on both {apart:.2f} s")


def measure() -> Iterator[Row]:
    for part in (figures, halves, changes, speed):
        yield from part()
