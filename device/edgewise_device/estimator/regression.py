"""Least squares on a table of sums of products, by the sweep operator. Column 0 is the target.

Once some columns are swept in, row 0 holds their coefficients and entry (0, 0) the squared error. What any group of
columns would add or take away can then be read off without another fit.
"""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Flags, Floats, Ints

RIDGE = 1e-8


@kernel
def normalised(sums: Floats, size: int) -> tuple[Floats, Floats]:
    """The full table with a unit diagonal, from the lower triangle of the sums, and each column's factor."""
    factors, table = np.empty(size), np.empty((size, size))
    for row in range(size):
        factors[row] = 1 / math.sqrt(sums[row, row]) if sums[row, row] > 1e-200 else 0.0
        for column in range(row):
            table[row, column] = table[column, row] = sums[row, column] * factors[row] * factors[column]
        table[row, row] = 1 + RIDGE
    return table, factors


@kernel
def sweep(table: Floats, begin: int, end: int) -> None:
    """Bring columns `begin:end` into the fit, or take them out again. One that is in has a negative diagonal."""
    size = len(table)
    line = np.empty(size)
    for pivot in range(begin, end):
        inverse = 1 / table[pivot, pivot]
        for column in range(size):
            line[column] = table[pivot, column]
        for row in range(size):
            factor = line[row] * inverse
            for column in range(size):
                table[row, column] -= factor * line[column]
        for column in range(size):
            table[pivot, column] = table[column, pivot] = line[column] * abs(inverse)
        table[pivot, pivot] = -inverse


@kernel
def group_gain(table: Floats, group: Ints, solution: Floats) -> float:
    """log(squared error without the group / with it). `solution` gets the group's block solved against the target."""
    size = len(group)
    sign = 1.0 if table[group[0], group[0]] > 0 else -1.0
    lower = np.empty((size, size))
    change = 0.0
    for row in range(size):
        for column in range(row + 1):
            rest = sign * table[group[row], group[column]]
            for inner in range(column):
                rest -= lower[row, inner] * lower[column, inner]
            lower[row, column] = rest / lower[column, column] if column < row else math.sqrt(max(rest, RIDGE / 2))
        rest = table[group[row], 0]
        for inner in range(row):
            rest -= lower[row, inner] * solution[inner]
        solution[row] = rest / lower[row, row]
        change += solution[row] ** 2
    for row in range(size - 1, -1, -1):
        for inner in range(row + 1, size):
            solution[row] -= lower[inner, row] * solution[inner]
        solution[row] /= lower[row, row]
    error = max(table[0, 0], RIDGE)
    return -sign * math.log(max(error - sign * change, RIDGE) / error)


@kernel
def surprise(chi_squared: float, freedom: int) -> float:
    """-log p of a chi-squared value, by the Lugannani-Rice saddlepoint formula, which holds far into the tail."""
    ratio = chi_squared / freedom
    if not ratio > 1.2:
        return max(ratio, 0.0) * 0.9
    root = math.sqrt(freedom * (ratio - 1 - math.log(ratio)))
    mills = (
        math.erfc(root / math.sqrt(2)) * math.exp(root * root / 2) * math.sqrt(math.pi / 2) if root < 20 else 1 / root
    )
    return root * root / 2 - math.log(
        (mills - 1 / root + math.sqrt(2 / freedom) / (ratio - 1)) / math.sqrt(2 * math.pi)
    )


@kernel
def term_scores(table: Floats, starts: Ints, wanted: Flags, samples: float) -> Floats:
    """The surprise of each wanted term, given all other terms that are in the fit."""
    scores, solution, places = np.zeros(len(wanted)), np.empty(len(table)), np.empty(len(table), np.int64)
    for column in range(len(table)):
        places[column] = column
        samples -= table[column, column] < 0
    for term in range(len(wanted)):
        if wanted[term]:
            group = places[starts[term] : starts[term + 1]]
            scores[term] = surprise(max(samples, 0.0) * group_gain(table, group, solution), len(group))
    return scores
