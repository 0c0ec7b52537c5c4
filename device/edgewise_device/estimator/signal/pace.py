"""Finds each channel's pace: the level at which its own past predicts it best.

Averaging lowers a sensor's noise, and lets more happen within a step. The best level is where the two meet, as at the
minimum of an Allan plot.
"""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Singles

ORDER = 5  # Each change is predicted from this many before it.
CLEARLY = 0.85  # One level is better than another if it leaves at most this share of the error.
BUSY = 1 / 40  # A switch tells something only when it moves, so it needs a level at which this share of steps do.
GLIDES = 0.4  # A channel is no switch if this share of a change goes on in the next steps. Its moves have a shape.
QUIET = 0.002
"""A channel with less error than this share of its variance is sampled faster than it needs, however clean it is."""
SMOOTH = 0.05  # With less than this it may be, if its sources are slow.

FORESIGHT = np.dtype(
    [
        ("error", np.float64),  # the variance that the channel's own past leaves, in standard units
        ("share", np.float64),  # the same as a share of the whole variance
        ("busy", np.float64),  # the share of the steps that carry its changes
        ("filter", np.float64, (ORDER,)),
    ]
)


@kernel
def measure_foresight(standard: Singles, out: NDArray[np.void]) -> None:
    """Fit each channel's changes by Levinson's recursion."""
    steps = standard.shape[1] - 1
    changes, products, earlier = np.empty(steps), np.empty(ORDER + 1), np.empty(ORDER)
    for channel in range(len(standard)):
        values, weights = standard[channel], out[channel]["filter"]
        total = squares = fourths = 0.0
        for step in range(steps):
            changes[step] = values[step + 1] - values[step]
            total += values[step]
            squares += values[step] ** 2
            fourths += changes[step] ** 4
        for lag in range(ORDER + 1):
            product, later = 0.0, changes[lag:]
            for step in range(steps - lag):
                product += changes[step] * later[step]
            products[lag] = product / steps
        error = products[0] + 1e-30
        for order in range(ORDER):
            reflection = products[order + 1]
            for lag in range(order):
                reflection -= weights[lag] * products[order - lag]
                earlier[lag] = weights[lag]
            weights[order] = reflection = reflection / error
            for lag in range(order):
                weights[lag] -= reflection * earlier[order - 1 - lag]
            error *= 1 - reflection**2
        out[channel]["error"] = error
        out[channel]["share"] = min(error / max(squares / steps - (total / steps) ** 2, 1e-30), 1.0)
        out[channel]["busy"] = products[0] ** 2 * steps / (fourths + 1e-60)


@kernel
def innovations(standard: Singles, foresight: NDArray[np.void]) -> Singles:
    """What is new in each value, given the channel's own past."""
    news = np.zeros(standard.shape, np.float32)
    for channel in range(len(standard)):
        out = news[channel, ORDER + 1 :]
        for lag in range(ORDER + 1):
            weight = np.float32(-foresight[channel]["filter"][lag - 1] if lag else 1.0)
            newer, older = standard[channel, ORDER + 1 - lag :], standard[channel, ORDER - lag :]
            for step in range(len(out)):
                out[step] += weight * (newer[step] - older[step])
    return news


def best_level(foresight: NDArray[np.void], present: int, quiet: float) -> int:
    """Of those whose figures are given. The `present` level is kept unless another is clearly better."""
    shares, busy, glides = foresight["share"], foresight["busy"], foresight["filter"].sum(axis=1) > GLIDES
    best = 0
    for level in range(1, len(shares)):
        if shares[level] * CLEARLY > max(shares[best], quiet):
            break
        if shares[level] < max(shares[best] * CLEARLY, quiet):
            best = level
    if present < len(shares) and shares[best] > CLEARLY * shares[present] > CLEARLY * quiet:
        best = present
    while best + 1 < len(shares) and not glides[best] and busy[best] < BUSY * (1 if best != present else CLEARLY**2):
        best += 1
    return best
