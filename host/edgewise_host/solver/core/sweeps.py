"""Compiled passes over a share of the edges. Only the windows in which an edge is present are stored."""

from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_host.solver.core.chains import ONE, ZERO, Chain, Indices, solve_smooth, solve_switching, unsigned
from edgewise_shared.arrays import Floats, Ints, Singles


class Share(NamedTuple):
    """One thread's edges and its results. The lists have room for every entry, but only their start is touched."""

    pairs: Ints
    distances: Floats
    chains: Ints
    counts: Indices
    """How many windows each chain lists."""
    windows: Indices
    """Chain after chain, as are the next two. Those only steer Newton's method, so single precision is enough."""
    pivots: Singles
    """Times beta, which brings them below 1."""
    factors: Singles
    degrees: Floats
    slopes: Floats
    """How fast each degree rises with its own multiplier."""
    chain: Chain


class Anchor(NamedTuple):
    """The proximal term rho (w - weights)^2, where an edge's rho is the larger `hold` of its two nodes."""

    hold: Floats
    weights: Floats
    origin: Floats
    """The multipliers' leading digits. A weight is a tiny difference of multipliers and distance, and needs more."""


@kernel
def sweep(
    share: Share, multipliers: Floats, beta: float, tie: float, smooth: bool, anchor: Anchor, dense: Floats
) -> float:
    """Solve every chain for these multipliers, which count from the anchor's origin if there is one.

    Returns the sum of squared weights. They go into `dense` unless that is empty; it may be the distances themselves.
    """
    pairs, distances, chains, counts, windows, pivots, factors, degrees, slopes, chain = share
    pull, curvature, found_windows, found_weights, found_pivots, found_factors = chain[:6]
    hold, held_weights, origin = anchor
    leading = origin if hold.size else multipliers
    degrees[:] = 0.0
    slopes[:] = 0.0
    curvature[:] = 2 * beta
    used, squares = ZERO, 0.0
    for row in range(len(chains)):
        edge, first = unsigned(chains[row, 0]), unsigned(chains[row, 1])
        i, j, length = unsigned(pairs[edge, 0]), unsigned(pairs[edge, 1]), unsigned(chains[row, 2]) - first
        for k in range(length):
            pull[k] = leading[i, first + k] + leading[j, first + k] - 2 * distances[edge, first + k]
        if hold.size:
            for k in range(length):
                rho = max(hold[i, first + k], hold[j, first + k])
                pull[k] += (
                    multipliers[i, first + k] + multipliers[j, first + k] + 2 * rho * held_weights[edge, first + k]
                )
                curvature[k] = 2 * (beta + rho)
        count = ZERO
        for k in range(length):
            count += unsigned(pull[k] > 0)
        if count:
            count = solve_smooth(chain, length, tie) if smooth else solve_switching(chain, length, tie)
        counts[row], slope = count, 0.0
        for back in range(count):
            n = count - ONE - back
            k, weight, factor = first + found_windows[n], max(found_weights[n], 0.0), found_factors[n]
            slope = found_pivots[n] + factor * factor * slope
            windows[used + n], pivots[used + n], factors[used + n] = k, found_pivots[n] * beta, factor
            squares += weight * weight
            degrees[i, k] += weight
            degrees[j, k] += weight
            slopes[i, k] += slope
            slopes[j, k] += slope
        used += count
        if dense.size:
            for k in range(length):
                dense[edge, first + k] = 0.0
            for n in range(count):
                dense[edge, first + found_windows[n]] = max(found_weights[n], 0.0)
    return squares


@kernel
def respond(share: Share, step: Floats, beta: float, change: Floats) -> None:
    """Add the change in the degrees for a step in the multipliers, while the same edges stay present."""
    pairs, _, chains, counts, windows, pivots, factors, _, _, chain = share
    reduced, used, scale = chain.weights, ZERO, 1 / beta
    for row in range(len(chains)):
        edge, count = unsigned(chains[row, 0]), unsigned(counts[row])
        i, j = unsigned(pairs[edge, 0]), unsigned(pairs[edge, 1])
        carried = factor = 0.0
        for n in range(count):
            k = windows[used + n]
            carried = factor * carried + (step[i, k] + step[j, k])
            reduced[n], factor = carried * pivots[used + n] * scale, np.float64(factors[used + n])
        for back in range(count):
            n = count - ONE - back
            carried = reduced[n] + factors[used + n] * carried
            change[i, windows[used + n]] += carried
            change[j, windows[used + n]] += carried
        used += count
