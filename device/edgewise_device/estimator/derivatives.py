"""The T-bar matrices of (19), from which the norm of the model's derivative along each source follows."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.conditioning import WIDTH
from edgewise_device.estimator.history import KERNEL, SCALE, SLOPE, SOFT, STREAMS, History
from edgewise_device.estimator.kernel import derivative_feature_slope
from edgewise_device.estimator.nodes import MAX_SOURCE_COLUMNS, Nodes
from edgewise_shared.arrays import Floats, Singles

STRIDE = 8
"""T-bar does not involve the noisy target, so a few of the samples are enough."""


@kernel
def add_derivatives(
    history: History, nodes: Nodes, atoms: Floats, node: int, begin: int, end: int, keep: float
) -> None:
    """T-bar = keep * T-bar + t t', summed over the lags at which the source enters."""
    state, streams, columns = nodes.state[node], history.streams, nodes.columns[node]
    # The offset moves from chunk to chunk, so that a periodic signal is not always met at one phase.
    first = begin + int(state["count"]) * 5 // 3 % STRIDE
    times, count = np.empty((end - begin) // STRIDE + 1, np.int64), 0
    for at in range(first, end, STRIDE):
        times[count] = at
        count += history.weights[node, at] > 0
    state["derivative_count"] = keep * state["derivative_count"] + count
    slopes, moved = np.empty((MAX_SOURCE_COLUMNS, count), np.float32), np.empty(MAX_SOURCE_COLUMNS, np.int64)
    for slot in range(state["slots"]):
        source, size = nodes.slots[node, slot]["source"], nodes.slots[node, slot]["columns"]
        gram, places = nodes.derivative_gram[node, slot], nodes.slot_columns[node, slot]
        low, high = state["reach"], 0
        for row in range(size):
            for factor in (0, 2):
                if columns[places[row], factor] // STREAMS == source:
                    low, high = min(low, columns[places[row], factor + 1]), max(high, columns[places[row], factor + 1])
            for column in range(row + 1):
                gram[row, column] *= keep
        for lag in range(low, high + 2):
            found = 0
            for row in range(size):
                column = places[row]
                for factor in (0, 2):
                    stream, own_lag = columns[column, factor] - source * STREAMS, columns[column, factor + 1]
                    if 0 <= stream < STREAMS and (own_lag == lag or (stream == SLOPE and own_lag + 1 == lag)):
                        for index in range(count):
                            at = times[index]
                            slope = _slope(streams, atoms, source, stream, at - lag) if own_lag == lag else -1.0
                            slopes[found, index] = (
                                slope * streams[columns[column, 2 - factor], at - columns[column, 3 - factor]]
                            )
                        moved[found] = row
                        found += 1
            for row in range(found):
                for column in range(row + 1):
                    total = np.float32(0)
                    for index in range(count):
                        total += slopes[row, index] * slopes[column, index]
                    gram[moved[row], moved[column]] += total


@kernel
def _slope(streams: Singles, atoms: Floats, channel: int, stream: int, at: int) -> float:
    """The derivative of one stream with respect to its channel's LINEAR."""
    if stream < SOFT:
        return 1.0
    row = channel * STREAMS
    scale = streams[row + SCALE, at]
    squeeze = math.sqrt(max(1 - streams[row + SOFT, at] ** 2 / 4, 1e-6))  # SOFT / u
    if stream == SOFT:
        return float(squeeze**3 / scale)
    if (stream - KERNEL) % 2 == 0:
        return float(-streams[row + stream + 1, at] / scale)
    offset = (streams[row + SOFT, at] / squeeze - atoms[channel, (stream - KERNEL) // 2, 0]) / WIDTH
    return float(derivative_feature_slope(streams[row + stream - 1, at], offset, offset, True, WIDTH) / scale)


@kernel
def derivative_norm(nodes: Nodes, node: int, slot: int, coefficients: Floats) -> float:
    """Lambda of (18), in the units of the LINEAR streams."""
    gram, places = nodes.derivative_gram[node, slot], nodes.slot_columns[node, slot]
    total = 0.0
    for row in range(nodes.slots[node, slot]["columns"]):
        for column in range(row + 1):
            total += (
                (2 - (row == column)) * gram[row, column] * coefficients[places[row]] * coefficients[places[column]]
            )
    return math.sqrt(max(total, 0.0) / max(nodes.state[node]["derivative_count"], 1.0))
