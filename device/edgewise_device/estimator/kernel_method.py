"""The default method: what is done when.

Samples are conditioned and predicted every few samples, and taken into the running sums once a tick. Nodes take turns to be
refitted, and one is searched when its screen or its error has moved, or at growing intervals, as far as its credit allows.
All of it is timed by the sample count alone, so neither block sizes nor threads can change the result.
"""

import functools
import itertools
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import threadpoolctl
from numpy.typing import NDArray

from edgewise_device.estimator.conditioning import PATIENCE, condition
from edgewise_device.estimator.decisions import APPEARED, STRONGER, VANISHED, WEAKER, decide, review
from edgewise_device.estimator.description import describe
from edgewise_device.estimator.history import ERROR, STREAMS
from edgewise_device.estimator.learning import STEP, learn, predict_steps
from edgewise_device.estimator.nodes import INSTANT, SLOTS, allocate_nodes, install, terms_of
from edgewise_device.estimator.search import HELD_SAMPLES, Search
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.estimator.stream import SLIDE, Stream
from edgewise_device.estimator.sums import CHUNK
from edgewise_device.estimator.terms import Shape, Term
from edgewise_device.estimator.thresholds import thresholds
from edgewise_device.monitoring.monitor import ChannelMonitor
from edgewise_shared.arrays import Flags, Floats
from edgewise_shared.events import Event, EventType
from edgewise_shared.graph import Graph

FRESH_STARTS = (128, 256, 512, 1024)
"""At these sample counts all channels are conditioned afresh, with the better knowledge of their range."""
READY_SAMPLES = 192
SETTLED = 2048  # From here on nodes are refitted every other tick, and a change of strength is news.
SEARCH_INTERVAL = 4096
RESTART_SAMPLES = 256  # After a change, a node restarts once it has this many samples from after it.
NOISIER = 4.0  # An error variance that stays this many times higher is a change.
CREDIT_PER_SAMPLE = (25e3, 1e6)  # Multiply-adds for searching: for each node, and at least for all together.
CREDIT_SAMPLES = 8192  # How many samples' credit a node starts with and can save up.
_NEWS: dict[int, tuple[EventType, str]] = {
    APPEARED: ("link_appeared", ""),
    VANISHED: ("link_vanished", ""),
    STRONGER: ("link_changed", "stronger"),
    WEAKER: ("link_changed", "weaker"),
}


@functools.cache
def _blas() -> Any:
    """The products here are small, so BLAS's own threads would only spin."""
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


class KernelMethod:
    def __init__(self, channels: tuple[str, ...], settings: EstimatorSettings, allowed: Flags, threads: int) -> None:
        """`allowed` is [source][target]."""
        count = len(channels)
        self.events: list[Event] = []
        self._channels, self._settings = channels, settings
        longest = int(np.clip(2**20 // count // SLIDE * SLIDE, 4096, 32768))
        wanted = -(-settings.memory * 5 // 2 // 256) * 256 if settings.memory else longest
        self._outlasts = not settings.memory or wanted > longest
        self._stream = Stream(
            count, min(max(wanted, FRESH_STARTS[-1]), longest), 1 / settings.memory if settings.memory else 0.0
        )
        self._nodes = allocate_nodes(count, settings.max_lag)
        self._nodes.allowed[:] = np.stack(
            [allowed.T | np.eye(count, dtype=bool), (allowed | allowed.T) & ~np.eye(count, dtype=bool)], axis=1
        )
        self._monitor = ChannelMonitor(channels, self._stream)
        self._news = np.zeros((2 * count * SLOTS, 4), np.int64)
        self._credit = max(CREDIT_PER_SAMPLE[0], CREDIT_PER_SAMPLE[1] / count)
        self._nodes.state["credit"] = self._credit * CREDIT_SAMPLES
        self._pool = ThreadPoolExecutor(threads) if threads > 1 and count >= 16 else None
        edges = np.linspace(0, count, (threads if self._pool else 1) + 1).astype(int).tolist()
        self._shares = list(itertools.pairwise(edges))

    def buffers(self) -> dict[str, NDArray[Any]]:
        stream = self._stream
        parts = stream.history._asdict() | stream.conditioner._asdict() | self._nodes._asdict()
        return parts | self._monitor.buffers() | {"clock": stream.clock, "duplicate_of": stream.duplicate_of}

    def gap(self) -> None:
        self._stream.gap()

    def graph(self) -> Graph:
        samples = int(self._stream.now["filled"])
        ready = samples >= READY_SAMPLES and np.count_nonzero(self._nodes.state["count"] >= READY_SAMPLES / 3) > 1
        return describe(self._channels, self._stream, self._nodes, bool(ready))

    def update(self, samples: Floats) -> None:
        now, raw, taken = self._stream.now, self._stream.history.raw, 0
        while taken < len(samples):
            origin, filled, conditioned = now.item()[:3]
            tick = CHUNK if filled >= FRESH_STARTS[-1] else CHUNK // 2
            count = min(len(samples) - taken, tick - filled % tick)
            raw[:, filled - origin : filled - origin + count] = samples[taken : taken + count].T
            taken, filled = taken + count, filled + count
            now["filled"] = filled
            if filled - conditioned >= STEP:
                self._stream.write_ages()
                now["conditioned"] = filled - filled % STEP
                if filled > FRESH_STARTS[0]:
                    self._predict(conditioned - origin, filled - filled % STEP - origin, origin)
                if filled % tick == 0 and filled >= FRESH_STARTS[0]:
                    with _blas().limit(limits=1):
                        self._tick(filled, origin)

    def _each(self, work: Callable[[Any], None], items: Iterable[Any]) -> None:
        for _ in self._pool.map(work, items) if self._pool else map(work, items):
            pass

    def _predict(self, begin: int, end: int, origin: int) -> None:
        stream, count = self._stream, len(self._channels)
        condition(stream.history, stream.conditioner, 0, count, begin, end, origin, stream.forgetting)
        predict_steps(stream.history, self._nodes, 0, count, begin, end)
        for event in self._monitor.observe(begin, end):
            self.events.append(event)
            if event.type == "channel_deviates":
                next_search, node = self._nodes.state["next_search"], self._channels.index(event.channel)
                next_search[node] = min(next_search[node], event.sample + RESTART_SAMPLES)

    def _tick(self, now: int, origin: int) -> None:
        stream, nodes, settings = self._stream, self._nodes, self._settings
        begin, end, atoms = stream.position("learned"), now - origin, stream.conditioner.atoms
        looks = now / settings.memory if settings.memory else 0.0
        limits = thresholds(len(self._channels), settings.max_lag, settings.false_link_rate, looks)
        outlasts = self._outlasts and now > stream.window
        search = Search(
            stream.history,
            nodes,
            atoms,
            limits,
            origin,
            stream.window_begin(),
            end,
            stream.forgetting,
            float(stream.window),
            outlasts,
        )

        def advance(share: tuple[int, int]) -> None:
            learn(stream.history, nodes, atoms, *share, begin, end, stream.forgetting, now - (end - begin))
            review(nodes, *share, now // CHUNK, 1 if now <= SETTLED else 2, search.most_samples)

        if now not in FRESH_STARTS:
            self._each(advance, self._shares)
        stream.now["learned"] = now
        if now in FRESH_STARTS or now % (SLIDE if now <= 4 * SLIDE or settings.memory else 4 * SLIDE) == 0:
            self._resurvey(search, now)
        nodes.state["credit"] = np.minimum(
            nodes.state["credit"] + self._credit * (end - begin), self._credit * CREDIT_SAMPLES
        )
        if settings.memory:
            self._restart_changed(search, now)
        self._search_due(search, now)
        self._decide(search, now)
        stream.make_room()

    def _resurvey(self, search: Search, now: int) -> None:
        nodes, state = self._nodes, self._nodes.state
        stale = self._stream.resurvey(now in FRESH_STARTS, not search.outlasts_window)
        state["sparse"] = self._stream.conditioner.trackers["missing_share"] > 0.5
        if not stale.any():
            return
        if now == FRESH_STARTS[0]:
            for node in range(len(state)):
                install(nodes, node, [Term(Shape.BASE, node, 1)])
        users = [n for n in range(len(state)) if any(stale[c] for term in terms_of(nodes, n) for c, _ in term.inputs)]
        self._monitor.forget(np.flatnonzero(stale).tolist())
        nodes.filters[users] = 0
        nodes.filters[users, :, 0] = 1
        nodes.pairs["usual_strength"][users] = 0
        for _ in range(2):  # The first pass weighs by the bare signal, the second by the errors of a fit.
            self._each(search.relearn, users)
            self._publish(search, users)
        state["next_search"][users] = now

    def _restart_changed(self, search: Search, now: int) -> None:
        """Make a node forget what came before a link of its fell silent, or before its error rose for good."""
        state, pairs = self._nodes.state, self._nodes.pairs
        if now % RESTART_SAMPLES == 0 and now >= SETTLED:
            weights = self._stream.history.weights[:, search.end - 2 * RESTART_SAMPLES : search.end]
            used = np.count_nonzero(weights, axis=1)
            noisier = NOISIER * weights.sum(axis=1) * state["count"] < self._nodes.sums[:, 1, 1] * used
            state["restart_from"][noisier & (used > RESTART_SAMPLES) & (state["restart_from"] == 0)] = (
                now - 2 * RESTART_SAMPLES
            )
        due = np.flatnonzero((state["restart_from"] > 0) & (state["restart_from"] + RESTART_SAMPLES <= now)).tolist()
        for node in due:
            state["start"][node], state["restart_from"][node], state["next_search"][node] = (
                state["restart_from"][node],
                0,
                now,
            )
            pairs["linked"][node] &= ~pairs["silent"][node]
            pairs["silent"][node] = False
            for _ in range(2):
                search.relearn(node)
        self._publish(search, due)

    def _search_due(self, search: Search, now: int) -> None:
        state = self._nodes.state
        alerted = state["screen_top"] > np.maximum(search.limits.enter, 1.3 * state["screen_bar"] + 1)
        state["screen_bar"] = np.minimum(state["screen_bar"], state["screen_top"] + 1)
        wanted = (state["next_search"] <= now) | alerted
        if now > FRESH_STARTS[-1]:
            for node in range(now // CHUNK % 4, len(state), 4):
                wanted[node] |= search.sees_product(node)
        due = np.flatnonzero(wanted & (state["credit"] > 0) & (state["count"] > 32))
        if not len(due):
            return
        self._each(search.run, due.tolist())
        self._publish(search, due.tolist())
        longest = max(SEARCH_INTERVAL, self._stream.window)
        # Intervals differ by node, so that the searches spread over the ticks.
        interval = np.minimum(now - state["start"][due], longest) * (0.5 + 0.4 * due / len(state))
        state["next_search"][due] = now + interval + (now < FRESH_STARTS[-1]) * now / 2

    def _publish(self, search: Search, changed: list[int]) -> None:
        history = self._stream.history
        for node in changed:
            history.streams[node * STREAMS + ERROR, search.begin : search.end] = history.errors[
                node, search.begin : search.end
            ]

    def _decide(self, search: Search, now: int) -> None:
        nodes, state, memory = self._nodes, self._nodes.state, self._settings.memory
        if now < READY_SAMPLES:
            return
        held = (state["start"] > 0) & (state["count"] < min(HELD_SAMPLES, 0.6 * memory))
        usable = self._stream.conditioner.trackers["missing"] < (4 * PATIENCE if memory else np.inf)
        drift = 1.0 if now <= SETTLED else CHUNK / (8 * max(memory, SLIDE))
        count = decide(nodes, search.limits, held, usable, drift, self._news)
        for what, kind, source, target in self._news[:count].tolist():
            event_type, detail = _NEWS[what]
            detail = ", ".join(filter(None, ["same instant" * (kind == INSTANT), detail]))
            self.events.append(Event(now, event_type, self._channels[source], self._channels[target], detail=detail))
        if memory and nodes.pairs["silent"].any():
            for target, kind, source in np.argwhere(nodes.pairs["silent"]).tolist():
                if not state["restart_from"][target]:
                    state["restart_from"][target] = max(
                        nodes.pairs["doubt_since"][target, kind, source], state["start"][target], 1
                    )
