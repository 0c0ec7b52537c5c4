"""Graph denoising, and the TCER measure."""

import numpy as np
import pytest

from edgewise_host import denoise, tcer
from edgewise_shared.errors import SettingError
from support.changing_graphs import precision, waypoint_graphs


def regrouping_waves(coordinates=()):
    """24 channels in four groups that each share a slow wave. The groups are dealt anew halfway."""
    random = np.random.default_rng(0)
    phases = np.multiply.outer(np.arange(2000), random.uniform(0.05, 0.2, (4, *coordinates)))
    waves = np.sin(phases + random.uniform(0, 6, phases.shape[1:]))
    clean = np.concatenate([waves[:1000, np.arange(24) % 4], waves[1000:, np.arange(24) // 6]])
    return clean, clean + 0.3 * random.normal(size=clean.shape)


def error(samples, clean):
    return np.nanmean((samples - clean) ** 2)


@pytest.mark.parametrize("coordinates", [(), (3,)])
def test_changing_graphs_remove_most_of_the_noise_and_more_than_a_static_one(coordinates):
    clean, noisy = regrouping_waves(coordinates)
    changing, static = (denoise(noisy, window=100, gamma=gamma).samples for gamma in (None, np.inf))
    assert error(changing, clean) < error(noisy, clean) / 3
    assert error(changing, clean) < error(static, clean) / 1.5


def test_a_clean_recording_stays_as_it_is():
    clean = np.sin(np.outer(np.arange(2000), np.linspace(0.02, 0.05, 10)))
    np.testing.assert_allclose(denoise(clean).samples, clean, atol=1e-2)


def test_a_quiet_channel_is_not_spoilt_by_noisy_neighbours():
    clean, noisy = regrouping_waves()
    noisy[:, 0] = clean[:, 0] + (noisy - clean)[:, 0] / 30
    assert error(denoise(noisy, window=100).samples[:, 0], clean[:, 0]) < 1.5 * error(noisy[:, 0], clean[:, 0])


def test_the_result_comes_in_each_channels_units():
    _, noisy = regrouping_waves()
    units = np.logspace(-3, 3, 24)
    np.testing.assert_allclose((denoise(noisy * units + 5).samples - 5) / units, denoise(noisy).samples, atol=1e-3)


def test_missing_values_stay_missing_and_constants_constant():
    clean, noisy = regrouping_waves()
    noisy[np.random.default_rng(1).random(noisy.shape) < 0.1] = np.nan
    noisy[:, 5] = clean[:, 5] = 2.5
    noisy[300:700, 7] = np.nan
    result = denoise(noisy, window=100).samples
    np.testing.assert_array_equal(np.isnan(result), np.isnan(noisy))
    assert (result[:, 5] == 2.5).all()
    assert error(result, clean) < error(noisy, clean) / 3


def test_columns_can_be_grouped_into_points():
    _, noisy = regrouping_waves((3,))
    flat = denoise(noisy.reshape(2000, 72), coordinates=3).samples
    np.testing.assert_array_equal(flat, denoise(noisy).samples.reshape(2000, 72))
    with pytest.raises(SettingError, match="points of 5"):
        denoise(noisy.reshape(2000, 72), coordinates=5)


def test_tcer_is_zero_for_the_true_graph_and_larger_for_another():
    true, other = (waypoint_graphs(12, 1, seed)[0] for seed in (0, 1))
    covariance = np.linalg.inv(precision(true + 0.01 * (1 - np.eye(12))))
    assert tcer(true, covariance) < 1e-2 < tcer(other, covariance) < 1
    assert tcer(true + 0.01 * (1 - np.eye(12)), covariance) == pytest.approx(0, abs=1e-12)


def test_tcer_of_a_case_worked_by_hand():
    # Both basis vectors take energy 2, with ranks 2 and 1. The best basis takes 3 and 1.
    assert tcer([[0, 1], [1, 0]], np.diag([3, 1])) == pytest.approx(1 - 6 / 7)
    with pytest.raises(SettingError):
        tcer(np.eye(2), np.eye(3))
