"""A stretch as the plain lists and words that the page's scripts draw. Channels go by their index."""

import heapq
from collections import Counter
from typing import Any

import numpy as np

from edgewise_host.findings import incident_state, when
from edgewise_host.report.curves import link_curves, trace_chart
from edgewise_host.report.health import health
from edgewise_host.report.plain import Plain, short
from edgewise_host.report.stretch import Gap, Stretch
from edgewise_host.report.together import together
from edgewise_shared.graph import Graph
from edgewise_shared.text import duration, printable, short_names

MAX_TRACED = 30
"""Incidents that are shown with traces."""
_TRACES_EACH = 8
_HALF_A_DAY = 43_200


def content(stretch: Stretch) -> Plain:
    index = {name: number for number, name in enumerate(stretch.channels)}
    graphs = [moment.graph for moment in stretch.moments]
    strengths = [link.strength for graph in graphs for link in graph.links if link.strength > 0]
    return {
        "device": printable(stretch.device),
        "channels": [printable(name) for name in stretch.channels],
        "labels": short_names(stretch.channels, 24),
        "tiny_labels": short_names(stretch.channels, 12),
        "order": [index[name] for name in graphs[-1].causal_order()],
        "ready": [graph.ready for graph in graphs],
        "graphs": [_link_rows(graph, index) for graph in graphs],
        "remarks": [list(map(printable, graph.remarks())) for graph in graphs],
        "curves": link_curves(graphs),
        # A rare huge strength must not turn every other link pale.
        "strong": float(np.quantile(strengths, 0.98)) if strengths else 1.0,
        "health": health(stretch),
        "notes": [printable(note) for note in stretch.notes],
        **_time_axis(stretch),
        **_incidents(stretch, index),
        **_events(stretch, index),
        **_gaps(stretch),
        **together(stretch),
    }


def _link_rows(graph: Graph, index: dict[str, int]) -> list[tuple[Any, ...]]:
    """In the order of `asLink` in links.js."""
    return [
        (
            *(index[link.source], index[link.target], int(link.directed), link.lag, short(link.strength, 2)),
            *(printable(link.effect(graph.period_s)), printable(link.brief(graph.period_s))),
            *(link.certainty, int(link.doubtful)),
        )
        for link in graph.links
    ]


def _time_axis(stretch: Stretch) -> Plain:
    """Times are put into words here, so that the page reads the same wherever it is opened."""
    first, last = stretch.moments[0], stretch.moments[-1]
    texts = [when(moment.sample, moment.time, stretch.zone) for moment in stretch.moments]
    seconds = 0 if any(moment.time is None for moment in stretch.moments) else abs((last.time or 0) - (first.time or 0))
    part = slice(len("2031-"), len("2031-05-17 14:00")) if seconds > _HALF_A_DAY else slice(11, 19)
    return {
        "start": stretch.start,
        "samples": [moment.sample for moment in stretch.moments],
        "when": texts,
        "ticks": [text[part] for text in texts] if seconds >= 30 else [f"{each.sample:,}" for each in stretch.moments],
        "extent": f"{when(stretch.start, stretch.start_time or first.time, stretch.zone)} to {texts[-1]}",
    }


def _incidents(stretch: Stretch, index: dict[str, int]) -> Plain:
    period_s = stretch.moments[-1].graph.period_s
    listed = [
        {
            "sample": each.sample,
            "when": when(each.sample, each.time, stretch.zone),
            "cause": printable(each.cause),
            "open": each.end is None,
            "state": incident_state(each, period_s),
            "detail": printable(each.detail),
            "suspects": [printable(name) for name in each.suspects[1:]],
            "channels": [index[name] for name in (*each.suspects, *each.channels) if name in index],
            "traces": [
                trace_chart(trace, each.sample, "cause" if trace.channel == each.cause else "lagged", period_s)
                for trace in each.traces[: _TRACES_EACH * (place < MAX_TRACED)]
            ],
        }
        for place, each in enumerate([*reversed(stretch.open_incidents), *reversed(stretch.incidents)])
    ]
    counts = stretch.per_moment(stretch.incident_samples).tolist()
    return {"incidents": listed, "incident_total": len(stretch.incident_samples), "incident_counts": counts}


def _events(stretch: Stretch, index: dict[str, int]) -> Plain:
    types: Counter[str] = Counter()
    for (kind, _), count in stretch.event_tally.items():
        types[kind.replace("_", " ")] += count
    listed = []
    for _, event in heapq.merge(*stretch.events.values()):
        names = [name for name in (event.source, event.target, event.channel) if name is not None]
        channels = [index[name] for name in names if name in index]
        link = dict(zip(("source", "target"), channels, strict=False), directed=event.directed)
        listed.append(
            {
                "sample": event.sample,
                "when": when(event.sample, event.time, stretch.zone),
                "type": event.type.replace("_", " "),
                "names": list(map(printable, names)),
                "detail": printable(event.detail),
                "channels": channels,
                "link": link if len(channels) == 2 else None,
            }
        )
    return {
        "events": listed,
        "event_types": dict(types.most_common()),
        "event_total": len(stretch.event_samples),
        "event_counts": stretch.per_moment(stretch.event_samples).tolist(),
    }


def _gaps(stretch: Stretch) -> Plain:
    return {
        "gaps": [
            {"sample": gap.sample, "when": when(gap.sample, gap.time, stretch.zone), "what": _gap_words(gap)}
            for gap in stretch.gaps
        ],
        "gap_total": len(stretch.gap_samples),
        "gap_counts": stretch.per_moment(stretch.gap_samples).tolist(),
        "lost": stretch.lost,
    }


def _gap_words(gap: Gap) -> str:
    facts = [f"about {duration(gap.seconds, 1)} without data"] if gap.seconds >= 1 else []
    facts += [f"{duration(gap.lost, None)} lost"] if gap.lost else []
    facts += [f"{duration(gap.expired, None)} expired on the device before a pull"] if gap.expired else []
    return ", ".join(facts) or "a break of unknown length"
