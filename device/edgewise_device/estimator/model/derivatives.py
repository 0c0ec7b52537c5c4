"""The paper's T-bar matrices (19) and its objective (8), whose solution gives the strengths and shapes."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import LINEAR, SOFT, feature, unsoften
from edgewise_device.estimator.features.terms import CHANNEL, FEATURE, LAG, OTHER, WIDTH
from edgewise_device.estimator.model.fit import Fit
from edgewise_device.estimator.model.regression import group_of, solve_in_place
from edgewise_shared.arrays import Floats, Ints, Singles

POINTS = 256
"""T-bar does not involve the noisy target, so this many of the steps are enough."""
SPARSITY = 0.5
"""eta, in standard errors. It only has to flatten what the data leave open, since held-out scores decide the links."""
REWEIGHTINGS = 2


def penalised(fit: Fit, table: Floats, begin: int, end: int, grams: Singles) -> tuple[Floats, Floats, Floats]:
    """Solve (8) for the terms `begin:end`, with `grams` as the room for their T-bar matrices.

    Returns the coefficients of all columns in standard units, each source's derivative norm (18), and the slope of
    each of those terms along its two factors.
    """
    stretch = fit.stretch
    usable = np.flatnonzero(fit.scales > 0.2 * fit.scales.mean())
    steps = usable[np.arange(POINTS) * len(usable) // POINTS] + len(stretch.ages) - len(fit.scales)
    derivatives, slopes = _derivatives(stretch.features, stretch.atoms, fit.layout[begin:end], steps)
    table, units = table.copy(), fit.factors / fit.factors[0]
    norms = _reweight(table, fit.layout, begin, derivatives, units, fit.steps, grams, len(stretch.raw))
    return fit.coefficients(table), norms, slopes


@kernel
def _derivatives(features: Singles, atoms: Floats, terms: Ints, steps: Ints) -> tuple[Floats, Floats]:
    """t of (18) as [term, factor, point], and each factor's least-squares slope, which also holds for a switch."""
    derivatives, slopes = np.zeros((len(terms), 2, len(steps))), np.zeros((len(terms), 2))
    inputs, values = np.zeros((2, len(steps))), np.ones((2, len(steps)))
    for index in range(len(terms)):
        factors = 1 + (terms[index, OTHER] >= 0)
        for factor in range(2):
            channel, kind, lag = terms[index, 4 * factor], terms[index, 4 * factor + 1], terms[index, 4 * factor + 2]
            for point in range(len(steps)):
                values[factor, point] = 1.0
                if factor < factors:
                    step = max(steps[point] - lag, 0)
                    u = features[LINEAR, channel, step] if kind == LINEAR else unsoften(features[SOFT, channel, step])
                    inputs[factor, point] = u
                    values[factor, point], derivatives[index, factor, point] = feature(kind, u, atoms[channel])
        for factor in range(factors):
            mean = other = spread = shared = 0.0
            for point in range(len(steps)):
                derivatives[index, factor, point] *= values[1 - factor, point]
                mean += inputs[factor, point] / len(steps)
                other += values[1 - factor, point] / len(steps)
            for point in range(len(steps)):
                spread += (inputs[factor, point] - mean) ** 2
                shared += (inputs[factor, point] - mean) * values[factor, point]
            slopes[index, factor] = other * (
                1.0 if terms[index, 4 * factor + FEATURE] == LINEAR else shared / (spread + 1e-12)
            )
    return derivatives, slopes


@kernel
def _reweight(
    table: Floats,
    terms: Ints,
    begin: int,
    derivatives: Floats,
    units: Floats,
    steps: float,
    grams: Singles,
    channels: int,
) -> Floats:
    """Iterate gamma = (R + eta sum_m T-bar_m / Lambda_m)^-1 r from the plain fit, and leave gamma in row 0."""
    size, norms = len(derivatives), np.zeros(channels)
    plain, error = table[0].copy(), max(table[0, 0], 0.0)
    for done in range(REWEIGHTINGS + 1):
        penalty, used = np.zeros((size, size)), 0
        for source in range(channels):
            group = group_of(table, terms, begin, begin + size, source)
            if len(group) == 0 or source == terms[0, CHANNEL]:
                continue
            gram = grams[used : used + len(group) ** 2].reshape(len(group), len(group))
            used, squared, precision = used + len(group) ** 2, 0.0, math.inf
            for row in range(len(group)):
                one = group[row]
                for column in range(len(group)):
                    other = group[column]
                    if done == 0:
                        gram[row, column] = _shared_derivative(terms, derivatives, begin, one, other, source)
                    squared += gram[row, column] * table[0, one] * units[one] * table[0, other] * units[other]
                precision = min(precision, -table[one, one] * gram[row, row] * units[one] ** 2 + 1e-30)
            norms[source] = math.sqrt(max(squared, 0.0))
            eta = SPARSITY * math.sqrt(error / (steps * precision)) / (norms[source] + 1e-30)
            for row in range(len(group)):
                for column in range(len(group)):
                    one, other = group[row], group[column]
                    penalty[one - begin, other - begin] += eta * gram[row, column] * units[one] * units[other]
        if done == REWEIGHTINGS:
            break
        # With the penalty P and the terms' part V of R^-1, the pull P gamma solves (1 + P V) pull = P plain.
        system, pull = np.zeros((size, size)), np.zeros(size)
        for row in range(size):
            system[row, row] = 1
            for inner in range(size):
                pull[row] += penalty[row, inner] * plain[begin + inner]
                for column in range(size):
                    system[row, column] -= penalty[row, inner] * table[begin + inner, begin + column]
        solve_in_place(system, pull)
        for column in range(1, len(table)):
            table[0, column] = plain[column]
            for inner in range(size):
                table[0, column] += table[column, begin + inner] * pull[inner]
    return norms


@kernel
def _shared_derivative(terms: Ints, derivatives: Floats, begin: int, one: int, other: int, source: int) -> float:
    """An entry of T-bar. Each window of the source is an input of its own."""
    first, second = int(terms[one, CHANNEL] != source), int(terms[other, CHANNEL] != source)
    if terms[one, 4 * first + LAG] != terms[other, 4 * second + LAG] or terms[one, WIDTH] != terms[other, WIDTH]:
        return 0.0
    total = 0.0
    for point in range(derivatives.shape[2]):
        total += derivatives[one - begin, first, point] * derivatives[other - begin, second, point]
    return float(total / derivatives.shape[2])
