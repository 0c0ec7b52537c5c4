"""The device's defaults follow change and rest otherwise; a recording is judged whole."""

import numpy as np
import pytest

from benchmarks._systems import SYSTEMS, found_links, lazy, past
from benchmarks.accuracy import COUPLINGS, delay
from edgewise_device import OnlineEstimator
from support.disturbances import steady


def link_events(samples, after, **settings):
    estimator = OnlineEstimator(samples.shape[1], **settings)
    estimator.update(samples)
    return [event for event in estimator.take_events() if event.source and event.sample > after]


def coupled(gains, seed=0):
    """ch1 drives ch2 with a gain for each sample."""
    x = lazy(np.random.default_rng(seed).normal(size=(len(gains), 4)))
    x[:, 1] += gains * past(x[:, 0], 2)
    return x


@pytest.mark.parametrize("appears", [True, False])
@pytest.mark.parametrize("name", COUPLINGS)
def test_a_change_shows_soon(name, appears):
    delays = sorted(delay(COUPLINGS[name], appears, seed) for seed in range(5))
    assert delays[0] > 64 and delays[2] <= 2000 and delays[-1] <= 3000


@pytest.mark.parametrize("memory", [0, None])
@pytest.mark.parametrize("name", ["curves", "gates", "both kinds"])
def test_a_steady_system_does_not_flicker(name, memory):
    assert link_events(SYSTEMS[name](np.random.default_rng(0), 50_000)[0], 3000, memory=memory) == []


def test_indirect_links_near_the_bar_seldom_flicker():
    assert len(link_events(steady("lorenz96", 320_000, seed=3), 20_000)) <= 3


def test_a_coincidence_older_than_the_history_stays_discounted():
    samples = steady("on/off", 105_000, seed=107)[:42_000]
    assert link_events(samples, 5000, memory=0) == []


def test_switches_that_seldom_move_are_not_linked_by_chance():
    states = np.cumsum(np.random.default_rng(0).random((100_000, 8)) < 1 / np.geomspace(50, 500, 8), axis=0) % 2
    assert link_events(states, 3000) == []


@pytest.mark.parametrize("memory", [0, None])
def test_a_lost_link_is_an_event_whatever_the_memory(memory):
    (event,) = link_events(coupled(np.repeat([0.5, 0], 5000)), 3000, memory=memory)
    assert (event.type, event.source, event.target) == ("link_vanished", "ch1", "ch2")
    assert 5000 < event.sample <= 6000


def test_a_marked_change_of_strength_is_an_event():
    events = link_events(coupled(np.repeat([0.4, 1.0], 6000)), 3000)
    assert [(event.type, event.detail) for event in events] == [("link_changed", "stronger")]


def test_a_recording_far_longer_than_the_history_is_judged_whole():
    share = np.arange(150_000) / 150_000
    x = coupled(0.7 * (share < 0.2))
    x[:, 1] += 0.7 * (share > 0.7) * np.abs(past(x[:, 2], 1))  # A new input makes the node relearn.
    assert found_links(x, memory=0) == {(0, 1), (2, 1)}
    assert found_links(x) == {(2, 1)}


@pytest.mark.parametrize(
    "alter",
    [lambda x: x + 1e4, lambda x: x * 1e3, lambda x: x * 1e-3, lambda x: x + np.arange(len(x))[:, None] / 20],
    ids=["offset", "larger", "smaller", "ramp"],
)
def test_ranges_may_leave_the_early_samples_far_behind(alter):
    x = coupled(np.zeros(14_000))
    x[5000:, 3] += np.abs(past(x[:, 2], 3))[5000:]
    x[3000:] = alter(x[3000:])
    assert found_links(x) == {(2, 3)}
