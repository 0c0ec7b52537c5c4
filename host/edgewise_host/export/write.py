"""The function behind `edgewise export`."""

import contextlib
from collections.abc import Callable, Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Any, BinaryIO, Literal

from edgewise_host.export import arrays, documents, networks, pictures, tables
from edgewise_host.export.records import Learned, Stored
from edgewise_host.output import output_file
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings import RecordingOptions, open_recording
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.store.folder import STORE
from edgewise_shared.store.reader import is_store, open_store

Subject = Literal["graph", "history", "events", "incidents"]
Writer = Callable[[BinaryIO, Any, tzinfo | None], None]

_AS_SAVED = RecordingOptions()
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
    source: Path,
    out: Path,
    subject: Subject = "graph",
    *,
    link: tuple[str, str] | None = None,
    device: str | None = None,
    period: Period = ALWAYS,
    recording: RecordingOptions = _AS_SAVED,
    **estimator: Any,
) -> None:
    """Write the latest graph, all graphs, the events or the incidents, in the format that the suffix of `out` names.

    `link` asks for the figure of one link. `device` chooses within an archive. `recording` and the estimator's
    settings apply to a recording.
    """
    ending = out.suffix.lower()
    endings = [*(() if link else _WRITERS[subject]), *(pictures.ENDINGS if subject in ("graph", "history") else ())]
    if ending not in endings:
        what = "link" if link else subject
        raise SettingError(f"Cannot write the {what} as {out.name}. End it in one of: {', '.join(endings)}")
    write = pictures.writer(ending, link) if ending in pictures.ENDINGS else _WRITERS[subject][ending]
    with (
        output_file(out, [source, source / STORE]) as file,
        _open(source, device, period, recording, estimator) as found,
    ):
        content: Any
        if subject == "history":
            content = found.history(pictures.MOST_MOMENTS if ending in pictures.ENDINGS else None)
        else:
            content = getattr(found, subject)()
        if subject == "graph" and not content.graph.ready:  # An empty list of links would pass for a finding.
            raise EdgewiseError(
                f"After {content.graph.samples:,} samples there was not enough data to tell links from chance."
                " Record more, or use --history."
            )
        write(file, content, found.zone)


@contextlib.contextmanager
def _open(
    source: Path, device: str | None, period: Period, recording: RecordingOptions, estimator: dict[str, Any]
) -> Iterator[Stored | Learned]:
    if is_store(source):
        if estimator or recording != _AS_SAVED:
            raise SettingError(f"{source} already holds graphs. Leave out the options for learning from a file.")
        with open_store(source) as store:
            yield Stored(store.history(device), period)
    else:
        if device is not None or period != ALWAYS:
            raise SettingError(f"{source} is no archive. Leave out --device, --since and --until.")
        with open_recording(source, recording) as opened:
            yield Learned(opened, estimator)
