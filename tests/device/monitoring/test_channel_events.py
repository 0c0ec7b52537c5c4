"""The detail beneath incidents."""

import re

import numpy as np
import pytest

from support.disturbances import events_of, noisier


def noise(length, channels=3, seed=0):
    return np.random.default_rng(seed).normal(size=(length, channels))


def channel_events(samples, **settings):
    return [event for event in events_of(samples, **settings) if event.channel]


def kinds(events):
    return [(event.type.removeprefix("channel_"), event.channel) for event in events]


def figures(event):
    return [float(number) for number in re.findall(r"-?\d[\d.]*(?:e[-+]\d+)?", event.detail.replace(",", ""))]


@pytest.mark.parametrize("seed", range(4))
def test_doubled_noise_is_told_once_and_soon(seed):
    (event,) = channel_events(noisier("linear", 6000, {seed: 4000}, factor=4, seed=seed))
    assert kinds([event]) == [("deviates", f"ch{seed + 1}")]
    assert 4000 < event.sample < 4060


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_error_sizes_are_in_the_sensors_unit(unit):
    samples = noise(4000)
    samples[3000:, 1] *= 3
    (event,) = channel_events((samples + 300) * unit)
    assert event.channel == "ch2"
    assert 3000 < event.sample < 3050
    assert figures(event) == [pytest.approx(unit, rel=0.1), pytest.approx(3 * unit, rel=0.5)]


@pytest.mark.parametrize("shift", [5, -20, 1e6])
def test_a_shift_is_one_event_and_its_end_is_none(shift):
    samples = noise(6000) + 100
    samples[3000:3400, 2] += shift
    (event,) = channel_events(samples)
    assert 3000 < event.sample < 3010
    assert ("rose" if shift > 0 else "fell") in event.detail
    assert figures(event) == pytest.approx([100, 100 + shift], abs=0.05 * abs(shift) + 1.5)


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


def test_a_failure_code_that_lasts_two_samples_does_not_blind():
    samples = noise(6000)
    samples[3000:3002, 0] = 65_535
    samples[5000:, 0] *= 2
    (event,) = channel_events(samples)
    assert 5000 < event.sample < 5100


def test_a_heater_that_rests_and_a_lamp_that_is_out_are_not_stuck():
    samples, time = noise(30_000), np.arange(30_000)
    samples[:, 0] = time // 90 % 2 * (time < 10_000)
    samples[:, 1] = np.maximum(np.sin(time / 400) * (1 + 0.02 * samples[:, 1]), 0)
    assert ("stuck", "ch1") not in kinds(events := channel_events(samples))
    assert ("stuck", "ch2") not in kinds(events)


@pytest.mark.parametrize("memory", [1000, 0])
@pytest.mark.parametrize(("kind", "after", "detail"), [("stuck", 7, "at 0.25 for 6"), ("missing", 50, "for 50")])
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


def test_a_channel_is_not_blamed_for_the_loss_of_its_source():
    samples = noise(4000)
    samples[1:, 1] += 2 * samples[:-1, 0]
    samples[3000:, 0] = np.nan
    assert kinds(channel_events(samples)) == [("missing", "ch1")]


def test_every_absence_is_told():
    samples = noise(9000)
    for start in range(1000, 9000, 500):
        samples[start : start + 100, 0] = np.nan
    assert kinds(channel_events(samples)) == [("missing", "ch1"), ("recovered", "ch1")] * 16
