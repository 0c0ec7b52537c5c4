"""What each rule of the estimator earns. It is switched off, and the wrong links are counted as `accuracy` does.

The suite is all systems and nuisances, the plants, and the troubles below, on three seeds, as `infer` runs
unless a case is called live.
T-bar decides no link, so it is judged by the strengths that it gives to links whose derivative norm is known.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np

from benchmarks import Row
from benchmarks._plants import PLANTS
from benchmarks._systems import NUISANCES, SYSTEMS, Random, System, chain, estimate, found_links, lazy, past, unrelated
from benchmarks.accuracy import COUPLINGS, delay, troubled
from edgewise_device.estimator.features.dictionary import LINEAR
from edgewise_device.estimator.model import models
from edgewise_device.estimator.model.derivatives import penalised
from edgewise_device.estimator.search.proposals import Leads
from edgewise_host.emulator.scenarios import scenario

SEEDS = range(200, 203)
_proposals = Leads.proposals


def proposing(wanted: Callable[..., bool]) -> tuple[str, object]:
    return "search.proposals.Leads.proposals", lambda leads: list(filter(wanted, _proposals(leads)))


RULES = {
    "kernel features": proposing(lambda term: max(term.feature, term.other_feature) <= LINEAR),
    "products of two inputs": proposing(lambda term: term.other < 0),
    "coarser levels": ("plan.LEVELS", 1),
    "the trial of a slow source": ("reviewer.SCANT", 0),
    "the trial of a quick source": ("reviewer.Reviewer._quick_link", lambda *_: None),
    "removal of drift": ("model.fit.PIECES", 1),
    "removal of a jolt": ("model.fit.JOLT", 1e30),
    "removal of cycles": ("signal.levels.Levels._remove_cycles", lambda *_: None),
    "removal of totals": ("signal.levels.find_redundant", lambda *_: {}),
    "hidden causes": ("signal.levels.find_causes", lambda *_: None),
    "weights against bursts": ("model.fit.REWEIGHTINGS", 0),
    "challenges to a source": ("search.improve.CHALLENGED", 0),
    "the retest in long steps": ("evidence.held_out._retest_given_each_other", lambda *_: None),
    "dropping of echoes": ("evidence.ledger.echoes", lambda gains, *_: np.zeros(gains.shape, bool)),
}


def with_total(rng: Random) -> System:
    x, truth = chain(rng)
    return np.column_stack([x, x[:, 0] + x[:, 1]]), truth


def restarted(rng: Random) -> System:
    x, truth = unrelated(rng, 14_000)
    x[3000:] += 1000
    return x, truth


def loud_start(rng: Random) -> System:
    x, truth = chain(rng, 10_000)
    x[:500] *= 100
    return x, truth


def quick_link_on_a_slow_swell(rng: Random) -> System:
    x = rng.normal(size=(30_000, 3))
    x[12_000:, 1] += past(x[:, 0], 1)[12_000:]
    return x + 10 * lazy(lazy(rng.normal(size=x.shape), 0.995), 0.995), {(0, 1)}


def room(rng: Random) -> System:
    plant = scenario("room", seed=int(rng.integers(1000)))
    place = plant.channels.index
    return plant.samples(60_000), {(place(link.source), place(link.target)) for link in plant.links}


@functools.cache
def suite() -> list[tuple[str, System]]:
    troubles = with_total, restarted, loud_start, quick_link_on_a_slow_swell
    makers = SYSTEMS | {make.__name__.replace("_", " "): make for make in troubles}
    makers |= {f"{one.__name__} with {name}": troubled(one, name) for one in (chain, unrelated) for name in NUISANCES}
    paces = [*itertools.product(PLANTS, [20]), ("oscillating", 500), ("first order", 1500)]
    makers |= {f"{name} at {pace}": functools.partial(PLANTS[name], pace=pace, span=400) for name, pace in paces}
    makers |= {"oscillating at 150, live": functools.partial(PLANTS["oscillating"], pace=150), "room": room}
    return [(name, make(np.random.default_rng(seed))) for name, make in makers.items() for seed in SEEDS]


def errors() -> tuple[str, Counter[str]]:
    false, missed = Counter[str](), Counter[str]()
    for name, (samples, truth) in suite():
        found = found_links(samples, memory=None if name.endswith("live") else 0)
        false[name] += len(found - truth)
        missed[name] += len(truth - found)
    return f"{false.total()} false, {missed.total()} missed", false + missed


def strength_error() -> str:
    shapes = (np.sin, np.cos), (np.square, lambda u: 2 * u), (np.tanh, lambda u: np.cosh(u) ** -2), (np.abs, np.sign)
    shares = []
    for shape, slope in shapes:
        x = np.random.default_rng(SEEDS[0]).normal(size=(6000, 2))
        x[:, 1] = shape(past(x[:, 0], 1)) + 0.5 * x[:, 1]
        norm = np.sqrt(np.mean(slope(x[:, 0]) ** 2)) / x[:, 1].std()
        shares.append(abs(estimate(x).link("ch1", "ch2").strength / norm - 1))
    return f"{np.mean(shares):.0%}"


def without_t_bar(fit, table, *rest):
    _, norms, slopes = penalised(fit, table, *rest)
    return fit.coefficients(table), 0 * norms, slopes


def median_delay() -> str:
    return f"{np.median([delay(COUPLINGS['even'], True, seed) for seed in range(9)]):,.0f}"


def measure() -> Iterator[Row]:
    tally, usual = errors()
    yield Row("All rules", f"{tally} of {sum(len(truth) for _, (_, truth) in suite())}")
    for name, (place, stand_in) in RULES.items():
        with mock.patch(f"edgewise_device.estimator.{place}", stand_in):
            tally, wrong = errors()
        yield Row(f"Without {name}", tally + "".join(f"; most on {case}" for case, _ in (wrong - usual).most_common(1)))
    with mock.patch.object(models, "penalised", without_t_bar):
        without = strength_error()
    yield Row("Without T-bar", f"strengths of curved links are off by {without}, and with it by {strength_error()}")
    with mock.patch("edgewise_device.estimator.kernel_method.HINT", np.inf):
        without = median_delay()
    yield Row("Without the glimpse", f"a new link shows after {without} samples, and with it after {median_delay()}")
