"""The periodic review of all models: what is refitted, restarted and searched, and when.

A node is searched when its screen or its error has moved, and otherwise at growing intervals. Searches are paid from a
credit that grows with each sample, which bounds their share of the time on any input.
"""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.fit import refit
from edgewise_device.estimator.history import ERROR, STREAMS
from edgewise_device.estimator.nodes import Nodes, install, terms_of
from edgewise_device.estimator.screen import screen_scores
from edgewise_device.estimator.search import SCREEN_RISE, Search
from edgewise_device.estimator.stream import Stream
from edgewise_device.estimator.terms import Shape, Term
from edgewise_device.estimator.thresholds import Thresholds
from edgewise_device.estimator.workers import Workers

FRESH_STARTS = (128, 256, 512, 1024)
"""At these sample counts all channels are conditioned afresh, with the better knowledge of their range."""
SETTLED = 2048  # Up to here every tick has a review.
REVIEW_SAMPLES = 256
GLANCE_SAMPLES = 512
SURVEY_INTERVALS = (1024, 8192)  # While there are cycles to follow or faded channels; otherwise.
FADED = 0.25  # A scale, in the channel's unit, below which the unit may be out of date. It is 0 if left out.
SEARCH_INTERVAL = 4096  # It doubles with each search that finds nothing, three times at most.
RESTART_SAMPLES = 256  # After a change, a node restarts once it has this many samples from after it.
NOISIER = (1.15, 3.0)  # The lasting growth of an error variance that calls for a search; for a restart.
CREDIT_PER_SAMPLE = (25e3, 1e6)  # Multiply-adds for searching: for each node, and at least for all together.
CREDIT_SAMPLES = 8192  # How many samples' credit a node starts with and can save up.


class Reviewer:
    def __init__(self, stream: Stream, nodes: Nodes, workers: Workers) -> None:
        self._stream, self._nodes, self._workers = stream, nodes, workers
        self._income = max(CREDIT_PER_SAMPLE[0], CREDIT_PER_SAMPLE[1] / len(nodes.state))
        nodes.state["credit"] = self._income * CREDIT_SAMPLES

    def look_into(self, node: int, sample: int) -> None:
        """Something happened to a channel: search and survey once there are samples from after it."""
        state, clock = self._nodes.state[node], self._stream.now
        state["next_search"] = min(state["next_search"], sample + RESTART_SAMPLES)
        clock["next_survey"] = min(
            clock["next_survey"], max(sample + RESTART_SAMPLES, clock["surveyed"] + 2 * RESTART_SAMPLES)
        )

    def review(self, limits: Thresholds) -> None:
        stream, now = self._stream, int(self._stream.now["learned"])
        income, most = self._income * REVIEW_SAMPLES * (now > SETTLED), self._income * CREDIT_SAMPLES
        if now not in FRESH_STARTS:
            self._workers.by_share(
                lambda first, last: _refit_all(self._nodes, first, last, float(stream.window), income, most)
            )
        search = Search(stream, self._nodes, limits)
        if now in FRESH_STARTS or now >= stream.now["next_survey"] > FRESH_STARTS[-1]:
            self._resurvey(search, now)
        if now >= SETTLED and now % GLANCE_SAMPLES == 0:
            self._note_noisier(search, now)
        if stream.forgetting:
            self._restart_changed(search, now)
        self._search_due(search, now)

    def _resurvey(self, search: Search, now: int) -> None:
        stream, nodes, state = self._stream, self._nodes, self._nodes.state
        stale, trackers = stream.resurvey(everything=now in FRESH_STARTS), stream.conditioner.trackers
        restless = now < 2 * SETTLED or stream.conditioner.frequencies.any() or trackers["scale"].min() < FADED
        stream.now["surveyed"], stream.now["next_survey"] = now, now + SURVEY_INTERVALS[not restless]
        state["sparse"] = trackers["missing_share"] > 0.5
        if now == FRESH_STARTS[0]:
            for node in range(len(state)):
                install(nodes, node, [Term(Shape.BASE, node, 1)])
        if stale.any():
            users = [n for n in range(len(state)) if any(stale[c] for t in terms_of(nodes, n) for c, _ in t.inputs)]
            nodes.filters[users] = 0
            nodes.filters[users, :, 0] = 1
            nodes.pairs["usual_strength"][users] = 0
            self._relearn(search, users, now)

    def _note_noisier(self, search: Search, now: int) -> None:
        """A sample's weight is the inverse of the local error variance, so recent weights show if the errors grew."""
        state, weights = self._nodes.state, self._stream.history.weights[:, search.end - GLANCE_SAMPLES : search.end]
        used = (weights > 0).sum(axis=1)
        growth = (
            (used > RESTART_SAMPLES) * self._nodes.sums[:, 1, 1] * used / (weights.sum(axis=1) * state["count"] + 1e-30)
        )
        state["next_search"][growth > NOISIER[0]] = now
        state["restart_from"][(growth > NOISIER[1]) & (state["restart_from"] == 0)] = now - GLANCE_SAMPLES

    def _restart_changed(self, search: Search, now: int) -> None:
        """Make a node forget what came before a link of its fell silent, or before its error rose for good."""
        state, pairs = self._nodes.state, self._nodes.pairs
        since = state["restart_from"]
        if since.any():
            due = np.flatnonzero((since > 0) & (since + RESTART_SAMPLES <= now))
            state["start"][due] = np.maximum(state["start"][due], since[due])
            since[due] = 0
            pairs["linked"][due] &= ~pairs["silent"][due]
            pairs["silent"][due] = False
            self._relearn(search, due.tolist(), now)

    def _relearn(self, search: Search, nodes: list[int], now: int) -> None:
        for _ in range(2):  # The first pass takes its weights from a filter that is out of date.
            self._workers.by_node(search.relearn, nodes)
            self._publish(search, nodes)
        self._nodes.state["next_search"][nodes] = now

    def _search_due(self, search: Search, now: int) -> None:
        state, limits = self._nodes.state, search.limits
        wanted = (state["next_search"] <= now) | (state["screen_top"] > np.maximum(limits.enter, state["screen_bar"]))
        if now > FRESH_STARTS[-1] and now % GLANCE_SAMPLES == 0:
            needed = limits.enter + limits.pairing / 2
            wanted |= np.concatenate(
                self._workers.by_share(lambda first, last: search.products.glance(first, last, needed))
            )
        if not wanted.any():
            return
        due = np.flatnonzero(wanted & (state["credit"] > 0) & (state["count"] > 32))
        self._workers.by_node(search.run, due.tolist())
        self._publish(search, due.tolist())
        longest = max(SEARCH_INTERVAL, self._stream.window) * 2 ** np.minimum(state["fruitless"][due], 3)
        # Intervals differ by node, so that the searches spread over the reviews.
        interval = np.minimum(now - state["start"][due], longest) * (0.6 + 0.4 * due / len(state))
        state["next_search"][due] = now + (interval if now >= FRESH_STARTS[-1] else now)

    def _publish(self, search: Search, changed: list[int]) -> None:
        history, window = self._stream.history, slice(search.begin, search.end)
        for node in changed:
            history.streams[node * STREAMS + ERROR, window] = history.errors[node, window]


@kernel
def _refit_all(nodes: Nodes, first: int, last: int, most_samples: float, income: float, most_credit: float) -> None:
    for node in range(first, last):
        refit(nodes, node, most_samples)
        screen_scores(nodes, node)
        state = nodes.state[node]
        state["credit"] = min(state["credit"] + income, most_credit)
        state["screen_bar"] = min(state["screen_bar"], SCREEN_RISE * (state["screen_top"] + 1))
