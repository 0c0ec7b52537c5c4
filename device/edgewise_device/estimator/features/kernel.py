"""The Gaussian kernel, its derivative features, and the dictionary's coherence rule.

Equation numbers are those of Moscu, Borsoi and Richard (EUSIPCO 2020). An offset is (x - atom) / width along one axis.
"""

import math

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats


@kernel
def gaussian(squared_offset: float) -> float:
    """k of (15), from the sum of the squared offsets."""
    return math.exp(-0.5 * squared_offset)


@kernel
def derivative_feature(value: float, offset: float, width: float) -> float:
    """z of (16): the derivative of the kernel `value` with respect to the atom, which is minus that for x."""
    return value * offset / width


@kernel
def derivative_feature_slope(value: float, offset: float, other_offset: float, same_axis: bool, width: float) -> float:
    """l of (17): the derivative of one axis's z with respect to x along another axis, or the same one."""
    return value * (same_axis - offset * other_offset) / (width * width)


@kernel
def admit(atoms: Floats, count: int, point: Floats, width: float, coherence: float) -> int:
    """Add `point` to the first `count` atoms if there is room and it meets rule (12). Returns the new count."""
    if count == len(atoms):
        return count
    for atom in range(count):
        squared_offset = 0.0
        for axis in range(len(point)):
            squared_offset += ((point[axis] - atoms[atom, axis]) / width) ** 2
        if gaussian(squared_offset) > coherence:
            return count
    for axis in range(len(point)):
        atoms[count, axis] = point[axis]
    return count + 1
