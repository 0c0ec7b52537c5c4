"""The function behind `edgewise export`."""

from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

from edgewise_host.export import arrays, documents, networks, pictures, tables
from edgewise_host.export.records import DatedGraph, Learned, Stored
from edgewise_host.output import output_file
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings import Recording, RecordingOptions
from edgewise_host.sources import AS_SAVED, Sources, input_files, open_source
from edgewise_shared.errors import EdgewiseError, SettingError

if TYPE_CHECKING:
    from edgewise_shared.figures import Sheet

Subject = Literal["graph", "history", "events", "incidents"]
Writer = Callable[[BinaryIO, Any, tzinfo | None], None]

_MOST_DRAWN = 500
_WRITERS: dict[Subject, dict[str, Writer]] = {
    "graph": {
        ".csv": lambda file, dated, zone: tables.write_links(file, [dated], zone),
        ".graphml": lambda file, dated, _: networks.write_graphml(file, dated.graph),
        ".dot": lambda file, dated, _: networks.write_dot(file, dated.graph),
        ".json": documents.write_graph,
        ".npz": lambda file, dated, _: arrays.write_graph(file, dated),
    },
    "history": {
        ".csv": tables.write_links,
        ".json": documents.write_graphs,
        ".npz": lambda file, graphs, _: arrays.write_graphs(file, graphs),
    },
    "events": {".csv": tables.write_events, ".json": documents.write_records},
    "incidents": {".csv": tables.write_incidents, ".json": documents.write_records},
}


def export(
    sources: Sources,
    out: Path,
    subject: Subject = "graph",
    *,
    link: tuple[str, str] | None = None,
    device: str | None = None,
    period: Period = ALWAYS,
    recording: RecordingOptions = AS_SAVED,
    **estimator: Any,
) -> None:
    """Write the latest graph, all graphs, the events or the incidents, in the format that the suffix of `out` names.

    `link` asks for the figure of one link. `device` chooses within an archive. `recording` and the estimator's
    settings apply to a recording.
    """
    ending, figures = out.suffix.lower(), pictures.ENDINGS if subject in ("graph", "history") else ()
    if not link and ending not in (endings := [*_WRITERS[subject], *figures]):
        raise SettingError(f"Cannot write the {subject} as {out.name}. End it in one of: {', '.join(endings)}")
    with open_source(sources, device, period, recording, estimator) as opened:
        found = Learned(opened, estimator) if isinstance(opened, Recording) else Stored(opened.history(device), period)
        if link or ending in figures:
            with pictures.figure_file(out, input_files(sources)) as save:
                save(_figure(found, subject, link))
        else:
            with output_file(out, input_files(sources)) as file:
                content = _ready_graph(found) if subject == "graph" else getattr(found, subject)()
                _WRITERS[subject][ending](file, content, found.zone)


def _ready_graph(found: Learned | Stored) -> DatedGraph:
    """An empty list of links would pass for a finding."""
    if not (dated := found.graph()).graph.ready:
        raise EdgewiseError(
            f"After {dated.graph.samples:,} samples there was not enough data to tell links from chance."
            " Record more, or use --history."
        )
    return dated


def _figure(found: Learned | Stored, subject: Subject, link: tuple[str, str] | None) -> Sheet:
    from edgewise_shared.figures import draw_strengths

    if subject == "history":
        return draw_strengths(list(found.history(_MOST_DRAWN)), found.zone)
    graph = _ready_graph(found).graph
    return graph.plot_link(*link) if link else graph.plot()
