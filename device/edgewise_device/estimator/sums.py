"""A node's prediction errors, its sample weights, and the weighted sums of products of its columns."""

import math

import llvmlite.binding
import numba
import numpy as np
from numba.extending import get_cython_function_address

from edgewise_device.compiled import kernel
from edgewise_device.estimator.history import BRIDGED, ONES, PRESENCE, PRESENT, STREAMS, History
from edgewise_device.estimator.nodes import IN_LAGGED, LAGGED, Nodes
from edgewise_shared.arrays import Floats, Ints, Singles

CHUNK = 128
"""Samples in one rank-k update. They are forgotten together."""
LOCAL_SAMPLES = 10  # On each side, for the local error variance.
USUAL_SAMPLES = 512
QUIETEST = 0.1  # No stretch counts as quieter than this share of the usual error variance.
OUTLIER = 6.0  # No sample adds more than this many local variances to the squared error.

# Bound by name, since code that holds a raw address cannot be cached.
llvmlite.binding.add_symbol("edgewise_dsyrk", get_cython_function_address("scipy.linalg.cython_blas", "dsyrk"))
_dsyrk = numba.types.ExternalFunction("edgewise_dsyrk", numba.types.void(*[numba.types.voidptr] * 10))


@kernel
def predict(history: History, nodes: Nodes, node: int, begin: int, end: int) -> None:
    """Write the lagged model's errors, and a weight of 1 or 0 for whether the node can use each sample."""
    streams, state, columns = history.streams, nodes.state[node], nodes.columns[node]
    errors, usable = history.errors[node, begin:end], history.weights[node, begin:end]
    count = end - begin
    total = np.zeros(count)
    presence, age = streams[node * STREAMS + PRESENCE, begin:end], history.age[begin:end]
    for at in range(count):
        usable[at] = (presence[at] == PRESENT) & (age[at] >= state["reach"])
    for column in range(state["columns"]):
        if not nodes.fits[node, column] & IN_LAGGED:
            continue
        coefficient = nodes.filters[node, LAGGED, column]
        one = streams[columns[column, 0], begin - columns[column, 1] :]
        other = streams[columns[column, 2], begin - columns[column, 3] :]
        for at in range(count):
            total[at] += coefficient * one[at] * other[at]
    for term in range(state["terms"]):
        for factor in (1, 3):
            channel, lag = nodes.terms[node, term, factor], nodes.terms[node, term, factor + 1]
            if channel >= 0 and lag > 0 and (channel != node or (term == 0 and not state["sparse"])):
                presence = streams[channel * STREAMS + PRESENCE, begin - lag :]
                for at in range(count):
                    usable[at] *= presence[at] != BRIDGED
    for at in range(count):
        errors[at] = total[at] * usable[at]


@kernel
def weigh(history: History, nodes: Nodes, node: int, begin: int, end: int) -> None:
    """Weight usable samples by the inverse of the local error variance, so that shared bursts do not pose as links."""
    state, errors, weights = nodes.state[node], history.errors[node, begin:end], history.weights[node, begin:end]
    local, usual = state["local_variance"], state["usual_variance"]
    if usual == 0:
        count = 1e-9
        for at in range(end - begin):
            if count < USUAL_SAMPLES / 2:
                usual += errors[at] ** 2
                count += weights[at] > 0
        local = usual = usual / count
    forward, floors = np.empty(end - begin), np.empty(end - begin)
    for at in range(end - begin):
        if weights[at] > 0:
            local += (errors[at] ** 2 - local) / LOCAL_SAMPLES
            usual += (errors[at] ** 2 - usual) / USUAL_SAMPLES
        forward[at], floors[at] = local, QUIETEST * usual + 1e-24
    state["local_variance"], state["usual_variance"] = local, usual
    for at in range(end - begin - 1, -1, -1):
        if weights[at] > 0:
            weights[at] = 1 / max((forward[at] + local) / 2, floors[at], errors[at] ** 2 / OUTLIER)
            local += (errors[at] ** 2 - local) / LOCAL_SAMPLES


@kernel
def add_products(
    streams: Singles, columns: Ints, weights: Singles, begin: int, keep: float, sums: Floats, design: Floats
) -> None:
    """sums = keep * sums + D D', where `design` D gets each column from `begin` on, times the root of the weights."""
    count = len(weights)
    roots = design[len(columns)]
    for at in range(count):
        roots[at] = math.sqrt(weights[at])
    for column in range(len(columns)):
        one, out = streams[columns[column, 0], begin - columns[column, 1] :], design[column]
        if columns[column, 2] == ONES:
            for at in range(count):
                out[at] = roots[at] * one[at]
        else:
            other = streams[columns[column, 2], begin - columns[column, 3] :]
            for at in range(count):
                out[at] = roots[at] * one[at] * other[at]
    letters, sizes, factors = np.empty(2, np.uint8), np.empty(4, np.int32), np.empty(2)
    letters[0], letters[1] = ord("U"), ord("T")
    sizes[0], sizes[1], sizes[2], sizes[3] = len(columns), count, design.shape[1], sums.shape[1]
    factors[0], factors[1] = 1.0, keep
    _dsyrk(
        letters.ctypes, letters[1:].ctypes, sizes.ctypes, sizes[1:].ctypes, factors.ctypes,
        design.ctypes, sizes[2:].ctypes, factors[1:].ctypes, sums.ctypes, sizes[3:].ctypes,
    )  # fmt: skip


@kernel
def window_products(
    history: History, node: int, columns: Ints, begin: int, end: int, forgetting: float
) -> tuple[Floats, float]:
    """The sums of any columns under a node's weights, and how many equally weighted samples they are worth."""
    sums, design = np.zeros((len(columns), len(columns))), np.empty((len(columns) + 1, 2 * CHUNK))
    count = count_squares = 1e-9
    for start in range(begin, end, 2 * CHUNK):
        weights = history.weights[node, start : min(start + 2 * CHUNK, end)]
        keep = math.exp(-forgetting * len(weights))
        add_products(history.streams, columns, weights, start, keep, sums, design)
        used = count_used(weights)
        count, count_squares = keep * count + used, keep * keep * count_squares + used
    return sums, count * count / count_squares


@kernel
def count_used(weights: Singles) -> int:
    used = 0
    for weight in weights:
        used += weight > 0
    return used
