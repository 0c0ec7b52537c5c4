"""Conjugate gradients on arrays of nodes x windows. SciPy's costs more in overhead than a whole product does here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats


class Effort(NamedTuple):
    accuracy: float
    steps: int


def conjugate_gradients(apply: Callable[[Floats], Floats], target: Floats, diagonal: Floats, effort: Effort) -> Floats:
    """Solve apply(x) = target until either limit of `effort` is reached, preconditioned by `diagonal`."""
    solution, residual, scale = np.zeros_like(target), target.copy(), 1 / diagonal
    direction = residual * scale
    size = dot(residual, direction)
    goal = size * effort.accuracy**2
    for _ in range(effort.steps):
        if not size > goal:
            break
        size = _step(solution, residual, direction, apply(direction), scale, size)
    return solution


@kernel
def dot(first: Floats, second: Floats) -> float:
    """BLAS would start threads of its own."""
    total = 0.0
    for row in range(first.shape[0]):
        for k in range(first.shape[1]):
            total += first[row, k] * second[row, k]
    return total


@kernel
def _step(solution: Floats, residual: Floats, direction: Floats, image: Floats, scale: Floats, size: float) -> float:
    length, new_size = size / dot(direction, image), 0.0
    for row in range(solution.shape[0]):
        for k in range(solution.shape[1]):
            residual[row, k] -= length * image[row, k]
            new_size += residual[row, k] ** 2 * scale[row, k]
    for row in range(solution.shape[0]):
        for k in range(solution.shape[1]):
            solution[row, k] += length * direction[row, k]
            direction[row, k] = residual[row, k] * scale[row, k] + new_size / size * direction[row, k]
    return new_size
