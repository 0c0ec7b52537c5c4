"""What there is to export, from one device's history or from a recording."""

from collections import deque
from collections.abc import Iterable, Iterator
from datetime import UTC, tzinfo
from typing import Any, NamedTuple

from edgewise_host.inference import follow, infer
from edgewise_host.output import progress
from edgewise_host.period import Period
from edgewise_host.recordings import Recording
from edgewise_host.report.archive import incidents_within
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.store.reader import History


class DatedGraph(NamedTuple):
    sample: int
    """The device's count over all its restarts, by which events go too."""
    time: float | None
    graph: Graph


class Stored:
    """A device's history within a period."""

    zone: tzinfo | None = UTC

    def __init__(self, history: History, period: Period) -> None:
        self._history, self._period = history, period

    def graph(self) -> DatedGraph:
        """The last one."""
        history, period = self._history, self._period
        if history.status.time in period and (graph := history.latest_graph()):
            return DatedGraph(history.status.samples, history.status.time, graph)
        for sequence, span in deque((pair for pair in history.numbered_spans() if pair[1].time in period), maxlen=1):
            if graph := history.graph(sequence):
                return DatedGraph(span.end_sample, span.time, graph)
        raise EdgewiseError(f"The archive has no graph of that time. {period.advice}")

    def history(self, most: int | None = None) -> Iterator[DatedGraph]:
        """That of every snapshot, or of at `most` so many, evenly spread."""
        spans = self._history.numbered_spans
        every = 1 if most is None else 1 + sum(span.time in self._period for _, span in spans()) // most
        with progress("Exporting", self._history.count()) as advance:
            for done, (sequence, span) in enumerate(spans()):
                if done % every == 0 and span.time in self._period and (graph := self._history.graph(sequence)):
                    advance(done)
                    yield DatedGraph(span.end_sample, span.time, graph)

    def events(self) -> Iterable[Event]:
        return (event for event in self._history.events() if event.time in self._period)

    def incidents(self) -> Iterable[Incident]:
        return incidents_within(self._history, self._period)


class Learned:
    """The same for a recording, which can be asked once. `settings` are the estimator's."""

    def __init__(self, recording: Recording, settings: dict[str, Any]) -> None:
        self._recording, self._settings = recording, settings

    @property
    def zone(self) -> tzinfo | None:
        return self._recording.clock.zone

    def graph(self) -> DatedGraph:
        graph = infer(self._recording, **self._settings).graph
        return DatedGraph(self._recording.samples, self._recording.clock.time(self._recording.samples - 1), graph)

    def history(self, most: int | None = None) -> Iterator[DatedGraph]:
        """At the moments that a report shows, which are few."""
        moments = follow(self._recording, **self._settings).moments
        return (DatedGraph(moment.sample, moment.time, moment.graph) for moment in moments)

    def events(self) -> Iterable[Event]:
        return infer(self._recording, **self._settings).events

    def incidents(self) -> Iterable[Incident]:
        return infer(self._recording, **self._settings).incidents
