"""The solver's problem, stated again for CVXPY, as an independent reference."""

import warnings

import cvxpy
import numpy as np
from scipy import sparse


def reference_weights(problem, precision=1e-12):
    """Edges x windows."""
    weights = cvxpy.Variable(problem.distances.values.shape, nonneg=True)
    with warnings.catch_warnings(action="ignore"):  # Clarabel warns when it stops just short of `precision`.
        stated(problem, weights).solve(cvxpy.CLARABEL, tol_gap_abs=precision, tol_gap_rel=precision, tol_feas=precision)
    return weights.value


def objective(problem, weights):
    return stated(problem, cvxpy.Constant(weights)).objective.value


def stated(problem, weights):
    distances = problem.distances
    edges = len(distances.pairs)
    known = np.isfinite(distances.values)
    incidence = sparse.csr_array(
        (np.ones(2 * edges), (distances.pairs.ravel(), np.repeat(np.arange(edges), 2))), (distances.nodes, edges)
    )
    present = incidence @ known > 0
    degrees = incidence @ weights
    cost = 2 * cvxpy.sum(cvxpy.multiply(np.where(known, distances.values, 0), weights))
    cost += problem.beta * cvxpy.sum_squares(weights)
    constraints = [] if known.all() else [weights[~known] == 0]
    if problem.prior == "log-degree":
        cost -= problem.alpha * cvxpy.sum(cvxpy.log(degrees[present]))
    else:
        cost += problem.alpha * cvxpy.sum_squares(degrees)
        constraints.append(cvxpy.sum(degrees, axis=0) == present.sum(0))
    tied = known[:, 1:] & known[:, :-1] & distances.coupled[1:]
    if tied.any() and problem.gamma:
        steps = (weights[:, 1:] - weights[:, :-1])[tied]
        if problem.gamma == np.inf:
            constraints.append(steps == 0)
        else:
            cost += 2 * problem.gamma * (cvxpy.sum_squares if problem.penalty == "smooth" else cvxpy.norm1)(steps)
    return cvxpy.Problem(cvxpy.Minimize(cost), constraints)
