"""The one test that makes a link: does the source help to predict steps that its terms were not fitted on?

The steps are cut into blocks. Each block is predicted with the source's coefficients from all the others, and scores
the log-likelihood by which that beats doing without the source. Slow drift is taken out of all columns first, since
any two channels that wander or follow the day would help to predict each other.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import LINEAR
from edgewise_device.estimator.features.terms import CHANNEL, OTHER, Term
from edgewise_device.estimator.model.fit import Fit
from edgewise_device.estimator.model.regression import RIDGE, dot, group_of, group_product, solve_in_place, sweep_in
from edgewise_shared.arrays import Floats, Ints

BLOCKS = 32
FEWEST_BLOCKS = 2.5  # No block gives more than the bar over this, so that a coincidence or two make no link.
TERM_CHARGE = 4.0  # What a source's score owes to each further term having been picked from many.
TESTS_PER_PAIR = 20  # How many independent tests the search of one source is worth. Set by simulation.

VERDICT = np.dtype(
    [
        ("score", np.float32),  # the held-out log-likelihood ratio
        ("passes", np.bool_),
        ("gain", np.float32),  # log(error without the source / error with it); 0 if it is not in the model
        ("support", np.float32),
    ],
    align=True,
)


def score_needed(channels: int, false_link_rate: float) -> float:
    return math.log(channels * (channels - 1) * TESTS_PER_PAIR / false_link_rate)


def judge(fit: Fit, bar: float) -> NDArray[np.void]:
    """A verdict on each source of the model, as [instant or lagged, source]."""
    verdicts = np.zeros((2, len(fit.stretch.raw)), VERDICT)
    if not fit.runs():
        return verdicts
    plain, fit = fit, fit.without_drift()
    _judge_run(fit, fit.table, fit.lagged_from, fit.instant_from, bar, verdicts[1])
    if fit.context_from > fit.instant_from:
        _judge_run(fit, fit.with_present(), fit.instant_from, fit.context_from, bar, verdicts[0])
        # Two causes of one effect seem related once that effect is given, so each partner must also pass alone.
        partners = fit.layout[:, CHANNEL]
        for partner in np.flatnonzero(verdicts[0]["passes"]) if np.count_nonzero(verdicts[0]["gain"]) > 1 else ():
            table, retest = _given(fit, int(partner)), verdicts[0].copy()
            _judge_run(fit, table, fit.instant_from, fit.context_from, bar, retest)
            _keep_worse(verdicts[0], retest)
        # A source's past may only stand in for a same-instant partner's present value.
        table, retest = fit.table.copy(), verdicts[1].copy()
        for column in range(fit.instant_from, fit.context_from):
            sweep_in(table, column, column + int(verdicts[0]["passes"][partners[column]]))
        _judge_run(fit, table, fit.lagged_from, fit.instant_from, bar, retest)
        _keep_worse(verdicts[1], retest)
    if fit.stretch.level and np.count_nonzero(verdicts[1]["passes"]) > 1:
        _retest_given_each_other(plain, bar, verdicts[1])
    return verdicts


def _retest_given_each_other(fit: Fit, bar: float, verdicts: NDArray[np.void]) -> None:
    """In a long step, a source may only foretell what another source does during that step."""
    sources = np.flatnonzero(verdicts["passes"]).tolist()
    lagged = fit.terms[fit.lagged_from : fit.instant_from]
    fit = fit.with_terms(lagged + [Term(source, LINEAR, 0) for source in sources]).without_drift()
    for source in sources:
        table, retest = _given(fit, source), verdicts.copy()
        _judge_run(fit, table, fit.lagged_from, fit.instant_from, bar, retest)
        retest[source] = verdicts[source]
        _keep_worse(verdicts, retest)


def _given(fit: Fit, partner: int) -> Floats:
    """The fit's table with one partner's present and last values swept in."""
    table = fit.table.copy()
    for column in (np.flatnonzero(fit.layout[fit.instant_from :, CHANNEL] == partner) + fit.instant_from).tolist():
        sweep_in(table, column, column + 1)
    return table


def _keep_worse(verdicts: NDArray[np.void], retest: NDArray[np.void]) -> None:
    for name in ("score", "passes", "gain"):
        verdicts[name] = np.minimum(verdicts[name], retest[name])


def _judge_run(fit: Fit, table: Floats, begin: int, end: int, bar: float, out: NDArray[np.void]) -> None:
    if begin < end:
        # Row j is what is column j's alone, given all the others. A group's rows span what is the group's alone.
        alone = (-table[begin:end] * (table.diagonal() < 0) * fit.factors) @ fit.columns
        errors = (fit.errors if table is fit.table else fit.errors_of(table)) * fit.factors[0]
        _cross_fit(table, fit.layout, begin, alone, errors, fit.steps, fit.resting, bar, out)


@kernel
def _cross_fit(
    table: Floats,
    terms: Ints,
    begin: int,
    alone: Floats,
    errors: Floats,
    steps: float,
    resting: float,
    bar: float,
    out: NDArray[np.void],
) -> None:
    rows, error = len(errors), max(table[0, 0], RIDGE)
    for source in range(len(out)):
        group = group_of(table, terms, begin, begin + len(alone), source)
        size = len(group)
        if size == 0 or source == terms[0, 0]:
            continue
        products, whole = np.zeros((BLOCKS, size, size + 1)), np.empty((size, size))
        fitted, effect = np.empty(size), np.zeros(rows)
        charge, paired = TERM_CHARGE * (size - 1) * (1 - resting / 2), False
        for one in range(size):
            fitted[one] = table[0, group[one]]
            paired |= terms[group[one], OTHER] >= 0
            for other in range(size):
                whole[one, other] = -table[group[one], group[other]]
        solve_in_place(whole, fitted)
        for one in range(size):
            line = alone[group[one] - begin]
            for row in range(rows):
                effect[row] += fitted[one] * line[row]
            for other in range(one + 2):
                second = errors if other > one else alone[group[other] - begin]
                for block in range(BLOCKS):
                    first, last = block * rows // BLOCKS, (block + 1) * rows // BLOCKS
                    total = dot(line[first:last], second[first:last])
                    if other > one:
                        products[block, one, size] = total
                    else:
                        products[block, one, other] = products[block, other, one] = total
        # The noise that counts is that of the steps at which the source acts. A switch has no noise but its
        # moves, so there those that the source explains count too.
        taken = noise = 0.0
        for row in range(rows):
            taken += effect[row] ** 2
            noise += (effect[row] * (errors[row] + resting * effect[row])) ** 2
        noise = max(noise / (taken + 1e-300), error / max(steps, 1e-9))
        score = capped = pair = helped = 0.0
        shift = np.empty(size)
        for block in range(BLOCKS):
            own = products[block]
            for one in range(size):
                shift[one] = -own[one, size]
                for other in range(size):
                    whole[one, other] = -table[group[one], group[other]] * (1 + 1e-6 * (one == other)) - own[one, other]
            solve_in_place(whole, shift)  # From the coefficients of all blocks to those of the others.
            gained = 0.0
            for one in range(size):
                gained += (fitted[one] + shift[one]) * own[one, size]
                for other in range(size):
                    gained += 0.5 * (fitted[one] + shift[one]) * own[one, other] * (fitted[other] - shift[other])
            gained /= noise
            score += max(gained, -bar)
            capped += bar / FEWEST_BLOCKS * math.tanh(gained * FEWEST_BLOCKS / bar)
            pair = gained + pair * (block % 2)
            helped += block % 2 == 1 and pair > 0
        score -= charge + paired * math.log(len(out))
        out[source]["score"], out[source]["passes"] = score, score >= bar and capped >= 0.8 * bar
        out[source]["gain"] = max(math.log1p(group_product(table, group, table[0], table[0]) / error), 1e-9)
        out[source]["support"] = 2 * helped / BLOCKS
