"""Which terms are worth a proper trial in a node's model."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from edgewise_device.estimator.nodes import LAGGED, Nodes
from edgewise_device.estimator.terms import OWN_LAGS, Input, Shape, Term, columns_of, paired
from edgewise_shared.arrays import Flags, Floats

TRIAL_COLUMNS = 96
SCREEN_FLOOR = 7.0  # The squared z-score below which the screen nominates nothing.
LAGGED_NOMINEES = 5
INSTANT_NOMINEES = 3


def nominate(
    nodes: Nodes, node: int, terms: list[Term], screen: Floats, products: Iterable[Term], slow: Flags, turn: int
) -> list[Term]:
    """New terms, the likeliest first, up to a fixed number of columns. `turn` rotates what does not always fit.

    `slow` marks the channels with much slow movement.
    """
    refinements = list(dict.fromkeys(t for t in _refinements(nodes, node, terms, slow) if t not in terms))
    if refinements:
        pivot = turn * 17 % len(refinements)
        refinements = refinements[pivot:] + refinements[:pivot]
    known, nominees, room = set(terms), [], TRIAL_COLUMNS
    likeliest = _own_past(node, terms), products, _screened(node, screen), _rate_laws(nodes, node, screen, slow)
    for term in itertools.chain(*likeliest, refinements):
        if term not in known and len(columns_of(term)) <= room:
            known.add(term)
            nominees.append(term)
            room -= len(columns_of(term))
    inputs = [one for term in known for one in term.inputs if one[0] != node]
    retests = {
        Term(Shape.SLOW, channel, 1) if lag else Term(Shape.LINE, channel, 0)
        for channel, lag in inputs
        if slow[channel] or not lag
    }
    return nominees + sorted(retests - known)


def _own_past(node: int, terms: list[Term]) -> Iterator[Term]:
    """Up to two blocks beyond the longest in use."""
    longest = max((term.lag for term in terms if term.shape == Shape.OWN), default=0)
    beyond = [lag for lag in OWN_LAGS if lag > longest][2:]
    return (Term(Shape.OWN, node, lag) for lag in OWN_LAGS if lag not in beyond)


def _screened(node: int, screen: Floats) -> Iterator[Term]:
    best_lags = screen[:, 1:].argmax(axis=1) + 1
    best = screen[np.arange(len(screen)), best_lags]
    for channel in np.argsort(-best)[:LAGGED_NOMINEES].tolist():
        if best[channel] > SCREEN_FLOOR:
            lag = int(best_lags[channel])
            yield from _single(node, channel, lag)
            if lag > 1 and screen[channel, lag - 1] > best[channel] / 2:
                yield from _single(node, channel, lag - 1)
    for channel in np.argsort(-screen[:, 0])[:INSTANT_NOMINEES].tolist():
        if screen[channel, 0] > SCREEN_FLOOR:
            yield from (Term(Shape.ERROR, channel, 0), Term(Shape.CURVE, channel, 0))


def _rate_laws(nodes: Nodes, node: int, screen: Floats, slow: Flags) -> Iterator[Term]:
    """Terms such as dz/dt = x y among smooth channels. The target's own past hides them from the screens."""
    if slow[node]:
        promise = nodes.pairs[node, LAGGED]["score"] + screen[:, 1:].max(axis=1)
        promise *= slow & nodes.allowed[node, LAGGED]
        others = [channel for channel in np.argsort(-promise)[:4].tolist() if promise[channel] and channel != node][:3]
        yield from (Term(Shape.VALUE, channel, 1) for channel in others)
        for one, other in itertools.combinations([node, *others], 2):
            yield paired(Shape.BILINEAR, (one, 1), (other, 1))


def _single(node: int, channel: int, lag: int) -> list[Term]:
    shapes = (Shape.CURVE,) if channel == node else (Shape.LINE, Shape.SLOPE, Shape.CURVE)
    return [Term(shape, channel, lag) for shape in shapes]


def _refinements(nodes: Nodes, node: int, terms: list[Term], slow: Flags) -> Iterator[Term]:
    """More detail for the inputs in use, their neighbours in time, and their interactions."""
    inputs: dict[Input, None] = {}
    for term in terms:
        if term.shape == Shape.CURVE:
            yield term._replace(shape=Shape.DETAIL)
        elif term.shape == Shape.PRODUCT:
            yield term._replace(shape=Shape.SURFACE)
        if term.other_channel >= 0:
            yield term._replace(shape=Shape.BILINEAR)
            if slow[term.channel] and slow[term.other_channel] and term.channel != term.other_channel:
                # Between smooth channels any lags fit nearly as well, so the first found are seldom right.
                for lag in {1, max(min(term.lag, term.other_lag) - 1, 1)}:
                    yield term._replace(shape=Shape.BILINEAR, lag=lag, other_lag=lag)
        if term.lag == 0:
            yield from (Term(Shape.ERROR, term.channel, 0), Term(Shape.CURVE, term.channel, 0))
        elif term.shape not in (Shape.OWN, Shape.SLOW):
            inputs.update(dict.fromkeys(term.inputs))
    for channel, lag in inputs:
        yield from _single(node, channel, lag)
        if channel != node:
            yield from (Term(Shape.LINE, channel, near) for near in (lag - 1, lag + 1) if 1 <= near <= nodes.max_lag)
            if slow[channel]:
                yield from (Term(Shape.VALUE, channel, near) for near in {1, lag})
    gains = nodes.pairs[node, LAGGED]["gain"].tolist()
    strongest = sorted((one for one in inputs if one[0] != node), key=lambda one: -gains[one[0]])[:6]
    for one, other in itertools.combinations([*strongest, (node, 1)], 2):
        yield paired(Shape.PRODUCT, one, other)
    for one, other in itertools.combinations([*strongest[:2], (node, 1)], 2):
        if one[0] != other[0]:
            yield paired(Shape.SURFACE, one, other)
