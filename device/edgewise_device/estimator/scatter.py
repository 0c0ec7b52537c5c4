"""How a link's evidence is spread over time, and how far its test can therefore be trusted.

The test assumes independent, equally noisy samples. Evidence that comes from one coincidence or from a few stretches is
worth less than it thinks. Below, c is the link's contribution to the fit and e the fit's error.
"""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats

ENERGY = 0  # c^2
BY_SAMPLE = 1  # (c e)^2
BY_STRETCH = 2  # the square of each stretch's sum of c e
SCATTER_SUMS = 3

STRETCH = 32
STRETCH_MARGIN = 1.3  # Stretches are few, so their scatter is itself uncertain.


@kernel
def add_scatter(sums: Floats, without: Floats, errors: Floats, keep: float) -> None:
    """Add samples, given as the errors of the fit without the link and with it."""
    for index in range(SCATTER_SUMS):
        sums[index] *= keep
    for start in range(0, len(errors), STRETCH):
        stop = min(start + STRETCH, len(errors))
        energy = product = squares = 0.0
        for at in range(np.uint64(start), np.uint64(stop)):
            contribution = without[at] - errors[at]
            energy += contribution * contribution
            product += contribution * errors[at]
            squares += (contribution * errors[at]) ** 2
        sums[ENERGY] += energy
        sums[BY_SAMPLE] += squares
        sums[BY_STRETCH] += product * product


@kernel
def credibility(sums: Floats, error_variance: float) -> float:
    """The factor, at most 1, by which to discount the link's chi-squared value: a sandwich estimate."""
    expected = sums[ENERGY] * error_variance
    return float(expected / max(expected, sums[BY_SAMPLE], sums[BY_STRETCH] / STRETCH_MARGIN)) if expected > 0 else 1.0
