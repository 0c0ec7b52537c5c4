"""The terms that a model is a sum of, and their columns in a regression.

A term is the mean of one channel's feature over a window of lags, perhaps times a feature of a second channel at one
lag. Products of one-input Gaussian features are the features of the two-input Gaussian kernel. Windows widen with age,
so a few of them reach far back.
"""

from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import LINEAR, SOFT, STORED, feature, unsoften
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

EDGES = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 17, 25, 33, 49, 65, 97, 129, 193, 257, 385, 513])
"""Of the windows in which a source is looked for, in steps. The first window is the same instant."""
OWN_EDGES = (1, 2, 3, 4, 5, 7, 9, 13, 17, 25, 33, 65, 129)
"""Of the windows of its own past that every model has."""


class Term(NamedTuple):
    channel: int
    feature: int
    lag: int
    width: int = 1
    other: int = -1
    """The channel of a second factor, if there is one."""
    other_feature: int = LINEAR
    other_lag: int = 0

    def involves(self, sources: Flags) -> bool:
        """`sources` is [instant or lagged, channel]."""
        return any(sources[min(self.lag, 1), factor] for factor in (self.channel, self.other) if factor >= 0)


CHANNEL, FEATURE, LAG, WIDTH, OTHER, OTHER_FEATURE, OTHER_LAG = range(7)
"""The places of those fields, for terms that are the rows of an array."""
CONSTANT, TREND = -1, -2
"""In place of a channel."""


@kernel
def write_columns(features: Singles, atoms: Floats, ages: Ints, terms: Ints, scales: Floats, out: Floats) -> None:
    """Fill a row of `out` for each term: its values at the last steps of `features`, times `scales`.

    No window reaches across a gap. It is cut short there, or holds the oldest value since.
    """
    steps, rows = features.shape[2], len(scales)
    first = steps - rows
    sums, summed = np.zeros(steps + 1), (-1, -1)
    youngest = steps
    for row in range(rows):
        youngest = min(youngest, ages[first + row])
    for index in range(len(terms)):
        channel, kind, lag, width = terms[index, 0], terms[index, 1], terms[index, 2], terms[index, 3]
        column, reach = out[index], lag + width - 1
        if channel < 0:
            for row in range(rows):
                column[row] = scales[row] * (1.0 if channel == CONSTANT else 2 * row / rows - 1)
            continue
        if summed != (channel, kind) and (width > 1 or kind >= STORED or youngest < reach):
            summed, total, values = (channel, kind), 0.0, features[min(kind, SOFT), channel]
            for step in range(steps):
                total += values[step] if kind < STORED else feature(kind, unsoften(values[step]), atoms[channel])[0]
                sums[step + 1] = total
        skip = min(max(reach - first, 0), rows)
        part, weights = column[skip:], scales[skip:]
        if summed == (channel, kind):
            newer, older = sums[first + skip - lag + 1 :], sums[first + skip - reach :]
            for row in range(len(part)):
                part[row] = (newer[row] - older[row]) * weights[row] * (1 / width)
        else:
            values = features[kind, channel, first + skip - lag :]
            for row in range(len(part)):
                part[row] = values[row] * weights[row]
        for row in range(rows if youngest < reach else 0):
            step = first + row
            if ages[step] < reach:
                newest, oldest = step - min(lag, ages[step]), step - ages[step]
                column[row] = (sums[newest + 1] - sums[oldest]) / (newest + 1 - oldest) * scales[row]
        if terms[index, OTHER] >= 0:
            values = features[terms[index, OTHER_FEATURE], terms[index, OTHER]]
            for row in range(rows):
                column[row] *= values[np.uint64(first + row - min(terms[index, OTHER_LAG], ages[first + row]))]
