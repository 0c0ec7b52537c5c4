"""The moments at which the graph changes most."""

from typing import NamedTuple

import numpy as np

from edgewise_host.solver.core.problem import Distances
from edgewise_shared.arrays import Floats, Ints

_MOST_CHANGES = 8
_MOST_EDGES = 8
_REACH = 4  # Windows on each side. A smooth graph spreads an abrupt change over several.
_SMALLEST = 0.05
_SHARE_OF_LARGEST = 0.4
_ENTRIES_AT_ONCE = 500_000


class EdgeChange(NamedTuple):
    a: str
    b: str
    before: float
    after: float


class Change(NamedTuple):
    window: int
    """The first window after the change."""
    sample: int
    size: float
    """The share of the weight that moved, from 0 to 1, between the few windows before and the few after."""
    edges: tuple[EdgeChange, ...]
    """Those that changed most, largest change first."""


def find_changes(distances: Distances, weights: Floats, channels: tuple[str, ...], starts: Ints) -> tuple[Change, ...]:
    """In order of time. An edge is compared only where it is tied along time, so a lost channel is no change."""
    windows = len(starts)
    shares = np.linspace(1, 0, min(_REACH, max(windows // 8, 1)), endpoint=False) ** 2
    moved, total = np.zeros((2, windows))
    step = max(_ENTRIES_AT_ONCE // len(weights), 1)
    for first in range(1, windows, step):
        part = slice(first, min(first + step, windows))
        before, after = _either_side(distances, weights, part, shares)
        moved[part], total[part] = np.abs(after - before).sum(0), (after + before).sum(0)
    sizes = np.divide(moved, total, moved, where=total > 0)
    peaks = (sizes > np.append(0, sizes[:-1])) & (sizes >= np.append(sizes[1:], 0))
    peaks &= sizes >= max(_SMALLEST, _SHARE_OF_LARGEST * sizes.max())
    chosen: list[int] = []
    for window in sorted(np.flatnonzero(peaks).tolist(), key=lambda window: -sizes[window]):
        if len(chosen) < _MOST_CHANGES and all(abs(window - other) >= len(shares) for other in chosen):
            chosen.append(window)
    changes = []
    for window in sorted(chosen):
        before, after = (side[:, 0] for side in _either_side(distances, weights, slice(window, window + 1), shares))
        amounts = np.abs(after - before)
        edges = tuple(
            EdgeChange(
                channels[distances.pairs[e, 0]], channels[distances.pairs[e, 1]], *map(float, (before[e], after[e]))
            )
            for e in np.argsort(-amounts)[:_MOST_EDGES]
            if amounts[e] >= amounts.max() / 5
        )
        changes.append(Change(window, int(starts[window]), float(sizes[window]), edges))
    return tuple(changes)


def _either_side(distances: Distances, weights: Floats, part: slice, shares: Floats) -> tuple[Floats, Floats]:
    """Each edge's weighted mean over the windows before, and from, each window of `part`; 0 where it is not tied."""
    here, last = np.arange(part.start, part.stop), len(distances.coupled) - 1
    stretch = np.cumsum(~distances.coupled)
    means = []
    for nearest, direction in ((here - 1, -1), (here, 1)):
        sums, counted = np.zeros((2, len(weights), len(here)))
        for step, share in enumerate(shares):
            there = np.clip(nearest + direction * step, 0, last)
            known = np.isfinite(distances.values[:, there]) & (stretch[there] == stretch[here])
            sums += share * known * weights[:, there]
            counted += share * known
        means.append(np.where(counted > 0, sums / np.maximum(counted, shares[-1]), np.nan))
    tied = np.isfinite(means[0] + means[1])
    return np.where(tied, means[0], 0), np.where(tied, means[1], 0)
