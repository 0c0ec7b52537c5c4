"""A graph and its events, in the one form in which `infer` and `show` print them."""

from collections.abc import Sequence
from typing import Any

import msgspec

from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.text import table

_EVENTS_SHOWN = 30
_MEANINGS = {
    ("lagged", True): "A -> B: the past of A helps to predict B.",
    ("instant", True): "A -> B: A helps to predict B at the same instant, which does not say which drives which.",
    ("instant", False): "A -- B: they are tied within one sample, direction unknown.",
}
"""By a link's kind, and whether it is directed."""
_OTHER_QUESTION = "'edgewise solve' answers a different question: which channels move together, and when that changes."


def findings_dict(graph: Graph, events: Sequence[Event]) -> dict[str, Any]:
    """Ready for JSON."""
    return graph.as_dict() | {"events": msgspec.to_builtins(list(events))}


def findings_text(graph: Graph, events: Sequence[Event]) -> str:
    parts = [str(graph)]
    if events:
        title = "Events" if len(events) <= _EVENTS_SHOWN else f"The last {_EVENTS_SHOWN} events (--json lists more)"
        rows = [(f"{event.sample:,}", str(event)) for event in events[-_EVENTS_SHOWN:]]
        parts.append(f"{title}\n{table([('sample', 'event'), *rows])}")
    shown = {(link.kind, link.directed) for link in graph.links}
    legend = [meaning for form, meaning in _MEANINGS.items() if form in shown]
    return "\n\n".join([*parts, "\n".join([*legend, _OTHER_QUESTION])])
