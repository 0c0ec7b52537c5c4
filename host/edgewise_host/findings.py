"""Incidents, a graph and its events, in the one form in which `infer` and `show` print them."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

import msgspec

from edgewise_shared.events import Event
from edgewise_shared.graph import SURE, Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.text import clock_time, duration, printable, table

_EVENTS_SHOWN = 15
_INCIDENTS_SHOWN = 20
_MEANINGS = {
    ("lagged", True): "A -> B: the past of A helps to predict B.",
    ("instant", True): "A -> B: A helps to predict B at the same instant, which does not say which drives which.",
    ("instant", False): "A -- B: they are tied within one sample, direction unknown.",
}
"""By a link's kind, and whether it is directed."""
_GAIN = "per unit: how far B settles for one unit more of A, in their own units."
_DOUBT = f"doubtful: it helps in under {SURE:.0%} of the data's stretches, and may not come back in new data."
_OTHER_QUESTION = "'edgewise solve' answers a different question: which channels move together, and when that changes."
_ORIGINS = {"sensor": "sensor fault", "plant": "change in the plant"}


def findings_dict(
    graph: Graph, events: Sequence[Event], incidents: Sequence[Incident] = (), zone: tzinfo | None = None
) -> dict[str, Any]:
    """Ready for JSON. Times are spelled out in `zone`, or in that of this computer."""
    return graph.as_dict() | {
        "events": [dated_dict(event, zone) for event in events],
        "incidents": [dated_dict(incident, zone) for incident in incidents],
    }


def dated_dict(record: Event | Incident, zone: tzinfo | None) -> dict[str, Any]:
    """Each time that it has is also spelled out."""
    plain: dict[str, Any] = msgspec.to_builtins(record)
    times = [key for key in ("time", "end_time") if plain.get(key) is not None]
    return plain | {f"{key}_text": clock_time(plain[key], zone) for key in times}


def findings_text(
    graph: Graph, events: Sequence[Event], incidents: Sequence[Incident] = (), zone: tzinfo | None = None
) -> str:
    shown = {(link.kind, link.directed) for link in graph.links}
    legend = [meaning for form, meaning in _MEANINGS.items() if form in shown]
    legend += [_GAIN] * any(link.gain is not None for link in graph.links)
    legend += [_DOUBT] * any(link.doubtful for link in graph.links)
    legend.append(_OTHER_QUESTION)
    parts = incidents_text(incidents, graph.period_s, zone), str(graph), _events_text(events, zone), "\n".join(legend)
    return "\n\n".join(filter(None, parts))


def when(sample: int, time: float | None, zone: tzinfo | None = None) -> str:
    """The clock time, or without a clock the sample."""
    return f"sample {sample:,}" if time is None else clock_time(round(time, 3) // 1, zone).replace("T", " ")


def incident_state(incident: Incident, period_s: float | None) -> str:
    """Whether it is over, and what failed, as in "lasted 12 min, sensor fault"."""
    if incident.end is None:
        state = "still open"
    elif incident.time is not None and incident.end_time is not None and incident.end_time > incident.time:
        state = f"lasted {duration(incident.end_time - incident.time, 1)}"
    else:
        state = f"lasted {duration(max(0, incident.end - incident.sample), period_s)}"
    return state if incident.origin is None else f"{state}, {_ORIGINS[incident.origin]}"


def incident_heading(incident: Incident, period_s: float | None, zone: tzinfo | None = None) -> str:
    return printable(
        f"{when(incident.sample, incident.time, zone)}  {incident.cause}  ({incident_state(incident, period_s)})"
    )


def incidents_text(incidents: Sequence[Incident], period_s: float | None, zone: tzinfo | None) -> str:
    """An open one is shown however old it is."""
    if not incidents:
        return ""
    recent = len(incidents) - _INCIDENTS_SHOWN
    shown = [incident for place, incident in enumerate(incidents) if place >= recent or incident.end is None]
    title = f"{len(incidents):,} incident{'s' * (len(incidents) > 1)}"
    if still_open := sum(incident.end is None for incident in incidents):
        title += f", {still_open} open"
    lines = [title + f" ({len(shown)} are shown; --json lists more)" * (len(shown) < len(incidents))]
    for incident in shown:
        lines += [incident_heading(incident, period_s, zone), printable(f"  {incident.detail}")]
        if others := incident.suspects[1:]:
            lines.append(printable(f"  Other suspects: {', '.join(others)}"))
    return "\n".join(lines)


def _events_text(events: Sequence[Event], zone: tzinfo | None) -> str:
    if not events:
        return ""
    title = "Events" if len(events) <= _EVENTS_SHOWN else f"The last {_EVENTS_SHOWN} events (--json lists more)"
    return (
        f"{title}\n{table([(when(event.sample, event.time, zone), str(event)) for event in events[-_EVENTS_SHOWN:]])}"
    )
