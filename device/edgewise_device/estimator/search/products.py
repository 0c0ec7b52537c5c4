"""A screen for products of two inputs, such as y = u v, which shows in neither input alone.

There are (channels x lags)^2 / 2 products to try, but one bit a sample is enough to find one:
sign(error) sign(u) sign(v) is an exclusive or, 64 samples at a time. Input number (lag - 1) * channels + channel
stands for a channel at a lag.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import BUMP, SOFT
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

Words = NDArray[np.uint64]
SIGN, SMALL = 0, 1
TYPICAL_KERNEL = 0.75  # The central kernel feature's median for a normal variable.


@intrinsic  # type: ignore[untyped-decorator]
def _count_ones(_: Any, word: Any) -> Any:
    return numba.int64(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@kernel
def _pack_above(values: Singles, threshold: float, out: Words) -> None:
    for word in range(len(out)):
        bits = np.uint64(0)
        for bit in range(64):
            bits |= np.uint64(values[np.uint64(64 * word + bit)] > threshold) << np.uint64(bit)
        out[word] = bits


@kernel
def pack_inputs(features: Singles, max_lag: int, words: int) -> Words:
    """The bits SIGN and SMALL of the last steps, by [plane, word, input]."""
    _, channels, end = features.shape
    bits, line = np.empty((2, words, max_lag * channels), np.uint64), np.empty(words + 1, np.uint64)
    for channel in range(channels):
        for plane in (SIGN, SMALL):
            values = features[BUMP if plane == SMALL else SOFT, channel, end - 64 * (words + 1) :]
            _pack_above(values, TYPICAL_KERNEL if plane == SMALL else 0.0, line)
            for lag in range(1, max_lag + 1):
                for word in range(words):
                    newer = line[word + 1] << np.uint64(lag - 1) << np.uint64(1)
                    bits[plane, word, (lag - 1) * channels + channel] = newer | line[word] >> np.uint64(64 - lag)
    return bits


@kernel
def best_partners(
    errors: Singles, bits: Words, plane: int, inputs: Ints, earlier: bool, allowed: Flags
) -> tuple[Ints, Floats]:
    """For each of `inputs`, the partner whose bit in `plane`, times its sign, follows the last `errors` best.

    Returns the partners and their squared z-scores. With `earlier`, only partners of a lower number are tried.
    """
    _, words, total = bits.shape
    errors = errors[len(errors) - 64 * words :]
    size = np.float32(0)
    for at in range(len(errors)):
        size += abs(errors[at])
    # The larger half of the errors carries most of the evidence.
    high, mask, used = np.empty(words, np.uint64), np.empty(words, np.uint64), 0
    _pack_above(errors, 0.75 * float(size) / len(errors), high)
    _pack_above(errors, -0.75 * float(size) / len(errors) - 1e-30, mask)
    for word in range(words):
        mask[word] = high[word] | ~mask[word]
        used += _count_ones(mask[word])
    best, scores, differing = np.zeros(len(inputs), np.int64), np.zeros(len(inputs)), np.empty(total, np.int64)
    for index in range(len(inputs)):
        one = inputs[index]
        count = (one if earlier else total) * allowed[one % len(allowed)]
        for partner in range(count):
            differing[partner] = 0
        for word in range(words):
            mixed, counted, partners = high[word] ^ bits[SIGN, word, one], mask[word], bits[plane, word]
            for partner in range(count):
                differing[partner] += _count_ones((mixed ^ partners[partner]) & counted)
        top = 0
        for partner in range(count):
            excess = abs(2 * differing[partner] - used)
            if excess > top and partner != one and allowed[partner % len(allowed)]:
                top, best[index] = excess, partner
        scores[index] = top * top / max(used, 1)
    return best, scores
