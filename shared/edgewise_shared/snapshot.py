"""What a device records and reports. Stores hold these types, so a field may be added with a default, never changed."""

from typing import Annotated

import msgspec

from edgewise_shared.arrays import Floats
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.window_sums import WindowSums

Count = Annotated[int, msgspec.Meta(ge=0)]


class Span(msgspec.Struct, frozen=True, array_like=True):
    """Where a window lies in the device's stream, and the device's totals at its end."""

    channels: tuple[str, ...]
    first_sample: Count
    """How many samples the device had taken in before this window, over all its restarts."""
    samples: Count
    time: float
    """The device's clock at the window's end, in Unix seconds. It may jump either way."""
    gap: bool = False
    """The window does not directly follow the one before."""
    lost_samples: Count = 0
    rejected_lines: Count = 0
    reconnects: Count = 0

    @property
    def end_sample(self) -> int:
        return self.first_sample + self.samples


class Snapshot(msgspec.Struct, frozen=True):
    """One window of samples, and the graph as it stood at the window's end.

    Events are recorded beside the snapshots and not in them, so that an alert never waits for a window to fill.
    """

    span: Span
    sums: WindowSums
    graph: Graph


class RawSamples(msgspec.Struct, frozen=True):
    """Consecutive samples, exactly as they were read."""

    channels: tuple[str, ...]
    first_sample: Count
    samples: Floats
    """Samples x channels. NaN marks a missing value."""
    gap: bool = False

    @property
    def end_sample(self) -> int:
        return self.first_sample + len(self.samples)


def samples_near_incident(channels: int) -> int:
    """So many raw samples on either side of an incident's start are kept in preference to others."""
    return 250_000 // channels


class StoreFacts(msgspec.Struct, frozen=True, kw_only=True):
    """What a device's store says of itself."""

    format: int = 1
    commits: Count = 0
    newest: dict[str, int] = {}
    """For each stream, the last sequence number given."""
    expired: dict[str, int] = {}
    """For each stream, the last sequence number that was deleted to make room."""
    full_detail_samples: Count | None = None
    """About how far back snapshots will stay as they were made. Older ones are merged."""
    problem: str | None = None
    """Why records cannot be stored now."""


class SensorStatus(msgspec.Struct, frozen=True, kw_only=True):
    """One port of a device. Counts are those since the service started."""

    name: str
    port: str
    connected: bool
    channels: tuple[str, ...]
    """By the sensor's own names."""
    set_aside: dict[str, str]
    rate: float
    samples: Count
    lost_samples: Count
    rejected_lines: Count
    reconnects: Count


class Status(msgspec.Struct, frozen=True, kw_only=True):
    """A device's health. Counts are totals over all its restarts."""

    channels: tuple[str, ...] = ()
    samples: Count = 0
    lost_samples: Count = 0
    rejected_lines: Count = 0
    reconnects: Count = 0
    rate: float = 0.0
    """Samples a second, lately."""
    sensor_connected: bool = False
    """Whether all of them are."""
    sensors: tuple[SensorStatus, ...] = ()
    problems: tuple[str, ...] = ()
    """What is wrong right now, one line each. Any of them fails a health check."""
    details: dict[str, str | int | float] = {}
    """Further facts to show, such as the sensor's port."""

    # The store fills in the rest.
    device: str = ""
    """The identity under which the device's records are kept."""
    name: str = ""
    snapshots: Count = 0
    open_incidents: tuple[Incident, ...] = ()
    """Without their traces."""
    store: StoreFacts = StoreFacts()
    time: float = 0.0
    """The device's clock when this was written."""
    running: bool = False
    """Whether the service was running when this was read from the device."""

    @property
    def progress(self) -> tuple[int, int]:
        """Orders the statuses of one device, whose clock cannot."""
        return self.store.commits, self.samples

    @property
    def label(self) -> str:
        """Many Pis have the same name, so the start of the identity goes with it."""
        return f"{self.name} ({self.device[:8]})"
