"""How right the graph is, on simulated systems that each trouble a link finder in another way.

A system has 3000 samples, and a plant 800 time constants. Each is run on 10 seeds, once as `infer` does and once as the
device does. A link of the wrong kind or direction is both a false link and a missed one. The false-link rate is the
share of runs on 8 unrelated channels, of mixed distributions and speeds, that end with any link. A change is timed from
the sample at which a coupling is switched to the first `graph()`, asked every 64 samples, that shows it.
"""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks import Row
from benchmarks._plants import PLANTS, switches
from benchmarks._systems import NUISANCES, SYSTEMS, Random, System, chain, found_links, lazy, past, unrelated
from edgewise_device import OnlineEstimator

SEEDS = range(100, 110)
COUPLINGS = {
    "weak linear (7% of the error variance)": lambda u, _: 0.27 * u,
    "even": lambda u, _: 0.7 * np.abs(u),
    "product": lambda u, v: 0.7 * u * v,
}


def tally(make: Callable[[Random], System]) -> str:
    results = []
    for memory in (0, None):
        true = false = missed = 0
        for seed in SEEDS:
            samples, truth = make(np.random.default_rng(seed))
            found = found_links(samples, memory=memory)
            true, false, missed = true + len(truth), false + len(found - truth), missed + len(truth - found)
        results.append(f"{false} false" + f", {missed} missed of {true}" * (true > 0))
    return "; on the device ".join(results)


def troubled(make: Callable[[Random], System], nuisance: str) -> Callable[[Random], System]:
    def make_troubled(rng: Random) -> System:
        samples, truth = make(rng)
        return NUISANCES[nuisance](rng, samples), truth

    return make_troubled


def delay(coupling: Callable[..., np.ndarray], appears: bool, seed: int) -> float:
    rng, switch = np.random.default_rng(seed), 5000 + 37 * seed % 512
    x = lazy(rng.normal(size=(switch + 4096, 8)))
    drive = coupling(past(x[:, 0], 2), past(x[:, 1], 1)) * ((np.arange(len(x)) >= switch) == appears)
    x[:, 2] = lazy(drive + 0.5 * past(x[:, 3], 1) + rng.normal(size=len(x)))
    estimator = OnlineEstimator(8)
    estimator.update(x[:switch])
    for start in range(switch, len(x), 64):
        estimator.update(x[start : start + 64])
        if any(link.label == "ch1 -> ch3" for link in estimator.graph().links) == appears:
            return estimator.samples - switch
    return np.inf


def flicker(plant: Callable[..., System]) -> int:
    """After the first 100,000, at a time constant of 20."""
    samples = plant(np.random.default_rng(SEEDS[0]), 20, span=55_000)[0]
    estimator = OnlineEstimator(samples.shape[1])
    estimator.update(samples)
    return sum(event.source is not None and event.sample > 100_000 for event in estimator.take_events())


def measure() -> Iterator[Row]:
    for name, make in SYSTEMS.items():
        yield Row(name.capitalize(), tally(make))
    for name, plant in PLANTS.items():
        for pace in (3, 30, 300):
            yield Row(f"{name.capitalize()}, time constant {pace}", tally(functools.partial(plant, pace=pace)))
    for nuisance in NUISANCES:
        yield Row(f"Chain with {nuisance}", tally(troubled(chain, nuisance)))
        yield Row(f"Unrelated with {nuisance}", tally(troubled(unrelated, nuisance)))
    for rate, length, runs in ((0.05, 300, 400), (0.05, 2000, 400), (0.05, 10_000, 200), (0.01, 2000, 400)):
        streams = (unrelated(np.random.default_rng(1000 + run), length)[0] for run in range(runs))
        share = np.mean([bool(found_links(x, memory=0, false_link_rate=rate)) for x in streams])
        yield Row(f"False-link rate, {length:,} samples, {runs} runs", f"{share:.3f}", f"{rate}")
    linked = [bool(found_links(switches(np.random.default_rng(1000 + run), 20_000), memory=0)) for run in range(100)]
    yield Row("False-link rate, on/off channels, 20,000 samples, 100 runs", f"{np.mean(linked):.3f}", "0.05")
    for name, plant in PLANTS.items():
        yield Row(f"Link events in 1,000,000 steady samples, {name}", str(flicker(plant)), "at most 10")
    for name, coupling in COUPLINGS.items():
        for appears in (True, False):
            delays = [delay(coupling, appears, seed) for seed in range(20)]
            figures = f"median {np.median(delays):,.0f}, longest {max(delays):,.0f} samples in 20 runs"
            yield Row(f"Link {'appears' if appears else 'vanishes'}, {name}", figures, "1,500")
