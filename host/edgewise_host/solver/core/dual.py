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


def solve_dual(problem: Problem, tolerance: float, *, threads: int = 1) -> Optimum:
    return Dual(problem, threads=threads).refine(tolerance).optimum()


class Dual:
    """A solution that can be refined again and again. `start` holds the multipliers of a similar problem."""

    def __init__(self, problem: Problem, start: Floats | None = None, threads: int = 1) -> None:
        self.problem, self.edges = problem, Edges(problem, threads)
        self.multipliers = problem.first_guess() if start is None else start
        self._gap = self._error = math.inf
        self._steps, self._offsets, self._anchor = 0, self.multipliers, NO_ANCHOR
        self._share, self._damping = _FIRST_HOLD, np.zeros(self.multipliers.shape)

    def optimum(self, overwrite: bool = False) -> Optimum:
        """With `overwrite`, the problem's distances are lost."""
        return Optimum(self.edges.weights(overwrite), self.multipliers, self._gap, self._error, self._steps)

    def refine(self, tolerance: float, watch: Callable[[float], None] = lambda error: None) -> Dual:
        """Prove the weights' relative error to be within `tolerance`, or where rounding forbids that, 1e-4.

        `watch` gets the bound on the error at each step.
        """
        stalls, lowest, begun = 0, math.inf, self._steps
        while self._steps - begun < _MAX_STEPS:
            self._move_anchor()
            finished = self._round(tolerance, watch)
            stalls = 0 if self._error < lowest / 2 else stalls + (self._share == _LAST_HOLD)
            lowest = min(lowest, self._error)
            tired = stalls > _MAX_STALLS or self._steps - begun > _MAX_STEPS / 5
            if self._error <= tolerance or (self._error <= _ACCEPTABLE and tired):
                return self
            if finished or self._error <= _ACCEPTABLE:
                self._share = max(self._share / 5, _LAST_HOLD)
        raise EdgewiseError(
            f"The solver did not converge: it can prove the weights only to {lowest:.1g}, because beta is tiny against "
            "the distances. Raise --beta or --degree, or leave out --no-scaling."
        )

    def _move_anchor(self) -> None:
        """Hold the edges of stiff nodes at their present weights, and leave the edges solved."""
        problem, old = self.problem, self._anchor
        stiffness = problem.degree_prior.stiffness(self.multipliers)
        hold = np.maximum(self._share * stiffness - problem.beta, 0) * (stiffness > _STIFF * problem.beta)
        if hold.any():
            weights = self.edges.weights() if self.edges.solved else np.zeros(problem.distances.values.shape)
            self._anchor = Anchor(hold, weights, _leading_digits(self.multipliers))
        else:
            self._anchor = NO_ANCHOR
        if self._anchor is not old or not self.edges.solved:
            self._offsets = self._offsets + (old.origin - self._anchor.origin)
            self.edges.solve(self._offsets, self._anchor)

    def _round(self, tolerance: float, watch: Callable[[float], None]) -> bool:
        """Take Newton's steps with one anchor. Returns whether they reached their goal."""
        problem, edges, anchor, goal = self.problem, self.edges, self._anchor, tolerance
        held = anchor is not NO_ANCHOR
        for step in range(_MAX_STEPS_PER_ROUND):
            self._gap, self._error = edges.certificate(self.multipliers)
            watch(self._error)
            if held and goal == tolerance and self._error < math.inf:
                goal = max(tolerance / 2, self._error / 30)
            if self._error <= goal and (step or not held):
                break
            effort = _effort(self._steps)
            self._offsets = _newton_step(problem, edges, self._offsets, anchor, self._damping, effort)
            self.multipliers = anchor.origin + self._offsets if held else self._offsets
            self._steps += 1
        finished = step < _MAX_STEPS_PER_ROUND - 1
        if held or not finished:
            self._gap, self._error = edges.certificate(self.multipliers, _edge_gap(problem, anchor, edges))
        return finished


def _effort(steps: int) -> Effort:
    """A rough direction is enough while the edges still change from step to step. Slow progress earns a better one."""
    return Effort(0.1 if steps < 30 else 0.003, 10 if steps < 8 else 500)


def _leading_digits(values: Floats) -> Floats:
    """Rounded to 30 bits, so that two of them add up exactly."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.rint(fractions * 2.0**30), exponents - 30))


def _edge_gap(problem: Problem, anchor: Anchor, solved: Edges) -> float:
    """What the proximal term adds to the duality gap: at most |its gradient|^2 / (4 beta)."""
    if anchor is NO_ANCHOR:
        return 0.0
    weights = solved.weights()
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
