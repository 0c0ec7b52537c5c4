"""The part of the data on which settings are tried, in two halves whose noise is independent."""

import dataclasses
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgewise_host.solver.core.problem import Distances
from edgewise_host.solver.inputs.distances import FIRST_HALF, SECOND_HALF, Gauge
from edgewise_shared.arrays import Ints

_ENTRIES = 600_000
_FEWEST_WINDOWS = 48
_BLOCKS = 3
_REDRAWN_ENTRIES = 5_000
_MOST_DRAWS = 16


class Split(NamedTuple):
    first: Distances
    second: Distances
    halved: bool
    """The two are halves of each window, or else, where windows cannot be halved, alternate windows."""


class Trial:
    """All windows, or where they are many, a few evenly spread blocks of them."""

    def __init__(self, gauge: Gauge, whole: Distances) -> None:
        self._gauge, self._windows, self.distances = gauge, np.arange(len(whole.coupled)), whole
        blocks = _blocks(*whole.values.shape)
        if len(blocks) < len(whole.coupled) / 2 and whole.present[:, blocks].any():
            self._windows, self.distances = blocks, gauge.measure(whole.pairs, blocks)

    @cached_property
    def split(self) -> Split:
        first, second = (
            self._gauge.measure(self.distances.pairs, self._windows, half) for half in (FIRST_HALF, SECOND_HALF)
        )
        if np.isfinite(first.values + second.values).sum() >= np.isfinite(self.distances.values).sum() / 2:
            return Split(first, second, halved=True)
        return Split(_alternate(self.distances, 0), _alternate(self.distances, 1), halved=False)

    def steady(self) -> Iterator[Distances]:
        """Distances with the noise of the real ones but no change: their mean, times the ratio of the two halves.

        A few distances say little about how large their noise can get, so they are drawn again with halves swapped.
        """
        first, second, halved = self.split
        total = first.values + second.values
        known = np.isfinite(total)
        total[~known] = 0
        imbalance = np.subtract(first.values, second.values, np.zeros_like(total), where=known)
        imbalance /= np.where(total > 0, total, 1)
        mean = total.sum(1, keepdims=True) / np.maximum(2 * known.sum(1, keepdims=True), 1)
        imbalance *= 1 if halved else 2**0.5
        random = np.random.default_rng(0)
        for _ in range(min(1 + _REDRAWN_ENTRIES // max(known.size, 1), _MOST_DRAWS)):
            yield dataclasses.replace(first, values=np.where(known, mean * np.exp(imbalance), np.inf))
            imbalance *= random.choice([-1, 1], known.shape[1])


def _blocks(edges: int, windows: int) -> Ints:
    size = max(_ENTRIES // edges, _FEWEST_WINDOWS) // _BLOCKS
    middles = (2 * np.arange(_BLOCKS) + 1) * windows // (2 * _BLOCKS)
    return np.asarray(middles[:, None] + np.arange(size) - size // 2).ravel()


def _alternate(distances: Distances, offset: int) -> Distances:
    end = len(distances.coupled) // 2 * 2
    coupled = np.diff(np.cumsum(~distances.coupled)[:end:2], prepend=0) == 0
    return dataclasses.replace(distances, values=distances.values[:, offset:end:2].copy(), coupled=coupled)
