"""A device's status, for people and for health checks."""

from typing import Any

import msgspec

from edgewise_shared.snapshot import Status
from edgewise_shared.text import table

_STARTING = "The estimator is still loading, which takes minutes the first time. Samples wait in the queue."


def failures(status: Status) -> tuple[str, ...]:
    """Why the device is not doing its job now. Totals, such as samples lost last week, are no failure."""
    if not status.running:
        return ("The service is not running.",)
    return status.problems or (() if status.sensor_connected else ("The sensor is not sending.",))


def warnings(status: Status) -> tuple[str, ...]:
    """Why the graph is not moving: the failures, and a start that is still under way."""
    starting = status.running and status.details.get("phase") == "compiling"
    return (*failures(status), *[_STARTING] * starting)


def open_incidents(status: Status) -> tuple[str, ...]:
    return tuple(f"{each.cause}, since sample {each.sample:,}: {each.detail}" for each in status.open_incidents)


def status_dict(status: Status) -> dict[str, Any]:
    return msgspec.structs.asdict(status) | {"healthy": not failures(status), "problems": failures(status)}


def status_text(status: Status) -> str:
    rows = [
        ("device", status.label),
        *([("problem", failure) for failure in failures(status)] or [("health", "good")]),
        *(("open incident", line) for line in open_incidents(status)),
        ("channels", f"{len(status.channels)}: {', '.join(status.channels)}" if status.channels else "none yet"),
        ("rate", f"{status.rate:,.{0 if status.rate >= 100 else 2}f} samples/s"),
        ("samples", f"{status.samples:,}"),
        ("lost samples", f"{status.lost_samples:,}"),
        ("rejected lines", f"{status.rejected_lines:,}"),
        ("reconnects", f"{status.reconnects:,}"),
        ("snapshots", f"{status.snapshots:,}"),
        *((name.replace("_", " "), str(value)) for name, value in status.details.items()),
    ]
    return table(rows)
