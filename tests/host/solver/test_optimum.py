"""Both solvers against CVXPY, and the certificate against the true error."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise_host.solver.core import dual, edges, primal_dual
from edgewise_host.solver.core.problem import Distances, Problem
from edgewise_shared.errors import EdgewiseError
from support.convex import objective, reference_weights

MODELS = [(prior, penalty) for prior in ("log-degree", "fixed-total") for penalty in ("smooth", "switching")]
every_model = pytest.mark.parametrize(("prior", "penalty"), MODELS)


def distances(seed, nodes=6, windows=7, scale=1.0, allowed=1.0, unknown=0.0, outlier=1.0):
    random = np.random.default_rng(seed)
    samples = random.normal(size=(windows, 8, nodes)) @ (np.eye(nodes) + 0.4 * random.normal(size=(nodes, nodes)))
    samples[:, :, -1] *= outlier
    pairs = np.column_stack(np.triu_indices(nodes, 1))
    pairs = pairs[np.append(True, random.random(len(pairs) - 1) < allowed)]
    values = scale * np.square(samples[:, :, pairs[:, 0]] - samples[:, :, pairs[:, 1]]).mean(1).T.copy()
    values[1:][random.random(values[1:].shape) < unknown] = np.inf
    return Distances(nodes, pairs, values, np.append(False, random.random(windows - 1) >= unknown))


def relative_error(weights, reference):
    return np.linalg.norm(weights - reference) / np.linalg.norm(reference)


@every_model
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    data=st.builds(
        distances,
        seed=st.integers(0, 1000),
        nodes=st.integers(2, 9),
        windows=st.integers(1, 12),
        scale=st.sampled_from([0.01, 1, 10]),
        allowed=st.sampled_from([1, 0.5]),
        unknown=st.sampled_from([0, 0.1]),
    ),
    alpha=st.sampled_from([0.3, 1, 10]),
    beta=st.sampled_from([0.05, 1, 30]),
    gamma=st.sampled_from([0, 0.03, 1, 50, np.inf]),
)
def test_weights_agree_with_cvxpy(prior, penalty, data, alpha, beta, gamma):
    problem = Problem(data, prior, penalty, alpha, beta, gamma)
    assert relative_error(dual.solve_dual(problem, 1e-5).weights, reference_weights(problem)) < 1e-4


@every_model
@pytest.mark.parametrize(
    ("shape", "beta", "gamma"),
    [({"scale": 1000}, 1, 1), ({"scale": 1e-4}, 1, 1), ({}, 1e-5, 0.5), ({"outlier": 100}, 1, 1), ({}, 1, 1e6)],
    ids=["large distances", "small distances", "tiny beta", "outlier channel", "huge gamma"],
)
@pytest.mark.parametrize("seed", range(2))
def test_hard_problems_agree_with_cvxpy(prior, penalty, shape, beta, gamma, seed):
    problem = Problem(distances(seed, **shape), prior, penalty, 1, beta, gamma)
    assert relative_error(dual.solve_dual(problem, 1e-5).weights, reference_weights(problem)) < 1e-4


@pytest.mark.parametrize("distance", [1e-6, 1, 1e6, 1e8])
def test_one_edge_has_its_closed_form_at_any_scale(distance):
    data = Distances(2, np.array([[0, 1]]), np.array([[distance]], float), np.array([False]))
    weight = dual.solve_dual(Problem(data, "log-degree", "smooth", 1, 1, 0), 1e-5).weights.item()
    assert weight == pytest.approx(2 / (distance + np.sqrt(distance**2 + 4)), rel=1e-5)


@every_model
def test_an_enormous_gamma_gives_the_graph_of_the_mean_distances(prior, penalty):
    data = distances(3)
    mean = Distances(data.nodes, data.pairs, data.values.mean(1, keepdims=True), np.array([False]))
    static = dual.solve_dual(Problem(mean, prior, penalty, 1, 1, 0), 1e-7).weights
    coupled = dual.solve_dual(Problem(data, prior, penalty, 1, 1, 1e18), 1e-7).weights
    np.testing.assert_allclose(coupled, np.broadcast_to(static, coupled.shape), atol=1e-6)


@every_model
def test_the_published_iteration_reaches_the_same_weights(prior, penalty):
    problem = Problem(distances(5, allowed=0.7, unknown=0.1), prior, penalty, 1, 0.5, 0.7)
    reference = reference_weights(problem)
    assert relative_error(primal_dual.solve_primal_dual(problem, 1e-5).weights, reference) < 1e-4
    assert any(relative_error(weights, reference) < 1e-4 for _, weights, _ in primal_dual.iterate(problem, 1.0))


@pytest.mark.parametrize("penalty", ["smooth", "switching"])
@pytest.mark.parametrize("beta", [1, 1e-3])
@pytest.mark.parametrize("tolerance", [0.3, 1e-2])
def test_the_certificate_bounds_the_true_error(penalty, beta, tolerance):
    problem = Problem(distances(7), "log-degree", penalty, 1, beta, 0.5)
    rough, exact = dual.solve_dual(problem, tolerance), dual.solve_dual(problem, 1e-9)
    assert 0 < np.linalg.norm(rough.weights - exact.weights) / np.linalg.norm(rough.weights) <= rough.error <= tolerance
    assert objective(problem, rough.weights) - objective(problem, exact.weights) <= rough.gap + 1e-12


def test_failing_to_converge_is_an_error(monkeypatch):
    problem = Problem(distances(1, scale=1e25), "log-degree", "switching", 1, 1e-25, 1e25)
    with pytest.raises(EdgewiseError, match="did not converge"):
        dual.solve_dual(problem, 1e-5)
    monkeypatch.setattr(primal_dual, "MAX_ITERATIONS", 100)
    with pytest.raises(EdgewiseError, match="did not converge"):
        primal_dual.solve_primal_dual(dataclasses.replace(problem, distances=distances(1), beta=1e-6, gamma=1), 1e-5)


@every_model
def test_threads_give_the_same_weights(prior, penalty, monkeypatch):
    monkeypatch.setattr(edges, "_ENTRIES_PER_THREAD", 10)
    problem = Problem(distances(2, nodes=12, windows=30), prior, penalty, 1, 1, 1)
    one, three = (dual.solve_dual(problem, 1e-8, threads=threads).weights for threads in (1, 3))
    assert relative_error(three, one) < 1e-7
