"""What there is to export from one device's history."""

from collections import deque
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from edgewise_host.period import Period
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.graph import Graph
from edgewise_shared.store.reader import History


class DatedGraph(NamedTuple):
    sample: int
    """The device's count over all its restarts, by which events go too."""
    time: float
    graph: Graph


def latest_graph(history: History, period: Period) -> DatedGraph:
    """The last graph within the period. An empty list of links would pass for a finding, so it has to be ready."""
    found = None
    if history.status.time in period and (graph := history.latest_graph()):
        found = DatedGraph(history.status.samples, history.status.time, graph)
    else:
        for sequence, span in deque((pair for pair in history.numbered_spans() if pair[1].time in period), maxlen=1):
            if graph := history.graph(sequence):
                found = DatedGraph(span.end_sample, span.time, graph)
    if found is None:
        raise EdgewiseError(f"The archive has no graph of that time. {period.advice}")
    if not found.graph.ready:
        raise EdgewiseError(
            f"After {found.graph.samples:,} samples there was not enough data to tell links from chance."
            " Pull again later, or use --history."
        )
    return found


def all_graphs(history: History, period: Period, advance: Callable[[float], None]) -> Iterator[DatedGraph]:
    for done, (sequence, span) in enumerate(history.numbered_spans()):
        if span.time in period and (graph := history.graph(sequence)):
            advance(done)
            yield DatedGraph(span.end_sample, span.time, graph)


def iso_time(seconds: float | None) -> str:
    return "" if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
