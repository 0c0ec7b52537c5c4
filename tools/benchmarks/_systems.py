"""Simulated systems with a known graph, each made to trouble a link finder in its own way.

Each function takes a random generator and returns the samples and the true links as (source, target) channel indices.
A same-instant link is a frozenset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import signal

from edgewise_device import OnlineEstimator
from edgewise_shared.arrays import Floats
from edgewise_shared.graph import Graph

Truth = set[tuple[int, int] | frozenset[int]]
System = tuple[Floats, Truth]
Random = np.random.Generator
LENGTH = 3000


def estimate(samples: Floats, channels: list[str] | None = None, **settings: Any) -> Graph:
    """As `infer` does it, unless a `memory` is given."""
    estimator = OnlineEstimator(channels or samples.shape[1], **{"memory": 0} | settings)
    estimator.update(samples)
    if estimator.settings.memory == 0:
        estimator.conclude()
    return estimator.graph()


def found_links(samples: Floats, memory: int | None = None, **settings: Any) -> Truth:
    graph = estimate(samples, [str(n) for n in range(samples.shape[1])], memory=memory, **settings)
    ends = (((int(link.source), int(link.target)), link.directed) for link in graph.links)
    return {pair if directed else frozenset(pair) for pair, directed in ends}


def past(values: Floats, lag: int) -> Floats:
    return np.concatenate([np.zeros(lag), values[:-lag]])


def lazy(drive: Floats, pole: float = 0.4) -> Floats:
    """A first-order response to `drive`, with unit variance."""
    response = signal.lfilter([1], [1, -pole], drive, axis=0)
    scaled: Floats = (response - response.mean(axis=0)) / response.std(axis=0)
    return scaled


def curves(rng: Random, length: int = LENGTH) -> System:
    """A square, a dead band, a step, a ripple, a rectifier and an exponential."""
    shapes = [
        np.square,
        lambda u: u - u.clip(-1, 1),
        lambda u: u > 0.7,
        lambda u: np.cos(2.5 * u),
        lambda u: u.clip(0),
        np.exp,
    ]
    x = lazy(rng.normal(size=(length, 9)))
    for n, shape in enumerate(shapes):
        x[:, 3 + n] = lazy(0.6 * past(lazy(shape(x[:, n % 3]) * 1.0, 0), 1 + n) + rng.normal(size=length))
    return x, {(n % 3, 3 + n) for n in range(6)}


def gates(rng: Random, length: int = LENGTH) -> System:
    """A product, a maximum, a gain that depends on another channel's size, and a ratio."""
    rules = [np.multiply, np.maximum, lambda u, v: u * np.exp(-v * v), lambda u, v: u / (1.2 + np.tanh(v))]
    x = lazy(rng.normal(size=(length, 12)))
    for n, rule in enumerate(rules):
        x[:, 8 + n] = lazy(
            lazy(rule(past(x[:, 2 * n], 1 + n), past(x[:, 2 * n + 1], 6 - n)), 0) + rng.normal(size=length)
        )
    return x, {(source, 8 + source // 2) for source in range(8)}


def hubs(rng: Random, length: int = LENGTH) -> System:
    """Eight channels drive one, which drives six."""
    x = lazy(rng.normal(size=(length, 15)))
    x[:, 8] = lazy(
        sum(0.4 * past(np.abs(x[:, n]) if n % 3 == 0 else x[:, n], 1 + n % 4) for n in range(8))
        + rng.normal(size=length)
    )
    for n in range(9, 15):
        x[:, n] = lazy(0.7 * past(x[:, 8], 1 + n % 3) + rng.normal(size=length))
    return x, {(n, 8) for n in range(8)} | {(8, n) for n in range(9, 15)}


def chain(rng: Random, length: int = LENGTH, coupling: float = 0.9, noise: float = 1.0) -> System:
    x = lazy(rng.normal(size=(length, 6)))
    for n in range(1, 6):
        x[:, n] = lazy(
            coupling * past(np.tanh(1.5 * x[:, n - 1]) if n % 2 else x[:, n - 1], 1 + n % 2)
            + noise * rng.normal(size=length)
        )
    return x, {(n - 1, n) for n in range(1, 6)}


def noisy_chain(rng: Random, length: int = LENGTH) -> System:
    """Seen through 30% sensor noise, which leaves echoes of the two-step paths."""
    x, truth = chain(rng, length)
    return x + 0.3 * rng.normal(size=x.shape), truth


def quiet_chain(rng: Random, length: int = LENGTH) -> System:
    """Almost no noise, so that any error of the model stands out."""
    return chain(rng, length, noise=0.1)


def weak_chain(rng: Random, length: int = LENGTH) -> System:
    """Each link explains about 2% of its target."""
    return chain(rng, length, coupling=0.16)


def triangles(rng: Random, length: int = LENGTH) -> System:
    """A real short cut, half as strong as the two steps beside it."""
    x = lazy(rng.normal(size=(length, 6)))
    for a in (0, 3):
        x[:, a + 1] = lazy(0.8 * past(x[:, a], 1) + rng.normal(size=length))
        x[:, a + 2] = lazy(0.8 * past(x[:, a + 1], 1) + 0.4 * past(x[:, a], 1 + a) + rng.normal(size=length))
    return x, {(a + i, a + j) for a in (0, 3) for i, j in ((0, 1), (1, 2), (0, 2))}


def common_cause(rng: Random, length: int = LENGTH) -> System:
    """One channel drives five through the same curve, at different delays."""
    x = lazy(rng.normal(size=(length, 6)), 0.8)
    for n in range(1, 6):
        x[:, n] = lazy(past(np.sin(2 * x[:, 0]), n) + 0.5 * rng.normal(size=length))
    return x, {(0, n) for n in range(1, 6)}


def controller(rng: Random, length: int = LENGTH) -> System:
    """Set point, load, a saturating PI controller and the slow plant that it holds."""
    x, noise, integral = lazy(rng.normal(size=(length, 4)), 0.97), rng.normal(size=(length, 2)), 0.0
    for t in range(2, length):
        error = x[t - 1, 0] - x[t - 1, 3]
        integral = 0.98 * integral + 0.05 * error
        x[t, 2] = np.clip(1.2 * error + integral, -2.5, 2.5) + 0.1 * noise[t, 0]
        x[t, 3] = 0.9 * x[t - 1, 3] + 0.2 * x[t - 2, 2] - 0.1 * x[t - 1, 1] + 0.1 * noise[t, 1]
    return x, {(0, 2), (3, 2), (2, 3), (1, 3)}


def thermostat(rng: Random, length: int = LENGTH) -> System:
    """A relay with hysteresis heats a room, beside a door that opens at random and an idle switch."""
    x = np.zeros((length, 4))
    x[:, 2:] = np.cumsum(rng.random((length, 2)) < 0.02, axis=0) % 2
    for t in range(2, length):
        x[t, 0] = 0.95 * x[t - 1, 0] + 0.4 * x[t - 2, 1] - 0.1 * x[t - 1, 2] - 0.15 + 0.08 * rng.normal()
        x[t, 1] = x[t - 1, 1] if abs(x[t - 1, 0]) < 1 else x[t - 1, 0] < 0
    return x, {(1, 0), (0, 1), (2, 0)}


def slow(rng: Random, length: int = LENGTH) -> System:
    """Tanks in a row, each with a time constant of 30 samples, read to 1%."""
    x = lazy(rng.normal(size=(length, 5)), 0.97)
    for n in (1, 2, 3):
        x[:, n] = lazy(past(np.tanh(x[:, n - 1]), 2) + 1.5 * rng.normal(size=length), 0.967)
    return x + 0.01 * rng.normal(size=x.shape), {(0, 1), (1, 2), (2, 3)}


def very_slow(rng: Random, length: int = LENGTH) -> System:
    """A smooth heater warms a block with a time constant of 200 samples; both are read to 2%."""
    x = lazy(lazy(rng.normal(size=(length, 3)), 0.98), 0.98)
    x[:, 1] = lazy(past(x[:, 0], 1), 0.995)
    return x + 0.02 * rng.normal(size=x.shape), {(0, 1)}


def pulses(rng: Random, length: int = LENGTH) -> System:
    """Rare rain drives a level; a second gauge drives nothing."""
    rain = rng.exponential(size=(length, 2)) * (rng.random((length, 2)) < 0.03)
    return np.column_stack([rain, lazy(past(rain[:, 0], 3) + 0.2 * rng.normal(size=length), 0.9)]), {(0, 2)}


def lorenz(rng: Random, length: int = LENGTH) -> System:
    """Euler steps with no noise at all."""
    x = np.empty((length + 500, 3))
    x[0] = rng.normal(size=3)
    for t in range(1, len(x)):
        a, b, c = x[t - 1]
        x[t] = x[t - 1] + 0.01 * np.array([10 * (b - a), a * (28 - c) - b, a * b - 8 / 3 * c])
    return x[500:], {(1, 0), (0, 1), (2, 1), (0, 2), (1, 2)}


def both_kinds(rng: Random, length: int = LENGTH) -> System:
    """Same-instant links, one of them even, beside lagged ones; one pair has both."""
    x = lazy(rng.normal(size=(length, 6)))
    x[:, 1] = lazy(0.7 * x[:, 0] + 0.6 * past(x[:, 0], 3) + rng.normal(size=length))
    x[:, 2] = lazy(0.7 * past(x[:, 1], 1) + rng.normal(size=length))
    x[:, 4] = lazy(0.5 * x[:, 3] ** 2 + rng.normal(size=length))
    x[:, 5] = lazy(0.7 * x[:, 4] + rng.normal(size=length))
    return x, {frozenset((0, 1)), (0, 1), (1, 2), frozenset((3, 4)), frozenset((4, 5))}


def unrelated(rng: Random, length: int = LENGTH) -> System:
    """Normal, skewed, heavy-tailed and on/off noise, from white to a random walk."""
    kinds = [rng.normal(size=length), rng.exponential(size=length), rng.standard_t(3, length), rng.random(length) < 0.1]
    kinds += [rng.uniform(size=length), rng.laplace(size=length), rng.normal(size=length), rng.normal(size=length)]
    return np.column_stack(
        [
            lazy(noise - noise.mean(), pole)
            for noise, pole in zip(kinds, rng.permutation([0, 0, 0.3, 0.6, 0.9, 0.98, 1, -0.6]), strict=True)
        ]
    ), set()


def _waves(rng: Random, x: Floats, period: float, harmonics: int) -> Floats:
    turns = np.arange(len(x))[:, None] / period + rng.random(x.shape[1])
    return x + sum(rng.uniform(1, 3, x.shape[1]) / k * np.sin(2 * np.pi * k * turns) for k in range(1, harmonics + 1))


def _damaged(rng: Random, x: Floats) -> Floats:
    chance = rng.random(x.shape)
    return np.select([chance < 0.003, chance < 0.004, chance < 0.05], [-127, 1e30, np.nan], np.round(x * 8) / 8)


NUISANCES: dict[str, Callable[[Random, Floats], Floats]] = {
    "hum": lambda rng, x: _waves(rng, x, rng.uniform(4, 20), 3),
    "daily cycle": lambda rng, x: _waves(rng, x, rng.choice([96, 144, 288]), 2),
    "slow daily cycle": lambda rng, x: _waves(rng, x, rng.choice([720, 1440, 8640]), 2),
    "bursts": lambda rng, x: x + 4 * rng.normal(size=x.shape) * (lazy(rng.normal(size=len(x)), 0.98) > 1.4)[:, None],
    "wandering zero": lambda rng, x: x + 0.05 * rng.normal(size=x.shape).cumsum(axis=0),
    "far drift": lambda rng, x: x + np.linspace(0, 30, len(x))[:, None] * rng.normal(size=x.shape[1]),
    "growing range": lambda _, x: x * np.geomspace(1, 30, len(x))[:, None],
    "spikes and holes": _damaged,
}
SYSTEMS: dict[str, Callable[[Random], System]] = {
    make.__name__.replace("_", " "): make
    for make in (
        curves,
        gates,
        hubs,
        chain,
        noisy_chain,
        quiet_chain,
        weak_chain,
        triangles,
        common_cause,
        controller,
        thermostat,
        slow,
        very_slow,
        pulses,
        lorenz,
        both_kinds,
    )
}
