"""Least squares on a table of sums of products, by the sweep operator. Column 0 is the target.

Once some columns are swept in, row 0 holds their coefficients and entry (0, 0) the squared error. What any group of
columns would add or take away can then be read off without another fit.
"""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats, Ints

RIDGE = 1e-10
COLLINEAR = 1e-8  # A column with less than this share of its own stays out of the fit.


@kernel
def dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@kernel
def normalise(table: Floats) -> Floats:
    """Give the table a unit diagonal, and return each column's factor."""
    factors = np.empty(len(table))
    for row in range(len(table)):
        factors[row] = 1 / math.sqrt(table[row, row]) if table[row, row] > 1e-200 else 0.0
    for row in range(len(table)):
        for column in range(len(table)):
            table[row, column] *= factors[row] * factors[column]
        table[row, row] += RIDGE
    return factors


@kernel
def sweep(table: Floats, pivot: int) -> None:
    """Bring a column into the fit, or take it out again. One that is in has a negative diagonal."""
    size, inverse, line = len(table), 1 / table[pivot, pivot], table[pivot]
    for row in range(size):
        if row != pivot:
            other, factor = table[row], line[row] * inverse
            for column in range(size):
                other[column] -= factor * line[column]
    for column in range(size):
        line[column] = table[column, pivot] = line[column] * abs(inverse)
    line[pivot] = -inverse


@kernel
def sweep_in(table: Floats, begin: int, end: int) -> None:
    for column in range(begin, end):
        if table[column, column] > COLLINEAR:
            sweep(table, column)


@kernel
def solve_in_place(matrix: Floats, vector: Floats) -> None:
    """Leave the solution of a small system that needs no pivoting in `vector`. `matrix` is spoilt."""
    size = len(vector)
    for pivot in range(size):
        for row in range(size):
            if row != pivot and matrix[pivot, pivot] != 0:
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                vector[row] -= factor * vector[pivot]
                for column in range(pivot, size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for row in range(size):
        vector[row] = vector[row] / matrix[row, row] if matrix[row, row] != 0 else 0.0


@kernel
def group_product(table: Floats, group: Ints, left: Floats, right: Floats) -> float:
    """The inner product of two combinations of swept-in columns, once all the other columns have had their say.

    With the fit's own coefficients, `table[0]`, on both sides, it is the squared error that the group takes away.
    """
    block, solved = np.empty((len(group), len(group))), np.empty(len(group))
    for row in range(len(group)):
        solved[row] = right[group[row]]
        for column in range(len(group)):
            block[row, column] = -table[group[row], group[column]]
    solve_in_place(block, solved)
    total = 0.0
    for row in range(len(group)):
        total += left[group[row]] * solved[row]
    return total


@kernel
def group_of(table: Floats, terms: Ints, begin: int, end: int, source: int) -> Ints:
    """The swept-in columns from `begin:end` in which a channel takes part."""
    group, count = np.empty(end - begin, np.int64), 0
    for column in range(begin, end):
        if table[column, column] < 0 and (terms[column, 0] == source or terms[column, 4] == source):
            group[count] = column
            count += 1
    return group[:count]
