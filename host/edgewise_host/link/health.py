"""A device's status, for people and for health checks."""

from typing import Any

import msgspec

from edgewise_shared.snapshot import SensorStatus, Status
from edgewise_shared.text import table

_UNITS = {"years": 31_557_600, "days": 86_400, "hours": 3600, "minutes": 60}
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
    verdict = {"healthy": not failures(status), "problems": failures(status)}
    return msgspec.structs.asdict(status) | verdict | {"full_detail_s": _full_detail_seconds(status)}


def _full_detail_seconds(status: Status) -> int | None:
    samples = status.store.full_detail_samples
    return round(samples / status.rate) if samples and status.rate else None


def _full_detail(status: Status) -> str:
    if (seconds := _full_detail_seconds(status)) is None:
        extent = f"{status.store.full_detail_samples:,} samples"
    else:
        unit, length = next((pair for pair in _UNITS.items() if seconds >= 2 * pair[1]), ("seconds", 1))
        extent = f"{seconds / length:,.0f} {unit}"
    return f"lasts about {extent}; older snapshots are merged"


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
        *([("full detail", _full_detail(status))] if status.store.full_detail_samples else []),
        *((f"sensor {one.name}", _sensor_text(one)) for one in status.sensors if len(status.sensors) > 1),
        *((name.replace("_", " "), str(value)) for name, value in status.details.items()),
    ]
    return table(rows)


def _sensor_text(sensor: SensorStatus) -> str:
    state = f"{sensor.rate:,.4g} samples/s" if sensor.connected else "not sending"
    return (
        f"{sensor.port}: {state}, {sensor.lost_samples:,} lost, {sensor.rejected_lines:,} lines rejected, "
        f"{sensor.reconnects:,} reconnects"
    )
