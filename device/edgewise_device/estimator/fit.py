"""Solve a node's model from its running sums, and score each source by what the fit loses without it."""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.derivatives import derivative_norm
from edgewise_device.estimator.nodes import (
    IN_INSTANT,
    IN_LAGGED,
    IN_OWN,
    IN_RETEST,
    INSTANT,
    LAGGED,
    MAX_COLUMNS,
    SLOTS,
    Nodes,
)
from edgewise_device.estimator.regression import group_gain, normalised, surprise, sweep
from edgewise_device.estimator.scatter import ceiling, credibility
from edgewise_shared.arrays import Floats, Ints

PER_MOVE = 5.0
"""The most chi-squared for each change of the target. A switch at rest says nothing about what moves it."""
DISAGREEMENT = 5.0
"""A link ranks lower if it scores this many times less without the other sources, or in the retest."""


@kernel
def refit(nodes: Nodes, node: int, most_samples: float) -> None:
    """Set the node's filters, and the score, gain and strength of each of its sources."""
    state, pairs, fits = nodes.state[node], nodes.pairs[node], nodes.fits[node]
    size = state["columns"]
    samples = max(min(state["count"] ** 2 / (state["count_squares"] + 1e-9), most_samples) - size, 0.0)
    for kind in (LAGGED, INSTANT):
        for source in range(pairs.shape[1]):
            pairs[kind, source]["score"] = pairs[kind, source]["gain"] = pairs[kind, source]["evidence"] = 0
    table, factors = normalised(nodes.sums[node], size)
    solution, trust, alone = np.empty(MAX_COLUMNS), np.ones(SLOTS), np.empty(SLOTS)
    for fit in (IN_OWN, IN_LAGGED, IN_INSTANT, IN_RETEST):
        if fit == IN_RETEST and not state["retested"]:
            break
        for column in range(1, size):
            if (table[column, column] < 0) != (fits[column] & fit > 0):
                sweep(table, column, column + 1)
        kind = INSTANT if fit == IN_INSTANT else LAGGED
        coefficients, error = nodes.filters[node, kind], table[0, 0] * nodes.sums[node, 0, 0]
        if fit & (IN_LAGGED | IN_INSTANT):
            _error_filter(table, factors, nodes.slot_columns[node, 0, :0], solution, coefficients)
        if fit == IN_LAGGED:
            state["variance"] = error / (nodes.sums[node, 1, 1] + 1e-300)
        for slot in range(state["slots"]):
            details = nodes.slots[node, slot]
            if details["kind"] != kind:
                continue
            pair, group = pairs[kind, details["source"]], nodes.slot_columns[node, slot, : details["columns"]]
            gain = max(group_gain(table, group, solution), 1e-12)
            if fit & (IN_LAGGED | IN_INSTANT):
                trust[slot] = credibility(nodes.scatter[node, slot], error / state["count"])
            chi_squared = min(
                samples * gain * trust[slot], ceiling(nodes.scatter[node, slot]), PER_MOVE * state["moves"]
            )
            score = max(surprise(chi_squared, len(group)) - details["charge"], 0.0)
            if fit == IN_OWN:
                alone[slot] = score
            elif fit == IN_RETEST:
                pair["gain"], pair["score"] = min(pair["gain"], gain), min(pair["score"], score)
                pair["evidence"] = min(pair["evidence"], DISAGREEMENT * score)
            else:
                pair["gain"], pair["score"], pair["evidence"] = gain, score, score
                if fit == IN_LAGGED:
                    pair["evidence"] = min(score, max(DISAGREEMENT * alone[slot], score / DISAGREEMENT))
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
