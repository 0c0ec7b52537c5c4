"""Bad channels and values are named, and cost no other link."""

import json

import numpy as np
import pytest

from benchmarks._systems import chain, estimate

LENGTH = 4000
TIME = np.arange(LENGTH)
NOISE = np.random.default_rng(5).normal(size=LENGTH)
CHAIN = {f"ch{n} -> ch{n + 1}" for n in range(1, 6)}


def graph_of(x, memory=None):
    graph = estimate(x, memory=memory)
    json.dumps(graph.as_dict(), allow_nan=False)
    return graph


def labels(graph):
    return {link.label for link in graph.links}


@pytest.mark.parametrize("memory", [0, None])
@pytest.mark.parametrize(
    ("make", "condition"),
    [
        (lambda _: np.full(LENGTH, 3.3), "constant"),
        (lambda _: np.full(LENGTH, np.nan), "missing"),
        (lambda _: np.full(LENGTH, np.inf), "missing"),
        (lambda _: np.where(TIME < 2500, NOISE, np.nan), "missing"),
        (lambda _: np.where(TIME < 2500, NOISE, 0.25), "stuck"),
        (lambda _: np.where(TIME < 2500, NOISE, -9999), "stuck"),
        (lambda x: 32 - 1.8 * x[:, 2], "duplicate"),
        (lambda _: np.sin(TIME / 7), "noiseless"),
        (lambda _: np.where(TIME % 97, NOISE, 1e300), None),
        (lambda _: np.where(TIME < 10, -1.7e308, NOISE), None),
        (lambda _: np.where(TIME < 1500, 0, NOISE), None),
        (lambda _: np.where(TIME % 10, np.nan, NOISE), None),
        (lambda _: NOISE * 1e-200, None),
        (lambda _: NOISE * 1e200, None),
    ],
)
def test_a_bad_channel_beside_a_chain(make, condition, memory):
    x = chain(np.random.default_rng(1), LENGTH)[0]
    graph = graph_of(np.column_stack([x, make(x)]), memory)
    assert labels(graph) == CHAIN
    assert [(note.channel, note.condition) for note in graph.notes] == [("ch7", condition)] * bool(condition)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300, -9999, 0])
@pytest.mark.parametrize("memory", [0, None])
def test_links_are_back_after_an_outage_of_a_linked_channel(value, memory):
    x = chain(np.random.default_rng(2), 9000)[0]
    x[3000:4500, 2] = value
    found = labels(graph_of(x, memory))
    assert found >= CHAIN
    assert found - CHAIN <= ({"ch2 -> ch4"} if memory == 0 else set())  # While ch3 was away, ch2 stood in for it.


def test_random_bits_do_not_poison_the_state():
    rng = np.random.default_rng(3)
    x = chain(rng, 30_000)[0]
    x[:300] = rng.integers(0, 2**63, (300, 6)).view(np.float64)
    x[3000:4000] = rng.integers(0, 2**63, (1000, 6)).view(np.float64)
    assert labels(graph_of(x)) == CHAIN


def test_garbage_that_lasts_two_samples_is_not_believed():
    x = chain(np.random.default_rng(7), LENGTH)[0]
    x[2000:2002, 2], x[3000:3003, 2] = 1e100, -1e50
    assert labels(graph_of(x, memory=0)) == CHAIN


def test_a_frequent_failure_code_is_no_signal():
    rng = np.random.default_rng(6)
    x = chain(rng, LENGTH)[0]
    x[rng.random(x.shape) < 0.08] = -127
    assert labels(graph_of(x)) == CHAIN


def test_a_third_of_the_values_missing():
    rng = np.random.default_rng(4)
    x = chain(rng, LENGTH)[0]
    x[rng.random(x.shape) < 0.3] = np.nan
    assert labels(graph_of(x, memory=0)) == CHAIN


@pytest.mark.parametrize("length", [0, 1, 100, 191])
def test_too_little_data_is_not_a_finding(length):
    graph = graph_of(chain(np.random.default_rng(0))[0][:length])
    assert (graph.ready, graph.links, graph.samples) == (False, (), length)
    assert "Not enough data" in str(graph)


def test_nothing_usable_is_not_a_finding():
    graph = graph_of(np.column_stack([np.ones(LENGTH), np.full(LENGTH, np.nan), NOISE]))
    assert not graph.ready
    assert [note.condition for note in graph.notes] == ["constant", "missing"]
