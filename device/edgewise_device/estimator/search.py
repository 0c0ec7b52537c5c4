"""The structure search of one node: nominate terms, try them on the recent past, and relearn with the best."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from edgewise_device.estimator.fit import refit
from edgewise_device.estimator.history import History
from edgewise_device.estimator.learning import learn
from edgewise_device.estimator.nodes import LAGGED, Nodes, install, lay_out, terms_of
from edgewise_device.estimator.nomination import nominate
from edgewise_device.estimator.regression import RIDGE, surprise
from edgewise_device.estimator.screen import Words, best_partners, pack_inputs, screen_scores
from edgewise_device.estimator.selection import Selection
from edgewise_device.estimator.sums import predict, window_products
from edgewise_device.estimator.terms import Shape, Term, paired
from edgewise_device.estimator.thresholds import Thresholds
from edgewise_shared.arrays import Floats, Ints

MAX_ROUNDS = 5
ROUND_COST = 8e6  # The fixed cost of a round, in the multiply-adds that searches are paid in.
PRODUCT_WORDS = 16  # The screen for products reads this many times 64 samples.
PRODUCTS_PER_SEARCH = 200_000
PRODUCTS_PER_SCAN = 12_000
HELD_SAMPLES = 600
"""Until a restarted node has this many samples, the links that it had are not judged."""


@dataclass
class Search:
    """The searches at one moment. Each writes only to its own node, so they may run side by side."""

    history: History
    nodes: Nodes
    atoms: Floats
    limits: Thresholds
    origin: int
    begin: int
    end: int
    forgetting: float
    most_samples: float
    outlasts_window: bool
    """Whether the sums remember samples that the history no longer holds."""

    def run(self, node: int) -> None:
        state = self.nodes.state[node]
        products = self._products(node, PRODUCTS_PER_SEARCH)
        for turn in range(MAX_ROUNDS):
            if not self._try(node, products, turn + (self.origin + self.end) // 128) or state["credit"] < 0:
                break
            products = self._products(node, PRODUCTS_PER_SCAN, first_row=0)
        state["screen_bar"] = state["screen_top"]

    def sees_product(self, node: int) -> bool:
        """Scan the next few products. The scan stays on a likely one, so that a search starts there."""
        state = self.nodes.state[node]
        first_row = state["next_pair"]
        _, _, scores = self._scan(node, PRODUCTS_PER_SCAN, int(first_row))
        if surprise(scores.max(initial=0.0), 1) < self.limits.enter + self.limits.pairing / 2:
            return False
        if state["credit"] > 0:
            state["next_pair"] = first_row
        return True

    def relearn(self, node: int) -> None:
        """Rebuild the node's errors, weights and sums from the history, under its present filter."""
        nodes, state, begin = self.nodes, self.nodes.state[node], self._begin(node)
        for name in ("count", "count_squares", "derivative_count", "usual_variance"):
            state[name] = 0
        for sums in (nodes.sums, nodes.derivative_gram[:, : state["slots"]], nodes.screen, nodes.screen_totals):
            sums[node] = 0
        predict(self.history, nodes, node, begin, self.end)
        learn(self.history, nodes, self.atoms, node, node + 1, begin, self.end, self.forgetting, -1)
        refit(nodes, node, self.most_samples)
        predict_weights = self.history.weights[node, begin : self.end].copy()
        predict(self.history, nodes, node, begin, self.end)
        self.history.weights[node, begin : self.end] = predict_weights

    def _begin(self, node: int) -> int:
        return max(self.begin, int(self.nodes.state[node]["start"]) - self.origin)

    def _try(self, node: int, products: list[Term], turn: int) -> bool:
        """One round. Returns whether another may find more."""
        nodes, state, begin = self.nodes, self.nodes.state[node], self._begin(node)
        present = terms_of(nodes, node)
        terms = present + nominate(nodes, node, present, screen_scores(nodes, node), products, turn)
        columns, starts = lay_out(terms)
        sums, samples = window_products(self.history, node, columns, begin, self.end, self.forgetting)
        state["credit"] -= ROUND_COST + (self.end - begin) * len(columns) ** 2 / 2
        if samples < 32:
            return False
        remembers_more = self.outlasts_window and state["start"] < self.origin + self.begin
        if remembers_more:
            size = state["columns"]
            sums = _extended(_symmetric(nodes.sums[node, :size, :size]), _symmetric(sums))
        selection = Selection(terms, starts, sums, min(samples, self.most_samples), self.limits, self._stay(node))
        chosen = selection.choose(len(present))
        state["full"] = selection.full
        if chosen == list(range(len(present))):
            return False
        kept = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in chosen])
        install(nodes, node, [terms[index] for index in chosen])
        sums = nodes.sums[node, : len(kept), : len(kept)] = sums[np.ix_(kept, kept)]
        refit(nodes, node, self.most_samples)
        self.relearn(node)
        state["credit"] -= (self.end - begin) * (len(kept) ** 2 / 2 + nodes.screen[node].size / 2)
        if remembers_more:
            share = sums[1, 1] / (nodes.sums[node, 1, 1] + 1e-300)
            nodes.sums[node, : len(kept), : len(kept)] = sums
            state["count"] *= share
            state["count_squares"] *= share
            refit(nodes, node, self.most_samples)
        screen_scores(nodes, node)
        return chosen[-1] >= len(present)

    def _stay(self, node: int) -> dict[tuple[int, int], float]:
        state, pairs = self.nodes.state[node], self.nodes.pairs[node]
        held = state["start"] > 0 and state["count"] < min(HELD_SAMPLES, 0.6 / (self.forgetting + 1e-12))
        linked = [(kind, source) for kind, source in np.argwhere(pairs["linked"]).tolist()]
        return dict.fromkeys(linked, 0 if held else self.limits.vanish)

    @functools.cached_property
    def _bits(self) -> Words:
        words = min(PRODUCT_WORDS, (self.end - self.begin) // 64)
        return pack_inputs(self.history.streams, self.nodes.screen.shape[3] - 3, self.end, words)

    def _scan(self, node: int, budget: int, first_row: int) -> tuple[Ints, Ints, Floats]:
        """Try about `budget` products, from `first_row` of their triangle on. Short lags come first in it."""
        signs, state = self._bits[0], self.nodes.state[node]
        last_row = min(math.isqrt(first_row**2 + 2 * budget) + 1, len(signs))
        rows = np.arange(first_row, last_row)
        if first_row * first_row < 2 * budget and last_row == len(signs):
            rows = np.arange(last_row)
        state["next_pair"] = last_row % len(signs)
        return rows, *self._partners(node, rows, plane=0, earlier=True)

    def _partners(self, node: int, rows: Ints, plane: int, earlier: bool) -> tuple[Ints, Floats]:
        allowed = self.nodes.allowed[node, LAGGED]
        by_row = np.resize(allowed, self._bits.shape[1])
        return best_partners(
            self.history.errors[node, : self.end], self._bits[0], self._bits[plane], rows, earlier, by_row
        )

    def _products(self, node: int, budget: int, first_row: int | None = None) -> list[Term]:
        """The likeliest products of any two inputs, and the likeliest gates on the inputs in use."""
        state, channels = self.nodes.state[node], len(self.nodes.state)
        if first_row is None:
            first_row = 0 if self._bits.shape[1] ** 2 <= 2 * budget else int(state["next_pair"])
        resume = state["next_pair"]
        rows, partners, scores = self._scan(node, budget, first_row)
        if budget == PRODUCTS_PER_SCAN:
            state["next_pair"] = resume
        state["credit"] -= 8 * self._bits.shape[2] * rows.sum()
        found = [(Shape.PRODUCT, rows[i], partners[i]) for i in np.argsort(-scores)[:4] if scores[i] > 9]
        inputs = {one for term in terms_of(self.nodes, node) if term.shape != Shape.OWN for one in term.inputs}
        rows = np.array(sorted((lag - 1) * channels + channel for channel, lag in inputs if lag))
        for plane, shape, floor in ((0, Shape.PRODUCT, 9), (1, Shape.SURFACE, 14)):
            partners, scores = self._partners(node, rows, plane, earlier=False)
            found += [(shape, rows[i], partners[i]) for i in np.argsort(-scores)[: 2 - plane] if scores[i] > floor]
        return [
            paired(shape, *((int(row) % channels, int(row) // channels + 1) for row in two)) for shape, *two in found
        ]


def _symmetric(lower: Floats) -> Floats:
    return np.tril(lower) + np.tril(lower, -1).T


def _extended(whole: Floats, recent: Floats) -> Floats:
    """Sums over the whole past for more columns than `whole` has, as the `recent` sums relate them to its own.

    This is the maximum-likelihood estimate when the further columns were observed in the recent part only.
    """
    size = len(whole)
    known, mixed = recent[:size, :size], recent[:size, size:]
    slopes = np.linalg.solve(known + np.diag(RIDGE * known.diagonal() + 1e-200), mixed)
    unexplained = (recent[size:, size:] - mixed.T @ slopes) * whole[1, 1] / recent[1, 1]
    return np.block([[whole, whole @ slopes], [slopes.T @ whole, slopes.T @ whole @ slopes + unexplained]])
