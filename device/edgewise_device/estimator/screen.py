"""Cheap tests of every input against a node's error. They only nominate: the search decides."""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.history import SLOPE, STREAMS, History
from edgewise_device.estimator.nodes import INSTANT, LAGGED, SCREENED, Nodes
from edgewise_device.estimator.regression import surprise
from edgewise_shared.arrays import Floats


@kernel
def add_screen(history: History, nodes: Nodes, node: int, begin: int, end: int, keep: float) -> None:
    """Add to the running sums of the node's weighted error times every screened stream at every lag."""
    count, screen, totals = end - begin, nodes.screen[node], nodes.screen_totals[node]
    weights, errors = history.weights[node, begin:end], history.errors[node, begin:end]
    weighted = np.empty(count, np.float32)
    for total in range(len(totals)):
        totals[total] *= keep * keep if total == 4 else keep
    for at in range(count):
        weighted[at] = weights[at] * errors[at]
        totals[0] += weights[at]
        totals[3] += weights[at] > 0
        totals[4] += weights[at] > 0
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
    noise = totals[2] * totals[4] / totals[3] ** 2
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
