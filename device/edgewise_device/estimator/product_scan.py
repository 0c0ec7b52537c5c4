"""Which products each node tries when: a few at a time in the steady stream, and many in a search."""

import functools
import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.history import History
from edgewise_device.estimator.nodes import LAGGED, Nodes, terms_of
from edgewise_device.estimator.products import SIGN, SMALL, Words, best_partners, pack_inputs
from edgewise_device.estimator.regression import surprise
from edgewise_device.estimator.terms import Shape, Term, paired
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

WORDS = 16  # The screen reads this many times 64 samples.
GLANCE, THOROUGH = 12_000, 200_000  # Products in one scan.
WORD_COST = 4  # In the multiply-adds that searches are paid in.


class ProductScan:
    """The products form a triangle, one row for each input, with short lags first. Each node has its place in it."""

    def __init__(self, history: History, nodes: Nodes, begin: int, end: int) -> None:
        self._history, self._nodes, self._end = history, nodes, end
        self._words = min(WORDS, (end - begin) // 64)

    def glance(self, first: int, last: int, needed: float) -> Flags:
        """For nodes `first:last`, whether their next few rows hold a product with this surprise."""
        return _glance(self._history.errors, self._nodes, self._bits, first, last, self._end, needed)

    def nominees(self, node: int, thorough: bool) -> list[Term]:
        """The likeliest products of any two inputs, and the likeliest gates on the inputs in use."""
        state, channels = self._nodes.state[node], len(self._nodes.state)
        total = self._bits.shape[2]
        rows = _rows(int(state["next_row"]), THOROUGH, total) if thorough else _rows(0, GLANCE, total)
        if thorough:
            state["next_row"] = (rows[-1] + 1) % total
        state["credit"] -= WORD_COST * self._words * rows.sum()
        used = {
            one
            for term in terms_of(self._nodes, node)
            if term.shape not in (Shape.OWN, Shape.SLOW)
            for one in term.inputs
        }
        used_rows = np.array(sorted((lag - 1) * channels + channel for channel, lag in used if lag))
        terms = []
        for shape, inputs, plane, most, floor in (
            (Shape.PRODUCT, rows, SIGN, 4, 9),
            (Shape.PRODUCT, used_rows, SIGN, 2, 9),
            (Shape.SURFACE, used_rows, SMALL, 1, 14),
        ):
            partners, scores = self._partners(node, inputs, plane, inputs is rows)
            for best in np.argsort(-scores)[:most]:
                if scores[best] > floor:
                    one, other = (divmod(int(number), channels) for number in (inputs[best], partners[best]))
                    terms.append(paired(shape, (one[1], one[0] + 1), (other[1], other[0] + 1)))
        return terms

    @functools.cached_property
    def _bits(self) -> Words:
        return pack_inputs(self._history.streams, self._nodes.max_lag, self._end, self._words)

    def _partners(self, node: int, rows: Ints, plane: int, earlier: bool) -> tuple[Ints, Floats]:
        errors, allowed = self._history.errors[node, : self._end], self._nodes.allowed[node, LAGGED]
        return best_partners(errors, self._bits, plane, rows, earlier, allowed)


@kernel
def _glance(errors: Singles, nodes: Nodes, bits: Words, first: int, last: int, end: int, needed: float) -> Flags:
    """A node that sees something, and can pay for a search, keeps its place, so that the search starts there."""
    seen = np.empty(last - first, np.bool_)
    for node in range(first, last):
        state = nodes.state[node]
        rows = _rows(state["next_row"], GLANCE, bits.shape[2])
        top = 0.0
        for score in best_partners(errors[node, :end], bits, SIGN, rows, True, nodes.allowed[node, LAGGED])[1]:
            top = max(top, score)
        seen[node - first] = surprise(top, 1) > needed and state["credit"] > 0
        if not seen[node - first]:
            state["next_row"] = (rows[-1] + 1) % bits.shape[2]
    return seen


@kernel
def _rows(first: int, products: int, total: int) -> Ints:
    """The rows from `first` on that hold about so many products, or all rows if they hold fewer."""
    first *= total * total > 2 * products
    rows = np.empty(min(int(math.sqrt(first * first + 2 * products)) + 1, total) - first, np.int64)
    for index in range(len(rows)):
        rows[index] = first + index
    return rows
