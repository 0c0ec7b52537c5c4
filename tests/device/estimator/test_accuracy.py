"""The default method finds known graphs with default settings."""

import numpy as np
import pytest

from benchmarks._systems import NUISANCES, SYSTEMS, chain, estimate, found_links, lazy, past, unrelated
from edgewise_device import OnlineEstimator


def random(seed=0):
    return np.random.default_rng(seed)


def mistakes(systems, **settings):
    """False links and missed ones."""
    pairs = [(found_links(samples, **settings), truth) for samples, truth in systems]
    return sum(len(found - truth) for found, truth in pairs), sum(len(truth - found) for found, truth in pairs)


@pytest.mark.parametrize("name", SYSTEMS)
def test_known_systems(name):
    false, missed = mistakes([SYSTEMS[name](random(seed)) for seed in range(3)], memory=0)
    assert false <= 1
    assert missed <= 1 + (name == "lorenz")  # Without noise, its second channel can stand in for its first.


@pytest.mark.parametrize("memory", [0, None])
@pytest.mark.parametrize("nuisance", NUISANCES)
def test_true_links_survive_each_nuisance(nuisance, memory):
    systems = [chain(random(seed)) for seed in range(3)]
    false, missed = mistakes([(NUISANCES[nuisance](random(9), x), truth) for x, truth in systems], memory=memory)
    assert false <= 2
    assert missed == 0


def test_the_false_link_rate_holds_and_has_an_effect():
    streams = [unrelated(random(seed), 600)[0] for seed in range(60)]
    strict, loose = (sum(bool(found_links(x, memory=0, false_link_rate=rate)) for x in streams) for rate in (0.05, 0.5))
    assert strict <= 6
    assert strict < loose <= 36


@pytest.mark.parametrize(("lag", "max_lag"), [(1, 1), (3, 8), (8, 8), (40, 64), (64, 64)])
def test_the_lag_is_reported(lag, max_lag):
    x = lazy(random().normal(size=(2000, 5)))
    x[:, 1] += np.abs(past(x[:, 0], lag))
    x[:, 4] += past(x[:, 2], lag) * past(x[:, 3], 1)
    links = {link.label: link.lag for link in estimate(x, max_lag=max_lag).links}
    assert links == {"ch1 -> ch2": lag, "ch3 -> ch5": lag, "ch4 -> ch5": 1}


def test_strength_is_the_derivative_norm_in_standard_units():
    x = random().normal(size=(20_000, 4))
    x[:, 1] = 0.6 * past(x[:, 0], 1) + 0.8 * x[:, 1]
    x[:, 3] = np.sin(past(x[:, 2], 2)) + 0.3 * x[:, 3]
    linear, curved = estimate(x * [1, 50, 0.01, 3]).links
    assert linear.strength == pytest.approx(0.6, rel=0.04)
    assert curved.strength == pytest.approx(np.sqrt(np.mean(np.cos(x[:, 2]) ** 2)) / x[:, 3].std(), rel=0.06)


def test_a_link_s_shape_is_in_the_channels_own_units():
    x = random().normal(size=(8000, 2))
    x[:, 1] = 5 * np.tanh(past(x[:, 0], 1)) + x[:, 1] + 300
    x[:, 0] = 20 + 2 * x[:, 0]
    response = estimate(x).links[0].response
    shape = 5 * np.tanh((np.linspace(response.low, response.high, len(response.curves[1])) - 20) / 2)
    np.testing.assert_allclose(response.curves[1], shape - shape[len(shape) // 2], atol=0.4)


def test_evidence_is_source_by_target_and_ranks_links_first():
    x, truth = SYSTEMS["both kinds"](random())
    evidence = estimate(x).evidence
    lagged = {divmod(int(place), 6) for place in np.argsort(-evidence.lagged, axis=None)[:2]}
    instant = {frozenset(divmod(int(place), 6)) for place in np.argsort(-evidence.instant, axis=None)[:6]}
    assert lagged | instant == truth


def test_a_hum_is_named():
    x = random().normal(size=(2000, 4)) + 2 * np.sin(2 * np.pi * np.arange(2000)[:, None] / 8.1 + np.arange(4))
    assert estimate(x).cycles == pytest.approx([8.1], rel=1e-3)


def test_a_node_with_too_many_sources_says_so():
    x = random().normal(size=(4000, 15))
    x[1:, 0] += x[:-1, 1:].sum(axis=1)
    graph = estimate(x)
    assert sum(link.target == "ch1" for link in graph.links) == 10
    assert [(note.channel, note.condition) for note in graph.notes] == [("ch1", "full")]


def test_forbidden_links_are_not_reported():
    x, truth = chain(random())
    assert found_links(x, forbid=[("4", "5")]) & truth == truth - {(4, 5)}
    assert not any(target == 1 for _, target in found_links(x, forbid=[("*", "1")]))


def test_averaging_reaches_a_delay_beyond_the_longest_lag():
    x = lazy(random().normal(size=(30_000, 3)), 0.9)
    x[:, 1] += past(x[:, 0], 60)
    assert [(link.label, link.lag) for link in estimate(x, average=20).links] == [("ch1 -> ch2", 60)]


def test_a_lag_never_reaches_across_a_gap():
    x = random().normal(size=(6000, 2))
    x[20::20, 1] += 4 * x[19:-1:20, 0]  # Only the first sample of each piece follows the sample before.
    estimator = OnlineEstimator(2, memory=0)
    for piece in np.split(x, 300):
        estimator.update(piece)
        estimator.gap()
    estimator.conclude()
    assert estimator.graph().ready
    assert not estimator.graph().links
    assert estimate(x).links


def test_256_channels():
    x = random().normal(size=(700, 256))
    x[:, 200] += np.abs(past(x[:, 7], 5)) * 1.5
    x[:, 3] += past(x[:, 255], 1)
    assert [link.label for link in estimate(x, threads=2).links] == ["ch8 -> ch201", "ch256 -> ch4"]
