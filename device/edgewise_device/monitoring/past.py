"""Some channels' recent steps, from the estimator's pyramid."""

import numpy as np

from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_shared.arrays import Floats, Ints


def recent(pyramid: Pyramid, level: int, steps: int, channels: Ints) -> Floats:
    """A copy of up to so many of the last steps of these channels, as [channel, step]."""
    end = pyramid.steps(level) % pyramid.length
    begin, ring = end - min(steps, pyramid.held(level)), pyramid.rings[level]
    return np.concatenate([ring[channels, begin:], ring[channels, :end]], 1) if begin < 0 else ring[channels, begin:end]


def joints(pyramid: Pyramid, level: int, steps: int) -> Ints:
    """The places, among the last `steps`, of those that do not follow the step before."""
    return np.flatnonzero(pyramid.recent_joints(level, steps) > level)
