"""Solve a node's model from its running sums, and score each source by what the fit loses without it."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.derivatives import derivative_norm
from edgewise_device.estimator.nodes import IN_INSTANT, IN_LAGGED, IN_RETEST, INSTANT, LAGGED, MAX_COLUMNS, Nodes
from edgewise_device.estimator.regression import group_gain, normalised, surprise, sweep
from edgewise_shared.arrays import Floats, Ints


@kernel
def refit(nodes: Nodes, node: int, most_samples: float) -> None:
    """Set the node's filters, and the score, gain and strength of each of its sources."""
    state, pairs, fits = nodes.state[node], nodes.pairs[node], nodes.fits[node]
    size = state["columns"]
    samples = max(min(state["count"] ** 2 / (state["count_squares"] + 1e-9), most_samples) - size, 0.0)
    for kind in (LAGGED, INSTANT):
        for source in range(pairs.shape[1]):
            pairs[kind, source]["score"] = pairs[kind, source]["gain"] = 0
    table, factors = normalised(nodes.sums[node], size)
    solution = np.empty(MAX_COLUMNS)
    for fit in (IN_LAGGED, IN_INSTANT, IN_RETEST):
        for column in range(1, size):
            if (table[column, column] < 0) != (fits[column] & fit > 0):
                sweep(table, column, column + 1)
        kind = INSTANT if fit == IN_INSTANT else LAGGED
        coefficients = nodes.filters[node, kind]
        if fit != IN_RETEST:
            _error_filter(table, factors, nodes.slot_columns[node, 0, :0], solution, coefficients)
        if fit == IN_LAGGED:
            state["variance"] = table[0, 0] * nodes.sums[node, 0, 0] / (nodes.sums[node, 1, 1] + 1e-300)
        for slot in range(state["slots"]):
            details = nodes.slots[node, slot]
            if details["kind"] != kind:
                continue
            pair, group = pairs[kind, details["source"]], nodes.slot_columns[node, slot, : details["columns"]]
            gain = max(group_gain(table, group, solution), 1e-12)
            score = surprise(samples * gain, len(group))
            if details["only_paired"]:  # It was picked from many more candidates.
                score = max(score - math.log(pairs.shape[1] * nodes.screen.shape[3]), 0.0)
            if fit == IN_RETEST:
                pair["gain"], pair["score"] = min(pair["gain"], gain), min(pair["score"], score)
            else:
                pair["gain"], pair["score"] = gain, score
                pair["strength"] = derivative_norm(nodes, node, slot, coefficients)
                _error_filter(table, factors, group, solution, nodes.reduced_filters[node, slot])


@kernel
def _error_filter(table: Floats, factors: Floats, without: Ints, solution: Floats, out: Floats) -> None:
    """The combination of columns that is the error of the swept fit, refitted without a solved group."""
    out[0] = 1
    for column in range(1, len(table)):
        coefficient = table[column, 0]
        for index in range(len(without)):
            coefficient += table[column, without[index]] * solution[index]
        out[column] = -coefficient * factors[column] / factors[0] if table[column, column] < 0 < factors[0] else 0.0
