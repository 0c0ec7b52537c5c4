"""Compiled passes over a share of the edges. Only the runs in which an edge is present are stored."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_host.solver.core.chains import Chain, solve_smooth, solve_switching
from edgewise_shared.arrays import Floats, Ints


class Share(NamedTuple):
    """One thread's edges and its results. The buffers have room for every entry, but only their start is touched."""

    pairs: Ints
    distances: Floats
    chains: Ints
    runs: NDArray[np.int32]
    """Rows of (edge, start, stop)."""
    weights: Floats
    """Run after run, as is `pivots`."""
    pivots: Floats
    degrees: Floats
    slopes: Floats
    """Roughly how fast each degree rises with its own multiplier."""
    chain: Chain


class Anchor(NamedTuple):
    """The proximal term rho (w - weights)^2, where an edge's rho is the larger `hold` of its two nodes."""

    hold: Floats
    weights: Floats
    origin: Floats
    """The multipliers' leading digits. A weight is a tiny difference of multipliers and distance, and needs more."""


@kernel
def sweep(
    share: Share, multipliers: Floats, beta: float, tie: float, smooth: bool, anchor: Anchor
) -> tuple[int, float]:
    """Solve every chain for these multipliers, which count from the anchor's origin if there is one.

    Returns the number of runs, and the sum of squared weights.
    """
    pairs, distances, chains, runs, weights, pivots, degrees, slopes, chain = share
    pull, curvature, found, found_pivots, found_runs, _ = chain
    hold, held_weights, origin = anchor
    leading = origin if hold.size else multipliers
    degrees[:] = 0.0
    slopes[:] = 0.0
    curvature[:] = 2 * beta
    count, used, squares = 0, np.uint64(0), 0.0
    for row in range(len(chains)):
        edge, first, length = chains[row, 0], np.uint64(chains[row, 1]), np.uint64(chains[row, 2] - chains[row, 1])
        i, j = pairs[edge, 0], pairs[edge, 1]
        for k in range(length):
            pull[k] = leading[i, first + k] + leading[j, first + k] - 2 * distances[edge, first + k]
        if hold.size:
            for k in range(length):
                rho = max(hold[i, first + k], hold[j, first + k])
                pull[k] += (
                    multipliers[i, first + k] + multipliers[j, first + k] + 2 * rho * held_weights[edge, first + k]
                )
                curvature[k] = 2 * (beta + rho)
        pulled = 0
        for k in range(length):
            pulled += pull[k] > 0
        if not pulled:
            continue
        size = chains[row, 2] - chains[row, 1]
        for run in range(solve_smooth(chain, size, tie) if smooth else solve_switching(chain, size, tie)):
            start, stop = np.uint64(found_runs[run, 0]), np.uint64(found_runs[run, 1])
            runs[count, 0], runs[count, 1], runs[count, 2] = edge, first + start, first + stop
            count += 1
            for k in range(start, stop):
                weight, pivot = max(found[k], 0.0), found_pivots[k]
                weights[used], pivots[used] = weight, pivot
                used += np.uint64(1)
                squares += weight * weight
                degrees[i, first + k] += weight
                degrees[j, first + k] += weight
                slopes[i, first + k] += pivot
                slopes[j, first + k] += pivot
    return count, squares


@kernel
def respond(share: Share, count: int, step: Floats, tie: float, smooth: bool, change: Floats) -> None:
    """Add the change in the degrees for a step in the multipliers, while the runs stay as they are."""
    pairs, runs, pivots, reduced = share.pairs, share.runs, share.pivots, share.chain.weights
    used, one = np.uint64(0), np.uint64(1)
    for run in range(count):
        i, j = np.uint64(pairs[runs[run, 0], 0]), np.uint64(pairs[runs[run, 0], 1])
        start, length = np.uint64(runs[run, 1]), np.uint64(runs[run, 2] - runs[run, 1])
        carried = 0.0
        if smooth:
            for k in range(length):
                reduced[k] = (step[i, start + k] + step[j, start + k]) * pivots[used + k] + carried * (
                    tie * pivots[used + k]
                )
                carried = reduced[k]
            carried = 0.0
            for back in range(length):
                at = length - one - back
                carried = reduced[at] + carried * (tie * pivots[used + at])
                change[i, start + at] += carried
                change[j, start + at] += carried
        else:
            for k in range(length):
                carried += step[i, start + k] + step[j, start + k]
            carried *= pivots[used]
            for k in range(length):
                change[i, start + k] += carried
            for k in range(length):
                change[j, start + k] += carried
        used += length


@kernel
def unpack(share: Share, count: int, dense: Floats) -> None:
    """Write the runs' weights into edges x windows."""
    runs, weights = share.runs, share.weights
    used = 0
    for run in range(count):
        for k in range(runs[run, 1], runs[run, 2]):
            dense[runs[run, 0], k] = weights[used]
            used += 1
