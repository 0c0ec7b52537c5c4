"""JSON, with names exactly as the sensor gave them."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from edgewise_host.export.records import DatedGraph


def write_graph(file: BinaryIO, dated: DatedGraph) -> None:
    file.write(msgspec.json.encode({"sample": dated.sample, "time": dated.time} | dated.graph.as_dict()) + b"\n")


def write_graphs(file: BinaryIO, graphs: Iterable[DatedGraph]) -> None:
    """Without the evidence, which would be most of the file."""
    write_list(
        file,
        (
            {"sample": sample, "time": time, "channels": graph.channels, "ready": graph.ready, "links": graph.links}
            for sample, time, graph in graphs
        ),
    )


def write_list(file: BinaryIO, items: Iterable[object]) -> None:
    """One item a line, so that memory does not grow with the list."""
    file.write(b"[")
    for count, item in enumerate(items):
        file.write((b",\n" if count else b"\n") + msgspec.json.encode(item))
    file.write(b"\n]\n")
