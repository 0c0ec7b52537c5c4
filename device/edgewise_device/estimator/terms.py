"""The parts that a node's model is built from.

A model is a sum of terms, each a function of one or two inputs; an input is a channel at a lag. A term is a few
columns of a regression, and a column is the product of two lagged streams. Products of one-input Gaussian features are
the features of the two-input Gaussian kernel, so no node ever evaluates a kernel itself.
"""

import functools
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from edgewise_device.estimator.history import ERROR, KERNEL, LEVEL, LINEAR, ONES, RECENT, SLOPE, SOFT, STREAMS, VALUE
from edgewise_shared.arrays import Ints

CONSTANT = 1
"""The column of ones, in every model."""
OWN_LAGS = {3: 4, 5: 8, 9: 16, 17: 24, 25: 32}
"""First and last lag of each block of a channel's own past."""


class Shape(IntEnum):
    BASE = 0  # the target itself, a constant, its slow means and its last two values
    OWN = 1  # a block of the target's own past
    LINE = 2
    SLOPE = 3
    CURVE = 4  # the features of the central atom
    DETAIL = 5  # those of the other atoms
    PRODUCT = 6
    SURFACE = 7  # the rest of the two-input kernel
    ERROR = 8  # the other channel's prediction error at the same instant
    VALUE = 9  # like LINE, but with the slow level left in
    BILINEAR = 10  # the plain product, as in mass action or power
    SLOW = 11  # a source's slow means, which are no evidence of a link


_CURVE = (SOFT, KERNEL, KERNEL + 1)
_SINGLE = {
    Shape.LINE: (LINEAR,),
    Shape.SLOPE: (SLOPE,),
    Shape.CURVE: _CURVE,
    Shape.DETAIL: tuple(range(KERNEL + 2, LEVEL)),
    Shape.ERROR: (ERROR,),
    Shape.VALUE: (VALUE,),
    Shape.SLOW: (LEVEL, RECENT),
}
_PAIRED = {
    Shape.BILINEAR: [(VALUE, VALUE)],
    Shape.PRODUCT: [(SOFT, SOFT)],
    Shape.SURFACE: [(first, second) for first in _CURVE for second in _CURVE][1:],
}

Input = tuple[int, int]


class Term(NamedTuple):
    shape: int
    channel: int
    lag: int
    other_channel: int = -1
    other_lag: int = 0

    @property
    def inputs(self) -> tuple[Input, ...]:
        first = self.channel, self.lag
        return (first,) if self.other_channel < 0 else (first, (self.other_channel, self.other_lag))


def paired(shape: Shape, one: Input, other: Input) -> Term:
    return Term(shape, *min(one, other), *max(one, other))


@functools.lru_cache(maxsize=4096)
def columns_of(term: Term) -> Ints:
    """One row for each column: stream row and lag of the first factor, then of the second."""
    row, other_row = term.channel * STREAMS, term.other_channel * STREAMS
    shape = Shape(term.shape)
    if shape in _PAIRED:
        return np.array([(row + one, term.lag, other_row + other, term.other_lag) for one, other in _PAIRED[shape]])
    if shape == Shape.BASE:
        factors = [
            (row + LINEAR, 0),
            (ONES, 0),
            (row + LEVEL, 1),
            (row + RECENT, 1),
            (row + LINEAR, 1),
            (row + LINEAR, 2),
        ]
    elif shape == Shape.OWN:
        factors = [(row + LINEAR, lag) for lag in range(term.lag, OWN_LAGS[term.lag] + 1)]
    else:
        factors = [(row + stream, term.lag) for stream in _SINGLE[shape]]
    return np.array([(*factor, ONES, 0) for factor in factors])
