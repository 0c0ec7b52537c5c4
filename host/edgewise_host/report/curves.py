"""The small charts of the page: links' step responses and shapes, and the traces around an incident."""

from collections.abc import Sequence

import numpy as np

from edgewise_host.report.plain import Plain, chart, span_ends
from edgewise_host.report.stretch import MAX_CURVES
from edgewise_shared.graph import Graph, Link
from edgewise_shared.incidents import Trace
from edgewise_shared.text import duration, printable


def link_curves(graphs: Sequence[Graph]) -> list[list[Plain | None] | None]:
    """For each graph, those of its links. If there are too many, only the last graph and some others get theirs."""
    counts = [sum(bool(link.response or link.step_response) for link in graph.links) for graph in graphs]
    having = [place for place, count in enumerate(counts) if count]
    chosen = set(having[:: -1 - sum(counts) // MAX_CURVES])
    return [
        [_curves(link, graph.period_s) for link in graph.links] if place in chosen else None
        for place, graph in enumerate(graphs)
    ]


def _curves(link: Link, period_s: float | None) -> Plain | None:
    charts = {}
    if (step := link.step_response) and step.samples and step.samples[-1] > 0:
        places = [round(100 * time / step.samples[-1]) for time in step.samples]
        charts["step"] = chart(
            {link.kind: step.changes}, places=places, ends=["0", duration(step.samples[-1], period_s)]
        )
    if shape := link.response:
        low, typical, high = shape.curves
        others = {"low": low, "high": high} if shape.interacts else {}
        charts["shape"] = chart({**others, link.kind: typical}, ends=span_ends(shape.low, shape.high))
    return charts or None


def trace_chart(trace: Trace, raised: int, style: str, period_s: float | None) -> Plain:
    """A value stands at the end of the samples that it is the mean of."""
    before = raised - trace.first_sample - trace.samples_per_value
    length = trace.samples_per_value * max(1, len(trace.values) - 1)
    ends = [f"{duration(max(0, before), period_s)} before", f"{duration(max(0, length - before), period_s)} after"]
    mark = round(float(np.clip(100 * before / length, 0, 100)), 1)
    return chart({style: trace.values}, channel=printable(trace.channel), mark=mark, ends=ends)
