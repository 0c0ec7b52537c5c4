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
FOURTH = 3  # c^4
SCATTER_SUMS = 4

STRETCH = 32
STRETCH_MARGIN = 1.3  # Stretches are few, so their scatter is itself uncertain.
PER_WITNESS = 10.0  # The most chi-squared that one sample can vouch for.


@kernel
def add_scatter(sums: Floats, without: Floats, errors: Floats, keep: float) -> None:
    """Add samples, given as the errors of the fit without the link and with it."""
    for index in range(SCATTER_SUMS):
        sums[index] *= keep
    for start in range(0, len(errors), STRETCH):
        stop = min(start + STRETCH, len(errors))
        energy = fourth = product = squares = 0.0
        for at in range(np.uint64(start), np.uint64(stop)):
            contribution = without[at] - errors[at]
            energy += contribution * contribution
            fourth += contribution**4
            product += contribution * errors[at]
            squares += (contribution * errors[at]) ** 2
        sums[ENERGY] += energy
        sums[FOURTH] += fourth
        sums[BY_SAMPLE] += squares
        sums[BY_STRETCH] += product * product


@kernel
def credibility(sums: Floats, error_variance: float) -> float:
    """The factor, at most 1, by which to discount the link's chi-squared value: a sandwich estimate."""
    expected = sums[ENERGY] * error_variance
    return float(expected / max(expected, sums[BY_SAMPLE], sums[BY_STRETCH] / STRETCH_MARGIN)) if expected > 0 else 1.0


@kernel
def ceiling(sums: Floats) -> float:
    """The most chi-squared that the samples behind a link can support. A coincidence fitted exactly has no scatter."""
    return float(PER_WITNESS * max(sums[ENERGY] ** 2 / sums[FOURTH] - 1, 0.0)) if sums[FOURTH] > 0 else np.inf
