"""Where the distances between channels shift by more than chance, whatever the solver's settings.

The stream is cut into pieces. At each cut and for each of several spans, the mean distances before are compared with
those after. A shift counts if it beats every comparison in each of 199 shuffles of the pieces. Where the pieces are
independent and alike, that happens in one run of 200.
"""

import math
from typing import NamedTuple

import numpy as np

from edgewise_host.solver.core.problem import Distances
from edgewise_host.solver.inputs.distances import Gauge
from edgewise_host.solver.inputs.timeline import MIN_SAMPLES, Timeline
from edgewise_shared.arrays import Floats, Ints

_SHUFFLES = 199
_FEWEST_PIECES, _USUAL_PIECES, _MOST_PIECES = 64, 96, 512
_PIECES_AT_ONCE = 5000
_MOST_EDGES = 3000
_COMPONENTS, _POWER_STEPS = 8, 4
_SPANS_FOR_A_MEDIAN = 16


class Shift(NamedTuple):
    sample: int
    within: int
    """How well that is known, in samples."""


def find_shifts(timeline: Timeline, gauge: Gauge, whole: Distances) -> list[Shift]:
    pairs = whole.pairs
    if len(pairs) > _MOST_EDGES:
        pairs = pairs[np.argsort(whole.values.min(1))[:_MOST_EDGES]]
    gauge = gauge.unpooled() if _suits(gauge.windows.samples) else _in_pieces(timeline, gauge).unpooled()
    pieces = gauge.windows
    course = _main_course(gauge.measure(pairs, np.arange(len(pieces.coupled))).values, np.flatnonzero(~pieces.coupled))
    spans = 2 ** np.arange(max(len(course).bit_length() - 1, 0))
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(course)), (_SHUFFLES, 1)), axis=1)
    batches = np.array_split(orders, math.ceil(orders.size / _PIECES_AT_ONCE))
    chance = max(_scores(course[batch], spans).max(initial=0) for batch in batches)
    scores = _scores(course[None], spans)[0]
    shifts, cuts = [], np.arange(len(course))
    while scores.max(initial=0) > chance * (1 + 1e-9):
        cut = scores.argmax() % len(course)
        shifts.append(Shift(int(pieces.first_sample[cut]), int(pieces.samples[cut])))
        scores[np.abs(cuts - cut) < spans[:, None]] = 0
    return shifts


def _suits(lengths: Ints) -> bool:
    return _FEWEST_PIECES <= len(lengths) <= _MOST_PIECES and bool(lengths.mean() >= MIN_SAMPLES)


def _in_pieces(timeline: Timeline, gauge: Gauge) -> Gauge:
    lengths = gauge.windows.samples
    length = max(lengths.sum() / min(max(len(lengths), _USUAL_PIECES), _MOST_PIECES), MIN_SAMPLES)
    return Gauge(timeline, timeline.cut(timeline.unit * math.ceil(length / timeline.unit))[0], gauge.scaling)


def _main_course(values: Floats, restarts: Ints) -> Floats:
    """Pieces x principal components of the logarithms of the distances.

    Two things are taken out that change no graph: the level of each stretch between outages, and of each piece.
    """
    known = np.isfinite(values)
    values = np.where(known, values, 0)
    logs = known * np.log(values + 0.1 * values.mean(1, keepdims=True) + 1e-9 * values.mean() + 1e-300)
    levels = np.add.reduceat(logs, restarts, 1) / np.maximum(np.add.reduceat(known, restarts, 1, int), 1)
    logs -= known * np.repeat(levels, np.diff(restarts, append=logs.shape[1]), 1)
    logs -= known * (logs.sum(0) / np.maximum(known.sum(0), 1))
    basis = np.random.default_rng(0).normal(size=(len(logs), _COMPONENTS))
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(logs @ (logs.T @ basis)).Q
    return np.asarray(logs.T @ basis)


def _scores(courses: Floats, spans: Ints) -> Floats:
    """Courses x spans x cuts: the squared step across each cut, as a multiple of the usual one for its span.

    In a slow plant neighbouring pieces are alike, so the usual step grows with the span. A span too long to have a
    median of its own carries on from the shorter ones, at half their rate of growth.
    """
    count = courses.shape[1]
    sums = np.concatenate([np.zeros_like(courses[:, :1]), courses.cumsum(1)], 1)
    scores, cuts = np.zeros((len(courses), len(spans), count)), np.arange(1, count)
    usual = growth = np.full((len(courses), 1), np.inf)
    for row, span in enumerate(spans):
        back, ahead = np.minimum(span, cuts), np.minimum(span, count - cuts)
        after, before = sums[:, cuts + ahead] - sums[:, 1:-1], sums[:, 1:-1] - sums[:, cuts - back]
        step = after / ahead[:, None] - before / back[:, None]
        size = np.einsum("nkd,nkd->nk", step, step) * (back * ahead / (back + ahead))
        if row < 2 or span * _SPANS_FOR_A_MEDIAN <= count:
            median = np.median(size, 1, keepdims=True) + 1e-12
            usual, growth = median, np.maximum(median / usual, 1) ** 0.5
        else:
            usual = usual * growth
        scores[:, row, 1:] = size / usual
    return scores
