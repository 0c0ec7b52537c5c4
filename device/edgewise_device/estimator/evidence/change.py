"""Notices that a plant no longer does what its model remembers.

A glance runs the remembered model on the newest steps, which is cheap, and raises a doubt. A new fit then decides.
A link that is gone and a source that merely rests both give no evidence. What tells them apart is how much evidence
the remembered effect would have given on these very steps.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import RIPPLE
from edgewise_device.estimator.features.terms import CHANNEL, OTHER, write_columns
from edgewise_device.estimator.model.fit import Fit
from edgewise_device.estimator.model.models import CLIP, remembered_model
from edgewise_device.estimator.model.regression import RIDGE, group_of, group_product
from edgewise_device.estimator.model.weights import skip_unusable
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

SHARES = (0.3, 2.2)
"""Of its remembered effect, at which a link is watched for: weaker and stronger."""
ERRORS = (1 / 1.3, 1.3)
"""The same for the variance of a target's error, which a new source raises."""
ALARM = 12.0  # The log-likelihood ratio that counts as a change.
UNTESTED = 30.0  # A link from which less chi-squared is expected cannot be dropped.
BLOCK = 32  # Steps. No one block raises a doubt by more than a third of ALARM.
NEAR = 8  # A glance looks for a new source at lags up to this.
HINT = 4.0  # The surprise at which such a source is worth a check.

DOUBT = np.dtype([("size", np.float64), ("since", np.int64)])
"""Page's CUSUM, and the step at which it last stood at zero."""


@kernel
def glance(
    features: Singles,
    raw: Floats,
    complete: Flags,
    ages: Ints,
    atoms: Floats,
    scaling: NDArray[np.void],
    models: tuple[NDArray[np.void], NDArray[np.void], NDArray[np.void]],
    targets: Ints,
    span: tuple[int, int],
    doubts: NDArray[np.void],
) -> Singles:
    """Advance the `doubts`, as [target, source, side], over the steps in `span`. Returns the targets' errors.

    In the place of the target as a source stands the doubt about its error.
    """
    rows = span[1] - span[0]
    out_errors = np.empty((len(targets), rows), np.float32)
    scales, errors, effect, noises = np.empty(rows), np.empty(rows), np.empty(rows), np.empty(rows // BLOCK)
    for index in range(len(targets)):
        target, state = targets[index], models[0][targets[index]]
        terms, coefficients = remembered_model(state, models[1][target], models[2][target], scaling, target, True)
        unit = (models[2][target, target]["scale"] / (scaling[target]["scale"] + 1e-300)) ** 2
        error, clipped, columns = state["error"] * unit, state["clipped"] * unit, np.empty((len(terms), rows))
        scales[:] = 1
        skip_unusable(raw, complete, ages, terms, scales)
        write_columns(features, atoms, ages, terms, scales, columns)
        for place in range(2 * len(terms)):
            source = terms[place // 2, OTHER if place % 2 else CHANNEL]
            seen = source < 0
            for earlier in range(place):
                seen |= terms[earlier // 2, OTHER if earlier % 2 else CHANNEL] == source
            if seen:
                continue
            out = errors if source == target else effect
            out[:] = 0
            for term in range(len(terms)):
                if source == target or terms[term, CHANNEL] == source or terms[term, OTHER] == source:
                    column, factor = columns[term], coefficients[term] * (-1 if source == target else 1)
                    for row in range(rows):
                        out[row] += factor * column[row]
            total = count = 0.0
            for row in range(rows):
                total, count = total + out[row], count + scales[row]
            for row in range(rows):
                out[row] -= scales[row] * total / (count + 1e-9)
            for block in range(len(noises)):
                size = shared = count = 0.0
                for row in range(block * BLOCK, (block + 1) * BLOCK):
                    value = out[np.uint64(row)]
                    size += min(value * value, CLIP * error) if source == target else value * value
                    shared += value * errors[np.uint64(row)]
                    count += scales[np.uint64(row)]
                if source == target:
                    noises[block] = max(shared / BLOCK, error)
                for side in range(2):
                    if source == target:
                        ratio = size / clipped * (1 - 1 / ERRORS[side]) - count * math.log(ERRORS[side])
                        ratio /= 2 + CLIP * scaling[target]["resting"]  # A switch errs seldom, and then much.
                    else:
                        ratio = _likelier(size / noises[block], 1 + shared / (size + 1e-300), SHARES[side])
                    doubt = doubts[target, source, side]
                    doubt["size"] += min(ratio, ALARM / 3)
                    if not doubt["size"] > 0:
                        doubt["size"], doubt["since"] = 0, span[0] + (block + 1) * BLOCK
        for row in range(rows):
            out_errors[index, row] = errors[row] * min(math.sqrt(error / noises[row // BLOCK]), 1.0)
    return out_errors


def glimpse(features: Singles, errors: Singles) -> Floats:
    """For each row of `errors`, the surprise of its best correlation with a channel's value or size at a short lag."""
    rows = errors.shape[1]
    inputs = _unit_rows(features[:RIPPLE].reshape(-1, features.shape[2]), rows + NEAR, 1)
    related = _unit_rows(errors, rows, NEAR) @ inputs[:, :-1].T
    best = np.abs(related).reshape(len(errors), -1).max(axis=1)
    surprise: Floats = best**2 * rows / 2 - math.log(NEAR * len(inputs))
    return surprise


@kernel
def _unit_rows(lines: Singles, length: int, shifts: int) -> Singles:
    """The end of each line with mean 0 and norm 1, so many times, each shifted by one more step."""
    out = np.zeros((len(lines) * shifts, length + shifts - 1), np.float32)
    for index in range(len(lines)):
        line, mean, squares = lines[index, lines.shape[1] - length :], np.float32(0), np.float32(1e-20)
        for step in range(length):
            mean += line[step]
        mean /= np.float32(length)
        for step in range(length):
            squares += (line[step] - mean) ** 2
        unit = np.float32(1 / math.sqrt(squares))
        for shift in range(shifts):
            shifted = out[index * shifts + shift, shift:]
            for step in range(length):
                shifted[step] = (line[step] - mean) * unit
    return out


@register_jitable  # type: ignore[untyped-decorator]
def _likelier(expected: Any, share: Any, other: float) -> Any:
    """The log-likelihood ratio of the `other` share against 1."""
    return expected * (other - 1) * (share - (other + 1) / 2)


def compare(fit: Fit, remembered: Floats, linked: Flags) -> tuple[Floats, Floats]:
    """The chi-squared that each link should give, and -1 or 1 where it has turned weaker or stronger.

    Both, like `linked`, are [instant or lagged, source].
    """
    expected, share = np.zeros((2, *linked.shape))
    for kind, begin, end in fit.runs():
        table = fit.table if kind else fit.with_present()
        for source in np.flatnonzero(linked[kind]).tolist():
            group = group_of(table, fit.layout, begin, end, source)
            size = group_product(table, group, remembered, remembered)
            expected[kind, source] = fit.steps * size / max(table[0, 0], RIDGE)
            share[kind, source] = group_product(table, group, remembered, table[0]) / (size + 1e-300)
    weaker, stronger = (_likelier(expected, share, other) >= ALARM for other in SHARES)
    return expected, 1.0 * stronger - weaker
