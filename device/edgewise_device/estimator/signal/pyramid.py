"""The recent past at every pace. Level k is a ring of means of 2**k samples, and each mean is one step of that level.

All levels together cost twice the first. Values stay in the channels' own units, with NaN for a missing one.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.signal.cleaning import clean, new_habits
from edgewise_shared.arrays import Floats, Ints

_PIECE = 1024  # Samples taken in at once. A ring is at least twice as long.


class Pyramid:
    def __init__(self, channels: int, length: int, levels: int) -> None:
        """`length` is the steps in each ring, a power of two."""
        self.length, self.levels = length, levels
        self.rings = np.zeros((levels, channels, length))
        self.joints = np.zeros((levels, length), np.int8)
        """For each step, the number of levels at which it does not follow the step before."""
        self.oldest = np.zeros(levels, np.int64)
        """The first step of each level that is known."""
        self.habits = new_habits(channels)
        self.clock = np.array([-1, 0, 0])
        """The samples in level 0, which is one behind the stream, and the joints before the next two."""

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ("rings", "joints", "oldest", "habits", "clock")}

    def begin_at(self, sample: int) -> None:
        """Count on from so many samples, of which nothing is known."""
        self.rings[:], self.clock[0] = np.nan, sample - 1
        self.oldest[:] = sample >> np.arange(self.levels)

    def adopt(self, old: Pyramid, here: Ints, there: Ints) -> None:
        """Take over the past of the channels `there`. The others have none."""
        self.clock[:], self.habits[here] = old.clock, old.habits[there]
        for level in range(self.levels):
            joints = old.recent_joints(level, self.length)
            values = np.full((len(self.habits), len(joints)), np.nan)
            values[here] = old.recent(level, self.length)[there]
            self.restore(level, values, joints)

    def add(self, samples: Floats) -> None:
        _add(self.rings, self.joints, self.habits, self.clock, np.ascontiguousarray(samples))

    def gap(self, lost: int | None = None) -> None:
        """Levels whose step is much longer than the `lost` samples do not notice them."""
        self.clock[2] = max(self.clock[2], min(lost.bit_length() + 1, self.levels) if lost else self.levels)

    def steps(self, level: int) -> int:
        """How many steps the level has had."""
        return max(int(self.clock[0]), 0) >> level

    def held(self, level: int) -> int:
        """How many of them its ring holds."""
        return min(max(self.steps(level) - int(self.oldest[level]), 0), self.length)

    def recent(self, level: int, steps: int) -> Floats:
        """A copy of up to so many of the last steps, as [channel, step]."""
        return self._unrolled(self.rings[level], level, steps)

    def recent_joints(self, level: int, steps: int) -> NDArray[np.int8]:
        return self._unrolled(self.joints[level], level, steps)

    def restore(self, level: int, values: Floats, joints: NDArray[np.int8]) -> None:
        """Make these the last steps of a level, and all that is known of it."""
        places = np.arange(self.steps(level) - len(joints), self.steps(level)) % self.length
        self.rings[level][:, places], self.joints[level, places] = values, joints
        self.oldest[level] = self.steps(level) - len(joints)

    def _unrolled[Value: np.generic](self, ring: NDArray[Value], level: int, steps: int) -> NDArray[Value]:
        end = self.steps(level) % self.length
        begin = end - min(steps, self.held(level))
        return (
            np.concatenate([ring[..., begin:], ring[..., :end]], axis=-1) if begin < 0 else ring[..., begin:end].copy()
        )


@kernel
def _add(rings: Floats, joints: NDArray[np.int8], habits: NDArray[np.void], clock: Ints, samples: Floats) -> None:
    levels, channels, length = rings.shape
    mask, cleaned = length - 1, np.empty(min(_PIECE, len(samples)))
    for start in range(0, len(samples), _PIECE):
        first, count = clock[0], min(_PIECE, len(samples) - start)
        for step in range(first, first + count):
            joints[0, step & mask], clock[1], clock[2] = clock[1], clock[2], 0
        for level in range(1, levels):
            for step in range(max(first, 0) >> level, (first + count) >> level):
                joints[level, step & mask] = max(
                    joints[level - 1, 2 * step & mask], joints[level - 1, 2 * step + 1 & mask]
                )
        for channel in range(channels):
            clean(habits[channel], samples[start : start + count, channel], cleaned)
            for at in range(count):
                rings[0, channel, first + at & mask] = cleaned[at]
            for level in range(1, levels):
                finer, ring = rings[level - 1, channel], rings[level, channel]
                for step in range(max(first, 0) >> level, (first + count) >> level):
                    older, newer = finer[2 * step & mask], finer[2 * step + 1 & mask]
                    if math.isnan(older) or joints[level - 1, 2 * step + 1 & mask] > level:
                        older = newer
                    ring[step & mask] = older if math.isnan(newer) else 0.5 * (older + newer)
        clock[0] += count
