"""A stretch from a recording, in the same single pass that learns its graph."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise_host.inference import infer
from edgewise_host.recordings import Recording
from edgewise_host.report.stretch import Gap, Moment, Stretch, moments_allowed
from edgewise_shared.samples import Block
from edgewise_shared.window_sums import WindowSums

if TYPE_CHECKING:
    from edgewise_device import OnlineEstimator

_FEWEST_SAMPLES = 40
_GRAPH_SAMPLES = 128
"""The estimator decides no more often than this, and describing a wide graph costs more than learning it."""


def read_recording(recording: Recording, **estimator: Any) -> Stretch:
    """The last graph is that of `edgewise infer` with the same settings."""
    stretch = Stretch("", recording.channels, 0)
    keeper = _MomentKeeper(stretch, recording)
    inference = infer(recording, observe=keeper.observe, **estimator)
    if keeper.sums.count or not stretch.moments:
        stretch.moments.append(Moment(keeper.samples, None, inference.graph, keeper.sums))
    else:
        stretch.moments[-1] = stretch.moments[-1]._replace(graph=inference.graph)
    for event in inference.events:
        stretch.add_event(event)
    stretch.notes += recording.summary().replace(recording.name, Path(recording.name).name, 1).splitlines()
    if not estimator.get("memory"):
        stretch.notes.append("Each graph rests on all samples up to its moment. To follow change, use --memory.")
    return stretch


class _MomentKeeper:
    """The length may be unknown, as on standard input. So when there are too many moments, neighbours are joined."""

    def __init__(self, stretch: Stretch, recording: Recording) -> None:
        self._stretch, self._recording = stretch, recording
        self._allowed = moments_allowed(len(stretch.channels)) // 2 * 2
        self._spacing = _FEWEST_SAMPLES
        self.sums = self._no_sums = WindowSums.of(np.empty((0, len(stretch.channels))))
        self.samples = 0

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
