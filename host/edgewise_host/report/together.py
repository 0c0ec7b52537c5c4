"""The time-varying solver's part of the page, solved from the sums that the moments hold."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtr

from edgewise_host.findings import when
from edgewise_host.report.stretch import Stretch
from edgewise_host.solver.learn import solve_windows
from edgewise_shared.arrays import Flags, Ints
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.snapshot import Span
from edgewise_shared.text import printable

_MAX_NOTES = 6
_FALSE_PAIR_RATE = 0.01
"""The chance that a report of unrelated channels shows any pair."""
_FEWEST_MOMENTS = 6
_EDGES_PER_CHANNEL = 4
"""In each window. Lighter ones are counted, but would only blur the picture."""


def together(stretch: Stretch) -> dict[str, Any]:
    """A stretch that cannot be solved still gets its report, with the cause in place of the graphs."""
    spans = _spans(stretch)
    try:
        solution = solve_windows([(span, moment.sums) for span, moment in zip(spans, stretch.moments, strict=True)])
    except EdgewiseError as error:
        return {"solution": None, "solver_verdict": printable(str(error)), "solver_notes": []}
    firsts = np.searchsorted([span.first_sample for span in spans], solution.window_start).tolist()
    starts = [stretch.moments[first - 1].sample if first else stretch.start for first in firsts]
    real = np.logical_or.reduceat(_beyond_chance(stretch, solution.pairs), firsts)
    if not (heaviest := float((solution.weights * real).max())):
        verdict = "None do: no two channels move together more than chance explains."
        if len(stretch.moments) < _FEWEST_MOMENTS:
            verdict = "There is too little data to tell moving together from chance."
        return {"solution": None, "solver_verdict": verdict, "solver_notes": []}
    weights = solution.weights * real / heaviest
    shown = {(stretch.channels[a], stretch.channels[b]) for a, b in solution.pairs[real.any(0)]}
    notes = list(solution.notes[:_MAX_NOTES])
    if len(solution.notes) > _MAX_NOTES:
        notes.append("'edgewise solve' has more notes")
    index = {name: number for number, name in enumerate(stretch.channels)}
    changes = [
        {
            "sample": starts[change.window],
            "when": when(starts[change.window], stretch.moments[firsts[change.window] - 1].time, stretch.zone),
            "edges": [
                {"source": index[a], "target": index[b], "before": before / heaviest, "after": after / heaviest}
                for a, b, before, after in edges[:4]
            ],
        }
        for change in sorted(solution.changes, key=lambda change: -change.size)
        if (edges := [edge for edge in change.edges if edge[:2] in shown])
    ]
    moved = np.abs(np.diff(weights, axis=0)).sum(1) / np.maximum((weights[1:] + weights[:-1]).sum(1), 1e-9)
    graphs = [
        [
            (*solution.pairs[edge].tolist(), round(float(window[edge]), 3))
            for edge in np.argsort(-window)[: min(np.count_nonzero(window), _EDGES_PER_CHANNEL * len(index))]
        ]
        for window in weights
    ]
    sizes = np.count_nonzero(weights, 1).tolist()
    movement = [0, *(moved * solution.coupled[1:]).round(3).tolist()]
    return {
        "solution": {"starts": starts, "graphs": graphs, "sizes": sizes, "movement": movement, "changes": changes},
        "solver_verdict": "",
        "solver_notes": [printable(note) for note in notes],
    }


def _beyond_chance(stretch: Stretch, pairs: Ints) -> Flags:
    """Moments x pairs. The solver gives every channel some edge, so its edges are held against a test.

    Two unrelated channels correlate as often negatively as positively within a moment, however slowly they wander.
    So a pair passes where its correlations are positive by a t-test: over all moments, a half of them, a quarter...
    """
    correlations = np.zeros((len(stretch.moments), len(pairs)))
    first, second = pairs.T
    for row, moment in zip(correlations, stretch.moments, strict=True):
        _, _, squares, products = moment.sums.about(moment.sums.mean)
        scale = np.sqrt(squares[first, second].clip(0)) * np.sqrt(squares[second, first].clip(0))
        np.divide(products[first, second], scale, out=row, where=scale > 0)
    moments = np.arange(len(correlations))
    halvings = range((len(moments) // _FEWEST_MOMENTS).bit_length())
    pieces = [piece for times in halvings for piece in np.array_split(moments, 2**times)]
    tests = len(pieces) * math.comb(len(stretch.channels), 2)
    passed = np.zeros(correlations.shape, bool)
    for piece in pieces:
        values = correlations[piece]
        score = values.mean(0) * np.sqrt(len(piece)) / (values.std(0, ddof=1) + 1e-12)
        passed[piece] |= stdtr(len(piece) - 1, -score) < _FALSE_PAIR_RATE / tests
    return passed


def _spans(stretch: Stretch) -> list[Span]:
    """The moments' sums laid end to end. Where they cover only a share of the stream, losses shrink by that share."""
    counts = np.array([moment.sums.count for moment in stretch.moments])
    share = counts.sum() / max(1, stretch.moments[-1].sample - stretch.start)
    gaps = stretch.per_moment(stretch.gap_samples)
    lost = np.ceil(share * stretch.per_moment(stretch.gap_samples, stretch.gap_sizes))
    if stretch.moments[0].time is not None:  # The solver reads a gap's length off the clock once a loss is counted.
        lost = np.maximum(lost, gaps > 0)
    return [
        Span(stretch.channels, int(end - count), int(count), moment.time or 0.0, bool(gap), int(total))
        for moment, count, end, gap, total in zip(
            stretch.moments, counts, counts.cumsum(), gaps, lost.cumsum(), strict=True
        )
    ]
