"""A stretch from a recording, in the same single pass that learns its graph."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from edgewise_host.recordings import Recording
from edgewise_host.report.stretch import Gap, Moment, Stretch, moments_allowed
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.samples import Block
from edgewise_shared.window_sums import WindowSums

if TYPE_CHECKING:
    from edgewise_device import OnlineEstimator

_FEWEST_SAMPLES = 40
_GRAPH_SAMPLES = 128
"""The estimator decides no more often than this, and describing a wide graph costs more than learning it."""


class MomentKeeper:
    """The length may be unknown, as on standard input. So when there are too many moments, neighbours are joined."""

    def __init__(self, recording: Recording) -> None:
        self._stretch, self._recording = Stretch("", recording.channels, 0), recording
        self._allowed = moments_allowed(len(recording.channels)) // 2 * 2
        self._spacing = _FEWEST_SAMPLES
        self.sums = self._no_sums = WindowSums.of(np.empty((0, len(recording.channels))))
        self.samples = 0

    def finish(self, graph: Graph, events: Iterable[Event], incidents: Iterable[Incident]) -> Stretch:
        """With what was found in the whole recording, whose clock is known only now."""
        stretch, recording, clock = self._stretch, self._recording, self._recording.clock
        sums = self.sums if self.sums.count or not stretch.moments else stretch.moments.pop().sums
        stretch.moments = [
            Moment(sample, clock.time(sample - 1), replace(graph, period_s=recording.period_s), sums)
            for sample, _, graph, sums in [*stretch.moments, Moment(recording.samples, None, graph, sums)]
        ]
        stretch.start_time, stretch.zone = clock.time(0), clock.zone
        for place, gap in enumerate(list(stretch.gaps)):
            before, after = clock.time(gap.sample - 1), clock.time(gap.sample)
            pause = 0.0 if before is None or after is None else after - before - (recording.period_s or 0)
            stretch.gaps[place] = gap._replace(time=before, seconds=pause)
        for event in events:
            stretch.add_event(event)
        for incident in incidents:
            stretch.add_incident(incident)
        stretch.notes += recording.summary().replace(recording.name, Path(recording.name).name, 1).splitlines()
        return stretch

    def observe(self, block: Block, estimator: OnlineEstimator) -> None:
        if block.gap and self.samples:
            self._stretch.add_gap(Gap(self.samples, None, block.lost))
        self.samples += len(block.samples)
        self.sums = self.sums.merge(WindowSums.of(block.samples))
        share = self._recording.share_read() if self._recording.share_read else 0
        expected = self._recording.samples / share if share else 0
        if self.sums.count < max(self._spacing, expected / (self._allowed - 1)):
            return
        moments = self._stretch.moments
        fresh = moments and self.samples - moments[-1].graph.samples < _GRAPH_SAMPLES
        moments.append(Moment(self.samples, None, moments[-1].graph if fresh else estimator.graph(), self.sums))
        self.sums = self._no_sums
        if len(moments) == self._allowed:
            pairs = zip(moments[::2], moments[1::2], strict=True)
            moments[:] = [second._replace(sums=first.sums.merge(second.sums)) for first, second in pairs]
            self._spacing = self.samples // len(moments)
