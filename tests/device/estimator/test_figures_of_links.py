"""A link says what it does, in the channels' own units."""

import numpy as np
import pytest

import edgewise
from benchmarks._known import RESPONSES, known_link, lag, switch, wandering
from benchmarks._systems import past


@pytest.mark.parametrize("pace", [4, 15])
@pytest.mark.parametrize("kind", RESPONSES)
def test_gain_delay_and_response_time(kind, pace):
    samples, figures = known_link(np.random.default_rng(pace), kind, pace)
    link = edgewise.infer(samples).graph.link("ch1", "ch3")
    assert figures.match(link), (figures, link.effect(None))


def test_the_figures_follow_the_units_and_the_clock():
    samples, figures = known_link(np.random.default_rng(0), "first order", 4)
    found = edgewise.infer(samples * [1000, 1, 0.1] + 300, period_s=30).to_pandas().set_index(["source", "target"])
    assert found.gain["ch1", "ch3"] == pytest.approx(figures.gain * 1e-4, rel=0.15)
    assert found.response_s["ch1", "ch3"] == pytest.approx(30 * figures.response, rel=0.2)


def test_a_shape_stays_within_the_values_that_its_source_took():
    rng = np.random.default_rng(0)
    flow, valve = np.exp(wandering(rng, 6000, 3)), (switch(rng, 6000, 3) + 1) / 2
    level = lag(np.log1p(past(flow, 2)) + past(valve, 1) + 0.3 * rng.normal(size=6000), 3)
    graph = edgewise.infer({"flow": flow, "valve": valve, "level": level}).graph
    bent, straight = (graph.link(source, "level").response for source in ("flow", "valve"))
    assert flow.min() <= bent.low < bent.high <= flow.max()
    assert (straight.low, straight.high) == (0, 1)
    assert straight.curves[1] == pytest.approx(np.linspace(-0.5, 0.5, len(straight.curves[1])), abs=0.06)


@pytest.mark.parametrize(("gain", "words"), [(1, "move together"), (-1, "move oppositely")])
def test_an_instant_link_has_a_sign(gain, words):
    samples = np.random.default_rng(0).normal(size=(1000, 2))
    samples[:, 1] += gain * samples[:, 0]
    assert [link.effect(None) for link in edgewise.infer(samples).graph.links] == [f"{words}, at the same instant"]
