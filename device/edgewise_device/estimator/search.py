"""The structure search of one node: nominate terms, try them on the recent past, and relearn with the best."""

import numpy as np

from edgewise_device.estimator.conditioning import slow_channels
from edgewise_device.estimator.fit import refit
from edgewise_device.estimator.learning import learn
from edgewise_device.estimator.nodes import Nodes, clear_sums, install, lay_out, terms_of
from edgewise_device.estimator.nomination import nominate
from edgewise_device.estimator.product_scan import ProductScan
from edgewise_device.estimator.regression import RIDGE
from edgewise_device.estimator.screen import screen_scores
from edgewise_device.estimator.selection import Selection
from edgewise_device.estimator.stream import Stream
from edgewise_device.estimator.sums import predict, window_products
from edgewise_device.estimator.terms import Shape, Term
from edgewise_device.estimator.thresholds import Thresholds
from edgewise_shared.arrays import Flags, Floats

MAX_ROUNDS = 5
ROUND_COST = 8e6  # The fixed cost of a round, in the multiply-adds that searches are paid in.
HELD_SAMPLES = 600
SCREEN_RISE = 1.3  # The factor by which the screen must pass what it showed after a search, to call for another.


def held_nodes(nodes: Nodes, forgetting: float) -> Flags:
    """The nodes that have restarted and are still too short of samples to judge the links that they had."""
    held: Flags = (nodes.state["start"] > 0) & (nodes.state["count"] < min(HELD_SAMPLES, 0.6 / (forgetting + 1e-12)))
    return held


class Search:
    """The searches at one moment. Each writes only to its own node, so they may run side by side."""

    def __init__(self, stream: Stream, nodes: Nodes, limits: Thresholds) -> None:
        self._stream, self._nodes, self.limits = stream, nodes, limits
        self._origin, self._most_samples = int(stream.now["origin"]), float(stream.window)
        self.begin, self.end = stream.window_begin(), stream.position("learned")
        self.products = ProductScan(stream.history, nodes, self.begin, self.end)

    def run(self, node: int) -> None:
        state = self._nodes.state[node]
        state["fruitless"] += 1
        for turn in range(MAX_ROUNDS):
            products = self.products.nominees(node, thorough=turn == 0)
            if not self._try(node, products, turn + (self._origin + self.end) // 128) or state["credit"] < 0:
                break
        state["screen_bar"] = SCREEN_RISE * (state["screen_top"] + 1)

    def relearn(self, node: int) -> None:
        """Rebuild the node's errors, weights and sums from the history, starting from its present filter."""
        stream, nodes, begin = self._stream, self._nodes, self._begin(node)
        clear_sums(nodes, node)
        predict(stream.history, nodes, node, begin, self.end)
        learn(stream.history, nodes, stream.conditioner.atoms, node, node + 1, begin, self.end, stream.forgetting, -1)
        refit(nodes, node, self._most_samples)
        weights = stream.history.weights[node, begin : self.end].copy()
        predict(stream.history, nodes, node, begin, self.end)
        stream.history.weights[node, begin : self.end] = weights

    def _begin(self, node: int) -> int:
        return max(self.begin, int(self._nodes.state[node]["start"]) - self._origin)

    def _try(self, node: int, products: list[Term], turn: int) -> bool:
        """One round. Returns whether another may find more."""
        nodes, state, begin = self._nodes, self._nodes.state[node], self._begin(node)
        present, slow = terms_of(nodes, node), slow_channels(self._stream.conditioner)
        terms = present + nominate(nodes, node, present, screen_scores(nodes, node), products, slow, turn)
        columns, starts = lay_out(terms)
        sums, samples = window_products(self._stream.history, node, columns, begin, self.end, self._stream.forgetting)
        state["credit"] -= ROUND_COST + (self.end - begin) * len(columns) ** 2 / 2
        if samples < 32:
            return False
        remembers_more = self._stream.outlasted() and state["start"] < self._origin + self.begin
        if remembers_more:
            size = state["columns"]
            sums = _extended(_symmetric(nodes.sums[node, :size, :size]), _symmetric(sums))
        selection = Selection(terms, starts, sums, min(samples, self._most_samples), self.limits, self._stay(node))
        chosen = selection.choose(len(present))
        state["full"] = selection.full
        if chosen == list(range(len(present))):
            return False
        changed = {terms[index].shape for index in set(chosen) ^ set(range(len(present)))}
        if changed - {Shape.OWN, Shape.SLOW}:
            state["fruitless"] = 0
        kept = np.concatenate([np.arange(starts[index], starts[index + 1]) for index in chosen])
        counts = {name: state[name] for name in ("count", "count_squares", "moves")}
        scatter = {link: row.copy() for link, row in _scatter_by_link(nodes, node).items()}
        install(nodes, node, [terms[index] for index in chosen])
        sums = nodes.sums[node, : len(kept), : len(kept)] = sums[np.ix_(kept, kept)]
        refit(nodes, node, self._most_samples)
        self.relearn(node)
        state["credit"] -= (self.end - begin) * (len(kept) ** 2 / 2 + nodes.screen[node].size / 2)
        if remembers_more:
            nodes.sums[node, : len(kept), : len(kept)] = sums
            for name, count in counts.items():
                state[name] = count
            # A coincidence from before the history is still in the sums, so what discounts it has to stay too.
            for link, row in _scatter_by_link(nodes, node).items():
                row += scatter.get(link, 0)
            refit(nodes, node, self._most_samples)
        screen_scores(nodes, node)
        return chosen[-1] >= len(present) and bool(changed - {Shape.SLOW})

    def _stay(self, node: int) -> dict[tuple[int, int], float]:
        linked = [(kind, source) for kind, source in np.argwhere(self._nodes.pairs["linked"][node]).tolist()]
        return dict.fromkeys(
            linked, 0 if held_nodes(self._nodes, self._stream.forgetting)[node] else self.limits.vanish
        )


def _scatter_by_link(nodes: Nodes, node: int) -> dict[tuple[int, int], Floats]:
    slots = nodes.slots[node, : nodes.state[node]["slots"]].tolist()
    return {(source, kind): nodes.scatter[node, slot] for slot, (source, kind, *_) in enumerate(slots)}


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
