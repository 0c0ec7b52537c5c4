"""One edge along time, solved exactly, at a cost that follows the windows in which the edge is present.

Both functions minimise  sum_k (curvature_k w_k^2 / 2 - pull_k w_k) + tie * penalty(w)  over w >= 0, for the first
`length` entries of a `Chain`. They list the runs of windows in which w is positive and return how many there are.
`weights` and `pivots` hold a value only inside those runs.
"""

from typing import NamedTuple

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats, Ints


class Chain(NamedTuple):
    """Working space, one entry for each window."""

    pull: Floats
    curvature: Floats
    weights: Floats
    pivots: Floats
    """Smooth: the inverse pivots of the run's tridiagonal system. Switching: the inverse of the run's curvature."""
    runs: Ints
    """Rows of (start, stop)."""
    pending: Ints


@kernel
def solve_smooth(chain: Chain, length: int, tie: float) -> int:
    """The penalty is half the sum of squared differences.

    The system is a tridiagonal M-matrix, so the solution on any run, with zeros outside it, is below the true one.
    A run can therefore only grow: eliminate towards one end and carry on while the next window is pulled above zero,
    then towards the other end, until neither end moves.
    """
    pull, curvature, weights, pivots, runs, _ = chain
    count = stop = 0
    while stop < length:
        if pull[stop] <= 0:
            stop += 1
            continue
        start, settled = stop, -1
        while True:
            # `held` is a pivot less the tie to the next window; kept apart, it survives a huge tie.
            held, carried, k = tie if start > 0 else 0.0, 0.0, start
            while k < length and (k < stop or pull[k] + carried > 0):
                held += curvature[k]
                pivots[k] = 1 / (held + tie if k < length - 1 else held)
                weights[k] = pull[k] + carried
                held *= tie * pivots[k]
                carried = weights[k] * (tie * pivots[k])
                k += 1
            stop = k
            if stop == settled or start == 0:
                break
            settled, before = stop, start
            held, carried, k = tie if stop < length else 0.0, 0.0, stop - 1
            while k >= 0:
                if k < start:
                    bridges = count > 0 and runs[count - 1, 1] == k
                    if pull[k] + carried + (tie * weights[k - 1] if bridges else 0.0) <= 0:
                        break
                    count -= bridges
                    start = runs[count, 0] if bridges else k
                held += curvature[k]
                passed = tie / (held + tie)
                held *= passed
                carried = (pull[k] + carried) * passed
                k -= 1
            if start == before:
                break
        later = 0.0
        for k in range(stop - 1, start - 1, -1):
            later = weights[k] = (weights[k] + tie * later) * pivots[k]
        runs[count, 0], runs[count, 1] = start, stop
        count += 1
        stop += 1
    return count


@kernel
def solve_switching(chain: Chain, length: int, tie: float) -> int:
    """The penalty is the sum of absolute differences. Each run that is listed has one weight. `pull` is overwritten.

    The windows in which w exceeds a given level solve a two-state problem, in one pass each way. Cut at level zero,
    then cut each piece at its own mean until it stays whole. A cut turns its tie into a pull on either side.
    """
    pull, curvature, weights, pivots, runs, pending = chain
    count = waiting = start = 0
    stop, level, total, outermost = length, 0.0, 0.0, True
    while True:
        lead = 0.0
        for k in range(start, stop):
            lead = weights[k] = pull[k] - curvature[k] * level + min(max(lead, -tie), tie)
        above, end = lead > 0, stop
        for k in range(stop - 2, start - 1, -1):
            if weights[k] < -tie if above else weights[k] > tie:
                pull[k] += tie if above else -tie
                pull[k + 1] -= tie if above else -tie
                if above or not outermost:
                    pending[waiting, 0], pending[waiting, 1] = k + 1, end
                    waiting += 1
                above, end = not above, k + 1
        if end == stop and not outermost:
            for k in range(start, stop):
                weights[k], pivots[k] = level, 1 / total
            runs[count, 0], runs[count, 1] = start, stop
            count += 1
        elif above or not outermost:
            pending[waiting, 0], pending[waiting, 1] = start, end
            waiting += 1
        if waiting == 0:
            return count
        waiting -= 1
        start, stop = pending[waiting, 0], pending[waiting, 1]
        level, total, outermost = 0.0, 0.0, False
        for k in range(start, stop):
            level += pull[k]
            total += curvature[k]
        level /= total
