"""Health, incidents and links in Prometheus's text format, for the textfile collector of node_exporter."""

import contextlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.events import EventType
from edgewise_shared.graph import Graph
from edgewise_shared.snapshot import Status
from edgewise_shared.store.reader import open_store

_MEANINGS = {
    "running": "Whether the service was running when this was written.",
    "written_timestamp_seconds": "The device's clock when this was written.",
    "sensor_connected": "Whether the sensor's port is open.",
    "problems": "Things that are wrong now. 'edgewise status' names them.",
    "channels": "Channels in the model.",
    "sample_rate_hertz": "Samples a second, lately.",
    "graph_ready": "Whether there is enough data for a graph.",
    "links": "Links in the latest graph.",
    "link_strength": "How strongly the source moves the target, in standardised units.",
    "open_incidents": "Incidents that are open, by the channel that is their likeliest cause.",
    "incidents_total": "Incidents raised.",
    "events_total": "Events, by type.",
    "samples_total": "Samples taken in.",
    "lost_samples_total": "Samples known to be lost.",
    "rejected_lines_total": "Lines and frames that could not be read.",
    "reconnects_total": "Times that the sensor's port was opened again.",
    "snapshots_total": "Snapshots stored.",
}
_PREFIX = "edgewise_"
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Textfile:
    """Counters go on from the last file, or else start at 0.

    The store's totals would not do. A crash sets them back a little, which Prometheus reads as a fall to 0 and a leap.
    """

    def __init__(self, path: Path, state: Path) -> None:
        if not path.parent.is_dir():
            raise SettingError(f"There is no folder for {path}. Make it, or change 'prometheus'.")
        self.problem: str | None = None
        self._path, self._state = path, state
        events = (_series("events_total", type=kind) for kind in get_args(EventType))
        self._counts = Counter(dict.fromkeys(["incidents_total", *events], 0) | _last_counts(path))
        with open_store(state) as store:
            history = store.history()
            self._totals = _totals(history.status)
            self._last_event = history.newest("events")
            self._last_incident = history.newest("incidents")
            self._last_raised = max((incident.sample for incident in history.incidents(last=1)), default=-1)

    def write(self, status: Status, graph: Graph | None) -> None:
        totals = _totals(status)
        self._counts.update({name: max(total - self._totals[name], 0) for name, total in totals.items()})
        self._totals = totals
        self._count_records()
        try:
            with replacing(self._path) as file:
                file.write(_text([*_gauges(status, graph).items(), *self._counts.items()]).encode())
            self.problem = None
        except OSError as error:
            self.problem = f"Cannot write {self._path}: {error.strerror}. Check the folder's permissions and space."

    def _count_records(self) -> None:
        with contextlib.suppress(EdgewiseError), open_store(self._state) as store:
            for sequence, event in store.history().events_after(self._last_event):
                self._counts[_series("events_total", type=event.type)] += 1
                self._last_event = sequence
            raised = {sequence: one.sample for sequence, one in store.history().incidents_after(self._last_incident)}
            self._counts["incidents_total"] += sum(sample > self._last_raised for sample in raised.values())
            self._last_incident = max([self._last_incident, *raised])
            self._last_raised = max([self._last_raised, *raised.values()])


def _totals(status: Status) -> dict[str, int]:
    names = "samples", "lost_samples", "rejected_lines", "reconnects", "snapshots"
    return {f"{name}_total": getattr(status, name) for name in names}


def _gauges(status: Status, graph: Graph | None) -> dict[str, float]:
    links = graph.links if graph else ()
    return {
        "running": status.running,
        "written_timestamp_seconds": status.time,
        "sensor_connected": status.sensor_connected,
        "problems": len(status.problems),
        "channels": len(status.channels),
        "sample_rate_hertz": status.rate,
        "graph_ready": bool(graph and graph.ready),
        "links": len(links),
        **{_series("link_strength", source=k.source, target=k.target, kind=k.kind): k.strength for k in links},
        **{_series("open_incidents", cause=channel): 0 for channel in status.channels},
        **Counter(_series("open_incidents", cause=incident.cause) for incident in status.open_incidents),
    }


def _series(name: str, **labels: str) -> str:
    return name + "{" + ",".join(f'{label}="{text.translate(_ESCAPES)}"' for label, text in labels.items()) + "}"


def _text(values: Iterable[tuple[str, float]]) -> str:
    lines: dict[str, list[str]] = {name: [] for name in _MEANINGS}
    for series, value in values:
        lines[series.partition("{")[0]].append(f"{_PREFIX}{series} {value:.15g}\n")
    return "".join(
        f"# HELP {_PREFIX}{name} {meaning}\n"
        f"# TYPE {_PREFIX}{name} {'counter' if name.endswith('_total') else 'gauge'}\n{''.join(lines[name])}"
        for name, meaning in _MEANINGS.items()
    )


def _last_counts(path: Path) -> dict[str, int]:
    counters = {name for name in _MEANINGS if name.endswith("_total")}
    with contextlib.suppress(OSError, ValueError):
        lines = (line.removeprefix(_PREFIX).rpartition(" ") for line in path.read_text("utf-8").split("\n"))
        return {series: int(value) for series, _, value in lines if series.partition("{")[0] in counters}
    return {}
