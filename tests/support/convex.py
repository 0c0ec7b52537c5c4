"""The solver's problem, stated again for CVXPY, as an independent reference."""

import warnings

import cvxpy
import numpy as np
from scipy import sparse


def reference_weights(problem, precision=1e-11):
    """Edges x windows, and the objective there."""
    distances = problem.distances
    edges, windows = distances.values.shape
    known = np.isfinite(distances.values)
    incidence = sparse.csr_array(
        (np.ones(2 * edges), (distances.pairs.ravel(), np.repeat(np.arange(edges), 2))), (distances.nodes, edges)
    )
    present = incidence @ known > 0
    weights = cvxpy.Variable((edges, windows), nonneg=True)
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
            cost += (
                2 * problem.gamma * (cvxpy.sum_squares(steps) if problem.penalty == "smooth" else cvxpy.norm1(steps))
            )
    with warnings.catch_warnings(action="ignore"):  # Clarabel warns when it stops just short of `precision`.
        objective = cvxpy.Problem(cvxpy.Minimize(cost), constraints).solve(
            cvxpy.CLARABEL, tol_gap_abs=precision, tol_gap_rel=precision, tol_feas=precision
        )
    return weights.value, objective
