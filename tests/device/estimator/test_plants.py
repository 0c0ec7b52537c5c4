"""Slow, switched and badly recorded plants give the right graph with nothing set."""

import numpy as np
import pytest

from benchmarks._plants import PLANTS, first_order, sagging_supply, switches
from benchmarks._systems import estimate, found_links, lazy, past
from edgewise_device import OnlineEstimator
from edgewise_host.emulator.scenarios import scenario


def random(seed=0):
    return np.random.default_rng(seed)


def labels(graph):
    return [link.label for link in graph.links]


@pytest.mark.parametrize("memory", [0, None])
@pytest.mark.parametrize("name", PLANTS)
def test_each_kind_of_plant_at_three_paces(name, memory):
    systems = [PLANTS[name](random(pace), pace) for pace in (3, 20, 150)]
    assert sum(len(found_links(x, memory=memory) ^ truth) for x, truth in systems) <= 1


@pytest.mark.parametrize("seed", range(3))
def test_long_steps_neither_skip_the_radiator_nor_turn_the_lamp_round(seed):
    room = scenario("room", seed=seed)
    found = estimate(room.samples(60_000), room.channels)
    assert set(labels(found)) == {f"{link.source} -> {link.target}" for link in room.links}


def test_a_time_constant_of_10_000_samples():
    x, truth = first_order(random(), 10_000, span=300)
    assert found_links(x) == truth


def test_a_slow_link_s_lag_is_in_samples():
    first, second = estimate(first_order(random(), 100)[0]).links
    assert 30 <= first.lag <= 150
    assert 160 <= second.lag <= 320


def test_a_channel_that_is_too_slow_for_its_samples_is_still_being_learned():
    graph = estimate(first_order(random(), 2000, span=4)[0])
    assert not graph.ready
    assert {note.condition for note in graph.notes} == {"learning"}


def test_a_hidden_cause_is_reported_once():
    (cause,) = estimate(sagging_supply(random(), 10)[0]).hidden_causes
    assert cause.channels == ("ch3", "ch4", "ch5", "ch6", "ch7")
    assert not estimate(first_order(random(), 10)[0]).hidden_causes


def test_unrelated_switches_seldom_show_a_link():
    assert sum(bool(found_links(switches(random(seed), 20_000), memory=0)) for seed in range(20)) <= 1


@pytest.mark.parametrize("alter", [lambda x: x, lambda x: x.round(1), lambda x: x + random(9).normal(0, 0.05, len(x))])
def test_a_total_does_not_hide_the_link_between_its_parts(alter):
    a, b = lazy(random().normal(size=(4000, 2))).T
    b = b + 0.8 * past(a, 2)
    graph = estimate(np.column_stack([a, b, alter(a + b)]))
    assert [(link.label, link.lag) for link in graph.links] == [("ch1 -> ch2", 2)]
    assert [(note.channel, note.condition) for note in graph.notes] == [("ch3", "total")]


@pytest.mark.parametrize("seed", range(4))
def test_channels_that_start_late(seed):
    x = random(seed).normal(size=(6000, 4))
    x[:, 1] = 0.6 * past(x[:, 0], 1) + 0.8 * x[:, 1]
    x[:, 2:] = lazy(x[:, 2:], 0.98) + 50
    x[:3000, [0, 2, 3]] = np.nan
    (link,) = estimate(x).links
    assert (link.label, link.strength) == ("ch1 -> ch2", pytest.approx(0.6, rel=0.1))


@pytest.mark.parametrize("seed", range(4))
def test_a_loud_start_makes_no_link(seed):
    x = lazy(random(seed).normal(size=(20_000, 6)))
    x[:, 1] += 0.5 * past(x[:, 0], 1)
    x[:500] *= 100
    assert labels(estimate(x)) == ["ch1 -> ch2"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("acts", [lambda pulses: pulses, lambda pulses: pulses.cumsum() % 2], ids=["pulses", "steps"])
def test_a_source_that_acts_a_few_times(acts, seed):
    rng, pulses = random(seed), np.zeros(10_000)
    pulses[rng.choice(np.arange(300, 9900, 100), 8, replace=False)] = 1
    x = np.column_stack([acts(pulses), lazy(rng.normal(size=(10_000, 2)), 0.8)])
    x[:, 1] = lazy(past(x[:, 0], 3) + 0.05 * rng.normal(size=10_000), 0.8)
    assert labels(estimate(x)) == ["ch1 -> ch2"]


@pytest.mark.parametrize("name", ["first order", "switched", "mixed paces"])
def test_a_learned_plant_does_not_flicker(name):
    x = PLANTS[name](random(), 20, span=10_000)[0]
    estimator = OnlineEstimator(x.shape[1])
    estimator.update(x)
    assert sum(event.source is not None and event.sample > 50_000 for event in estimator.take_events()) <= 1
