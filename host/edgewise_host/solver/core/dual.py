"""The default solver: Newton's method on the dual of the constraint that ties the degrees to the weights.

The dual has one multiplier for each node and window. Its gradient is the degrees that the edges give less those that
the prior wants. Its Hessian involves only the edges that are present, so conjugate gradients find each step cheaply.

Where beta is small against the prior's stiffness (large distances, or an outlier channel), the dual is nearly
piecewise linear and Newton's method would crawl. Those edges are held near their last weights by a proximal term,
which is loosened round by round.
"""

import math
from collections.abc import Callable

import numpy as np

from edgewise_host.solver.core.conjugate import Effort, conjugate_gradients, dot
from edgewise_host.solver.core.edges import NO_ANCHOR, Edges
from edgewise_host.solver.core.problem import Optimum, Problem
from edgewise_host.solver.core.sweeps import Anchor
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import EdgewiseError

ROUGH = 3e-3
"""A tolerance that is enough to compare solutions."""

_STIFF = 1e4  # Times beta. Below that, Newton's method is faster with no proximal term.
_FIRST_HOLD = 1e-2  # As shares of the prior's stiffness.
_LAST_HOLD = 1e-6
_FADING = 0.3
_ACCEPTABLE = 1e-4
_MAX_STALLS = 2
_MAX_STEPS = 600
_MAX_STEPS_PER_ROUND = 30
_MAX_TRIALS = 40


def solve_dual(
    problem: Problem,
    tolerance: float,
    *,
    start: Floats | None = None,
    threads: int = 1,
    watch: Callable[[float], None] = lambda error: None,
) -> Optimum:
    """Find weights whose relative error is proved to be within `tolerance`, or where rounding forbids that, 1e-4.

    `start` holds the multipliers of a similar problem, and `watch` gets the bound on the error at each step.
    """
    prior = problem.degree_prior
    multipliers = prior.first_guess(problem.distances.nearest, problem.beta) if start is None else start
    anchor, offsets, damping = NO_ANCHOR, multipliers, np.zeros_like(multipliers)
    share, steps, stalls, lowest = _FIRST_HOLD, 0, 0, math.inf
    weights = np.zeros(problem.distances.values.shape)
    with Edges(problem, threads) as edges:
        while steps < _MAX_STEPS:
            stiffness = prior.stiffness(multipliers)
            hold = np.maximum(share * stiffness - problem.beta, 0) * (stiffness > _STIFF * problem.beta)
            origin = anchor.origin
            anchor = Anchor(hold, weights, _leading_digits(multipliers)) if hold.any() else NO_ANCHOR
            offsets = offsets + (origin - anchor.origin)
            edges.solve(offsets, anchor)
            goal = tolerance
            for step in range(_MAX_STEPS_PER_ROUND):
                _, error = edges.certificate(multipliers)
                watch(error)
                if hold.any() and goal == tolerance and error < math.inf:
                    goal = max(tolerance / 2, error / 30)
                if error <= goal and (step or not hold.any()):
                    break
                offsets = _newton_step(problem, edges, offsets, anchor, damping, _effort(steps))
                multipliers = anchor.origin + offsets
                steps += 1
            weights = edges.weights()
            gap, error = edges.certificate(multipliers, _edge_gap(problem, anchor, weights))
            stalls = 0 if error < lowest / 2 else stalls + (share == _LAST_HOLD)
            lowest = min(lowest, error)
            if error <= tolerance or (error <= _ACCEPTABLE and (stalls > _MAX_STALLS or steps > _MAX_STEPS / 5)):
                return Optimum(weights, multipliers, gap, error, steps)
            if step < _MAX_STEPS_PER_ROUND - 1 or error <= _ACCEPTABLE:
                share = max(share / 5, _LAST_HOLD)
    raise EdgewiseError(
        f"The solver did not converge: it can prove the weights only to {lowest:.1g}, because beta is tiny against "
        "the distances. Raise --beta or --degree, or leave out --no-scaling."
    )


def _effort(steps: int) -> Effort:
    """A rough direction is enough while the edges still change from step to step. Slow progress earns a better one."""
    return Effort(0.1 if steps < 30 else 0.003, 10 if steps < 8 else 500)


def _leading_digits(values: Floats) -> Floats:
    """Rounded to 30 bits, so that two of them add up exactly."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fractions * 2.0**30), exponents - 30))


def _edge_gap(problem: Problem, anchor: Anchor, weights: Floats) -> float:
    """What the proximal term adds to the duality gap: at most |its gradient|^2 / (4 beta)."""
    if anchor is NO_ANCHOR:
        return 0.0
    edges, windows = np.nonzero(weights != anchor.weights)
    rho = anchor.hold[problem.distances.pairs[edges].T, windows].max(0)
    return float(np.square(rho * (weights[edges, windows] - anchor.weights[edges, windows])).sum()) / problem.beta


def _newton_step(
    problem: Problem, edges: Edges, offsets: Floats, anchor: Anchor, damping: Floats, effort: Effort
) -> Floats:
    """Move along Newton's direction to near the lowest point. `edges` is left solved for the result.

    A few multipliers that overshoot would shorten every step for all. So they get `damping`, which fades.
    """
    prior = problem.degree_prior
    multipliers = anchor.origin + offsets
    shortfall = prior.wanted(multipliers) - edges.degrees
    diagonal, prior_response = prior.linearised(multipliers, edges.degrees, damping)
    direction = conjugate_gradients(
        lambda step: edges.respond(step, prior_response(step)), shortfall, diagonal + edges.slopes(), effort
    )
    damping *= _FADING
    # The search uses slopes alone: near the optimum, differences of the dual's value drown in rounding.
    descent = dot(shortfall, direction)
    longest = prior.longest_step(multipliers, direction)
    low, low_slope, high, high_slope, length = 0.0, -descent, math.inf, 0.0, min(1.0, longest)
    for trial in range(_MAX_TRIALS):
        moved = offsets + length * direction
        edges.solve(moved, anchor)
        excess = edges.degrees - prior.wanted(anchor.origin + moved)
        slope = dot(excess, direction)
        if abs(slope) <= descent / 2 or (slope < 0 and trial == 0) or not descent > 0:
            break
        if trial == 0:
            overshoot = excess * direction
            worst = overshoot > 10 * np.abs(overshoot).mean()
            damping[worst] += _FADING * np.minimum(excess[worst] / direction[worst], 3 * diagonal[worst])
        if slope > 0:
            high, high_slope = length, slope
        else:
            low, low_slope = length, slope
        length = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 0.2), 0.8)
    return moved
