"""The compiled numerics against plain versions."""

import numpy as np
import pytest
from edgewise_device.estimator.history import KERNEL, SOFT, STREAMS
from edgewise_device.estimator.products import SIGN, SMALL, TYPICAL_KERNEL, best_partners, pack_inputs
from edgewise_device.estimator.regression import group_gain, normalised, surprise, sweep
from scipy import stats


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 36])
def test_surprise_is_minus_log_p(freedom):
    for p in (0.05, 1e-3, 1e-8, 1e-30, 1e-200):
        assert surprise(stats.chi2.isf(p, freedom), freedom) == pytest.approx(-np.log(p), abs=0.25)


def test_gains_agree_with_least_squares_both_ways():
    data = np.random.default_rng(0).normal(size=(200, 7)) @ np.random.default_rng(1).normal(size=(7, 7))
    short, full = (np.linalg.lstsq(data[:, 1:end], data[:, 0])[1][0] for end in (4, 7))
    table, group = normalised(np.tril(data.T @ data), 7)[0], np.arange(4, 7)
    for columns in ((1, 4), (4, 7), (4, 7)):  # Without the group, with it, and without it again.
        sweep(table, *columns)
        assert group_gain(table, group, np.empty(7)) == pytest.approx(np.log(short / full), rel=1e-4)


@pytest.mark.parametrize("plane", [SIGN, SMALL])
def test_the_bit_screen_counts_like_a_loop(plane):
    rng, channels, lags, end = np.random.default_rng(2), 3, 4, 400
    streams = rng.normal(size=(channels * STREAMS + 1, end)).astype(np.float32)
    errors = rng.normal(size=end).astype(np.float32)

    def signs(stream, threshold):
        places = [(lag, channel * STREAMS + stream) for lag in range(1, lags + 1) for channel in range(channels)]
        return np.array([np.sign(streams[row, end - 256 - lag : end - lag] - threshold) for lag, row in places])

    large = np.sign(errors[-256:]) * (np.abs(errors[-256:]) > 0.75 * np.abs(errors[-256:]).mean())
    partners = signs(KERNEL, TYPICAL_KERNEL) if plane == SMALL else signs(SOFT, 0)
    expected = ((signs(SOFT, 0) * large) @ partners.T) ** 2 / np.count_nonzero(large)
    np.fill_diagonal(expected, 0)
    bits = pack_inputs(streams, lags, end, 4)
    best, scores = best_partners(errors, bits, plane, np.arange(12), False, np.ones(channels, bool))
    np.testing.assert_allclose(scores, expected.max(axis=1))
    np.testing.assert_array_equal(best, expected.argmax(axis=1))
