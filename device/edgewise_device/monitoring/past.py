"""What the monitor needs of the estimator: its graph, and the recent past that it keeps."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edgewise_shared.arrays import Flags, Floats, Ints


class Wiring(Protocol):
    @property
    def level(self) -> Ints: ...
    @property
    def lag(self) -> Ints: ...
    @property
    def left_out(self) -> Flags: ...


class Pyramid(Protocol):
    levels: int
    length: int
    rings: Floats
    joints: NDArray[np.int8]

    def steps(self, level: int) -> int: ...
    def held(self, level: int) -> int: ...


def recent(pyramid: Pyramid, level: int, steps: int, channels: Ints) -> Floats:
    """A copy of up to so many of the last steps of these channels, as [channel, step]."""
    end = pyramid.steps(level) % pyramid.length
    begin, ring = end - min(steps, pyramid.held(level)), pyramid.rings[level]
    return np.concatenate([ring[channels, begin:], ring[channels, :end]], 1) if begin < 0 else ring[channels, begin:end]


def joints(pyramid: Pyramid, level: int, steps: int) -> Ints:
    """The places, among the last `steps`, of those that do not follow the step before."""
    end = pyramid.steps(level)
    return np.flatnonzero(pyramid.joints[level].take(np.arange(end - steps, end) % pyramid.length) > level)
