"""Made-up signals for `bench`. What a sample costs the estimator depends on the kind of signal."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from edgewise_shared.arrays import Floats

ROWS = 2000
_TIME_CONSTANT = 100
_MISSING_SHARE = 0.02

type Signal = Callable[[np.random.Generator, int], Iterator[Floats]]
"""Given a number of channels, it yields `ROWS` samples at a time, for ever."""


def _linked(random: np.random.Generator, order: list[int]) -> Floats:
    """Noise, in which each channel follows the one before it and, through a curve, one further up."""
    values = random.standard_normal((ROWS, len(order)))
    for place, (source, target) in enumerate(itertools.pairwise(order)):
        values[1:, target] += 0.5 * values[:-1, source]
        values[2:, target] += np.cos(values[:-2, order[place // 2]])
    return values


def _fast(random: np.random.Generator, channels: int) -> Iterator[Floats]:
    while True:
        yield _linked(random, list(range(channels)))


def _changing(random: np.random.Generator, channels: int) -> Iterator[Floats]:
    while True:
        order = random.permutation(channels).tolist()
        yield from (_linked(random, order) for _ in range(2))


def _patchy(random: np.random.Generator, channels: int) -> Iterator[Floats]:
    for values in _fast(random, channels):
        yield np.where(random.random(values.shape) < _MISSING_SHARE, np.nan, values)


def _slow(random: np.random.Generator, channels: int) -> Iterator[Floats]:
    level = np.zeros(channels)
    while True:
        values = random.standard_normal((ROWS, channels))
        for row in values:
            level[1:] += level[:-1] / (2 * _TIME_CONSTANT)
            level += row - level / _TIME_CONSTANT
            row[:] = level
        yield values + random.standard_normal(values.shape)


def _switched(random: np.random.Generator, channels: int) -> Iterator[Floats]:
    return ((values > 0).astype(float) for values in _slow(random, channels))


SIGNALS: dict[str, Signal] = {
    "fast signals": _fast,
    "slow signals": _slow,
    "on/off signals": _switched,
    "changing links": _changing,
    "missing values": _patchy,
}
