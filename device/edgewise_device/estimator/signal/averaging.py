"""Averaging an oversampled stream down."""

import numpy as np

from edgewise_shared.arrays import Floats, Ints


class Averager:
    """The mean of the present values in each run of `length` samples, whatever blocks they arrive in."""

    def __init__(self, channels: int, length: int) -> None:
        self._length = length
        self.state = np.zeros((3, channels))
        """Of the open run: the sums, the number of values in each, and the number of samples."""

    def adopt(self, old: Averager, places: Ints) -> None:
        """`places` gives each channel's number in `old`, or -1."""
        self.state[:] = old.state[:, places]
        self.state[:2, places < 0] = 0

    def gap(self) -> None:
        """A run that a gap cuts keeps its place in the count, but not the values from before."""
        self.state[:2] = 0

    def add(self, samples: Floats) -> Floats:
        present = np.isfinite(samples)
        parts = np.stack([np.where(present, samples, 0), present, np.ones_like(samples)], axis=1)
        head = min(self._length - int(self.state[2, 0]), len(parts))
        whole = head + (len(parts) - head) // self._length * self._length
        with np.errstate(all="ignore"):
            # Running sums add in one fixed order, so the cut into blocks does not show in the rounding.
            self.state[:] = np.concatenate([self.state[None], parts[:head]]).cumsum(axis=0)[-1]
            if self.state[2, 0] < self._length:
                return samples[:0]
            runs = parts[head:whole].reshape(-1, self._length, *self.state.shape).cumsum(axis=1)[:, -1]
            runs = np.concatenate([self.state[None], runs])
            self.state[:] = parts[whole:].cumsum(axis=0)[-1] if whole < len(parts) else 0
            means: Floats = runs[:, 0] / runs[:, 1]
        return means
