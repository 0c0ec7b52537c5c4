"""The moments at which the graph changes most."""

from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_host.solver.core.problem import Distances
from edgewise_host.solver.inputs.timeline import Windows
from edgewise_host.solver.shifts import Shift
from edgewise_shared.arrays import Floats, Ints

_MOST_CHANGES = 8
_MOST_EDGES = 8
_REACH = 4  # Windows on each side. A smooth graph spreads an abrupt change over several.
_SMALLEST = 0.05
_SHARE_OF_LARGEST = 0.4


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


def find_changes(
    distances: Distances, weights: Floats, shifts: list[Shift], channels: tuple[str, ...], windows: Windows
) -> tuple[Change, ...]:
    """For each shift, the window near it at which most weight moves. In order of time.

    An edge is compared only where it is tied along time, so a lost channel is no change.
    """
    starts, sides = windows.first_sample, np.zeros((2, len(weights)))
    # How much each window counts on either side of a moment, from the nearest on.
    shares = np.linspace(1, 0, min(_REACH, max(len(starts) // 8, 1)), endpoint=False) ** 2
    sizes = np.zeros(len(starts))
    for sample, within in shifts:
        reach = max(within, int(np.median(windows.samples)))
        first, end = np.searchsorted(starts, [sample - reach, sample + reach + 1]).tolist()
        near = _either_side(weights, distances.chains, shares, first, end, sides)
        sizes[near.argmax()] = near.max()
    chosen: list[int] = []
    listed = np.flatnonzero(sizes >= max(_SMALLEST, _SHARE_OF_LARGEST * sizes.max())).tolist()
    for window in sorted(listed, key=lambda window: -sizes[window]):
        if len(chosen) < _MOST_CHANGES and all(abs(window - other) >= len(shares) for other in chosen):
            chosen.append(window)
    changes = []
    for window in sorted(chosen):
        before, after = sides = np.zeros((2, len(weights)))
        _either_side(weights, distances.chains, shares, window, window + 1, sides)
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


@kernel
def _either_side(weights: Floats, chains: Ints, shares: Floats, first: int, end: int, sides: Floats) -> Floats:
    """Take each edge's weighted means over the windows of its chain before, and from, each window in a range.

    Returns the share of all weight that differs between the two, for each window. `sides` is left with the two means
    of each edge for the last window, so it is of use for a range of one.
    """
    moved, total = np.zeros(weights.shape[1]), np.zeros(weights.shape[1])
    for row in range(len(chains)):
        edge, start, stop = chains[row, 0], chains[row, 1], chains[row, 2]
        for k in range(max(first, start + 1), min(end, stop)):
            back, ahead = min(len(shares), k - start), min(len(shares), stop - k)
            before = after = back_share = ahead_share = 0.0
            for step in range(back):
                before += shares[step] * weights[edge, k - 1 - step]
                back_share += shares[step]
            for step in range(ahead):
                after += shares[step] * weights[edge, k + step]
                ahead_share += shares[step]
            before /= back_share
            after /= ahead_share
            sides[0, edge], sides[1, edge] = before, after
            moved[k] += abs(after - before)
            total[k] += after + before
    for k in range(first, end):
        moved[k] = moved[k] / total[k] if total[k] else 0.0
    return moved
