"""The durable core of the pyramid: its newest steps, in single precision. That is some 40 kB for each channel."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_shared.arrays import Ints

SPARE_STEPS = 384  # Of a level that no target uses ...
USED_STEPS = 4096  # ... and of the others together, on top of that.


def core_of(pyramid: Pyramid, used: Ints) -> dict[str, NDArray[Any]]:
    """`used` holds each target's level."""
    shares, parts = np.bincount(used, minlength=pyramid.levels) / len(used), {}
    for level, steps in enumerate((SPARE_STEPS + USED_STEPS * shares).astype(int).tolist()):
        values = pyramid.recent(level, steps)
        ends = np.nan_to_num([end.reduce(values, axis=1, initial=np.nan) for end in (np.fmin, np.fmax)])
        frame = np.array([ends[0], ends[1] - ends[0] + 1e-300])[:, :, None]
        parts[f"frame-{level}"], parts[f"joints-{level}"] = frame, pyramid.recent_joints(level, steps)
        parts[f"steps-{level}"] = ((values - frame[0]) / frame[1]).astype(np.float32)
    return parts


def restore_core(pyramid: Pyramid, read: Callable[[str], NDArray[Any]]) -> None:
    for level in range(pyramid.levels):
        lowest, extent = read(f"frame-{level}")
        pyramid.restore(level, lowest + extent * read(f"steps-{level}"), read(f"joints-{level}"))
