"""The steady work on new samples: errors for every node, then its running sums and a watch on each of its links."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.derivatives import add_derivatives
from edgewise_device.estimator.history import ERROR, STREAMS, History
from edgewise_device.estimator.nodes import MAX_COLUMNS, Nodes
from edgewise_device.estimator.screen import add_screen
from edgewise_device.estimator.sums import CHUNK, add_products, count_used, predict, weigh
from edgewise_shared.arrays import Floats

STEP = 16
"""Samples are predicted in steps of exactly this many, so that rounding cannot depend on how they arrived."""
DOUBT_LIMIT = 13.0
"""The log likelihood ratio at which a link is held to have fallen silent, or to be back."""


@kernel
def predict_steps(history: History, nodes: Nodes, first: int, last: int, begin: int, end: int) -> None:
    for node in range(first, last):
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
) -> None:
    """Take predicted samples into the sums of nodes `first:last`. `sample` numbers the first, or is -1 if they are not new."""
    design = np.empty((MAX_COLUMNS + 1, CHUNK))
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
            if sample >= 0:
                _watch_links(nodes, node, design, stop - start, sample + start - begin)


@kernel
def _watch_links(nodes: Nodes, node: int, design: Floats, count: int, sample: int) -> None:
    """Page's CUSUM of the fit without each link against the fit with it. It sees a loss long before the sums forget."""
    state = nodes.state[node]
    whole, reduced = np.empty(count), np.empty(count)
    for slot in range(state["slots"]):
        kind = nodes.slots[node, slot]["kind"]
        pair = nodes.pairs[node, kind, nodes.slots[node, slot]["source"]]
        if not pair["linked"]:
            continue
        for at in range(count):
            whole[at] = reduced[at] = 0
        for column in range(state["columns"]):
            one, other = nodes.filters[node, kind, column], nodes.reduced_filters[node, slot, column]
            for at in range(count):
                whole[at] += one * design[column, at]
                reduced[at] += other * design[column, at]
        doubt = float(pair["doubt"])
        for at in range(count):
            if doubt == 0 and not pair["silent"]:
                pair["doubt_since"] = sample + at
            ratio = min(max((whole[at] ** 2 - reduced[at] ** 2) / 2, -3.0), 3.0)
            doubt = max(doubt + (-ratio if pair["silent"] else ratio), 0.0)
            if doubt > DOUBT_LIMIT:
                doubt, pair["silent"] = 0.0, not pair["silent"]
        pair["doubt"] = doubt
