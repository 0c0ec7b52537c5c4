import io
import re

import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from support.disturbances import events_of, losing_a_weak_link, noisier, steady

both_memories = pytest.mark.parametrize("memory", [1000, 0])


def noise(length, channels=3, seed=0):
    return np.random.default_rng(seed).normal(size=(length, channels))


def channel_events(samples, **settings):
    return [event for event in events_of(samples, **settings) if event.channel]


def kinds(events):
    return [(event.type.removeprefix("channel_"), event.channel) for event in events]


def figures(event):
    return [float(number) for number in re.findall(r"-?\d[\d.]*(?:e[-+]\d+)?", event.detail.replace(",", ""))]


@both_memories
@pytest.mark.parametrize("kind", ["linear", "interacting", "heavy tails", "spikes and holes", "quantised", "drifting"])
def test_a_steady_system_is_quiet(kind, memory):
    events = channel_events(steady(kind, 25_000, seed=7), memory=memory)
    assert len([event for event in events if event.sample > 5000]) <= 1


def test_the_estimators_own_settling_is_quiet():
    assert sum(len(channel_events(steady("additive", 2500, seed))) for seed in range(12)) <= 1


@both_memories
def test_doubled_variance_is_told_once_and_soon(memory):
    delays = []
    for seed in range(4):
        changes = {channel: 4000 + 300 * channel for channel in range(8)}
        events = channel_events(noisier("linear", 9000, changes, seed=seed), memory=memory)
        assert kinds(events) == [("deviates", f"ch{channel + 1}") for channel in changes]
        delays += [event.sample - change for event, change in zip(events, changes.values(), strict=True)]
    assert min(delays) > 0
    assert np.median(delays) < 90


def test_the_loss_of_a_weak_link_is_told():
    delays = []
    for seed in range(7):
        events = events_of(losing_a_weak_link(7000, 5000, seed))
        lost = [e for e in events if (e.type, e.source, e.target) == ("link_vanished", "ch2", "ch1")]
        delays.append(lost[-1].sample - 5000)
    assert 0 < np.median(delays) <= 600


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_error_sizes_are_in_the_sensors_unit(unit):
    samples = noise(4000)
    samples[3000:, 1] *= 4
    (event,) = channel_events((samples + 300) * unit)
    assert event.channel == "ch2"
    assert 3000 < event.sample < 3050
    assert figures(event) == [pytest.approx(unit, rel=0.1), pytest.approx(4 * unit, rel=0.4)]


def test_a_new_normal_is_watched_in_its_turn():
    samples = noise(14_000)
    samples[3000:9000, 0] *= 2
    samples[6000:9000, 0] *= 2
    samples[12_000:, 0] *= 2
    assert [event.sample // 200 * 200 for event in channel_events(samples)] == [3000, 6000, 12_000]


@pytest.mark.parametrize("shift", [5, -20, 1e6])
def test_a_shift_and_its_return_are_one_event_each(shift):
    samples = noise(6000) + 100
    samples[3000:3400, 2] += shift
    there, back = channel_events(samples)
    assert 3000 < there.sample < 3020
    assert 3400 < back.sample < 3420
    assert ("rose" if shift > 0 else "fell") in there.detail
    assert figures(there) == pytest.approx([100, 100 + shift], abs=0.05 * abs(shift) + 1.5)
    assert figures(back) == pytest.approx([100 + shift, 100], abs=0.05 * abs(shift) + 1.5)


def test_a_shift_smaller_than_the_noises_range_is_told():
    samples = noise(5000)
    samples[4000:, 0] += 1.5
    (event,) = channel_events(samples)
    assert event.detail.startswith("level rose")
    assert 4000 < event.sample < 4100


def test_a_ramp_is_one_event():
    samples = noise(5000)
    samples[:, 0] += np.clip(np.arange(5000) - 3000, 0, 300) / 3
    assert kinds(channel_events(samples)) == [("deviates", "ch1")]


@pytest.mark.parametrize("spike", [12, 1e4, 1e100, 1e308, np.inf])
def test_spikes_neither_alert_nor_blind(spike):
    samples = noise(6000)
    samples[[3, 60, 700, 3000, 3001, 4000], 0] = spike
    samples[5000:, 0] *= 2
    (event,) = channel_events(samples)
    assert 5000 < event.sample < 5100


def test_a_switch_is_neither_stuck_nor_deviating():
    samples = noise(20_000)
    samples[:, 0] = np.arange(20_000) // 90 % 2
    assert channel_events(samples) == []


@both_memories
@pytest.mark.parametrize(("kind", "after", "detail"), [("stuck", 101, "at 0.25 for 100"), ("missing", 50, "for 50")])
def test_an_absence_and_its_end(kind, after, detail, memory):
    samples = noise(12_000)
    samples[2000:9000, 1] = 0.25 if kind == "stuck" else np.nan
    gone, back = channel_events(samples, memory=memory)
    assert kinds([gone, back]) == [(kind, "ch2"), ("recovered", "ch2")]
    assert (gone.sample, back.sample) == (2000 + after, 9001)
    assert detail in gone.detail
    assert figures(back) == [pytest.approx(samples[9000, 1]), pytest.approx(7000, abs=1)]


def test_a_stuck_channel_with_holes_is_stuck():
    samples = noise(3000)
    samples[2000:, 1] = 0.25
    samples[::2, 1] = np.nan
    assert kinds(channel_events(samples)) == [("stuck", "ch2")]


def test_channels_that_are_left_out_can_only_go_missing():
    samples = noise(3000, 5)
    samples[:, 2], samples[:, 3], samples[:, 4] = 7, 2 * samples[:, 0], np.nan
    samples[2000:2200, 2] = np.nan
    assert kinds(channel_events(samples)) == [("missing", "ch5"), ("missing", "ch3"), ("recovered", "ch3")]


def test_an_error_that_grows_for_want_of_an_input_says_so():
    samples = noise(4000)
    samples[1:, 1] += 2 * samples[:-1, 0]
    samples[3000:, 0] = np.nan
    events = channel_events(samples)
    assert kinds(events) == [("missing", "ch1"), ("deviates", "ch2")]
    assert events[1].detail.endswith("while ch1 is stuck or missing")


def test_a_habit_is_told_three_times_and_then_only_when_worse():
    samples = noise(12_000)
    for start in range(1000, 9000, 500):
        samples[start : start + 100, 0] = np.nan
    samples[10_000:, 0] = np.nan
    events = channel_events(samples)
    assert kinds(events) == [("missing", "ch1"), ("recovered", "ch1")] * 3 + [("missing", "ch1")]
    assert 10_100 < events[-1].sample <= 10_200


def test_frequent_bursts_make_no_storm():
    assert len([event for event in channel_events(steady("bursts", 30_000)) if event.sample > 10_000]) <= 6


def test_events_depend_on_neither_blocks_nor_a_restart():
    samples = noise(5000, 4)
    samples[1500:, 0] *= 3
    samples[1490:2500, 3] += 8
    samples[1460:1700, 2] = np.nan
    samples[3000:3500, 1] = 0
    whole = events_of(samples)
    assert {event.type for event in whole} >= {f"channel_{k}" for k in ("deviates", "stuck", "missing", "recovered")}
    assert [event.sample for event in whole] == sorted(event.sample for event in whole)

    estimator = OnlineEstimator(4)
    for number, block in enumerate(np.array_split(samples, 700)):
        estimator.update(block)
        if number % 70 == 0:
            file = io.BytesIO()
            estimator.save(file)
            estimator = OnlineEstimator.load(io.BytesIO(file.getvalue()))
    assert estimator.take_events() == whole
