"""What a report knows of one device while its channels stay the same, in a size that does not grow with time."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from edgewise_shared.arrays import Ints
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.window_sums import WindowSums

MAX_MOMENTS = 200
MIN_MOMENTS = 8
MAX_CELLS = 32_000
"""Moments x channels, over the whole report."""
MAX_LISTED = 500
"""Gaps, incidents, and events of each type, that are listed one by one. All are counted."""
MAX_CURVES = 2000
"""Links whose curves are drawn, over all moments."""


def moments_allowed(channels: int) -> int:
    """For each stretch of a report whose stretches have this many channels in all."""
    return max(MIN_MOMENTS, min(MAX_MOMENTS, MAX_CELLS // channels))


class Moment(NamedTuple):
    """One stop of the time slider."""

    sample: int
    time: float | None
    graph: Graph
    sums: WindowSums
    """Of the samples that lead up to it."""


class Gap(NamedTuple):
    sample: int
    time: float | None
    lost: int
    """Samples that the device never took in, where it can tell."""
    expired: int = 0
    """Samples that it took in, but whose snapshots are not in the archive."""
    seconds: float = 0.0


@dataclass
class Stretch:
    device: str
    channels: tuple[str, ...]
    start: int
    start_time: float | None = None
    zone: tzinfo | None = None
    """That in which times are shown. None is this computer's."""
    moments: list[Moment] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    incidents: deque[Incident] = field(default_factory=lambda: deque(maxlen=MAX_LISTED))
    """Those that are over."""
    open_incidents: list[Incident] = field(default_factory=list)
    incident_samples: list[int] = field(default_factory=list)

    events: dict[str, deque[tuple[int, Event]]] = field(
        default_factory=lambda: defaultdict(lambda: deque(maxlen=MAX_LISTED))
    )
    """By type, so that no type crowds out another. Each has its place among them all."""
    event_samples: list[int] = field(default_factory=list)
    event_tally: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    """By type and channel."""

    gaps: deque[Gap] = field(default_factory=lambda: deque(maxlen=MAX_LISTED))
    gap_samples: list[int] = field(default_factory=list)
    """The first sample after each gap."""
    gap_sizes: list[int] = field(default_factory=list)
    lost: int = 0

    def add_incident(self, incident: Incident) -> None:
        (self.open_incidents if incident.end is None else self.incidents).append(incident)
        self.incident_samples.append(incident.sample)

    def add_event(self, event: Event) -> None:
        self.events[event.type].append((len(self.event_samples), event))
        self.event_samples.append(event.sample)
        self.event_tally[event.type, event.channel] += 1

    def add_gap(self, gap: Gap) -> None:
        self.gaps.append(gap)
        self.gap_samples.append(gap.sample + 1)
        self.gap_sizes.append(gap.lost + gap.expired)
        self.lost += gap.lost

    def per_moment(self, samples: list[int], sizes: list[int] | None = None) -> Ints:
        """Count things, or add up their sizes, by the first moment at or after their sample."""
        moments = np.searchsorted([moment.sample for moment in self.moments[:-1]], samples)
        return np.bincount(moments, sizes, len(self.moments)).astype(np.int64)
