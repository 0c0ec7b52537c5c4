"""The kernel's derivatives against finite differences, and the compiled Algorithm 1 against the paper's equations."""

import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from edgewise_device.estimator.features.kernel import derivative_feature, derivative_feature_slope, gaussian
from edgewise_device.estimator.paper.method import TICK
from edgewise_device.estimator.paper.scaling import MOMENTS, standardise
from support.algorithm1 import algorithm1, features


def gradient(function, at, step=1e-5):
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in step * np.eye(len(at))])


@pytest.mark.parametrize(("axes", "width"), [(1, 0.7), (3, 1.0), (5, 2.5)])
def test_kernel_derivatives_agree_with_finite_differences(axes, width):
    point, atom = np.random.default_rng(axes).normal(scale=width / 2, size=(2, axes))

    def k(point, atom):
        return gaussian(np.sum(((point - atom) / width) ** 2))

    def z(point):
        return np.array([derivative_feature(k(point, atom), offset, width) for offset in (point - atom) / width])

    offsets = list(enumerate((point - atom) / width))
    slopes = [[derivative_feature_slope(k(point, atom), u, v, a == b, width) for a, u in offsets] for b, v in offsets]
    np.testing.assert_allclose(z(point), gradient(lambda atom: k(point, atom), atom), atol=1e-8)
    np.testing.assert_allclose(slopes, gradient(z, point), atol=1e-8)


def test_the_papers_t_is_minus_the_derivative_of_its_s():
    point, *dictionary = np.random.default_rng(0).normal(size=(5, 3))
    slopes = gradient(lambda point: features(point, np.array(dictionary), 1.3)[0], point)
    np.testing.assert_allclose(features(point, np.array(dictionary), 1.3)[1], -slopes, atol=1e-8)


@pytest.mark.parametrize(
    ("channels", "mu", "eta", "sigma", "xi", "atoms", "forbidden"),
    [
        (2, 0.1, 0.03, 2.0, 0.6, 9, None),
        (3, 0.02, 0.0, 0.8, 0.1, 30, None),
        (5, 0.1, 0.03, 2.0, 0.6, 9, None),
        (4, 0.05, 0.1, 1.2, 0.8, 4, 2),
    ],
)
def test_agrees_to_rounding_with_the_equations(channels, mu, eta, sigma, xi, atoms, forbidden):
    samples = np.random.default_rng(channels).normal(size=(5 * TICK, channels))
    samples[:, 0] += samples[:, 1] * samples[:, -1]
    estimator = OnlineEstimator(
        channels,
        method="subgradient",
        memory=0,
        step_size=mu,
        sparsity=eta,
        kernel_width=sigma,
        coherence=xi,
        atoms=atoms,
        forbid=[] if forbidden is None else [(f"ch{forbidden + 1}", "*")],
    )
    estimator.update(samples)
    moments = np.zeros(channels, MOMENTS)
    standard = np.concatenate([standardise(moments, block, 0) for block in np.split(samples, 5)])
    models, expected = estimator._method.models, np.zeros((channels, channels))
    for node in range(channels):
        sources = [source for source in range(channels) if source not in (node, forbidden)]
        expected[sources, node], dictionary = algorithm1(
            standard[:, sources], standard[:, node], mu, eta, sigma, xi, atoms
        )
        assert models.atom_counts[node] == len(dictionary) > 1
        np.testing.assert_allclose(models.derivative_norms[node], np.delete(expected[:, node], node), rtol=1e-10)
    np.testing.assert_allclose(estimator.graph().evidence.instant, expected, rtol=1e-6)


def test_scaling_keeps_the_mean_and_variance_of_all_samples_so_far():
    samples = np.random.default_rng(0).normal([1e6, -3], [5, 1e-4], size=(10 * TICK, 2))
    moments = np.zeros(2, MOMENTS)
    last = [standardise(moments, block, 0) for block in np.split(samples, 10)][-1]
    np.testing.assert_allclose(last, ((samples - samples.mean(axis=0)) / samples.std(axis=0))[-TICK:], atol=1e-8)
