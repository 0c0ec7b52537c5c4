"""What a window of samples leaves behind: enough to give the mean square difference of any two channels, in any units.

Sums are kept about the window's own means, so a large offset costs no precision. Two channels are compared over the
samples in which both are present. Only a channel that is partly missing needs sums of its own for that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from edgewise_shared.arrays import Floats, Ints

LARGEST_VALUE = 1e100
"""Anything larger counts as missing, like NaN and infinity: sums of its square could overflow."""
_ROUNDING = 1e-13
"""A difference of two sums that is a smaller share of them than this is rounding."""


class PairSums(NamedTuple):
    """Channels x channels. Entry [i, j] sums over the samples that have both i and j; d is a value less its centre."""

    counts: Floats
    sums: Floats
    """Of d_i."""
    squares: Floats
    """Of d_i^2."""
    products: Floats
    """Of d_i d_j."""


class WindowSums(msgspec.Struct, frozen=True):
    """First and second moments of `count` samples. Merged windows equal the window of all their samples."""

    count: int
    present: Ints
    """For each channel, how many of its values are not missing."""
    mean: Floats
    """For each channel; 0 where it is wholly missing."""
    scatter: Floats
    """Sums of products of deviations from `mean`: the upper triangle with its diagonal, row by row."""
    partial: Floats
    """3 x channels x partly missing channels: those columns of the counts, sums and squares of `PairSums`."""
    extremes: Floats | None = None
    """2 x channels: the lowest and highest values, NaN where there is none. Version 0.1.0 did not keep them."""

    @classmethod
    def of(cls, samples: Floats) -> WindowSums:
        """Sum up samples x channels, where NaN marks a missing value. There may be no samples."""
        valid = np.abs(samples) <= LARGEST_VALUE
        partial = np.zeros((3, samples.shape[1], 0))
        # Counting from one of the channel's own values makes a constant channel's scatter exactly zero.
        if len(samples) and valid.all():
            present = np.full(samples.shape[1], len(samples), np.int64)
            mean = samples[0] + np.ones(len(samples)) @ (samples - samples[0]) / len(samples)
            deviations = samples - mean
            extremes = np.stack([samples.min(0), samples.max(0)])
        else:
            present = valid.sum(0)
            extremes = np.stack([end.reduce(samples, 0, where=valid, initial=np.nan) for end in (np.fmin, np.fmax)])
            origin = np.nan_to_num(extremes[1])
            mean = origin + np.where(valid, samples - origin, 0.0).sum(0) / np.maximum(present, 1)
            deviations = np.where(valid, samples - mean, 0.0)
            if (columns := valid[:, _partly_missing(present, len(samples))].astype(float)).size:
                partial = np.stack([part.T @ columns for part in (valid, deviations, deviations**2)])
        return cls(len(samples), present, mean, (deviations.T @ deviations)[_upper(len(mean))], partial, extremes)

    @classmethod
    def merged(cls, windows: Sequence[WindowSums]) -> WindowSums:
        """Join one or more windows of the same channels."""
        if len(windows) == 1:
            return windows[0]
        count = sum(window.count for window in windows)
        shares = np.array([window.present for window in windows])
        means = np.array([window.mean for window in windows])
        present = shares.sum(0)
        origin = means[shares.argmax(0), np.arange(len(present))]
        mean = origin + (shares * (means - origin)).sum(0) / np.maximum(present, 1)
        upper = _upper(len(mean))
        known = np.array([window.extremes for window in windows if window.extremes is not None])
        extremes = None
        if len(known) == len(windows):
            extremes = np.stack([np.fmin.reduce(known[:, 0]), np.fmax.reduce(known[:, 1])])
        if (present == count).all():
            shifts = means - mean
            scatter = sum(window.scatter for window in windows) + ((shares * shifts).T @ shifts)[upper]
            return cls(count, present, mean, scatter, windows[0].partial, extremes)
        total = np.zeros((4, len(mean), len(mean)))
        for window in windows:
            total += window.about(mean)
        partial = total[:3].compress(_partly_missing(present, count), 2)
        return cls(count, present, mean, total[3][upper], partial, extremes)

    def merge(self, other: WindowSums) -> WindowSums:
        return self.merged([self, other])

    def without(self, part: WindowSums) -> WindowSums:
        """The sums of the samples that are left when those of `part` are taken out. The extremes stay the whole's."""
        count, present = self.count - part.count, self.present - part.present
        mean = np.where(present > 0, self.mean + part.present * (self.mean - part.mean) / np.maximum(present, 1), 0.0)
        whole = np.stack(self.about(mean))
        rest = whole - np.stack(part.about(mean))
        varies = rest[3].diagonal() > _ROUNDING * whole[3].diagonal()
        rest[1:3] *= varies[:, None]
        rest[3] *= np.outer(varies, varies)
        partial = rest[:3].compress(_partly_missing(present, count), 2)
        return WindowSums(count, present, mean, rest[3][_upper(len(mean))], partial, self.extremes)

    @property
    def squares(self) -> Floats:
        """For each channel, the sum of its squared deviations from `mean`."""
        row = np.arange(len(self.mean))
        return self.scatter[row * len(row) - row * (row - 1) // 2]

    def about(self, centre: Floats) -> PairSums:
        """The sums for every pair, with each channel counted from its `centre`."""
        channels = len(self.mean)
        products = np.empty((channels, channels))
        upper = _upper(channels)
        products[upper] = products.T[upper] = self.scatter
        own = np.stack([self.present, np.zeros(channels), self.squares])
        pairwise = own[:, :, None] * (self.present > 0)
        pairwise[:, :, _partly_missing(self.present, self.count)] = self.partial
        counts, sums, squares = pairwise
        shift = (self.mean - centre)[:, None]
        moved = sums + counts * shift
        return PairSums(counts, moved, squares + shift * (sums + moved), products + shift * sums.T + moved * shift.T)


def _upper(channels: int) -> np.ndarray:
    return ~np.tri(channels, k=-1, dtype=bool)


def _partly_missing(present: Ints, count: int) -> np.ndarray:
    return (present > 0) & (present < count)
