"""The poster's solver: the forward-backward-forward primal-dual iteration of Komodakis and Pesquet.

The squared terms are the smooth part. The degrees, and for the switching penalty the differences along time, each
have a dual variable. The answer is certified as the default solver's is: it is the best weights for the multipliers
that the iteration has reached.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_host.solver.core.edges import Edges
from edgewise_host.solver.core.problem import Optimum, Problem
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.errors import EdgewiseError

MAX_ITERATIONS = 200_000
ITERATIONS_PER_CHECK = 25
_SAFETY = 0.99


class _State(NamedTuple):
    weights: Floats
    jumps: Floats
    """The dual variable of each difference along time."""
    degrees: Floats
    trial_degrees: Floats


def solve_primal_dual(
    problem: Problem, tolerance: float, *, watch: Callable[[float], None] = lambda error: None
) -> Optimum:
    edges = Edges(problem, threads=1)
    for iterations, _, multipliers in iterate(problem, balanced_ratio(problem)):
        edges.solve(multipliers)
        gap, error = edges.certificate(multipliers)
        watch(error)
        if error <= tolerance:
            return Optimum(edges.weights(), multipliers, gap, error, iterations)
    raise EdgewiseError(
        f"The primal-dual iteration did not converge in {MAX_ITERATIONS:,} steps. Use the default --solver dual."
    )


def balanced_ratio(problem: Problem) -> float:
    """A `ratio` near the fastest, whatever the units of the data."""
    prior = problem.degree_prior
    stiffness = prior.stiffness(prior.first_guess(problem.distances.nearest, problem.beta))[prior.present]
    natural = math.sqrt(float(np.median(stiffness)) * problem.beta)
    if problem.penalty == "smooth" and problem.gamma < math.inf:
        return max(3 * natural, 10 * problem.gamma / math.sqrt(problem.distances.nodes))
    return 20 * natural


def iterate(problem: Problem, ratio: float) -> Iterator[tuple[int, Floats, Floats]]:
    """Yield (iterations, weights, multipliers) as it goes.

    With a `ratio` of 1 the step is the published one, just under 1 / (Lipschitz constant + operator norm). Another
    ratio is the same iteration with the weights in other units, which trades the primal step against the dual one.
    """
    distances, prior = problem.distances, problem.degree_prior
    smooth = problem.penalty == "smooth" and problem.gamma < math.inf
    tie, limit = (4.0 * problem.gamma, 0.0) if smooth else (0.0, 2.0 * problem.gamma)
    lipschitz = 2 * problem.beta + 4 * tie
    operator_norm = math.sqrt(2 * np.bincount(distances.pairs.ravel()).max() + (4 if limit else 0))
    multipliers = prior.first_guess(distances.nearest, problem.beta)
    step = _SAFETY / (lipschitz + ratio * operator_norm)
    dual_step = step * ratio**2
    shape = distances.values.shape
    state = _State(np.zeros(shape), np.zeros(shape), np.zeros_like(multipliers), np.zeros_like(multipliers))
    for iterations in range(1, MAX_ITERATIONS + 1):
        ahead = state.degrees - multipliers / dual_step
        trial = prior.present * dual_step * (prior.proximal(ahead, 1 / dual_step) - ahead)
        before = state.degrees.copy()
        _advance(
            state, distances.pairs, distances.values, distances.chains, multipliers, trial,
            float(problem.beta), tie, limit, step, dual_step,
        )  # fmt: skip
        multipliers = trial - dual_step * (state.trial_degrees - before)
        if iterations % ITERATIONS_PER_CHECK == 0:
            yield iterations, state.weights, np.where(prior.present, trial, 1.0)


@kernel
def _advance(
    state: _State, pairs: Ints, distances: Floats, chains: Ints, multipliers: Floats, trial_multipliers: Floats,
    beta: float, tie: float, limit: float, step: float, dual_step: float,
) -> None:  # fmt: skip
    """The edges' part of one iteration, in one pass over memory."""
    weights, jumps, degrees, trial_degrees = state
    degrees[:] = 0.0
    trial_degrees[:] = 0.0
    gradient, trial = np.empty(weights.shape[1]), np.empty(weights.shape[1])
    force, trial_force = np.zeros(weights.shape[1] + 1), np.zeros(weights.shape[1] + 1)
    one = np.uint64(1)
    for row in range(len(chains)):
        edge, first, length = chains[row, 0], np.uint64(chains[row, 1]), np.uint64(chains[row, 2] - chains[row, 1])
        i, j = pairs[edge, 0], pairs[edge, 1]
        force[length] = trial_force[length] = 0.0
        if limit:
            for k in range(length - one):
                force[k + one] = jumps[edge, first + k]
        else:
            for k in range(length - one):
                force[k + one] = tie * (weights[edge, first + k + one] - weights[edge, first + k])
        for k in range(length):
            pull = multipliers[i, first + k] + multipliers[j, first + k]
            gradient[k] = 2 * beta * weights[edge, first + k] - pull + force[k] - force[k + one]
        for k in range(length):
            trial[k] = max(weights[edge, first + k] - step * (gradient[k] + 2 * distances[edge, first + k]), 0.0)
        if limit:
            for k in range(length - one):
                rise = weights[edge, first + k + one] - weights[edge, first + k]
                trial_force[k + one] = min(max(force[k + one] + dual_step * rise, -limit), limit)
                jumps[edge, first + k] = trial_force[k + one] + dual_step * (trial[k + one] - trial[k] - rise)
        else:
            for k in range(length - one):
                trial_force[k + one] = tie * (trial[k + one] - trial[k])
        for k in range(length):
            pull = trial_multipliers[i, first + k] + trial_multipliers[j, first + k]
            correction = 2 * beta * trial[k] - pull + trial_force[k] - trial_force[k + one] - gradient[k]
            weights[edge, first + k] = trial[k] - step * correction
        for node in (i, j):
            for k in range(length):
                degrees[node, first + k] += weights[edge, first + k]
            for k in range(length):
                trial_degrees[node, first + k] += trial[k]
