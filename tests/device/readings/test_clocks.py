import numpy as np
import pytest

from edgewise_device.readings.clocks import find_clocks
from edgewise_device.readings.gaps import Gap, GapFinder

RNG = np.random.default_rng(0)
I = np.arange(600.0)  # noqa: E741
NOISE = RNG.normal(size=600)
LOOP = np.cumsum(RNG.integers(22, 27, 600)).astype(float)


def judged(name, series, place):
    names, columns = ["other"], [NOISE]
    names.insert(place, name)
    columns.insert(place, series)
    return list(find_clocks(names, np.column_stack(columns)))


@pytest.mark.parametrize(
    ("name", "series", "place"),
    [
        ("ch1", I, 0),
        ("ch2", (I + 240) % 256, 1),
        ("", I % 16, 0),
        ("ch1", 183204 + LOOP, 0),
        ("f", LOOP, 0),
        ("ch1", np.round(I * 0.01, 2), 0),
        ("ch1", I / 3, 0),
        ("t", np.round(500 + LOOP / 1000 + I, 3), 0),
        ("ch2", 1000 + 50 * I, 1),
        ("ch1", (2**32 - 200 + 10 * I) % 2**32, 0),
        ("ch2", 1.7e9 + I // 10, 1),
        ("Time (s)", np.cumsum(RNG.exponential(size=600)), 1),
        ("timestamp", I // 100, 0),
        ("elapsedMs", np.cumsum(RNG.integers(1, 90, 600)), 1),
    ],
)
def test_clocks(name, series, place):
    assert judged(name, series, place) == [place]


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("name", "series"),
    [
        ("temp", np.round(20 + 0.01 * I, 2)),
        ("t", np.round(20 + I / 7) / 16),
        ("t", np.round(80 - 60 * np.exp(-I / 200), 2)),
        ("ch1", np.round(80 - 60 * np.exp(-I / 2000) + 0.003 * NOISE, 2)),
        ("ch1", np.round(20 + 0.05 * I + 0.003 * NOISE, 3)),
        ("ch1", np.round(500 + I / 3)),
        ("ch1", np.cumsum(RNG.integers(5, 30, 600))),
        ("ch1", np.cumsum(RNG.uniform(0.9, 1.1, 600))),
        ("energy_Wh", 5000 + I),
        ("kWh", 5000 + 12 * I),
        ("count", np.cumsum(RNG.poisson(4, 600))),
        ("response time", 30 + NOISE),
        ("time", 30 + NOISE),
        ("ch1", 0 * I),
        ("valve", I // 40),
    ],
)
def test_measurements_that_rise(name, series, place):
    assert judged(name, series, place) == []


@pytest.mark.parametrize("names", [["Year", "Month", "Day", "Hour", "Min", "Sec", "x"], [""] * 7])
def test_a_date_in_six_columns(names):
    seconds = np.delete(10 * I, [300, 301])
    values = np.column_stack(
        [0 * seconds + 2026, 0 * seconds + 3, 0 * seconds + 1, seconds // 3600, seconds // 60 % 60]
    )
    values = np.column_stack([values, seconds % 60, NOISE[2:]])
    clocks = find_clocks(names, values)
    assert list(clocks) == [0, 1, 2, 3, 4, 5]
    assert GapFinder(names, values, clocks).find(values) == [Gap(300, 2, False)]


def gaps(series, block):
    values = series[:, None]
    finder = GapFinder(["clock"], values[:64], [0])
    found = ((at, finder.find(values[at : at + block])) for at in range(0, len(values), block))
    return [(at + gap.row, gap.lost, gap.restarted) for at, some in found for gap in some]


@pytest.mark.parametrize("block", [1, 7, 600])
@pytest.mark.parametrize(
    "series", [I, I % 256, I % 100, LOOP, (2**32 - 9000 + LOOP) % 2**32, (2**30 - 10**6 + 10**4 * I) % 2**30, I / 400]
)
def test_lost_samples_are_counted_through_jitter_and_wraps(series, block):
    assert gaps(series, block) == []
    assert gaps(np.delete(series, [30, 254, 255, 256]), block) == [(30, 1, False), (253, 3, False)]


@pytest.mark.parametrize("block", [1, 600])
def test_restarts_odd_wraps_coarse_clocks_and_a_lower_rate(block):
    assert gaps(np.concatenate([LOOP[:300], LOOP[:300]]), block) == [(300, 0, True)]
    assert gaps(I % 150, block) == [(150, 0, True)]
    assert gaps(I // 10, block) == []
    assert [row for row, _, _ in gaps(np.delete(I // 10, range(200, 250)), block)] == [200]
    assert len(gaps(np.concatenate([I[:100], 100 + 5 * I]), block)) == 8


@pytest.mark.parametrize(("name", "start", "unit"), [("time", 0, 1), ("ch1", 1.7e9, 1)])
def test_times_rounded_to_the_second_are_no_losses_but_a_counters_skips_are(name, start, unit):
    ticks = np.delete(np.floor(1.05 * I), range(300, 305))[:, None]
    times = start + unit * ticks
    assert [gap.row for gap in GapFinder([name], times, [0]).find(times)] == [300]
    assert len(GapFinder(["seq"], ticks, [0]).find(ticks)) == np.count_nonzero(np.diff(ticks[:, 0]) > 1)


@pytest.mark.parametrize("block", [7, 120, 6000])
@pytest.mark.parametrize(("burst", "apart"), [(120, 2e-6), (10, 1e-4), (4, 3e-5)])
def test_rows_stamped_as_they_arrive_in_bursts_are_no_losses(block, burst, apart):
    n = np.delete(np.arange(17, 6000), range(2983, 2983 + 1200))
    rows = (1.7e9 + n // burst * burst * 0.004 + n % burst * apart)[:, None]
    finder = GapFinder(["time"], rows[:64], [0])
    lost = [gap.lost for at in range(0, len(rows), block) for gap in finder.find(rows[at : at + block])]
    assert lost == [pytest.approx(1200, rel=0.12)]
    assert finder.period == pytest.approx(0.004, rel=0.06)


@pytest.mark.parametrize(
    ("name", "series", "period", "dated"),
    [
        ("millis", 183204 + 20 * I, 0.02, False),
        ("Time (min)", I / 2, 30, False),
        ("time", I / 10, 0.1, False),
        ("time", 183204 + 20 * I, None, False),
        ("ch1", 1.7e12 + 500 * I, 0.5, True),
        ("time", 100000 + I // 60 * 100 + I % 60, 1, False),
        ("date", 20260301100000 + I // 60 * 100 + I % 60, 1, True),
        ("Date", 45000 + I / 1440, 60, True),
    ],
)
def test_the_period_is_in_seconds_or_unknown(name, series, period, dated):
    finder = GapFinder([name], series[:, None], [0])
    assert finder.find(series[:, None]) == []
    assert (finder.period, finder.dial.dated) == (pytest.approx(period), dated)
