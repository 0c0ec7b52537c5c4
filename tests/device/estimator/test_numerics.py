"""The compiled numerics against plain versions."""

import numpy as np
import pytest

from edgewise_device.estimator.features.dictionary import BUMP, FEATURES, LINEAR, SOFT, STORED, feature
from edgewise_device.estimator.features.terms import Term, write_columns
from edgewise_device.estimator.model.regression import group_product, normalise, sweep, sweep_in
from edgewise_device.estimator.search.products import SIGN, SMALL, TYPICAL_KERNEL, best_partners, pack_inputs
from edgewise_device.estimator.signal.pyramid import Pyramid


def test_sweeps_agree_with_least_squares_both_ways():
    data = np.random.default_rng(0).normal(size=(200, 7)) @ np.random.default_rng(1).normal(size=(7, 7))
    short, full = (np.linalg.lstsq(data[:, 1:end], data[:, 0])[1][0] / np.sum(data[:, 0] ** 2) for end in (4, 7))
    table = data.T @ data
    normalise(table)
    sweep_in(table, 1, 7)
    assert table[0, 0] == pytest.approx(full, rel=1e-4)
    assert group_product(table, np.arange(4, 7), table[0], table[0]) == pytest.approx(short - full, rel=1e-4)
    for column in range(4, 7):
        sweep(table, column)
    assert table[0, 0] == pytest.approx(short, rel=1e-4)


@pytest.mark.parametrize("kind", range(FEATURES))
def test_a_feature_s_derivative_agrees_with_finite_differences(kind):
    atoms = np.array([0, -1.2, 1.3])
    for u in np.linspace(-3, 3, 13):
        slope = (feature(kind, u + 1e-6, atoms)[0] - feature(kind, u - 1e-6, atoms)[0]) / 2e-6
        assert feature(kind, u, atoms)[1] == pytest.approx(slope, abs=1e-6)


def test_each_level_holds_means_of_the_samples():
    samples, pyramid = np.random.default_rng(0).normal(size=(10_001, 2)), Pyramid(2, 4096, 4)
    for block in np.split(samples, [7, 1500, 9000]):
        pyramid.add(block)
    for level in range(4):
        means = samples[:-1].reshape(-1, 2**level, 2).mean(axis=1)
        np.testing.assert_allclose(pyramid.recent(level, 1000).T, means[-1000:])


def test_a_column_is_a_window_s_mean_and_stops_at_a_gap():
    features = np.random.default_rng(0).normal(size=(STORED, 2, 300)).astype(np.float32)
    ages, scales = np.r_[np.arange(200), np.arange(100)], np.linspace(0.5, 1, 250)
    terms = [Term(0, LINEAR, 3), Term(1, BUMP, 5, 4), Term(0, SOFT, 1, 1, 1, SOFT, 2)]
    found = np.empty((3, 250))
    write_columns(features, np.zeros((2, 3)), ages, np.array(terms), scales, found)
    for term, column in zip(terms, found, strict=True):
        for step, value, scale in zip(range(50, 300), column, scales, strict=True):
            lags = [lag for lag in range(term.lag, term.lag + term.width) if lag <= ages[step]] or [ages[step]]
            mean = features[term.feature, term.channel, step - np.array(lags)].mean()
            other = features[SOFT, 1, step - min(2, ages[step])] if term.other >= 0 else 1
            assert value == pytest.approx(mean * other * scale, abs=1e-5)


@pytest.mark.parametrize("plane", [SIGN, SMALL])
def test_the_bit_screen_counts_like_a_loop(plane):
    rng, channels, lags, end = np.random.default_rng(2), 3, 4, 400
    features = rng.normal(size=(STORED, channels, end)).astype(np.float32)
    errors = rng.normal(size=end).astype(np.float32)

    def signs(kind, threshold):
        shifted = [features[kind, :, end - 256 - lag : end - lag] for lag in range(1, lags + 1)]
        return np.sign(np.concatenate(shifted) - threshold)

    large = np.sign(errors[-256:]) * (np.abs(errors[-256:]) > 0.75 * np.abs(errors[-256:]).mean())
    partners = signs(BUMP, TYPICAL_KERNEL) if plane == SMALL else signs(SOFT, 0)
    expected = ((signs(SOFT, 0) * large) @ partners.T) ** 2 / np.count_nonzero(large)
    np.fill_diagonal(expected, 0)
    bits = pack_inputs(features, lags, 4)
    best, scores = best_partners(errors, bits, plane, np.arange(12), False, np.ones(channels, bool))
    np.testing.assert_allclose(scores, expected.max(axis=1))
    np.testing.assert_array_equal(best, expected.argmax(axis=1))
