"""Several sensors on a simulated clock: when their samples were taken, and how they join."""

import numpy as np
import pytest

from edgewise_device.online import OnlineEstimator
from edgewise_device.sensors.joining import Joiner
from edgewise_device.sensors.rig import Naming, make_rig
from edgewise_device.sensors.timing import Period
from edgewise_shared.samples import Block


def reads(sensor, names, times, values, every, rng):
    """The blocks in which a reader gets them: a little late, in clumps, and now and then after a stall."""
    arrivals = np.cumsum(rng.uniform(0, 2 * every, int(1.2 * times[-1] / every) + 50))
    arrivals = arrivals[(arrivals + sensor) % 17 > 0.3]
    ends = np.searchsorted(times + 0.001, arrivals)
    fresh = np.flatnonzero(np.diff(ends, prepend=0))
    if every < np.median(np.diff(times)):  # The reader is waiting when most lines come.
        arrivals = np.where(rng.random(len(ends)) < 0.5, times[ends - 1] + 0.001, arrivals)
    parts = np.split(values, ends[fresh])
    return [(arrivals[at], sensor, Block(names, part)) for at, part in zip(fresh, parts, strict=False)]


def join(*sensors, earlier=None, sent=None, every=0.02):
    """Each sensor is its channels, times and values."""
    rng = np.random.default_rng(0)
    joiner = Joiner(make_rig([f"s{n}=port{n}" for n in range(len(sensors))]), sent or [()] * len(sensors), earlier)
    arrivals = [read for at, sensor in enumerate(sensors) if sensor for read in reads(at, *sensor, every, rng)]
    blocks, taken = [], 0.0
    for now, sensor, block in sorted(arrivals, key=lambda read: read[0]):
        joiner.add(sensor, block, now)
        if now > taken + 0.2:
            blocks += joiner.take(taken := now)
    return [*blocks, *joiner.take()], joiner


def clock(name, times):
    """A sensor whose readings are their own times."""
    return (name,), times, times[:, None]


def samples(blocks):
    return np.concatenate([block.samples for block in blocks if block.channels == blocks[-1].channels])


@pytest.mark.parametrize("other", [0.02 * (1 + 1e-4), 0.02 * (1 + 3e-3), 0.05, 1.0])
def test_a_reading_is_never_early_and_no_older_than_its_step_however_long_the_clocks_drift(other):
    blocks, joiner = join(clock("a", np.arange(0, 600, 0.02)), clock("b", np.arange(0.007, 600, other)))
    a, b = samples(blocks)[400:-100].T
    assert joiner.period == pytest.approx(0.02, rel=0.01)
    assert np.mean(np.isclose(np.diff(a), 0.02)) > 0.999, "the fastest sensor passes as it is"
    assert np.mean((a - b > -0.004) & (a - b < other + 0.004)) > 0.97
    assert np.nanmax(np.abs(a - b)) < other + 0.3


def test_drifting_clocks_do_not_move_a_link():
    rng, step, fine = np.random.default_rng(1), 0.02, 10
    pump = np.convolve(rng.normal(size=31_000 * fine), np.exp(-np.arange(100) / 20), "same")
    first, second = np.arange(1, 600, step), np.arange(1.004, 600, step * (1 + 1e-3))  # They slip by 30 samples.
    flow = pump[np.round(second / step * fine).astype(int) - 4 * fine] + rng.normal(size=len(second))
    blocks, _ = join(
        (("pump",), first, pump[np.round(first / step * fine).astype(int), None]), (("flow",), second, flow[:, None])
    )
    estimator, found = OnlineEstimator(["pump", "flow"]), set()
    for part in np.array_split(samples(blocks), 15):
        estimator.update(part)
        found.add(tuple((link.label, link.lag in (4, 5)) for link in estimator.graph().links))
    assert found == {(("pump -> flow", True),)}


def test_a_sensor_that_sends_in_bursts_is_waited_for():
    joiner, blocks = Joiner(make_rig(["a", "b"]), [(), ()], None), []
    for tick in range(1, 600):
        joiner.add(0, Block(("a",), np.array([[tick / 10]])), tick / 10)
        if tick % 40 == 0:
            joiner.add(1, Block(("b",), np.arange(tick - 39, tick + 1)[:, None] / 10), tick / 10 - 1e-3)
        blocks += joiner.take(tick / 10)
    a, b = samples(blocks)[-300:].T
    np.testing.assert_allclose(a, b)


@pytest.mark.parametrize("silent", [0, 1])
def test_a_silent_sensor_is_missing_and_the_rest_go_on(silent):
    times = [np.arange(0, 60, 0.02), np.arange(0.01, 60, 0.1)]
    times[silent] = times[silent][(times[silent] < 20) | (times[silent] > 40)]
    blocks, _ = join(clock("a", times[0]), clock("b", times[1]))
    rows = samples(blocks)
    assert len(rows) == pytest.approx(3000, abs=30) and not any(block.gap for block in blocks)
    assert np.isnan(rows[:, silent]).sum() == pytest.approx(1000, abs=30)
    assert np.isnan(rows[10:-10, 1 - silent]).sum() <= 3


def test_a_sensor_that_is_absent_after_a_restart_keeps_its_place_and_the_period():
    blocks, joiner = join(None, clock("t", np.arange(0, 30, 0.1)), sent=[("t", "u"), ("t",)], earlier=0.02)
    assert ({block.channels for block in blocks}, joiner.period) == ({("s0.t", "u", "s1.t")}, 0.02)


def test_a_period_that_no_sensor_has_any_more_is_given_up():
    _, joiner = join(clock("a", np.arange(0, 30, 0.1)), clock("b", np.arange(0, 30, 0.25)), earlier=0.02)
    assert joiner.period == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(("step", "clump"), [(0.001, 20), (0.004, 120), (0.3, 1), (60, 1)])
def test_the_period_is_measured_through_jitter_and_outages(step, clump):
    rng, period = np.random.default_rng(0), Period()
    for read in range(4000):
        period.note(read * clump * step + 500 * (read // 1300) + rng.uniform(0, 0.02), clump)
    assert period.seconds == pytest.approx(step, rel=1e-3)


def test_channels_are_followed_through_prefixes_and_late_headers():
    naming = Naming(make_rig(["a=port0", "b=port1"]), [(), ("ch1", "ch2")])
    assert naming.follow([("ch1",), ("ch1", "ch2")]) == {"ch1": "b.ch1", "ch2": "ch2"}
    assert naming.follow([("ch1",), ("pump", "flow")]) == {"a.ch1": "ch1", "b.ch1": "pump", "ch2": "flow"}
    assert naming.follow([("ch1",), ("pump", "heat")]) == {"ch1": "ch1", "pump": "pump"}
