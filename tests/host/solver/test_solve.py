"""`edgewise_host.solve` on arrays and DataFrames."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from edgewise_host import solve
from edgewise_shared.errors import EdgewiseError, SettingError
from support.changing_graphs import average_precision, smooth_signals, switching_graphs, waypoint_graphs

WINDOW = 30
FIXED = {"window": WINDOW, "beta": 0.5, "gamma": 1}


@pytest.fixture
def samples():
    return smooth_signals(waypoint_graphs(10, 20, seed=0, degree=3), WINDOW, seed=1)


def degrees(solution):
    return np.array([(solution.adjacency(window) > 0).sum(1) for window in range(len(solution.weights))])


@pytest.mark.parametrize(("graphs", "penalty"), [(waypoint_graphs, "smooth"), (switching_graphs, "switching")])
def test_automatic_settings_are_near_the_best_and_beat_simpler_methods(graphs, penalty):
    truth = graphs(20, 40, seed=11)
    samples = smooth_signals(truth, 20, seed=12)

    def score(**settings):
        return average_precision(solve(samples, window=20, penalty=penalty, **settings).weights, truth)

    grid = {(beta, gamma): score(beta=beta, gamma=gamma) for beta in (0.1, 1, 10) for gamma in (0, 0.1, 0.3, 1, 3, 10)}
    correlations = np.array([np.corrcoef(part.T)[np.triu_indices(20, 1)] for part in np.split(samples, 40)])
    automatic = score()
    assert automatic > max(grid.values()) - 0.05
    assert automatic > max(precision for (_, gamma), precision in grid.items() if gamma == 0) + 0.05
    assert automatic > average_precision(correlations, truth) + 0.05


@pytest.mark.parametrize("prior", ["log-degree", "fixed-total"])
@pytest.mark.parametrize("penalty", ["smooth", "switching"])
@pytest.mark.parametrize("degree", [2, 4, 8])
def test_the_mean_degree_is_the_one_asked_for(samples, prior, penalty, degree):
    solution = solve(samples, window=WINDOW, prior=prior, penalty=penalty, degree=degree)
    assert degrees(solution).mean() == pytest.approx(degree, rel=0.15)
    assert solution.mean_degree == pytest.approx(degrees(solution).mean())


def test_settings_found_on_a_part_of_a_long_recording_hold_for_all_of_it():
    samples = smooth_signals(waypoint_graphs(100, 300, seed=0), 10, seed=0)
    assert solve(samples, window=10, degree=5).mean_degree == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize(("degree", "cause"), [(0.3, "cannot be reached"), (20, "more than the allowed edges")])
def test_an_impossible_degree_is_refused(samples, degree, cause):
    with pytest.raises(EdgewiseError, match=cause):
        solve(samples, degree=degree)


def test_the_chosen_settings_repeat_the_run(samples):
    first = solve(samples, prior="fixed-total")
    np.testing.assert_allclose(solve(samples, **dataclasses.asdict(first.settings)).weights, first.weights, atol=1e-4)


def test_units_and_offsets_do_not_matter(samples):
    changed = samples * np.logspace(-6, 6, 10) + np.logspace(-2, 9, 10)
    np.testing.assert_allclose(solve(changed).weights, solve(samples).weights, atol=1e-4)


@pytest.mark.parametrize("penalty", ["smooth", "switching"])
def test_changes_are_found_where_the_graph_switches_with_their_edges(penalty):
    truth = switching_graphs(12, 60, seed=3, regimes=3, degree=3)
    solution = solve(smooth_signals(truth, 100, seed=4), window=100, penalty=penalty)
    assert [change.sample for change in solution.changes] == [2000, 4000]
    for change in solution.changes:
        for edge in change.edges[:3]:
            ends = solution.channels.index(edge.a), solution.channels.index(edge.b)
            assert (truth[change.window][ends] - truth[change.window - 1][ends]) * (edge.after - edge.before) > 0


@pytest.mark.parametrize("penalty", ["smooth", "switching"])
@pytest.mark.parametrize("degree", [0, 4])
@pytest.mark.parametrize("gamma", [None, 0])
def test_steady_or_unrelated_channels_show_no_changes(penalty, degree, gamma):
    samples = smooth_signals(switching_graphs(12, 100, seed=5, regimes=1, degree=degree), 50, seed=6)
    assert solve(samples, penalty=penalty, gamma=gamma).changes == ()


@pytest.mark.parametrize(
    ("channels", "length", "time_constant", "settings"),
    [(8, 50, 0, {}), (4, 500, 0, {"gamma": 0}), (8, 2000, 30, {}), (8, 2000, 30, {"window": 500, "scaling": False})],
)
def test_a_steady_recording_seldom_shows_a_change(channels, length, time_constant, settings):
    shown = 0
    for seed in range(40):
        samples = smooth_signals(switching_graphs(channels, 1, seed, regimes=1, degree=2), length, seed)
        shown += bool(solve(lfilter([1], [1 + time_constant, -time_constant], samples, axis=0), **settings).changes)
    assert shown <= 2


@pytest.mark.parametrize(("time_constant", "window"), [(0, 10), (0, 3000), (10, 100)])
def test_a_change_is_found_with_any_window_and_in_a_slow_plant(time_constant, window):
    samples = smooth_signals(switching_graphs(10, 2, seed=1, regimes=2, degree=3), 6000, seed=2)
    changes = solve(lfilter([1], [1 + time_constant, -time_constant], samples, axis=0), window=window).changes
    assert [change.sample for change in changes] == [pytest.approx(6000, abs=100)]


@pytest.mark.parametrize("prior", ["log-degree", "fixed-total"])
def test_without_scaling_one_common_unit_does_not_matter_within_reason(samples, prior):
    plain = solve(samples, scaling=False, prior=prior).weights
    for unit in (1e-12, 1e12):
        weights = solve(samples * unit, scaling=False, prior=prior).weights
        np.testing.assert_allclose(weights / weights.max(), plain / plain.max(), atol=0.01)
    with pytest.raises(EdgewiseError, match="change the units"):
        solve(samples * 1e90, scaling=False, prior=prior)


@pytest.mark.parametrize(
    ("spoil", "note"),
    [
        (lambda samples: np.full(len(samples), 0.1), "ch11 is constant throughout"),
        (lambda samples: np.full(len(samples), np.nan), "ch11 is missing throughout"),
        (lambda samples: np.full(len(samples), 1e300), "ch11 is missing throughout"),
        (lambda samples: 1.8 * samples[:, 2] + 32, "ch11 duplicates ch3"),
    ],
)
def test_a_useless_channel_is_named_and_changes_nothing_else(samples, spoil, note):
    clean, spoilt = solve(samples), solve(np.column_stack([samples, spoil(samples)]))
    assert len(spoilt.notes) == 1
    assert spoilt.notes[0].startswith(note)
    np.testing.assert_allclose(spoilt.adjacency(7), np.pad(clean.adjacency(7), (0, 1)), atol=1e-4)


@pytest.mark.parametrize(("value", "state"), [(np.nan, "missing"), (3.0, "constant")])
def test_a_channel_has_no_edges_while_it_is_out(value, state):
    samples = smooth_signals(switching_graphs(10, 20, seed=0, regimes=1), 100, seed=1)
    samples[500:900, 4] = value
    solution = solve(samples, window=100)
    assert (degrees(solution)[:, 4] == 0).tolist() == [5 <= window < 9 for window in range(20)]
    assert solution.notes == (f"ch5 is {state} in 4 of 20 windows, and has no edges there",)


def test_scattered_missing_values_and_a_spike_cost_little():
    truth = switching_graphs(12, 40, seed=0, regimes=1)
    samples = smooth_signals(truth, 100, seed=1)
    samples[np.random.default_rng(2).random(samples.shape) < 0.2] = np.nan
    samples[1234, 5] = -1e6
    assert average_precision(solve(samples, window=100).weights, truth) > 0.9


@pytest.mark.parametrize(("length", "sizes"), [(91, [30, 30, 31]), (110, [30, 30, 30, 20]), (12, [12])])
def test_a_short_rest_joins_the_last_window(samples, length, sizes):
    solution = solve(samples[:length], window=WINDOW)
    assert solution.window_samples.tolist() == sizes
    assert solution.window_start.tolist() == [WINDOW * n for n in range(len(sizes))]


def test_only_allowed_edges_are_used_however_they_are_given(samples):
    ring = [(n, (n + 1) % 9) for n in range(9)]
    mask = np.zeros((10, 10), bool)
    mask[*np.transpose(ring)] = True
    by_index = solve(samples, edges=ring, **FIXED)
    assert by_index.pairs.tolist() == sorted(sorted(pair) for pair in ring)
    assert by_index.notes == ("ch10 has no allowed edge to a usable channel",)
    for edges in (mask, np.array(ring), [(f"ch{b + 1}", f"ch{a + 1}") for a, b in ring * 2]):
        np.testing.assert_array_equal(solve(samples, edges=edges, **FIXED).weights, by_index.weights)


def test_nearest_neighbours_keep_the_graph_of_a_chain():
    samples = np.random.default_rng(0).normal(size=(600, 60))
    for channel in range(1, 60):
        samples[:, channel] += 0.8 * samples[:, channel - 1]
    near, every = solve(samples, neighbours=8, **FIXED), solve(samples, **FIXED)
    assert len(near.pairs) < 60 * 8
    np.testing.assert_allclose(near.adjacency(5), every.adjacency(5), atol=0.02)


def test_an_array_wider_than_long_is_taken_with_a_window_that_fits():
    wide = np.random.default_rng(0).normal(size=(40, 60))
    assert solve(wide, window=20).weights.shape == (2, 60 * 59 // 2)
    with pytest.raises(EdgewiseError, match="transpose it"):
        solve(wide, window=50)


def test_a_point_counts_all_its_coordinates(samples):
    points = samples.reshape(-1, 2, 10).transpose(0, 2, 1)
    as_points = solve(points, **FIXED | {"window": WINDOW // 2}, scaling=False)
    np.testing.assert_allclose(as_points.weights, solve(samples * 2**0.5, **FIXED, scaling=False).weights, atol=1e-4)


def test_a_data_frame_gives_names_and_outages(samples):
    frame = pd.DataFrame(samples, columns=list("abcdefghij"))
    frame.insert(0, "index", np.arange(600))
    frame["remark"] = "ok"
    frame.index = pd.to_datetime(np.arange(600) + 1000 * (np.arange(600) >= 300), unit="s", utc=True)
    solution = solve(frame, **FIXED)
    assert solution.channels == tuple("abcdefghij")
    apart = [solve(half, **FIXED).weights for half in np.split(samples, 2)]
    np.testing.assert_allclose(solution.weights, np.vstack(apart), atol=1e-4)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.ones((100, 1)), "2 to 5,000 channels"),
        (np.ones((100, 3)), "constant"),
        (np.eye(3), "Not enough data"),
        (np.ones(100), "shape"),
        (np.ones((0, 3)), "shape"),
        (np.ones((100, 3), complex), "real numbers"),
        ([["a", "b"]], "real numbers"),
        ([[1, 2], [3]], "real numbers"),
        (np.ones((10, 5001, 2)), "2 to 5,000 channels"),
        (np.ones((8, 2000)), "transpose it"),
    ],
)
def test_unusable_data_are_refused_with_the_cause(data, cause):
    with pytest.raises(EdgewiseError, match=cause):
        solve(data)


@pytest.mark.parametrize(
    "settings",
    [
        {"window": 0},
        {"window": 2.5},
        {"beta": 0},
        {"alpha": np.nan},
        {"gamma": -1},
        {"penalty": "l1"},
        {"degree": 3, "beta": 1},
        {"edges": [("ch1", "nobody")]},
        {"edges": []},
        {"edges": ["ch1"]},
        {"channels": ["a"]},
        {"windw": 5},
    ],
    ids=str,
)
def test_bad_settings_are_refused(samples, settings):
    with pytest.raises(SettingError):
        solve(samples, **settings)


def test_too_large_a_problem_is_refused_before_any_work():
    with pytest.raises(SettingError, match="--neighbours"):
        solve(np.zeros((1000, 1000)), window=2)
