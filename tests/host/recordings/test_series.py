"""Readings that are not evenly spaced rows go onto a grid, with no link invented and nothing taken from the future."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgewise_host.inference import infer
from edgewise_host.recordings import open_recording
from edgewise_shared.errors import EdgewiseError
from support.recordings import NAMES, TIMES, VALUES, read

EPOCH = 1_772_494_200


def stacked(**series):
    """From each channel's seconds and values."""
    parts = [pd.DataFrame({"tag": name, "time": EPOCH + t, "value": v}) for name, (t, v) in series.items()]
    return pd.concat(parts, ignore_index=True)


def seconds(recording):
    return np.array([recording.clock.time(n) - EPOCH for n in range(recording.samples)])


@pytest.mark.parametrize("jitter", [0, 0.4])
def test_channels_polled_a_moment_apart_share_a_sample(jitter):
    polls = 10.0 * np.arange(len(VALUES))[:, None] + (9, 10, 11) + np.random.default_rng(0).uniform(0, jitter, (200, 3))
    long = stacked(**{name: (polls[:, k], VALUES[:, k]) for k, name in enumerate(NAMES)})
    for frame in (long, long.pivot(index="time", columns="tag", values="value")[list(NAMES)]):
        recording = read(frame)
        assert_array_equal(recording.values, VALUES)
        assert recording.grid == "a sample every 10 s; pump, flow, level as read"


def test_a_slow_channel_is_held_and_a_lone_fast_one_averaged():
    fast, usual = np.arange(1000.0) - 4, 5 * np.arange(200.0)
    rates = {"fast": (fast, fast), "a": (usual, VALUES[:, 0]), "b": (usual, VALUES[:, 1])}
    recording = read(stacked(**rates, slow=(usual[::4], VALUES[::4, 2])))
    assert recording.grid == "a sample every 5 s; fast averaged; a, b as read; slow read every 20 s and held"
    rows = recording.values[~np.isnan(recording.values[:, 1])]
    assert_array_equal(rows[:, 1:], np.column_stack([VALUES[:, :2], VALUES[::4, 2].repeat(4)]))
    assert_allclose(rows[:, 0], usual - 2)


def test_empty_cells_between_a_slow_columns_readings(tmp_path):
    frame = pd.DataFrame(VALUES, TIMES, NAMES)
    frame.loc[np.arange(200) % 5 > 0, "pump"] = np.nan
    recording = read(tmp_path / "table", frame.to_csv())
    assert_array_equal(recording.values, frame.ffill())
    assert recording.filled == {"pump": "read every 5 samples and held"}


def test_values_logged_on_change_stand_until_the_next():
    levels, times = np.round(np.random.default_rng(1).normal(size=(600, 2))), 30.0 * np.arange(600)
    levels[-1] = 9
    changed = np.diff(levels, axis=0, prepend=np.nan) != 0
    recording = read(stacked(**{name: (times[changed[:, k]], levels[changed[:, k], k]) for k, name in enumerate("ab")}))
    assert_array_equal(recording.values, levels)
    assert recording.grid == "a sample every 30 s; a, b held until the next reading"


@pytest.mark.parametrize("period", [None, 0.3, 7])
def test_no_sample_holds_a_later_reading(period):
    """Each reading's value is its own time."""
    rng = np.random.default_rng(2)
    times = {name: rng.exponential(step, int(900 / step)).cumsum().round(3) for name, step in {"a": 1, "b": 3}.items()}
    times["c"] = np.arange(0.7, 900, 2)
    recording = read(stacked(**{name: (t, t) for name, t in times.items()}), period_s=period)
    assert period in (None, recording.period_s)
    assert np.nanmax(recording.values - seconds(recording)[:, None]) < 1e-5
    assert np.isnan(recording.values).mean() < 0.1


def test_trials_logged_on_change_share_a_grid():
    rng = np.random.default_rng(4)
    trials = [
        stacked(**{name: (rng.exponential(step, 200).cumsum(), VALUES[:, k]) for k, name in enumerate(NAMES)})
        for step in (20, 35)
    ]
    recording, first = read(trials), read(trials[0])
    assert (recording.period_s, recording.cuts) == (first.period_s, [(first.samples, 0)])


def test_nothing_is_held_through_an_outage():
    times = 10.0 * np.arange(200) + 86_400 * (np.arange(200) >= 120)
    recording = read(stacked(a=(times, VALUES[:, 0]), b=(times, VALUES[:, 1]), door=(times[[0, 7, 150]], [0, 1, 0])))
    assert recording.cuts == [(120, 8640)]
    assert_array_equal(recording.values.T, [*VALUES.T[:2], [0] * 7 + [1] * 143 + [0] * 50])


def test_a_longer_period_averages_a_wide_table():
    recording = read(pd.DataFrame(VALUES, TIMES, NAMES), period_s=60)
    expected = pd.DataFrame(VALUES, TIMES).resample("60s", closed="right", label="right").mean()
    assert_allclose(recording.values, expected)
    assert recording.grid == "a sample every 60 s; pump, flow, level averaged"


def test_without_a_clock_the_period_says_what_the_rows_have():
    recording = read(VALUES, period_s=0.5)
    assert_array_equal(recording.values, VALUES)
    assert recording.period_s == 0.5


def test_a_grid_too_fine_to_finish_is_refused():
    with pytest.raises(EdgewiseError, match="longer --period"):
        read(pd.DataFrame(VALUES, TIMES, NAMES), period_s=1e-6)


@pytest.mark.parametrize("kind", ["rates", "uneven", "on change"])
def test_filling_invents_no_link(kind):
    rng = np.random.default_rng(3)
    signals = pd.DataFrame(rng.normal(size=(6000, 4))).ewm(alpha=0.3).mean().to_numpy()
    signals = np.round(2 * signals) if kind == "on change" else signals
    logged = {
        "rates": np.arange(6000)[:, None] % (1, 1, 5, 5) == 0,
        "uneven": (rng.random((6000, 1)) < 0.4).repeat(4, axis=1),
        "on change": np.diff(signals, axis=0, prepend=np.nan) != 0,
    }[kind]
    frame = stacked(**{name: (np.flatnonzero(logged[:, k]), signals[logged[:, k], k]) for k, name in enumerate("abcd")})
    assert not infer(open_recording(frame)).graph.links
