"""The default method: the path of a sample.

Samples are conditioned and predicted every few samples, and taken into the running sums once a tick. Every other tick
the models are reviewed. All of it is timed by the sample count alone, so neither block sizes nor threads can change
the result.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.conditioning import PATIENCE, condition
from edgewise_device.estimator.decisions import APPEARED, STRONGER, VANISHED, WEAKER, decide
from edgewise_device.estimator.description import describe
from edgewise_device.estimator.learning import STEP, learn, predict_steps
from edgewise_device.estimator.nodes import INSTANT, SLOTS, allocate_nodes
from edgewise_device.estimator.review import FRESH_STARTS, REVIEW_SAMPLES, SETTLED, Reviewer
from edgewise_device.estimator.search import held_nodes
from edgewise_device.estimator.settings import DEFAULT_MEMORY, EstimatorSettings
from edgewise_device.estimator.stream import Stream
from edgewise_device.estimator.sums import CHUNK
from edgewise_device.estimator.thresholds import Thresholds, thresholds
from edgewise_device.estimator.workers import Workers, single_threaded_blas
from edgewise_device.monitoring.monitor import ChannelMonitor
from edgewise_shared.arrays import Flags, Floats
from edgewise_shared.events import Event, EventType
from edgewise_shared.graph import Graph

READY_SAMPLES = 192
USUAL_MEMORIES = 8  # A link's usual strength is its mean over this many times the memory.
_NEWS: dict[int, tuple[EventType, str]] = {
    APPEARED: ("link_appeared", ""),
    VANISHED: ("link_vanished", ""),
    STRONGER: ("link_changed", "stronger"),
    WEAKER: ("link_changed", "weaker"),
}


class KernelMethod:
    def __init__(self, channels: tuple[str, ...], settings: EstimatorSettings, allowed: Flags, threads: int) -> None:
        """`allowed` is [source][target]."""
        self.events: list[Event] = []
        self._channels, self._settings = channels, settings
        self._stream = Stream(len(channels), settings.memory)
        self._nodes = allocate_nodes(allowed, settings.max_lag)
        self._workers = Workers(threads, len(channels))
        self._monitor = ChannelMonitor(channels, self._stream)
        self._reviewer = Reviewer(self._stream, self._nodes, self._workers)
        self._news = np.zeros((2 * len(channels) * SLOTS, 4), np.int64)

    def buffers(self) -> dict[str, NDArray[Any]]:
        nodes = {name: part for name, part in self._nodes._asdict().items() if isinstance(part, np.ndarray)}
        return self._stream.buffers() | nodes | self._monitor.buffers()

    def gap(self) -> None:
        self._stream.gap()

    def graph(self) -> Graph:
        informed = np.count_nonzero(self._nodes.state["count"] >= READY_SAMPLES / 3)
        ready = bool(self._stream.now["filled"] >= READY_SAMPLES and informed > 1)
        with single_threaded_blas():
            return describe(self._channels, self._stream, self._nodes, ready)

    def update(self, samples: Floats) -> None:
        now, raw, taken = self._stream.now, self._stream.history.raw, 0
        while taken < len(samples):
            origin, filled, conditioned = now.item()[:3]
            tick = CHUNK if filled >= FRESH_STARTS[-1] else CHUNK // 2
            count = min(len(samples) - taken, tick - filled % tick)
            raw[:, filled - origin : filled - origin + count] = samples[taken : taken + count].T
            taken, filled = taken + count, filled + count
            now["filled"] = filled
            if filled - conditioned < STEP:
                continue
            self._stream.write_ages()
            now["conditioned"] = filled - filled % STEP
            if filled > FRESH_STARTS[0]:
                self._predict(conditioned - origin, filled - filled % STEP - origin, origin)
            if filled % tick == 0 and filled >= FRESH_STARTS[0]:
                with single_threaded_blas():
                    self._tick(filled, origin)

    def _predict(self, begin: int, end: int, origin: int) -> None:
        stream, count = self._stream, len(self._channels)
        condition(stream.history, stream.conditioner, 0, count, begin, end, origin, stream.forgetting)
        predict_steps(stream.history, self._nodes, begin, end)
        for event in self._monitor.observe(begin, end):
            self.events.append(event)
            self._reviewer.look_into(self._channels.index(event.channel), event.sample)

    def _tick(self, now: int, origin: int) -> None:
        stream, settings = self._stream, self._settings
        begin, end = stream.position("learned"), now - origin
        turned = now not in FRESH_STARTS and any(
            self._workers.by_share(
                lambda first, last: learn(
                    stream.history,
                    self._nodes,
                    stream.conditioner.atoms,
                    first,
                    last,
                    begin,
                    end,
                    stream.forgetting,
                    origin + begin,
                )
            )
        )
        stream.now["learned"] = now
        due = now <= SETTLED or now % REVIEW_SAMPLES == 0
        if due or turned:
            limits = thresholds(
                len(self._channels), settings.max_lag, settings.false_link_rate, now * stream.forgetting
            )
            if due:
                self._reviewer.review(limits)
            if now >= READY_SAMPLES:
                self._decide(limits, now)
        stream.make_room()

    def _decide(self, limits: Thresholds, now: int) -> None:
        stream, memory = self._stream, self._settings.memory
        usable = stream.conditioner.trackers["missing"] < (4 * PATIENCE if memory else np.inf)
        drift = 1.0 if now <= SETTLED else REVIEW_SAMPLES / (USUAL_MEMORIES * max(memory, DEFAULT_MEMORY))
        count = decide(self._nodes, limits, held_nodes(self._nodes, stream.forgetting), usable, drift, self._news)
        for what, kind, source, target in self._news[:count].tolist():
            event_type, detail = _NEWS[what]
            names = self._channels[source], self._channels[target]
            self.events.append(Event(now, event_type, *names, detail=detail, directed=kind != INSTANT))
