"""The time-varying solver's part of the page, solved from the sums that the moments hold."""

from typing import Any

import numpy as np

from edgewise_host.report.stretch import Stretch
from edgewise_host.solver.learn import solve_windows
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.snapshot import Span
from edgewise_shared.text import printable

_MAX_NOTES = 6
_EDGES_PER_CHANNEL = 4
"""In each window. Lighter ones are counted, but would only blur the picture."""


def together(stretch: Stretch) -> dict[str, Any]:
    """A stretch that cannot be solved still gets its report, with the cause in place of the graphs."""
    spans = _spans(stretch)
    try:
        solution = solve_windows([(span, moment.sums) for span, moment in zip(spans, stretch.moments, strict=True)])
    except EdgewiseError as error:
        return {"solution": None, "solver_notes": [printable(str(error))]}
    firsts = np.searchsorted([span.first_sample for span in spans], solution.window_start).tolist()
    starts = [stretch.moments[first - 1].sample if first else stretch.start for first in firsts]
    heaviest = float(solution.weights.max())
    weights = solution.weights / heaviest
    notes = list(solution.notes[:_MAX_NOTES])
    if len(solution.notes) > _MAX_NOTES:
        notes.append("'edgewise solve' has more notes")
    index = {name: number for number, name in enumerate(stretch.channels)}
    changes = [
        {
            "sample": starts[change.window],
            "time": stretch.moments[firsts[change.window] - 1].time,
            "edges": [
                {"source": index[a], "target": index[b], "before": before / heaviest, "after": after / heaviest}
                for a, b, before, after in change.edges[:4]
            ],
        }
        for change in sorted(solution.changes, key=lambda change: -change.size)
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
        "solver_notes": [printable(note) for note in notes],
    }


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
