from types import SimpleNamespace

import pytest

from edgewise_device.service import pace


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


def pauses_seen(watched, clock, intervals, samples=1):
    seen = 0
    for interval in intervals:
        clock.seconds += interval
        seen += watched.paused
        watched.note(samples)
    return seen


@pytest.mark.parametrize("rhythm", [[0.02], [1.0], [30.0], [2.0, 0.01, 0.01, 0.01]])
def test_a_steady_rhythm_is_no_pause_and_its_end_is_one(clock, rhythm):
    watched = pace.Pace()
    pauses_seen(watched, clock, rhythm * 4)
    assert pauses_seen(watched, clock, rhythm * 500) == 0
    assert watched.rate == pytest.approx(len(rhythm) / sum(rhythm), rel=0.05)
    clock.seconds += max(1.0, 3 * max(rhythm))
    assert watched.paused and watched.rate == 0


def test_old_outages_do_not_delay_the_next_pause(clock):
    watched = pace.Pace()
    pauses_seen(watched, clock, [0, 3600, 3600] + [0.02] * 500)
    clock.seconds += 1
    assert watched.paused
