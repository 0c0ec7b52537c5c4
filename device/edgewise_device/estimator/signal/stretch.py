"""The last steps of one level, ready for the models: standardised, cleaned and turned into features."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import BUMP, LINEAR, RIPPLE, SCREENED, SOFT, WIDTH
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

FEWEST_MOVES = 12
WIDTHS = 9  # Windows are up to 2**7 steps wide, and are compared with the next.


class Stretch:
    def __init__(
        self, level: int, end: int, features: Singles, raw: Floats, joints: NDArray[np.int8], scaling: NDArray[np.void]
    ) -> None:
        """`features` has its linear rows, and gets the others. `end` is the level's count of steps."""
        _bend(features, scaling, end - len(joints))
        np.exp(features[BUMP], out=features[BUMP])  # NumPy's is several times faster than a compiled loop's.
        features[RIPPLE] *= features[BUMP]
        self.level, self.scaling, self.atoms = level, scaling, scaling["atoms"].copy()
        self.features = features
        """As [feature, channel, step]."""
        self.raw = raw
        """As [channel, step], with NaN where a value is missing."""
        self.complete: Flags = np.isfinite(raw.sum(axis=1))
        """For each channel, whether none is."""
        self.ages = _ages(joints, level)
        """Steps since the last gap, or since the stretch began."""
        self.packed: dict[tuple[int, int], NDArray[np.uint64]] = {}
        """What the screen for products has made of it."""

    @functools.cached_property
    def means(self) -> Singles:
        """Of the screened features."""
        means: Singles = self.features[:SCREENED].mean(axis=2).ravel()
        return means

    @functools.cached_property
    def spreads(self) -> Floats:
        """For each screened feature and window of 2**k steps: the variance of its means, and of their changes."""
        return _spreads(self.features[:SCREENED].reshape(-1, len(self.ages)))

    @functools.cached_property
    def straight(self) -> Flags:
        """The channels that show no curve: they are nearly always at one end of their range, or have barely moved."""
        low, high = self.scaling["low"][:, None], self.scaling["high"][:, None]
        some = self.raw[:, :: 1 + self.raw.shape[1] // 512]
        ends = np.array([(np.abs(some - end) < 0.1 * (high - low)).sum(axis=1) for end in (low, high)])
        straight: Flags = 2 * (np.isfinite(some).sum(axis=1) - ends.sum(axis=0)) < ends.min(axis=0)
        straight |= (1 - self.scaling["resting"]) * self.raw.shape[1] < FEWEST_MOVES
        return straight


@kernel
def _bend(features: Singles, scaling: NDArray[np.void], first_step: int) -> None:
    """SOFT, and for the central atom the exponent of BUMP and the factor that makes RIPPLE of it."""
    for channel in range(len(scaling)):
        trend, offset = np.float32(scaling[channel]["trend"]), np.float32(first_step - scaling[channel]["middle"])
        linear, soft = features[LINEAR, channel], features[SOFT, channel]
        bump, ripple = features[BUMP, channel], features[RIPPLE, channel]
        for step in range(len(linear)):
            u = linear[step] - trend * (offset + np.float32(step))
            soft[step] = u / math.sqrt(np.float32(1) + np.float32(0.25) * u * u)
            ripple[step] = u * np.float32(1 / WIDTH**2)
            bump[step] = max(np.float32(-0.5) * u * ripple[step], np.float32(-30))


@kernel
def _ages(joints: NDArray[np.int8], level: int) -> Ints:
    ages = np.zeros(len(joints), np.int64)
    for step in range(1, len(joints)):
        ages[step] = 0 if joints[step] > level else ages[step - 1] + 1
    return ages


@kernel
def _spreads(rows: Singles) -> Floats:
    spreads = np.full((len(rows), WIDTHS, 2), np.inf)
    halves = np.empty((2, rows.shape[1] // 2), np.float32)
    for row in range(len(rows)):
        means = rows[row]
        for width in range(WIDTHS):
            if len(means) < 4:
                break
            coarser = halves[width % 2, : len(means) // 2]
            total = squares = changes = np.float32(0)
            for pair in range(len(coarser)):
                one, other = means[np.uint64(2 * pair)] - rows[row, 0], means[np.uint64(2 * pair + 1)] - rows[row, 0]
                total += one + other
                squares += one * one + other * other
                coarser[pair] = np.float32(0.5) * (one + other) + rows[row, 0]
            later = means[1:]
            for step in range(len(later)):
                changes += (later[step] - means[step]) ** 2
            count = 2 * len(coarser)
            if changes > 1e-7 * count:
                spreads[row, width, 0] = max(squares / count - (total / count) ** 2, changes / count / 2)
                spreads[row, width, 1] = changes / count
            means = coarser
    return spreads
