"""One fault is one incident, which names its cause and ends with it."""

import io

import numpy as np
import pytest
from scipy import signal

from edgewise_device import OnlineEstimator
from edgewise_host.emulator.scenarios import scenario
from support.disturbances import chain, incidents_of, steady

KINDS = ("load", "cut", "offset", "noise", "frozen", "missing")


def noise(length, channels=3, seed=0):
    return np.random.default_rng(seed).normal(size=(length, channels))


def after(sample, incidents):
    return [incident for incident in incidents if incident.sample > sample]


def restarted(estimator, whole=True):
    file = io.BytesIO()
    estimator.save(file, whole)
    return OnlineEstimator.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(("pace", "memory"), [(4, None), (4, 0), (4, 1000), (30, None)])
def test_each_kind_of_fault_is_one_incident_with_its_cause(pace, memory):
    starts = pace * (1500 + 200 * np.arange(len(KINDS)))
    faults = [(kind, 2 + n % 2, at, at + 50 * pace) for n, (kind, at) in enumerate(zip(KINDS, starts, strict=True))]
    incidents = after(1000 * pace, incidents_of(chain(2800 * pace, pace, faults), memory=memory))
    assert [incident.cause for incident in incidents] == [f"ch{column + 1}" for _, column, _, _ in faults]
    for incident, (_, _, start, end) in zip(incidents, faults, strict=True):
        assert start < incident.sample < start + 15 * pace
        assert incident.end == pytest.approx(end, abs=20 * pace)


@pytest.mark.parametrize(
    ("kind", "origin", "channels", "words"),
    [
        ("load", "plant", ("ch3", "ch4", "ch5"), "ch4 and ch5 followed"),
        ("offset", "sensor", None, "suspect the sensor"),
        ("frozen", "sensor", ("ch3",), "ch3 froze at"),
    ],
)
def test_a_failing_sensor_is_told_from_a_change_in_the_plant(kind, origin, channels, words):
    (incident,) = after(4000, incidents_of(chain(8000, 5, [(kind, 2, 7000, 7300)])))
    assert (incident.cause, incident.suspects[0], incident.origin) == ("ch3", "ch3", origin)
    assert channels in (None, incident.channels)
    assert words in incident.detail


def test_the_twentieth_like_fault_is_reported_as_promptly_as_the_first():
    starts = np.arange(6000, 18_000, 600)
    incidents = after(4000, incidents_of(chain(18_000, 4, [("load", 3, at, at + 200) for at in starts])))
    assert [incident.cause for incident in incidents] == ["ch4"] * 20
    assert all(0 < incident.sample - at < 24 for incident, at in zip(incidents, starts, strict=True))


def test_short_knocks_are_each_reported_from_the_start():
    samples, starts = noise(4000), range(600, 4000, 300)
    for start in starts:
        samples[start : start + 15, 1] += 8
    assert [incident.sample // 10 * 10 for incident in incidents_of(samples)] == list(starts)


def test_unrelated_faults_that_overlap_are_two_incidents():
    samples = noise(6000)
    samples[4500:5200, 0] += 6
    samples[4800:5000, 2] -= 6
    first, second = incidents_of(samples)
    assert (first.channels, second.channels) == (("ch1",), ("ch3",))
    assert (first.end, second.end) == pytest.approx((5200, 5000), abs=64)


def test_a_fault_upstream_does_not_hide_in_an_open_incident():
    faults = [("offset", 3, 7000, 7900), ("load", 2, 7500, 7700)]
    assert [incident.cause for incident in after(4000, incidents_of(chain(8500, 5, faults)))] == ["ch4", "ch3"]


def test_it_is_handed_over_when_it_opens_and_again_when_it_ends():
    samples, estimator = noise(5000), OnlineEstimator(3)
    samples[4000:4300, 1] += 10
    estimator.update(samples[:4005])
    (opened,) = estimator.take_incidents()
    assert (opened.end, estimator.take_incidents()) == (None, [])
    estimator.update(samples[4005:])
    (closed,) = estimator.take_incidents()
    assert (closed.sample, closed.end) == (opened.sample, pytest.approx(4300, abs=30))
    trace = closed.traces[0]
    assert trace.values == pytest.approx(samples[trace.first_sample :, 1][: len(trace.values)])


def test_a_lasting_change_becomes_normal_and_is_watched_in_its_turn():
    samples = noise(12_000)
    samples[5000:, 0] += 10
    samples[10_000:10_200, 0] += 4
    lasting, later = incidents_of(samples)
    assert lasting.detail.endswith("now counts as normal")
    assert (lasting.end, later.sample) == pytest.approx((5000 + 1024, 10_000), abs=20)


def test_a_slow_drift_is_found_before_it_has_run_its_course():
    first, *_ = after(6000, incidents_of(chain(14_000, 5, [("drift", 4, 10_000, 14_000)])))
    assert first.cause == "ch5"
    assert 10_000 < first.sample < 13_000


def test_a_pump_that_starts_after_a_long_rest_is_mentioned():
    samples = noise(30_000)
    samples[:, 2] = np.arange(30_000) >= 25_000
    (incident,) = incidents_of(samples)
    assert incident.detail == "ch3 rose from 0 to 1 after a long rest"
    assert 25_000 < incident.sample < 25_005


@pytest.mark.parametrize("kind", ["linear", "additive", "plant", "spikes and holes"])
def test_a_steady_system_is_quiet(kind):
    assert len(incidents_of(steady(kind, 25_000, seed=7))) <= 1


def test_a_healthy_room_is_quiet_after_its_first_hours():
    assert len(after(5000, incidents_of(scenario("room").samples(50_000)))) <= 1


@pytest.mark.parametrize("sensor_noise", [0, 0.05])
def test_a_switch_is_learned_as_one(sensor_noise):
    samples = noise(30_000)
    samples[:, 0] = np.cumsum(np.random.default_rng(1).random(30_000) < 1 / 300) % 2 + sensor_noise * samples[:, 0]
    assert after(5000, incidents_of(samples)) == []


def test_a_whole_save_goes_on_exactly_whatever_the_blocks():
    faults = [(kind, 2 + n % 3, 4000 + 400 * n, 4150 + 400 * n) for n, kind in enumerate(KINDS)]
    samples, unbroken, broken = chain(6500, 3, faults), OnlineEstimator(6), OnlineEstimator(6)
    unbroken.update(samples)
    for number, block in enumerate(np.array_split(samples, 900)):
        broken.update(block)
        if number % 45 == 20:
            broken = restarted(broken)
    incidents = unbroken.take_incidents()
    assert len(incidents) >= len(faults)
    assert broken.take_incidents() == incidents
    assert broken.take_events() == unbroken.take_events()


@pytest.mark.parametrize("whole", [True, False])
def test_an_open_incident_outlives_a_restart_and_the_next_fault_is_found(whole):
    samples, estimator = chain(12_000, 4, [("load", 2, 6000, 6400), ("load", 3, 11_000, 11_300)]), OnlineEstimator(6)
    estimator.update(samples[:6200])
    opened = estimator.take_incidents()[-1]
    estimator = restarted(estimator, whole)
    estimator.gap()
    estimator.update(samples[6200:])
    closed, later = estimator.take_incidents()
    assert (opened.end, closed.sample, closed.end) == (None, opened.sample, pytest.approx(6400, abs=80))
    assert (later.cause, later.sample) == ("ch4", pytest.approx(11_010, abs=10))


def test_an_incident_ends_when_its_cause_is_no_longer_read():
    samples, estimator = noise(4200), OnlineEstimator(3)
    samples[4000:, 1] += 10
    estimator.update(samples)
    (incident,) = estimator.with_channels(["ch1", "ch3"]).take_incidents()
    assert (incident.end, incident.detail.endswith("no longer read")) == (4200, True)


def test_averaged_incidents_count_samples_as_they_were_given():
    samples = noise(20_000)
    samples[16_000:17_000, 1] += 5
    (incident,) = incidents_of(samples, average=4)
    assert (incident.sample, incident.end) == pytest.approx((16_010, 17_000), abs=4 * 64)


def test_a_flash_that_its_source_explains_is_no_fault():
    samples = scenario("room").samples(30_000)
    flashes = [at for at in range(20_000, 30_000, 101) if not samples[at - 5 : at + 5, 3].any()][::8]
    for at in flashes:
        samples[at, 3] = 1
        samples[at + 1 : at + 3, 8] += (304, 61)
    assert len(flashes) > 4
    assert "ch9" not in [incident.cause for incident in after(5000, incidents_of(samples))]


@pytest.mark.parametrize("lags", [(1, 1), (1, 4), (4, 1)])
def test_a_channel_that_follows_a_product_of_two_sources_is_watched_closely(lags):
    samples = noise(9000)
    samples[:, :2] = signal.lfilter([0.45], [1, -0.9], samples[:, :2], axis=0)
    valve, head = (np.roll(samples[:, column], lag) for column, lag in enumerate(lags))
    samples[:, 2] = valve + head + valve * head + 0.2 * samples[:, 2]
    samples[8000:8200, 2] += 0.6
    (incident,) = after(2000, incidents_of(samples))
    assert (incident.cause, incident.sample) == ("ch3", pytest.approx(8020, abs=20))


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_a_drifting_sensor_is_blamed_though_its_target_shows_it_first(seed):
    (incident,) = after(7500, incidents_of(chain(8800, 5, [("drift", 3, 7500, 8500)], seed)))
    assert (incident.cause, incident.origin) == ("ch4", "sensor")


@pytest.mark.parametrize(("size", "count"), [(0.7, 1), (8, 2)])
def test_a_channel_returns_to_an_open_incident_unless_it_has_a_clear_new_fault(size, count):
    samples = noise(6000)
    samples[4500:5400, 0] += 6
    samples[4500:4550, 1] += 6
    samples[5000:5200, 1] += size
    assert len(incidents := incidents_of(samples)) == count
    assert set(incidents[0].channels) == {"ch1", "ch2"}
