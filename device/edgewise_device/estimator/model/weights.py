"""How much each step counts in a fit."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.terms import CHANNEL, LAG, OTHER, OTHER_LAG, WIDTH
from edgewise_shared.arrays import Flags, Floats, Ints

BLOCK = 32  # Steps that share one estimate of the noise.
LOUD = 3.0  # A block counts less if its noise has over this many times the variance of a quiet one's.
WILD = 2.5  # A step counts less if its error is over this many times that which one step in a hundred reaches.
ENOUGH = 0.15  # Steps with a missing input are skipped only while this share of all is left.


@kernel
def skip_unusable(raw: Floats, complete: Flags, ages: Ints, terms: Ints, scales: Floats) -> None:
    """Zero the steps that lack the target, which is the first term, or a single value that another term needs.

    An input that is absent too often for that is left to its filled-in values.
    """
    rows = len(scales)
    first, usable, youngest = len(ages) - rows, 0, len(ages)
    for row in range(rows):
        if ages[first + row] == 0 or math.isnan(raw[terms[0, CHANNEL], first + row]):
            scales[row] = 0
        usable += scales[row] > 0
        youngest = min(youngest, ages[first + row])
    for index in range(2, 2 * len(terms)):
        term = terms[index // 2]
        channel, lag = (term[OTHER], term[OTHER_LAG]) if index % 2 else (term[CHANNEL], term[LAG])
        distant = channel == terms[0, CHANNEL] and lag > 1
        if channel < 0 or term[WIDTH] > 1 or distant or (complete[channel] and youngest >= lag):
            continue
        for skipping in (False, True):
            left = 0
            for row in range(rows):
                known = ages[first + row] >= lag and not math.isnan(raw[channel, first + row - lag])
                left += known and scales[row] > 0
                if skipping and not known:
                    scales[row] = 0
            if left < ENOUGH * usable:
                break


@kernel
def _sizes_and_noise(errors: Floats, scales: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Each step's unweighted error, and each block's noise variance up to a factor, barely moved by a lone error.

    The noise is NaN where the target rested.
    """
    sizes, noise = np.empty(len(errors)), np.empty((len(errors) + BLOCK - 1) // BLOCK)
    for row in range(len(errors)):
        sizes[row] = abs(errors[row]) / (scales[row] + 1e-300)
    for block in range(len(noise)):
        begin, end = block * BLOCK, min((block + 1) * BLOCK, len(errors))
        total = count = moves = 0.0
        for row in range(begin, end):
            total += math.sqrt(sizes[np.uint64(row)])
            count += scales[np.uint64(row)] > 0
        for row in range(begin + 1, end):
            moves += values[np.uint64(row)] != values[np.uint64(row - 1)]
        noise[block] = (total / count) ** 4 if count > BLOCK / 4 and moves > BLOCK / 3 else math.nan
    return sizes, noise


def calmed(errors: Floats, scales: Floats, prior: Floats, values: Floats) -> Floats | None:
    """Factors for the `prior` scales that take the weight off loud blocks and wild steps.

    None if the present `scales`, by which the `errors` are weighted, are about as good.
    """
    sizes, noise = _sizes_and_noise(errors, scales, values)
    ordered, known = np.sort(noise), np.count_nonzero(noise == noise)
    factors = np.ones(len(errors))
    if ordered[known - 1] > 3 * LOUD * ordered[known // 4]:
        noise = np.fmax(noise, np.fmax(np.roll(noise, 1), np.roll(noise, -1)))
        factors = np.sqrt(np.fmin(LOUD * ordered[known // 4] / (noise + 1e-300), 1) + 1e-12).repeat(BLOCK)[
            : len(errors)
        ]
    elif scales is prior and sizes.max() ** 2 < 36 * (sizes @ sizes) / len(sizes):
        return None
    moved = (sizes * factors)[1:][(values[1:] != values[:-1]) & (prior[1:] > 0)]
    rare = len(moved) - max(len(moved) // 100, 2)
    wild = WILD * np.partition(moved, rare)[rare] + 1e-30 if rare > BLOCK else np.inf
    factors = np.minimum(factors, wild / np.maximum(sizes, 1e-30))
    after, weight = sizes * factors * prior, scales @ scales
    return factors if (after @ after) * weight < 0.9 * (errors @ errors) * np.sum((factors * prior) ** 2) else None
