"""`method="subgradient"` as users meet it."""

import io
import json
import re

import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from edgewise_shared.errors import SettingError
from support.programs import edgewise

NAMES = ("pump", "flow", "ambient", "noise")
LINKED = {"pump -> flow", "flow -> pump"}


def plant(length=2000, seed=0):
    samples = np.random.default_rng(seed).normal(size=(length, 4))
    samples[:, 1] = np.tanh(samples[:, 0]) + 0.4 * samples[:, 1]
    return samples * [60, 4, 0.5, 1e-3] + [1450, 42, 21, 0]


def learned(samples, **changes):
    estimator = OnlineEstimator(NAMES, method="subgradient", **changes)
    estimator.update(samples)
    return estimator


def labels(estimator):
    return {link.label for link in estimator.graph().links}


def saved(estimator):
    estimator.save(file := io.BytesIO())
    file.seek(0)
    return file


def test_lists_the_papers_directed_entries():
    estimator = learned(plant())
    graph = estimator.graph()
    assert labels(estimator) == LINKED
    for link in graph.links:
        assert (link.kind, link.directed, link.lag) == ("instant", True, 0)
        evidence = graph.evidence.instant[NAMES.index(link.source), NAMES.index(link.target)]
        assert link.strength == pytest.approx(evidence, abs=1e-4)
    assert not graph.evidence.lagged.any()
    assert sorted((e.type, e.source) for e in estimator.take_events()) == [
        ("link_appeared", "flow"),
        ("link_appeared", "pump"),
    ]


def test_an_even_link_shows_from_source_to_target_only():
    samples = np.random.default_rng(0).normal(size=(3000, 4))
    samples[:, 1] = np.abs(samples[:, 0]) + 0.3 * samples[:, 1]
    assert labels(learned(samples)) == {"pump -> flow"}


def test_unrelated_channels_show_no_link():
    graph = learned(np.random.default_rng(0).normal(size=(3000, 4))).graph()
    assert graph.ready
    assert not graph.links


@pytest.mark.parametrize("samples", [plant(0), plant(300), np.full((2000, 4), np.nan), np.ones((2000, 4))])
def test_is_not_ready_without_enough_data(samples):
    graph = learned(samples).graph()
    assert not graph.ready
    assert not graph.links


def test_is_not_ready_while_the_kernel_is_too_narrow_to_learn():
    estimator = OnlineEstimator(12, method="subgradient", kernel_width=0.7)
    estimator.update(np.random.default_rng(0).normal(size=(640, 12)))
    assert not estimator.graph().ready


def test_a_forbidden_link_is_not_shown():
    assert labels(learned(plant(), forbid=[("flow", "pump")])) == {"pump -> flow"}


def test_units_and_offsets_do_not_matter():
    other = learned(plant() * [1e-9, 1e12, -1, 3] + [0, 1e15, 1e4, -7]).graph()
    np.testing.assert_allclose(other.evidence.instant, learned(plant()).graph().evidence.instant, atol=1e-5)


def test_blocks_and_restarts_do_not_matter():
    samples, estimator = plant(), learned(plant(0))
    for block in np.split(samples, [1, 2, 63, 64, 65, 700, 1111]):
        estimator.update(block)
        estimator = OnlineEstimator.load(saved(estimator))
    whole = learned(samples)
    np.testing.assert_array_equal(estimator.graph().evidence.instant, whole.graph().evidence.instant)
    assert estimator.take_events() == whole.take_events() != []


@pytest.mark.parametrize("memory", [0, 1000])
@pytest.mark.parametrize(
    ("since", "value", "condition"), [(0, 0.1, "constant"), (0, np.nan, "missing"), (900, np.inf, "missing")]
)
def test_a_dead_channel_is_named_and_spoils_nothing(since, value, condition, memory):
    samples = plant(3000)
    samples[since:, 2] = value
    estimator = learned(samples, memory=memory)
    assert labels(estimator) == LINKED
    assert [(note.channel, note.condition) for note in estimator.graph().notes] == [("ambient", condition)]


def test_a_channel_that_sticks_loses_its_links_and_regains_them():
    samples = plant(3000)
    samples[1000:, 0] = 1450
    estimator = learned(samples[:1800])
    assert [(note.channel, note.condition) for note in estimator.graph().notes] == [("pump", "stuck")]
    estimator.update(samples[1800:])
    assert labels(estimator) == set()
    estimator.update(plant())
    assert labels(estimator) == LINKED


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1.7e308, -1e30, 1e9])
def test_wild_values_spoil_nothing(value):
    samples = plant(3000)
    samples[np.random.default_rng(0).random(samples.shape) < 0.003] = value
    samples[0], samples[500:700, 0] = value, value
    estimator = learned(samples)
    assert labels(estimator) == LINKED
    assert np.isfinite(estimator.graph().evidence.instant).all()


def test_follows_a_link_that_vanishes():
    estimator, later = learned(plant()), plant(4000, seed=1)
    estimator.take_events()
    later[:, 1] = later[::-1, 1]
    estimator.update(later)
    assert labels(estimator) == set()
    assert [event.type for event in estimator.take_events()] == ["link_vanished"] * 2


@pytest.mark.parametrize("changes", [{"step_size": 50}, {"step_size": 1e300}, {"sparsity": 1000}])
def test_divergence_is_told_and_not_shown_as_a_graph(changes):
    estimator = learned(plant(512), **changes)
    assert not estimator.graph().ready
    assert np.isfinite(estimator.graph().evidence.instant).all()
    assert {event.channel for event in estimator.take_events() if "diverged" in event.detail} == set(NAMES)


def test_recovers_from_too_large_a_step():
    graph = learned(plant(3000), step_size=50).graph()
    assert {link.label for link in sorted(graph.links, key=lambda link: -link.strength)[:2]} == LINKED


def test_the_refusal_gives_the_bytes_that_it_would_take():
    with pytest.raises(SettingError, match="needs") as refusal:
        OnlineEstimator(12, method="subgradient", budget_mb=1)
    needed = int(re.search(r"([\d,]+) bytes", str(refusal.value))[1].replace(",", ""))
    assert needed == pytest.approx(OnlineEstimator(12, method="subgradient").memory_bytes, rel=1e-3)
    with pytest.raises(SettingError, match="needs"):
        OnlineEstimator(256, method="subgradient", atoms=10**9)


def test_infer_runs_it(tmp_path):
    np.savetxt(tmp_path / "plant.csv", plant(), delimiter=",", header=",".join(NAMES), comments="")
    links = json.loads(edgewise("infer", tmp_path / "plant.csv", "--method", "subgradient", "--json").stdout)["links"]
    assert {f"{link['source']} -> {link['target']}" for link in links if link["directed"]} == LINKED


def test_infer_refuses_76_channels_in_one_line(tmp_path):
    np.savetxt(tmp_path / "wide.csv", np.random.default_rng(0).normal(size=(100, 76)), delimiter=",")
    done = edgewise("infer", tmp_path / "wide.csv", "--method", "subgradient", status=2)
    assert re.fullmatch(r".*needs 10,\d{3},\d{3},\d{3} bytes for 76 channels.*\n", done.stderr)
