"""The paper's objective (8), whose solution gives the strengths and shapes that are reported."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.derivatives import derivative_norm
from edgewise_device.estimator.nodes import IN_INSTANT, IN_LAGGED, INSTANT, Nodes
from edgewise_device.estimator.regression import normalised, sweep
from edgewise_shared.arrays import Floats

SPARSITY = 0.5
"""eta, in standard errors. It only has to flatten what the data leave open, since the search decides the links."""
REWEIGHTINGS = 2


@kernel
def penalised_fit(nodes: Nodes, node: int, kind: int) -> Floats:
    """Iterate gamma = (R + eta sum_m T-bar_m / Lambda_m)^-1 r, from the plain fit. There is no step size."""
    state, fit = nodes.state[node], IN_INSTANT if kind == INSTANT else IN_LAGGED
    size = state["columns"]
    eta = SPARSITY * math.sqrt(state["variance"] * state["count_squares"]) / state["count"] * nodes.sums[node, 1, 1]
    coefficients = np.empty(size)
    for column in range(size):
        coefficients[column] = -nodes.filters[node, kind, column]
    for _ in range(REWEIGHTINGS):
        table, factors = normalised(nodes.sums[node], size)
        for slot in range(state["slots"]):
            details, places = nodes.slots[node, slot], nodes.slot_columns[node, slot]
            if details["kind"] != kind:
                continue
            # A source informs by the part that its own model cannot foresee, so that is its unit here.
            weight = eta * math.sqrt(nodes.state[details["source"]]["variance"])
            weight /= derivative_norm(nodes, node, slot, coefficients) * max(state["derivative_count"], 1.0) + 1e-30
            for row in range(details["columns"]):
                for column in range(row + 1):
                    one, other = places[row], places[column]
                    table[one, other] += (
                        weight * nodes.derivative_gram[node, slot, row, column] * factors[one] * factors[other]
                    )
                    table[other, one] = table[one, other]
        for column in range(1, size):
            if nodes.fits[node, column] & fit:
                sweep(table, column, column + 1)
        for column in range(size):
            coefficients[column] = table[column, 0] * factors[column] / factors[0] if table[column, column] < 0 else 0.0
    return coefficients
