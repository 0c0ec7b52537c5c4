"""The part of the data on which settings are tried, in two halves whose noise is independent."""

import dataclasses
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgewise_host.solver.core.problem import Distances
from edgewise_host.solver.inputs.distances import FIRST_HALF, SECOND_HALF, Gauge
from edgewise_shared.arrays import Ints

_ENTRIES = 600_000
_FEWEST_WINDOWS = 48
_BLOCKS = 3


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


def _blocks(edges: int, windows: int) -> Ints:
    size = max(_ENTRIES // edges, _FEWEST_WINDOWS) // _BLOCKS
    middles = (2 * np.arange(_BLOCKS) + 1) * windows // (2 * _BLOCKS)
    return np.asarray(middles[:, None] + np.arange(size) - size // 2).ravel()


def _alternate(distances: Distances, offset: int) -> Distances:
    end = len(distances.coupled) // 2 * 2
    coupled = np.diff(np.cumsum(~distances.coupled)[:end:2], prepend=0) == 0
    return dataclasses.replace(distances, values=distances.values[:, offset:end:2].copy(), coupled=coupled)
