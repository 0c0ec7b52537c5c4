"""One edge along time, solved exactly, at a cost that follows the windows in which the edge is present.

Both solvers minimise  sum_k (curvature_k w_k^2 / 2 - pull_k w_k) + tie * penalty(w)  over w >= 0, for the first
`length` windows of a `Chain`. They list the windows in which w is positive, and return how many there are. With those
held, w is linear in the pull, and is found by one pass each way along the list:

    y_n = pull_n + factor_{n-1} y_{n-1},  then  w_n = pivot_n y_n + factor_n w_{n+1}

Indices are unsigned, which spares Numba its test for negative ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from edgewise_device.compiled import lean_kernel
from edgewise_shared.arrays import Floats

Indices = NDArray[np.uint32]
ZERO, ONE, _BITS = cast(tuple[int, int, int], (np.uint64(0), np.uint64(1), np.uint64(64)))
unsigned = cast(Callable[[Any], int], np.uint64)


class Chain(NamedTuple):
    pull: Floats
    curvature: Floats
    """These two have an entry for each window, and the next four one for each window that is listed."""
    windows: Indices
    weights: Floats
    pivots: Floats
    factors: Floats
    net: Floats
    """From here on, working space."""
    held: Floats
    ties: Floats
    before: Indices
    after: Indices
    sides: Indices

    @classmethod
    def empty(cls, windows: int) -> Chain:
        kinds = (np.uint32 if kind is Indices else float for kind in cls.__annotations__.values())
        return cls(*(np.zeros(windows + 64, kind) for kind in kinds))


@lean_kernel
def solve_smooth(chain: Chain, length: int, tie: float) -> int:
    """The penalty is half the sum of squared differences.

    The system is a tridiagonal M-matrix, so a window that is pulled above zero while its neighbours are at zero is
    present. Eliminating it hands its pull to its neighbours, which may be pulled above zero in turn. An edge is
    present for only a few windows at a time, so the loops avoid branches, which the processor would guess wrongly.
    """
    pull, curvature, windows, weights, pivots, factors, net, held, ties, before, after, sides = chain
    end = length  # It stands for both ends of the chain, and nothing is tied to it.
    for k in range(length):
        net[k], held[k] = pull[k], curvature[k]
    for k in range(length):
        ties[k] = tie
    for k in range(length):
        before[k], after[k] = k - ONE, k + ONE
    before[0], ties[end - ONE], ties[end], net[end], held[end] = end, 0.0, 0.0, 0.0, 0.0
    count, done = _list_positive(net, length, windows), ZERO
    while done < count:
        batch, risen = min(count - done, _BITS >> ONE), ZERO
        for n in range(batch):
            at = windows[done + n]
            left, right = before[at], after[at]
            pivot = 1 / (held[at] + ties[left] + ties[at])
            to_left, to_right = ties[left] * pivot, ties[at] * pivot
            ties[left] = to_left * ties[at]
            after[left], before[right] = right, left
            for place, side, share in ((n + n, left, to_left), (n + n + ONE, right, to_right)):
                held[side] += share * held[at]
                was = net[side]
                net[side] = now = was + share * net[at]
                sides[place] = side
                risen |= unsigned((was <= 0) & (now > 0)) << place
        done += batch
        while risen:
            windows[count] = sides[trailing_zeros(risen)]
            count, risen = count + ONE, risen & (risen - ONE)
    count = _list_positive(net, length, windows)
    windows[count] = 0
    # `own` is a pivot less the tie to the next window; kept apart, it survives a huge tie.
    for n in range(count):
        held[windows[n]] = tie
    held[0] = carried = 0.0
    for n in range(count):
        k = unsigned(windows[n])
        own = held[k] + curvature[k]
        pivots[n] = pivot = 1 / (own + tie * (k + ONE < length))
        held[k + ONE] = own * (tie * pivot)
        factors[n] = factor = tie * pivot * (windows[n + ONE] == k + ONE)
        carried += pull[k]
        weights[n] = carried * pivot
        carried *= factor
    for back in range(count):
        n = count - ONE - back
        carried = weights[n] = weights[n] + factors[n] * carried
    return count


@lean_kernel
def _list_positive(values: Floats, length: int, places: Indices) -> int:
    count = ZERO
    for first in range(ZERO, length, _BITS):
        bits = ZERO
        for k in range(min(_BITS, length - first)):
            bits |= unsigned(values[first + k] > 0) << k
        while bits:
            places[count] = first + trailing_zeros(bits)
            count, bits = count + ONE, bits & (bits - ONE)
    return count


@lean_kernel
def solve_switching(chain: Chain, length: int, tie: float) -> int:
    """The penalty is the sum of absolute differences. `pull` is overwritten.

    The windows in which w exceeds a given level solve a two-state problem, in one pass each way. Cut at level zero,
    then cut each piece at its own mean until it stays whole. A cut turns its tie into a pull on either side.
    """
    pull, curvature, windows, weights, pivots, factors, leads, _, _, starts, stops, _ = chain
    count = waiting = start = ZERO
    stop, level, total, outermost = length, 0.0, 0.0, True
    while True:
        lead = 0.0
        for k in range(start, stop):
            lead = leads[k] = pull[k] - curvature[k] * level + min(max(lead, -tie), tie)
        above, end = lead > 0, stop
        for back in range(ONE, stop - start):
            k = stop - back
            if leads[k - ONE] < -tie if above else leads[k - ONE] > tie:
                pull[k - ONE] += tie if above else -tie
                pull[k] -= tie if above else -tie
                if above or not outermost:
                    starts[waiting], stops[waiting] = k, end
                    waiting += ONE
                above, end = not above, k
        if end == stop and not outermost:
            for k in range(start, stop):
                windows[count], weights[count], pivots[count], factors[count] = k, level, 0.0, 1.0
                count += ONE
            pivots[count - ONE], factors[count - ONE] = 1 / total, 0.0
        elif above or not outermost:
            starts[waiting], stops[waiting] = start, end
            waiting += ONE
        if not waiting:
            return count
        waiting -= ONE
        start, stop = unsigned(starts[waiting]), unsigned(stops[waiting])
        level, total, outermost = 0.0, 0.0, False
        for k in range(start, stop):
            level += pull[k]
            total += curvature[k]
        level /= total
