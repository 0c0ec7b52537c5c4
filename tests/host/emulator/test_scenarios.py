"""The scenarios have the graphs that they claim."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp

from edgewise_host.emulator.catalogue import SCENARIOS, SWITCH_EVERY
from edgewise_host.emulator.scenarios import scenario
from edgewise_shared.errors import SettingError

PAST = 8


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_seed_gives_one_bounded_stream(name):
    long = scenario(name, seed=1).samples(10 * scenario(name).length)
    assert_array_equal(scenario(name, seed=1).samples(1234), long[:1234])
    assert not np.array_equal(scenario(name, seed=2).samples(1234), long[:1234])
    assert_allclose(*(half.std(axis=0) for half in np.split(long, 2)), rtol=0.25)


def felt(system, start):
    """The links found by nudging each past value in turn, and seeing which channels answer in the next sample."""
    found = set()
    for past in np.random.default_rng(0).normal(size=(3, PAST + 1, len(system.channels))):
        plain = past.copy()
        system.advance(plain, start, ())
        for row, source in np.ndindex(PAST, len(system.channels)):
            nudged = past.copy()
            nudged[row, source] += 0.1
            system.advance(nudged, start, ())
            targets = set(np.flatnonzero(nudged[-1] != plain[-1])) - {source}
            found |= {(system.channels[source], system.channels[target], PAST - row) for target in targets}
    return found


@pytest.mark.parametrize("name", sorted(set(SCENARIOS) - {"lorenz96"}))
@pytest.mark.parametrize("sample", [0, SWITCH_EVERY, 2 * SWITCH_EVERY])
def test_the_true_graph_is_what_acts(name, sample):
    system = scenario(name, seed=3)
    assert felt(system, sample) == {(link.source, link.target, link.lag) for link in system.links_at(sample)}
    assert (system.links_at(0) != system.links_at(SWITCH_EVERY)) == (name == "switching")


def test_lorenz96_follows_its_equation():
    def slope(_, x):
        return np.array([(x[(n + 1) % 6] - x[n - 2]) * x[n - 1] - x[n] + 8 for n in range(6)])

    system = scenario("lorenz96", channels=6)
    path = np.vstack([system.samples(PAST), np.zeros(6)])
    system.advance(path, 0, ())
    assert_allclose(path[-1], solve_ivp(slope, (0, 0.05), path[-2], rtol=1e-9).y[:, -1], atol=0.01)
    assert {link.source for link in system.links if link.target == "x1"} == {"x5", "x6", "x2"}


@pytest.mark.parametrize(("name", "channels"), [("plant", 5), ("linear", 2), ("additive", 513), ("nonsense", None)])
def test_impossible_scenarios(name, channels):
    with pytest.raises(SettingError):
        scenario(name, channels)


def test_the_room_has_the_paces_and_gains_in_the_manual():
    room = scenario("room", seed=2)
    readings = dict(zip(room.channels, room.samples(room.length).T, strict=True))
    assert all(set(readings[name]) == {0, 1} for name in room.channels[:4])
    assert all(30 < np.abs(np.diff(readings[name])).sum() < 400 for name in room.channels[:4])
    for switch, target, gain, seconds in [("heater_on", "radiator_C", 20, 215), ("occupied", "co2_ppm", 700, 1220)]:
        path = np.zeros((5000, len(room.channels)))
        path[PAST, room.channels.index(switch)] = -9  # Noise this low flips it.
        room.advance(path, 0, ())
        response = path[PAST:, room.channels.index(target)]
        assert response[-1] == pytest.approx(gain, rel=1e-3)
        assert np.argmax(response > 0.632 * gain) * room.period_s == pytest.approx(seconds, abs=10)
