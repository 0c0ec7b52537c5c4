import numpy as np
import pytest

from edgewise_shared.window_sums import WindowSums


def recording(seed, missing):
    random = np.random.default_rng(seed)
    samples = random.normal(size=(60, 5)) * [1, 10, 0.1, 1, 0] + [0, 1e6, -3, 0, 0.1]
    samples[random.random(samples.shape) < missing] = np.nan
    if missing:
        samples[:25, 3] = np.nan
    return samples


@pytest.mark.parametrize("missing", [0, 0.02, 0.5])
@pytest.mark.parametrize("cuts", [[], [30], [0, 1, 20, 25, 60]])
def test_merged_windows_give_the_pair_sums_of_all_their_samples(missing, cuts):
    samples = recording(1, missing)
    centre = np.array([0.5, 1e6 + 2, -3, 1, 0])
    merged = WindowSums.merged([WindowSums.of(part) for part in np.split(samples, cuts)])
    valid = np.isfinite(samples).astype(float)
    deviations = np.nan_to_num(samples - centre)
    expected = [valid.T @ valid, deviations.T @ valid, (deviations**2).T @ valid, deviations.T @ deviations]
    np.testing.assert_allclose(merged.about(centre), expected, rtol=1e-8, atol=1e-7)
    np.testing.assert_array_equal(merged.extremes, [np.nanmin(samples, 0), np.nanmax(samples, 0)])
    assert merged.count == 60
    assert merged.squares[4] == 0


def test_values_that_would_overflow_count_as_missing():
    sums = WindowSums.of(np.array([[1.0, np.inf], [3.0, 1e300], [-np.inf, np.nan]]))
    assert sums.present.tolist() == [2, 0]
    assert sums.mean.tolist() == [2, 0]
    np.testing.assert_array_equal(sums.extremes, [[1, np.nan], [3, np.nan]])
    assert sums.scatter.tolist() == [2, 0, 0]


def test_only_partly_missing_channels_take_extra_room():
    samples = recording(2, 0)
    samples[:, 0] = samples[3, 1] = np.nan
    assert WindowSums.of(samples).partial.shape == (3, 5, 1)
