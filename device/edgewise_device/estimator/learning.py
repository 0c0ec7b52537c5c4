"""The steady work on new samples: errors for every node, then its running sums and a watch on each of its links."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.derivatives import add_derivatives
from edgewise_device.estimator.history import ERROR, STREAMS, History
from edgewise_device.estimator.nodes import INSTANT, LAGGED, MAX_COLUMNS, Nodes
from edgewise_device.estimator.scatter import add_scatter
from edgewise_device.estimator.screen import add_screen
from edgewise_device.estimator.silence import turns
from edgewise_device.estimator.sums import CHUNK, add_products, count_used, predict, weigh
from edgewise_device.estimator.terms import CONSTANT
from edgewise_shared.arrays import Floats

STEP = 16
"""Samples are predicted in steps of exactly this many, so that rounding cannot depend on how they arrived."""


@kernel
def predict_steps(history: History, nodes: Nodes, begin: int, end: int) -> None:
    for node in range(len(nodes.state)):
        for start in range(begin, end, STEP):
            predict(history, nodes, node, start, start + STEP)
        for at in range(begin, end):
            history.streams[node * STREAMS + ERROR, at] = history.errors[node, at]


@kernel
def learn(
    history: History,
    nodes: Nodes,
    atoms: Floats,
    first: int,
    last: int,
    begin: int,
    end: int,
    forgetting: float,
    sample: int,
) -> bool:
    """Take predicted samples into the sums of nodes `first:last`. `sample` numbers the first; -1 if they are old.

    Returns whether a link fell silent or came back.
    """
    design, turned = np.empty((MAX_COLUMNS + 1, CHUNK)), False
    for node in range(first, last):
        state = nodes.state[node]
        weigh(history, nodes, node, begin, end)
        for start in range(begin, end, CHUNK):
            stop = min(start + CHUNK, end)
            keep, weights = math.exp(-forgetting * (stop - start)), history.weights[node, start:stop]
            add_products(
                history.streams, nodes.columns[node, : state["columns"]], weights, start, keep, nodes.sums[node], design
            )
            add_screen(history, nodes, node, start, stop, keep)
            add_derivatives(history, nodes, atoms, node, start, stop, keep)
            used = count_used(weights)
            state["count"] = keep * state["count"] + used
            state["count_squares"] = keep * keep * state["count_squares"] + used
            moves = 0
            for at in range(start, stop):
                moves += (history.weights[node, at] > 0) & (history.raw[node, at] != history.raw[node, at - 1])
            state["moves"] = keep * state["moves"] + moves
            turned |= _watch_links(
                nodes, node, design, stop - start, keep, sample + start - begin if sample >= 0 else -1
            )
    return turned


@kernel
def _watch_links(nodes: Nodes, node: int, design: Floats, count: int, keep: float, sample: int) -> bool:
    """Compare, sample by sample, the fit without each link to the fit with it."""
    state = nodes.state[node]
    errors, reduced, turned = np.empty((2, count)), np.empty(count), False
    for kind in (LAGGED, INSTANT):
        _combine(nodes.filters[node, kind, : state["columns"]], design, errors[kind])
    for slot in range(state["slots"]):
        details = nodes.slots[node, slot]
        pair, whole = nodes.pairs[node, details["kind"], details["source"]], errors[details["kind"]]
        _combine(nodes.reduced_filters[node, slot, : state["columns"]], design, reduced)
        add_scatter(nodes.scatter[node, slot], reduced, whole, keep)
        if pair["linked"] and sample >= 0 and turns(pair, reduced, whole, design[CONSTANT], sample):
            turned = True
            if pair["silent"] and state["restart_from"] == 0:
                state["restart_from"] = pair["doubt_since"]
    return turned


@kernel
def _combine(coefficients: Floats, design: Floats, out: Floats) -> None:
    for at in range(len(out)):
        out[at] = 0
    for column in range(len(coefficients)):
        coefficient = coefficients[column]
        if coefficient != 0:
            for at in range(len(out)):
                out[at] += coefficient * design[column, at]
