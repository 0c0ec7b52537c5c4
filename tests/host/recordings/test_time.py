"""Times are never channels. They give the order of the rows, and the gaps."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from edgewise import open_recording
from support.recordings import read

VALUES = np.random.default_rng(0).normal(size=(200, 2)).round(3)
# Over noon, midnight and the end of a month, with three samples lost.
TIMES = pd.date_range("2024-01-31 09:00", periods=203, freq="10min").delete([120, 121, 122])


def table(stamps, header="time", separator=",", values=VALUES):
    lines = [(header, "a", "b"), *((stamp, *row) for stamp, row in zip(stamps, values, strict=True))]
    return "".join(separator.join(map(str, line)) + "\n" for line in lines)


def check(recording):
    assert recording.channels == ("a", "b")
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == [(120, 3)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S+05:30",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%y-%m-%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%d.%m.%y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%Y %H:%M:%S",
        '"%B %d, %Y %I:%M %p"',
        "%a %b %d %H:%M:%S %Y",
        "%b %d %H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%Y-%m-%d_%H-%M-%S",
        '"%Y-%m-%d %H:%M:%S,125"',
        "%H:%M:%S",
        "%I:%M %p",
        "%Y%m%d%H%M%S",
        "%a %b %d %Y %H:%M:%S GMT+0100 (Central European Standard Time)",
        "%Y-%m-%dT%H:%M:%S+01:00[Europe/Berlin]",
        "%Y-%m-%d %H:%M:%S +0100 CET",
        '"%b %d, %Y @ %H:%M:%S.000"',
        '"%B %d, %Y at %I:%M%p"',
        "%Y年%m月%d日 %H:%M:%S",
        "%d. %m. %Y %H:%M",
        "%H:%M:%S %d-%m-%Y",
        "%H:%M:%S %d.%m.%Y",
        "'%Y-%m-%d %H:%M:%S'",
        "DT#%Y-%m-%d-%H:%M:%S",
    ],
)
def test_dates_however_spelled(tmp_path, form):
    check(read(tmp_path / "table", table(TIMES.strftime(form))))


@pytest.mark.parametrize(
    ("header", "form", "separator"),
    [
        ("Date;Time", "%d.%m.%Y;%H:%M:%S", ";"),
        ("Time,Date", "%H:%M,%m/%d/%Y", ","),
        ("stamp", "%Y-%m-%d %H:%M:%S", " "),
        ("year,month,day,hour,minute", "%Y,%m,%d,%H,%M", ","),
    ],
)
def test_dates_over_several_columns(tmp_path, header, form, separator):
    check(read(tmp_path / "table", table(TIMES.strftime(form), header, separator)))


def test_a_day_comes_before_the_name_of_its_month(tmp_path):
    times = pd.date_range("2026-05-14 10:00", periods=200, freq="10s")
    (tmp_path / "table").write_text(table(times.strftime("%d-%b-%y %H:%M:%S")))
    assert start_of(tmp_path / "table").startswith("2026-05-14T10:00:00")


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S %Z", "%a %b %d %H:%M:%S %Z %Y"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/New_York"])
def test_a_zone_may_be_abbreviated(tmp_path, form, zone):
    times = pd.date_range("2026-10-20", periods=200, freq="2h", tz=zone)  # Summer time ends within them.
    assert read(tmp_path / "table", table(times.strftime(form))).cuts == []
    assert start_of(tmp_path / "table") == times[0].isoformat()


def test_a_log_with_a_time_on_each_reading_keeps_its_shorter_numbers(tmp_path):
    times = pd.date_range("2026-05-14 10:00", periods=200, freq="10s").strftime("%Y-%m-%d_%H:%M:%S")
    values = VALUES.round(2)
    lines = (f"{time} a: {a}\n{time} b: {b}\n" for time, (a, b) in zip(times, values, strict=True))
    assert_array_equal(read(tmp_path / "log", "".join(lines)).values, values)


def start_of(path):
    with open_recording(path) as recording:
        list(recording.blocks())
    return recording.clock.text(0)


def test_durations_as_pandas_writes_them(tmp_path):
    check(read(tmp_path / "table", table(TIMES - TIMES[0])))


def test_milliseconds_in_a_column_of_their_own_are_no_channel(tmp_path):
    stamps = [f"2024-01-31 09:00:{n // 5:02},{n % 5 * 200}" for n in range(200)]
    assert_array_equal(read(tmp_path / "table", table(stamps, "Date&Time,ms")).values, VALUES)


SECONDS = (TIMES - pd.Timestamp("1970")).total_seconds()


@pytest.mark.parametrize("stamps", [SECONDS, (1000 * SECONDS).astype(int), SECONDS / 86400 + 25569, TIMES])
def test_either_order_of_rows(tmp_path, stamps):
    check(read(tmp_path / "table", table(stamps)))
    check(read(tmp_path / "table", table(stamps[::-1], values=VALUES[::-1])))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("header", "stamps"),
    [
        ("quand", TIMES.strftime("%d janv. %Y à %Hh%Mm%S")),
        ("when", [f"/Date({seconds:.0f}000)/" for seconds in SECONDS]),
        ("id", range(200)),
        ("Datum", SECONDS / 86400 + 25569),
        ("Y,M,D,h,m,s", TIMES.strftime("%Y,%m,%d,%H,%M,%S")),
    ],
)
def test_the_order_shows_under_unusual_clocks_and_row_numbers(tmp_path, header, stamps, step):
    assert_array_equal(read(tmp_path / "table", table(stamps[::step], header, values=VALUES[::step])).values, VALUES)


ROWS = np.arange(200)
ORDERS = {
    "each row twice": ROWS.repeat(2),
    "exports that overlap": np.r_[0:90, 60:200],
    "the newest page first": ROWS.reshape(4, 50)[::-1].ravel(),
    "the oldest page first, each newest first": ROWS.reshape(4, 50)[:, ::-1].ravel(),
    "rows that came late": np.argsort(ROWS + 2.5 * (ROWS % 17 == 3)),
}


@pytest.mark.parametrize("order", ORDERS)
def test_rows_as_a_database_may_give_them(tmp_path, order):
    check(read(tmp_path / "table", table(TIMES[ORDERS[order]], values=VALUES[ORDERS[order]])))


@pytest.mark.parametrize("again", [0, 0.37])
def test_a_clock_that_starts_again_does_not_mix_two_runs(tmp_path, again):
    stamps = pd.Timestamp("2000-01-01") + pd.to_timedelta(ROWS % 100 + again * (ROWS >= 100), "s")
    recording = read(tmp_path / "table", table(stamps))
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == [(100, 0)]


def test_newest_first_under_a_short_name_and_a_row_number(tmp_path):
    stamps = [f"{n},{seconds}" for n, seconds in enumerate(SECONDS[::-1])]
    check(read(tmp_path / "table", table(stamps, "row,ts", values=VALUES[::-1])))


def test_a_row_number_does_not_hide_a_gap(tmp_path):
    check(read(tmp_path / "table", pd.DataFrame({"time": TIMES, "a": VALUES[:, 0], "b": VALUES[:, 1]}).to_csv()))


def test_nor_a_pause_in_coarse_times(tmp_path):
    stamps = [f"{n},10:{n // 150:02}:{n // 5:02}" for n in range(200)]
    assert [row for row, _ in read(tmp_path / "table", table(stamps, "record,time")).cuts] == [150]


@pytest.mark.parametrize("step", [1, -1])
def test_summer_time_is_kept_over_years(tmp_path, step):
    times = pd.date_range("2024-01-01", periods=200, freq="120h", tz="Europe/Berlin")
    clock = read(tmp_path / "table", table(times[::step])).clock
    assert [clock.text(n) for n in range(200)] == [time.isoformat() for time in times]


def test_a_change_of_zone_is_no_gap(tmp_path):
    times = pd.date_range("2024-10-26 22:00", periods=200, freq="5min", tz="Europe/Berlin")
    assert read(tmp_path / "table", table(times)).cuts == []


@pytest.mark.parametrize(
    ("form", "step"),
    [
        ("%d/%m/%Y", "D"),
        ("%m/%d/%Y", "D"),
        ("%d/%m/%Y", "MS"),
        ("%Y-%m", "MS"),
        ("%b %Y", "MS"),
        ("%b-%y", "MS"),
        ("%Y%m%d", "D"),
    ],
)
def test_days_and_months(tmp_path, form, step):
    times = pd.date_range("2001-01-01", periods=203, freq=step).delete([120, 121, 122])
    check(read(tmp_path / "table", table(times.strftime(form))))


@pytest.mark.parametrize("form", ["%d/%m/%y %H:%M:%S", "%m/%d/%y %H:%M:%S", "%H:%M:%S"])
def test_the_order_of_day_and_month_may_show_only_late(tmp_path, form):
    times = pd.date_range("2024-02-03", periods=100_000, freq="s").delete(95_000)
    recording = read(tmp_path / "table", table(times.strftime(form), values=np.resize(VALUES, (99_999, 2))))
    assert recording.cuts == [(95_000, 1)]


def test_event_rows_between_samples_are_no_samples(tmp_path):
    lines = [f"{stamp},{a},{b}," for stamp, (a, b) in zip(TIMES, VALUES, strict=True)]
    lines.insert(1, "2024-01-31 09:04:00,,,Logged")
    recording = read(
        tmp_path / "table", "#,time,a,b,Opened\n" + "\n".join(f"{n},{line}" for n, line in enumerate(lines))
    )
    check(recording)
    assert recording.set_aside == {"#": "a counter", "time": "a clock", "Opened": "text"}


def test_a_total_without_a_label_is_no_sample(tmp_path):
    check(read(tmp_path / "table", table(TIMES) + ",55.5,66.6\n"))


def test_a_missing_date_keeps_its_row(tmp_path):
    check(read(tmp_path / "table", table(TIMES).replace(str(TIMES[30]), "")))


def test_shuffled_rows_are_sorted_unless_time_is_ignored(tmp_path):
    order = np.random.default_rng(0).permutation(200)
    check(read(tmp_path / "table", table(TIMES[order], values=VALUES[order])))
    recording = read(tmp_path / "table", use_time=False)
    assert_array_equal(recording.values, VALUES[order])
    assert recording.cuts == []


@pytest.mark.parametrize("name", ["trial", "Run No", "shot"])
def test_a_column_of_trials_cuts_the_rows(tmp_path, name):
    recording = read(tmp_path / "table", table([f"{n // 50 + 1},{n % 50 / 10}" for n in range(200)], f"{name},time"))
    assert_array_equal(recording.values, VALUES)
    assert (recording.cuts, recording.period_s) == ([(50, 0), (100, 0), (150, 0)], 0.1)


def test_stamps_taken_as_bursts_arrive_lose_no_sample(tmp_path):
    stamps = [f"{1772494200 + n // 20 * 0.2 + n % 20 * 2e-6:f}" for n in range(200)]
    recording = read(tmp_path / "table", table(stamps))
    assert (recording.cuts, recording.period_s) == ([], pytest.approx(0.01, rel=0.1))


def test_a_time_of_day_as_six_digits(tmp_path):
    check(read(tmp_path / "table", table(TIMES.strftime("%H%M%S"))))
