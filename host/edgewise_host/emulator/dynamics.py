"""The compiled recurrences behind the scenarios. Each fills the rows of `path` from row `first` on, in place."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats, Ints

LINEAR, SATURATING, VALLEY, WAVE, THRESHOLD, PRODUCT, GATED, DISTANCE, BILINEAR = range(9)
CUT = -1
"""In place of a source: the term reads 0, the source's usual level."""


@kernel
def _response(shape: int, u: float, v: float) -> float:
    """All but the first two are bounded, with a mean near 0 and a spread near 1 for standard normal inputs."""
    if shape == LINEAR:
        return u
    if shape == BILINEAR:
        return u * v
    if shape == SATURATING:
        return 1.7 * u / math.sqrt(0.7 + u * u)
    if shape == VALLEY:
        return 2.5 - 3.8 / (1 + u * u)
    if shape == WAVE:
        return 1.5 * math.cos(1.8 * u + 0.6) - 0.25
    if shape == THRESHOLD:
        return 2.8 / (1 + math.exp(min(3 - 5 * u, 50))) - 0.8
    if shape == PRODUCT:
        return 2.9 * u * v / math.sqrt((1 + u * u) * (1 + v * v))
    if shape == GATED:
        return 2.2 * u / math.sqrt(0.7 + u * u) * math.tanh(3 * v) * 0.9
    return 1.6 - 2.9 / (1 + (u - v) ** 2)


@kernel
def advance_coupled(path: Floats, first: int, wiring: Ints, weights: Floats) -> None:
    """Add each term to the noise already in `path`. A row of `wiring` is: target, shape, two (source, lag) pairs."""
    for t in range(first, len(path)):
        for k in range(len(weights)):
            u = 0.0 if wiring[k, 2] == CUT else path[t - wiring[k, 3], wiring[k, 2]]
            v = 0.0 if wiring[k, 4] == CUT else path[t - wiring[k, 5], wiring[k, 4]]
            path[t, wiring[k, 0]] += weights[k] * _response(wiring[k, 1], u, v)


@kernel
def advance_switches(path: Floats, first: int, flips: Floats) -> None:
    """Turn the first columns' noise into 0 or 1. A switch flips when its noise is below `flips[switch, state]`."""
    for t in range(first, len(path)):
        for switch in range(len(flips)):
            on = path[t - 1, switch] > 0.5
            path[t, switch] = on != (path[t, switch] < flips[switch, int(on)])


@kernel
def advance_lorenz(path: Floats, first: int) -> None:
    """One Euler step of 0.01 a sample, with sigma 10, rho 28 and beta 8/3."""
    for t in range(first, len(path)):
        x, y, z = path[t - 1, 0], path[t - 1, 1], path[t - 1, 2]
        path[t, 0] = x + 0.01 * 10 * (y - x)
        path[t, 1] = y + 0.01 * (x * (28 - z) - y)
        path[t, 2] = z + 0.01 * (x * y - 8 / 3 * z)


@kernel
def advance_lorenz96(path: Floats, first: int) -> None:
    """Ten midpoint steps of 0.005 a sample, with forcing 8, added to the noise already in `path`."""
    n = path.shape[1]
    states = np.empty((2, n))  # At a whole step, and half a step on.
    for t in range(first, len(path)):
        for i in range(n):
            states[0, i] = path[t - 1, i]
        for stage in range(20):
            at = stage % 2
            for i in range(n):
                pull = (states[at, i + 1 - n] - states[at, i - 2]) * states[at, i - 1]
                states[1 - at, i] = states[0, i] + 0.0025 * (1 + at) * (pull - states[at, i] + 8)
        for i in range(n):
            path[t, i] += states[0, i]
