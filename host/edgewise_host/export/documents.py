"""JSON, with names exactly as the sensor gave them."""

from collections.abc import Iterable
from datetime import tzinfo
from typing import Any, BinaryIO

import msgspec

from edgewise_host.export.records import DatedGraph
from edgewise_host.findings import dated_dict
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.text import clock_time


def write_graph(file: BinaryIO, dated: DatedGraph, zone: tzinfo | None) -> None:
    file.write(msgspec.json.encode(_when(dated, zone) | dated.graph.as_dict()) + b"\n")


def write_graphs(file: BinaryIO, graphs: Iterable[DatedGraph], zone: tzinfo | None) -> None:
    """Without the evidence and the curves, which would be most of the file."""
    _write_list(file, (_when(dated, zone) | _outline(dated.graph) for dated in graphs))


def write_records(file: BinaryIO, records: Iterable[Event | Incident], zone: tzinfo | None) -> None:
    _write_list(file, (dated_dict(record, zone) for record in records))


def _outline(graph: Graph) -> dict[str, Any]:
    links = [link.facts(graph.period_s) for link in graph.links]
    return {"channels": graph.channels, "ready": graph.ready, "period_s": graph.period_s, "links": links}


def _when(dated: DatedGraph, zone: tzinfo | None) -> dict[str, Any]:
    text = None if dated.time is None else clock_time(dated.time, zone)
    return {"sample": dated.sample, "time": dated.time, "time_text": text}


def _write_list(file: BinaryIO, items: Iterable[object]) -> None:
    """One item a line, so that memory does not grow with the list."""
    file.write(b"[")
    for count, item in enumerate(items):
        file.write((b",\n" if count else b"\n") + msgspec.json.encode(item))
    file.write(b"\n]\n")
