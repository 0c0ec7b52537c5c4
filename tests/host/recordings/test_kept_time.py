"""A recording's clock and zone reach every result, choose a part of it, and go on through several files."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from edgewise_host import solve
from edgewise_host.cli import main
from edgewise_host.period import Period
from edgewise_shared.errors import EdgewiseError
from support.recordings import NAMES, TIMES, VALUES, read

SUMMER_STARTS = pd.date_range("2026-03-29 01:30", periods=2000, freq="2s", tz="Europe/Berlin")


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    values = np.random.default_rng(0).normal(size=(2000, 3))
    values[2:, 1] += 0.8 * values[:-2, 0]
    path = tmp_path_factory.mktemp("time") / "plant.csv"
    pd.DataFrame(values, SUMMER_STARTS.rename("time"), NAMES).to_csv(path)
    return path


def run(*arguments):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_events_have_the_files_time_and_zone(plant):
    result = json.loads(run("infer", plant, "--json"))
    assert result["period_s"] == 2
    assert result["events"]
    for event in result["events"]:
        moment = SUMMER_STARTS[event["sample"] - 1]
        assert (event["time"], event["time_text"]) == (moment.timestamp(), moment.isoformat())
    assert (result["columns"]["end"], result["columns"]["gaps"]) == ("2026-03-29T03:36:38+02:00", 0)


def test_the_solvers_windows_have_it(plant):
    assert_array_equal(solve(plant, window=500).window_time, [moment.timestamp() for moment in SUMMER_STARTS[::500]])


@pytest.mark.parametrize(
    ("since", "until"), [("2026-03-29 01:40", "2026-03-29 03:10"), ("2026-03-29T00:40Z", "2026-03-29T01:10Z")]
)
def test_since_and_until_are_in_the_files_zone_unless_they_name_one(plant, since, until):
    result = json.loads(run("infer", plant, "--json", "--since", since, "--until", until))
    assert (result["samples"], result["columns"]["start"]) == (901, "2026-03-29T01:40:00+01:00")


def test_a_period_of_a_file_without_a_zone_is_in_this_computers(tmp_path):
    period = Period(TIMES[20].to_pydatetime().timestamp(), TIMES[49].to_pydatetime().timestamp())
    recording = read(tmp_path / "table", pd.DataFrame(VALUES, TIMES, NAMES).to_csv(), period)
    assert_array_equal(recording.values, VALUES[20:50])
    assert datetime.fromtimestamp(recording.clock.time(0)) == TIMES[20]


def test_a_period_needs_dates_and_samples():
    with pytest.raises(EdgewiseError, match="has no dates"):
        read(VALUES, within=Period(since=0))
    with pytest.raises(EdgewiseError, match="no samples in that period"):
        read(pd.DataFrame(VALUES, TIMES, NAMES), within=Period(until=0))


@pytest.mark.parametrize(
    ("header", "stamp", "first"),
    [
        ("Date Time GMT-05:00", "%m/%d/%Y %I:%M:%S %p", "2026-03-13T23:45:00-05:00"),
        ("time (UTC)", "%F %T", "2026-03-13T23:45:00+00:00"),
        ("time", "%F %T+0530", "2026-03-13T23:45:00+05:30"),
    ],
)
def test_the_zone_may_stand_in_the_cells_or_in_the_header(tmp_path, header, stamp, first):
    text = pd.DataFrame(VALUES, TIMES.strftime(stamp).rename(header), NAMES).to_csv()
    assert read(tmp_path / "table", text).clock.text(0) == first


@pytest.fixture
def trials(tmp_path):
    frame = pd.DataFrame(VALUES, TIMES.tz_localize("UTC"), NAMES)
    frame[:120].to_csv(tmp_path / "a.csv")
    frame[120:].iloc[:, ::-1].to_parquet(tmp_path / "b.parquet")
    return [tmp_path / "a.csv", tmp_path / "b.parquet"]


def test_trials_are_joined_by_name_with_a_gap_and_each_keeps_its_time(trials):
    recording = read(trials[::-1])
    assert_array_equal(recording.values[:, ::-1], np.roll(VALUES, 80, axis=0))
    assert recording.cuts == [(80, 0)]
    assert [recording.clock.time(n) for n in (0, 80)] == [TIMES[120].timestamp(), TIMES[0].timestamp()]


def test_a_period_may_leave_out_whole_trials(trials):
    recording = read(trials, within=Period(since=TIMES[150].timestamp()))
    assert_array_equal(recording.values, VALUES[150:])
    assert recording.cuts == []
    with pytest.raises(EdgewiseError, match="no samples in that period"):
        read(trials, within=Period(until=0))


def test_trials_must_have_the_same_channels_and_pace():
    frame = pd.DataFrame(VALUES, TIMES, NAMES)
    with pytest.raises(EdgewiseError, match="only one of them has 'flow'"):
        read([frame, frame.drop(columns="flow")])
    with pytest.raises(EdgewiseError, match=r"every 20 s.*--period"):
        read([frame, frame[::2]])
    assert read([frame, frame[::2]], period_s=20).period_s == 20


def test_no_lag_reaches_across_a_joint(tmp_path):
    """Each trial's `b` starts with the end of the last one's `a`, which would pass for a link."""
    trials = np.random.default_rng(1).normal(size=(60, 20, 2))
    trials[:, -4:, 0] *= 2
    trials[1:, :4, 1] = trials[:-1, -4:, 0]
    for number, trial in enumerate(trials):
        np.save(tmp_path / f"{number:02}.npy", trial)
    np.save(tmp_path / "joined", trials.reshape(-1, 2))
    assert json.loads(run("infer", tmp_path / "joined.npy", "--json"))["links"]
    assert not json.loads(run("infer", *sorted(tmp_path.glob("??.npy")), "--json"))["links"]
