"""A stretch from a recording, in the same single pass that learns its graph."""

from typing import TYPE_CHECKING, Any

import numpy as np

from edgewise_host.inference import infer
from edgewise_host.recordings import Recording
from edgewise_host.report.stretch import Gap, Moment, Stretch, moments_allowed
from edgewise_shared.samples import Block
from edgewise_shared.window_sums import WindowSums

if TYPE_CHECKING:
    from edgewise_device import OnlineEstimator


def read_recording(recording: Recording, **estimator: Any) -> Stretch:
    """The last graph is that of `edgewise infer` with the same settings."""
    stretch = Stretch("", recording.channels, 0)
    keeper = _MomentKeeper(stretch)
    inference = infer(recording, observe=keeper.observe, **estimator)
    if keeper.sums.count or not stretch.moments:
        stretch.moments.append(Moment(keeper.samples, None, inference.graph, keeper.sums))
    else:
        stretch.moments[-1] = stretch.moments[-1]._replace(graph=inference.graph)
    for event in inference.events:
        stretch.add_event(event)
    stretch.notes += recording.summary().splitlines()
    if not estimator.get("memory"):
        stretch.notes.append("Each graph rests on all samples up to its moment. To follow change, use --memory.")
    return stretch


class _MomentKeeper:
    """The length may be unknown, as on standard input. So when there are too many moments, neighbours are joined."""

    def __init__(self, stretch: Stretch) -> None:
        self._stretch = stretch
        self._allowed = moments_allowed(len(stretch.channels)) // 2 * 2
        self._spacing = 1
        self.sums = self._no_sums = WindowSums.of(np.empty((0, len(stretch.channels))))
        self.samples = 0

    def observe(self, block: Block, estimator: "OnlineEstimator") -> None:
        if block.gap and self.samples:
            self._stretch.add_gap(Gap(self.samples, None, block.lost))
        self.samples += len(block.samples)
        self.sums = self.sums.merge(WindowSums.of(block.samples))
        if self.sums.count < self._spacing:
            return
        moments = self._stretch.moments
        moments.append(Moment(self.samples, None, estimator.graph(), self.sums))
        self.sums = self._no_sums
        if len(moments) == self._allowed:
            pairs = zip(moments[::2], moments[1::2], strict=True)
            moments[:] = [second._replace(sums=first.sums.merge(second.sums)) for first, second in pairs]
            self._spacing = self.samples // len(moments)
