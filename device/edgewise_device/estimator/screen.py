"""Cheap tests of every input against a node's error. They only nominate: the search decides."""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.history import KERNEL, SLOPE, SOFT, STREAMS, History
from edgewise_device.estimator.nodes import INSTANT, LAGGED, SCREENED, Nodes
from edgewise_device.estimator.regression import surprise
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

Words = NDArray[np.uint64]
TYPICAL_KERNEL = 0.75  # The central kernel feature's median for a normal variable.


@kernel
def add_screen(history: History, nodes: Nodes, node: int, begin: int, end: int, keep: float) -> None:
    """Add to the running sums of the node's weighted error times every screened stream at every lag."""
    count, screen, totals = end - begin, nodes.screen[node], nodes.screen_totals[node]
    weights, errors = history.weights[node, begin:end], history.errors[node, begin:end]
    weighted = np.empty(count, np.float32)
    for total in range(3):
        totals[total] *= keep
    for at in range(count):
        weighted[at] = weights[at] * errors[at]
        totals[0] += weights[at]
        totals[1] += weighted[at]
        totals[2] += weighted[at] * errors[at]
    lags, fade = screen.shape[2] - 2, np.float32(keep)
    for channel in range(len(screen)):
        for stream in range(SCREENED):
            values, sums = history.streams[channel * STREAMS + SLOPE + stream], screen[channel, stream]
            first = second = np.float32(0)
            for at in range(count):
                value = values[np.uint64(begin - 1 + at)]
                first += weights[at] * value
                second += weights[at] * value * value
            sums[lags], sums[lags + 1] = fade * sums[lags] + first, fade * sums[lags + 1] + second
            for lag in range(0, lags, 3):  # Three lags at once share the loads of the error.
                a = b = c = np.float32(0)
                for at in range(count):
                    a += weighted[at] * values[np.uint64(begin - lag + at)]
                    b += weighted[at] * values[np.uint64(begin - lag - 1 + at)]
                    c += weighted[at] * values[np.uint64(begin - lag - 2 + at)]
                sums[lag] = fade * sums[lag] + a
                if lag + 1 < lags:
                    sums[lag + 1] = fade * sums[lag + 1] + b
                if lag + 2 < lags:
                    sums[lag + 2] = fade * sums[lag + 2] + c


@kernel
def screen_scores(nodes: Nodes, node: int) -> Floats:
    """The largest squared z-score of each [channel, lag]. Also notes each pair's best, as a surprise."""
    state, screen, totals = nodes.state[node], nodes.screen[node], nodes.screen_totals[node]
    lags = screen.shape[2] - 2
    scores = np.zeros((len(screen), lags))
    noise = totals[2] * state["count_squares"] / state["count"] ** 2
    top = 0.0
    for channel in range(len(screen)):
        for stream in range(SCREENED):
            sums = screen[channel, stream]
            mean = sums[lags] / totals[0]
            spread = sums[lags + 1] - mean * sums[lags]
            if spread > 1e-4 * sums[lags + 1] and noise > 0:
                for lag in range(lags):
                    score = (sums[lag] - mean * totals[1]) ** 2 / (spread * noise)
                    if score > scores[channel, lag] and nodes.allowed[node, LAGGED if lag else INSTANT, channel]:
                        scores[channel, lag] = score
        best = 0.0
        for lag in range(1, lags):
            best = max(best, scores[channel, lag])
        nodes.pairs[node, LAGGED, channel]["screen"] = surprise(best, 1)
        nodes.pairs[node, INSTANT, channel]["screen"] = surprise(scores[channel, 0], 1)
        top = max(top, best)
        if nodes.pairs[node, INSTANT, channel]["gain"] == 0:
            top = max(top, scores[channel, 0])
    state["screen_top"] = surprise(top, 1)
    return scores


# A product such as y = u v shows in neither input alone, and there are (channels x lags)^2 / 2 products to try.
# One bit a sample is enough to find it: sign(error) sign(u) sign(v) is an exclusive or, 64 samples at a time.


@intrinsic  # type: ignore[untyped-decorator]
def _count_ones(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@kernel
def pack_above(values: Singles, threshold: float, out: Words) -> None:
    for word in range(len(out)):
        bits = np.uint64(0)
        for bit in range(64):
            bits |= np.uint64(values[np.uint64(64 * word + bit)] > threshold) << np.uint64(bit)
        out[word] = bits


@kernel
def pack_inputs(streams: Singles, max_lag: int, end: int, words: int) -> Words:
    """Bits of the samples before `end`, by [plane, (lag - 1) * channels + channel]: the sign, and whether it is small."""
    channels = len(streams) // STREAMS
    bits, line = np.empty((2, max_lag * channels, words), np.uint64), np.empty(words + 1, np.uint64)
    for channel in range(channels):
        for plane in range(2):
            values = streams[channel * STREAMS + (KERNEL if plane else SOFT), end - 64 * (words + 1) :]
            pack_above(values, TYPICAL_KERNEL * plane, line)
            for lag in range(1, max_lag + 1):
                for word in range(words):
                    newer = line[word + 1] << np.uint64(lag - 1) << np.uint64(1)
                    bits[plane, (lag - 1) * channels + channel, word] = newer | line[word] >> np.uint64(64 - lag)
    return bits


@kernel
def best_partners(
    errors: Singles, signs: Words, partners: Words, rows: Ints, earlier: bool, allowed: Flags
) -> tuple[Ints, Floats]:
    """For each of `rows` of `signs`, the partner whose product with it follows the errors best, and its squared z-score.

    With `earlier`, only partners before the row are tried. The larger half of the errors carries most of the evidence.
    """
    words = signs.shape[1]
    errors = errors[len(errors) - 64 * words :]
    size = 0.0
    for error in errors:
        size += abs(error) / len(errors)
    high, mask, mixed = np.empty(words, np.uint64), np.empty(words, np.uint64), np.empty(words, np.uint64)
    pack_above(errors, 0.75 * size, high)
    pack_above(errors, -0.75 * size - 1e-30, mask)
    used = 0
    for word in range(words):
        mask[word] = high[word] | ~mask[word]
        used += np.int64(_count_ones(mask[word]))
    best, scores = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    for index in range(len(rows)):
        row = rows[index]
        if not allowed[row]:
            continue
        for word in range(words):
            mixed[word] = high[word] ^ signs[row, word]
        top = 0
        for partner in range(row if earlier else len(partners)):
            differing = np.uint64(0)
            for word in range(words):
                differing += _count_ones((mixed[word] ^ partners[partner, word]) & mask[word])
            excess = abs(2 * np.int64(differing) - used)
            if excess > top and allowed[partner] and partner != row:
                top, best[index] = excess, partner
        scores[index] = top * top / max(used, 1)
    return best, scores
