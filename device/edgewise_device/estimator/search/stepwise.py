"""Chooses among proposed terms: each must pay for itself in chi-squared, and each source pays once more to be there."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.terms import CHANNEL, OTHER
from edgewise_device.estimator.model.regression import COLLINEAR, RIDGE, group_of, group_product, sweep
from edgewise_shared.arrays import Floats, Ints

SWAP_COST = 3.0


@kernel
def choose(
    table: Floats, terms: Ints, begin: int, end: int, costs: Floats, entries: Floats, steps: float, room: Ints
) -> bool:
    """Sweep the columns `begin:end` in and out until no step pays. Returns whether a source was left out for `room`.

    `room` is the most terms and the most sources. A term whose cost is minus infinity stays.
    """
    full, counts = False, np.zeros(len(entries) + 1, np.int64)  # The last stands for no second factor.
    fees = np.zeros(len(counts))
    for channel in range(len(entries)):
        fees[channel] = entries[channel]
    for _ in range(4 * (end - begin)):
        error, size, sources = max(table[0, 0], RIDGE), 0, 0
        for channel in range(len(counts)):
            counts[channel] = 0
        for column in range(begin, end):
            if table[column, column] < 0:
                size += 1
                for channel in (terms[column, CHANNEL], terms[column, OTHER]):
                    sources += counts[channel] == 0 and channel >= 0 and channel != terms[0, CHANNEL]
                    counts[channel] += 1
        worst, loss, best, profit = -1, math.inf, -1, 0.0
        for column in range(begin, end):
            one, other, inside = terms[column, CHANNEL], terms[column, OTHER], table[column, column] < 0
            cost = costs[column] + fees[one] * (counts[one] == inside) + fees[other] * (counts[other] == inside)
            change = table[0, column] ** 2 / table[column, column] / error
            if inside and steps * math.log1p(-change) - cost < loss:
                worst, loss = column, steps * math.log1p(-change) - cost
            elif table[column, column] > COLLINEAR and -steps * math.log1p(-min(change, 0.999)) - cost > profit:
                best, profit = column, -steps * math.log1p(-min(change, 0.999)) - cost
        if worst >= 0 and (loss < 0 or size > room[0]):
            sweep(table, worst)
            continue
        weakest, loss = -1, math.inf
        for channel in range(len(entries)):
            if counts[channel] and channel != terms[0, CHANNEL]:
                group = group_of(table, terms, begin, end, channel)
                worth = steps * math.log1p(group_product(table, group, table[0], table[0]) / error) - fees[channel]
                for column in group:
                    worth -= costs[column]
                if worth < loss:
                    weakest, loss = channel, worth
        if weakest >= 0 and (loss < 0 or sources > room[1]):
            full |= loss > 0
            for column in group_of(table, terms, begin, end, weakest):
                sweep(table, column)
                costs[column] = math.inf
        elif best >= 0 and size < room[0]:
            sweep(table, best)
        elif not _swap(table, terms, begin, end, costs, error / steps):
            break
    return full


@kernel
def _swap(table: Floats, terms: Ints, begin: int, end: int, costs: Floats, noise: float) -> bool:
    """Put a better term of the same sources in the place of one that is in. It may be too alike to pay beside it."""
    leaving, coming, profit = -1, -1, SWAP_COST
    for old in range(begin, end):
        for new in range(begin, end if table[old, old] < 0 else begin):
            if terms[new, CHANNEL] == terms[old, CHANNEL] and terms[new, OTHER] == terms[old, OTHER]:
                share = table[old, new] / table[old, old]
                gain = (table[0, new] - share * table[0, old]) ** 2 / (table[new, new] - share * table[old, new])
                gain = (gain + table[0, old] ** 2 / table[old, old]) / noise + costs[old] - costs[new]
                if table[new, new] > COLLINEAR and gain > profit:
                    leaving, coming, profit = old, new, gain
    if leaving >= 0:
        sweep(table, leaving)
        sweep(table, coming)
    return leaving >= 0
