"""The device's estimator, run over a recording."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_host.cores import usable_cores
from edgewise_host.findings import findings_dict, findings_text
from edgewise_host.output import progress
from edgewise_host.recordings import Recording
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.samples import MAX_CHANNELS, Block

if TYPE_CHECKING:
    from edgewise_device import OnlineEstimator

Observer = Callable[[Block, "OnlineEstimator"], None]

_VALUES_AT_ONCE = 1 << 16  # A compiled call cannot be interrupted, nor show progress.


@dataclasses.dataclass(frozen=True)
class Inference:
    graph: Graph
    events: tuple[Event, ...]
    recording: Recording
    incidents: tuple[Incident, ...] = ()

    def timed(self) -> Inference:
        """With the recording's period in the graph, and its times in the events and incidents."""

        def after(samples: int | None) -> float | None:
            return None if samples is None else self.recording.clock.time(samples - 1)

        return Inference(
            replace(self.graph, period_s=self.recording.period_s),
            tuple(replace(event, time=after(event.sample)) for event in self.events),
            self.recording,
            tuple(replace(one, time=after(one.sample), end_time=after(one.end)) for one in self.incidents),
        )

    def as_dict(self) -> dict[str, Any]:
        findings = findings_dict(self.graph, self.events, self.incidents, self.recording.clock.zone)
        return findings | {"columns": self.recording.as_dict()}

    def __str__(self) -> str:
        findings = findings_text(self.graph, self.events, self.incidents, self.recording.clock.zone)
        return f"{self.recording.summary()}\n\n{findings}"


def infer(recording: Recording, *, observe: Observer | None = None, **changes: Any) -> Inference:
    """Learn the graph of a whole recording, on all cores, showing progress if standard error is a terminal.

    `changes` are those of `EstimatorSettings`; nothing is forgotten unless `memory` is among them.
    `observe` is called with each block once the estimator has taken it in. Blocks are then short: 50 samples,
    or a 200th of those so far.
    """
    settings = EstimatorSettings(memory=0).changed(**changes)
    if len(recording.channels) > MAX_CHANNELS:
        raise EdgewiseError(
            f"{recording.name} has {len(recording.channels):,} channels, and the estimator takes {MAX_CHANNELS}. "
            "Check that each row is one sample, and choose channels with --pick."
        )
    with progress("Loading the estimator (the first run compiles it, for about a minute)"):
        from edgewise_device.estimator.online import OnlineEstimator, warm_up

        estimator = OnlineEstimator(recording.channels, settings, threads=usable_cores())
        warm_up(settings)
    events: list[Event] = []
    share_read = recording.share_read
    with progress(f"Learning from {recording.name}", None if share_read is None else 1) as advance:
        for block, share in _pieces(recording, short=observe is not None):
            if block.gap:
                estimator.gap()
            estimator.update(block.samples)
            events += estimator.take_events()
            if observe is not None:
                observe(block, estimator)
            advance(share)
    return Inference(estimator.graph(), (*events, *estimator.take_events()), recording).timed()


def _pieces(recording: Recording, short: bool) -> Iterator[tuple[Block, float]]:
    """The recording's blocks cut smaller, each with the share of the recording that is done after it."""
    longest = _VALUES_AT_ONCE // len(recording.channels)
    done, share = 0, 0.0
    for block in recording.blocks():
        before, share = share, recording.share_read() if recording.share_read else 0.0
        start, length = 0, len(block.samples)
        while start < length:
            stop = min(start + (min(max(50, done // 200), longest) if short else longest), length)
            gap = (block.gap, block.lost) if start == 0 else (False, 0)
            yield Block(block.channels, block.samples[start:stop], *gap), before + (share - before) * stop / length
            done += stop - start
            start = stop
