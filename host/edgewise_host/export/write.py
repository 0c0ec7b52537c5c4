"""The function behind `edgewise export`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Literal

from edgewise_host.export import arrays, documents, networks, tables
from edgewise_host.export.records import all_graphs, latest_graph
from edgewise_host.output import output_file, progress
from edgewise_host.period import ALWAYS, Period
from edgewise_shared.errors import SettingError
from edgewise_shared.store.reader import open_store

Subject = Literal["graph", "history", "events"]

_WRITERS: dict[Subject, dict[str, Callable[[BinaryIO, Any], None]]] = {
    "graph": {
        ".csv": lambda file, dated: tables.write_links(file, [dated]),
        ".graphml": networks.write_graphml,
        ".dot": networks.write_dot,
        ".json": documents.write_graph,
        ".npz": arrays.write_graph,
    },
    "history": {".csv": tables.write_links, ".json": documents.write_graphs, ".npz": arrays.write_graphs},
    "events": {".csv": tables.write_events, ".json": documents.write_list},
}


def export(
    archive: Path, out: Path, subject: Subject = "graph", *, device: str | None = None, period: Period = ALWAYS
) -> None:
    """Write a device's latest graph, all its graphs or its events, in the format that the suffix of `out` names."""
    write = _WRITERS[subject].get(out.suffix.lower())
    if write is None:
        raise SettingError(
            f"Cannot write the {subject} as {out.name}. End it in one of: {', '.join(_WRITERS[subject])}"
        )
    with open_store(archive) as store, output_file(out, [store.path]) as file:
        history = store.history(device)
        if subject == "graph":
            write(file, latest_graph(history, period))
        elif subject == "events":
            write(file, (event for event in history.events() if event.time in period))
        else:
            with progress("Exporting", history.count()) as advance:
                write(file, all_graphs(history, period, advance))
