"""The latest graph and events, of a device or of the devices in an archive."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from edgewise_host.findings import findings_dict, findings_text
from edgewise_host.link.client import connect
from edgewise_host.link.health import warnings
from edgewise_shared.errors import SettingError
from edgewise_shared.graph import Evidence, Graph
from edgewise_shared.link.messages import Latest
from edgewise_shared.ports import DEFAULT_BAUD
from edgewise_shared.store.reader import open_store
from edgewise_shared.text import printable


def read_latest(
    source: str,
    *,
    events: int,
    incidents: int = 100,
    device: str | None = None,
    whole: bool = True,
    baud: int = DEFAULT_BAUD,
) -> list[Latest]:
    """One for each device, or for the one that `device` names in an archive."""
    if not os.path.isfile(source):  # noqa: PTH113 (Path's own raises on a folder that it may not enter.)
        if device is not None:
            raise SettingError(f"--device chooses within an archive, and {source} is not one. Leave it out.")
        with connect(source, baud) as client:
            return [client.latest(events, incidents=incidents, whole=whole)]
    with open_store(Path(source)) as store:
        histories = (device is None and store.histories()) or [store.history(device)]
        return [
            Latest(
                each.status, each.latest_graph(), tuple(each.events(last=events)), tuple(each.incidents(last=incidents))
            )
            for each in histories
        ]


def latest_dict(devices: list[Latest]) -> dict[str, Any]:
    """In the form of `infer`, for the first device. Any others follow under `other_devices`."""
    first, *others = (
        {"device": latest.status.device, "name": latest.status.name}
        | findings_dict(_graph(latest), latest.events, latest.incidents)
        for latest in devices
    )
    return first | {"other_devices": others}


def latest_text(devices: list[Latest]) -> str:
    return "\n\n".join(map(_text, devices))


def _text(latest: Latest) -> str:
    graph = _graph(latest)
    heading = (latest.status.label, *(() if graph.ready else warnings(latest.status)))
    return "\n".join([*map(printable, heading), findings_text(graph, latest.events, latest.incidents)])


def _graph(latest: Latest) -> Graph:
    channels = latest.status.channels
    nothing = np.zeros((len(channels), len(channels)), np.float32)
    return latest.graph or Graph(channels, 0, False, (), Evidence(nothing, nothing))
