"""Solving from a device's window sums and raw samples."""

import numpy as np
import pytest

from edgewise_host import solve
from edgewise_host.period import Period
from edgewise_shared.errors import SettingError
from edgewise_shared.snapshot import RawSamples, Snapshot, Span, Status
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums
from support.changing_graphs import average_precision, smooth_signals, waypoint_graphs
from support.stores import chain_graph

NAMES = tuple("abcdefgh")
UNIT = 25
EPOCH = 1.8e9
FIXED = {"beta": 0.5, "gamma": 2}
TRUTH = waypoint_graphs(8, 48, seed=0, degree=3)


@pytest.fixture
def samples():
    return smooth_signals(TRUTH, UNIT, seed=1) + np.arange(8) / 10


def store(folder, *runs, raw=False, **details):
    """Each run is (channels, samples, seconds skipped before it, samples counted as lost), at one sample a second."""
    first = late = lost = 0
    with StoreWriter(folder, name="rig") as writer:
        for names, samples, skipped, counted in runs:
            late, lost, gap = late + skipped, lost + counted, skipped != 0
            for part in np.split(samples, range(UNIT - first % UNIT, len(samples), UNIT)):
                span = Span(names, first, len(part), EPOCH + first + len(part) + late, gap, lost)
                graph = chain_graph(names, span.end_sample, np.random.default_rng(0))
                writer.add_snapshot(Snapshot(span, WindowSums.of(part), graph))
                if raw:
                    writer.add_raw(RawSamples(names, first, part, gap))
                first, gap = span.end_sample, False
        writer.commit(Status(channels=names, samples=first, details=details))
    return folder


@pytest.mark.parametrize("scaling", [True, False])
@pytest.mark.parametrize("missing", [0, 0.1])
@pytest.mark.parametrize("window", [UNIT, 3 * UNIT])
def test_window_sums_give_the_same_graphs_as_the_samples(tmp_path, samples, scaling, missing, window):
    samples[np.random.default_rng(0).random(samples.shape) < missing] = np.nan
    samples[300:450, 2] = np.nan
    settings = {"window": window, "scaling": scaling, **FIXED}
    summed, direct = solve(store(tmp_path, (NAMES, samples, 0, 0)), **settings), solve(samples, **settings)
    np.testing.assert_array_equal(summed.window_start, direct.window_start)
    np.testing.assert_allclose(summed.weights, direct.weights, atol=1e-4)
    np.testing.assert_allclose(summed.window_time, EPOCH + summed.window_start)


def test_the_coupling_is_tuned_also_when_windows_cannot_be_halved(tmp_path, samples):
    archive = store(tmp_path, (NAMES, samples, 0, 0))
    tuned, independent = (solve(archive, window=UNIT, gamma=gamma).weights for gamma in (None, 0))
    assert average_precision(tuned, TRUTH) > average_precision(independent, TRUTH) + 0.03
    assert solve(archive).settings.window == 2 * UNIT


def test_snapshots_that_are_parts_of_the_devices_window_are_merged(tmp_path, samples):
    archive = store(tmp_path, *((NAMES, part, 0, 0) for part in np.array_split(samples, 70)), window=UNIT)
    np.testing.assert_allclose(*(solve(data, window=UNIT, **FIXED).weights for data in (archive, samples)), atol=1e-4)


def test_other_windows_come_from_raw_samples(tmp_path, samples):
    solution = solve(store(tmp_path, (NAMES, samples, 0, 0), raw=True), window=10, **FIXED)
    np.testing.assert_allclose(solution.weights, solve(samples, window=10, **FIXED).weights, atol=1e-4)


def test_without_raw_samples_the_error_names_a_window_that_works(tmp_path, samples):
    with pytest.raises(SettingError, match=r"--window 50.*pull --raw"):
        solve(store(tmp_path, (NAMES, samples, 0, 0)), window=60)


@pytest.mark.parametrize("window", [2 * UNIT, 20])
@pytest.mark.parametrize(("skipped", "lost"), [(5000, 5000), (5000, 0), (-5000, 0), (5000, 1)])
def test_windows_are_not_coupled_across_an_outage(tmp_path, samples, window, skipped, lost):
    before, after = np.split(samples, 2)
    archive = store(tmp_path, (NAMES, before, 0, 0), (NAMES, after, skipped, lost), raw=True)
    apart = [solve(half, window=window, **FIXED).weights for half in (before, after)]
    np.testing.assert_allclose(solve(archive, window=window, **FIXED).weights, np.vstack(apart), atol=1e-4)


def test_a_few_lost_samples_are_no_outage(tmp_path, samples):
    archive = store(tmp_path, (NAMES, samples[:610], 0, 0), (NAMES, samples[610:], 3, 3))
    whole = solve(samples, window=2 * UNIT, **FIXED)
    np.testing.assert_allclose(solve(archive, window=2 * UNIT, **FIXED).weights, whole.weights, atol=1e-4)


@pytest.mark.parametrize("window", [2 * UNIT, 20])
def test_a_change_of_channels_starts_afresh(tmp_path, samples, window):
    later = samples[600:, :4]
    archive = store(tmp_path, (NAMES, samples[:600], 0, 0), (("c", "a", "new", "b"), later, 0, 0), raw=True)
    solution = solve(archive, window=window, **FIXED)
    assert solution.channels == (*NAMES, "new")
    expected = np.zeros((9, 9))
    expected[np.ix_([2, 0, 8, 1], [2, 0, 8, 1])] = solve(later, window=window, **FIXED).adjacency(0)
    np.testing.assert_allclose(solution.adjacency(600 // window), expected, atol=1e-4)


@pytest.mark.parametrize("window", [2 * UNIT, 20])
def test_a_period_picks_a_part(tmp_path, samples, window):
    archive = store(tmp_path, (NAMES, samples, 0, 0), raw=True)
    solution = solve(archive, period=Period(EPOCH + 301, EPOCH + 900), window=window, **FIXED)
    assert solution.window_start[0] == 300
    np.testing.assert_allclose(solution.weights, solve(samples[300:900], window=window, **FIXED).weights, atol=1e-4)


def test_raw_samples_are_not_used_once_the_count_has_started_again(tmp_path, samples):
    store(tmp_path, (NAMES, samples, 0, 0), raw=True)
    store(tmp_path, (tuple("stuvwxyz"), samples[:300], 5000, 0), raw=True)
    with pytest.raises(SettingError, match="Give a multiple"):
        solve(tmp_path, window=UNIT + 1, **FIXED)
