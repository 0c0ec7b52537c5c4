"""`compare` finds what has changed, and nothing else."""

import numpy as np
import pytest

import edgewise
from benchmarks._known import CHANGES, changed_link, lag, wandering
from benchmarks._systems import SYSTEMS, past


def random(seed=0):
    return np.random.default_rng(seed)


def verdicts(before, after, **options):
    return {one.link.label: one.verdict for one in edgewise.compare(before, after, **options).differences}


def pair(seed, respond, length=3000):
    """Two channels of noise, of which the second also answers the first."""
    samples = random(seed).normal(size=(length, 2))
    samples[:, 1] += respond(past(samples[:, 0], 2))
    return samples


@pytest.mark.parametrize("pace", [3, 25])
@pytest.mark.parametrize("change", CHANGES)
def test_one_link_changes_and_its_neighbour_does_not(change, pace):
    found = verdicts(*changed_link(random([pace, len(change)]), change, pace))
    assert found == {"ch1 -> ch3": CHANGES[change], "ch2 -> ch3": "same"}


@pytest.mark.parametrize("name", ["curves", "gates", "weak chain", "controller", "thermostat", "slow", "both kinds"])
def test_the_halves_of_a_steady_system_do_not_differ(name):
    found = edgewise.compare(*np.array_split(SYSTEMS[name](random())[0], 2))
    assert found.differences
    assert not found.differs


def test_a_link_under_the_bar_is_undecided_and_one_that_is_gone_has_vanished():
    before, weak, gone = (
        pair(0, lambda u: 0.15 * u, 8000),
        pair(1, lambda u: 0.15 * u, 400),
        pair(2, np.zeros_like, 8000),
    )
    assert verdicts(before, weak) == verdicts(weak, before) == {"ch1 -> ch2": "undecided"}
    assert verdicts(before, gone) == {"ch1 -> ch2": "vanished"}


@pytest.mark.parametrize(
    ("respond", "words", "ratio"),
    [
        (lambda u: 0.5 * np.abs(u), "times as strong", 0.5),
        (lambda u: -np.abs(u), "reversed", -1),
        (np.tanh, "shape", None),
    ],
)
def test_a_change_of_a_u_shaped_link_is_put_in_words(respond, words, ratio):
    (change,) = edgewise.compare(pair(0, np.abs, 8000), pair(1, respond, 8000)).changed
    assert words in change.detail
    assert ratio is None or change.ratio == pytest.approx(ratio, abs=0.1)


def test_an_instant_link_is_matched_whichever_end_is_named_first():
    def tied(seed, gain):
        samples = random(seed).normal(size=(3000, 2))
        return {"a": samples[:, 0], "b": samples[:, 1] + gain * samples[:, 0]}

    for gain, verdict in ((0.7, "same"), (-0.7, "changed"), (0, "vanished")):
        assert list(verdicts(tied(0, 0.7), dict(reversed(tied(1, gain).items()))).values()) == [verdict]


@pytest.mark.parametrize("spread", [0, 0.01])
def test_a_source_that_hardly_moves_leaves_its_link_undecided(spread):
    after = random(1).normal(size=(3000, 2)) * [spread, 1]
    after[:, 1] += past(after[:, 0], 2)
    assert verdicts(pair(0, np.positive), after) == {"ch1 -> ch2": "undecided"}


def test_a_channel_that_one_side_lacks_makes_no_link_appear():
    def chain(seed):
        pump = wandering(random(seed), 4000, 2)
        flow = lag(past(pump, 2) + 0.3 * random(seed + 1).normal(size=4000), 2)
        return {"pump": pump, "flow": flow, "level": lag(past(flow, 2) + 0.3 * random(seed + 2).normal(size=4000), 2)}

    after = chain(10)
    del after["flow"]
    found = edgewise.compare(chain(0), after)
    assert [(one.link.label, one.verdict) for one in found.differences] == [("pump -> level", "same")]
    assert found.notes == ("left out, since they are channels only before: flow",)


def test_holes_spikes_and_a_new_zero_change_nothing():
    after = pair(1, np.abs) + np.array([5, -40])
    after[random().random(after.shape) < 0.03] = np.nan
    after[::411] = 1e6
    assert verdicts(pair(0, np.abs), after) == {"ch1 -> ch2": "same"}


def test_the_settings_reach_both_sides():
    assert verdicts(pair(0, np.abs), pair(1, np.tanh), forbid=[("ch1", "*")]) == {}
