"""The device's estimator, run over a recording."""

import contextlib
import dataclasses
import functools
import html
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_host.findings import findings_dict, findings_text, incidents_text
from edgewise_host.output import HTML_ENDINGS, output_file, progress
from edgewise_host.recordings import Recording, RecordingOptions, open_recording
from edgewise_host.report.recording import MomentKeeper
from edgewise_host.report.stretch import Stretch
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.samples import MAX_CHANNELS, Block

if TYPE_CHECKING:
    import pandas

    from edgewise_device import OnlineEstimator
    from edgewise_shared.figures import Sheet

Observer = Callable[[Block, "OnlineEstimator"], None]

_VALUES_AT_ONCE = 1 << 16  # A compiled call cannot be interrupted, nor show progress.


@dataclasses.dataclass(frozen=True, repr=False)
class Inference:
    graph: Graph
    events: tuple[Event, ...]
    recording: Recording
    incidents: tuple[Incident, ...] = ()
    follow_again: Callable[[], Stretch] | None = None
    """Goes through the data once more, to keep the graphs along the way. That would slow every `infer`."""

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

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """For notebooks."""
        texts = self.recording.summary(), incidents_text(self.incidents, self.graph.period_s, self.recording.clock.zone)
        return "".join(f"<pre>{html.escape(text)}</pre>" for text in texts if text) + self.graph._repr_html_()

    def to_pandas(self) -> pandas.DataFrame:
        return self.graph.to_pandas()

    def plot(self, path: Path | str | None = None) -> Sheet:
        return self.graph.plot(path)

    def plot_strengths(self, path: Path | str | None = None) -> Sheet:
        """A figure of each link's strength over time. `path` saves it as SVG, PDF or PNG."""
        from edgewise_shared.figures import draw_strengths

        return draw_strengths([moment[:3] for moment in self._stretch.moments], self._stretch.zone).saved(path)

    def report(self, path: Path | str) -> Path:
        """Write the page of `edgewise report`."""
        from edgewise_host.report.page import render_page

        with output_file(Path(path), [self.recording.name], HTML_ENDINGS) as file:
            file.write(render_page(Path(self.recording.name).name, [self._stretch]))
        return Path(path)

    @functools.cached_property
    def _stretch(self) -> Stretch:
        """Of data that is gone, or has changed since, only the last moment is known."""
        with contextlib.suppress(EdgewiseError):
            if self.follow_again and str((again := self.follow_again()).moments[-1].graph) == str(self.graph):
                return again
        stretch = MomentKeeper(self.recording).finish(self.graph, self.events, self.incidents)
        stretch.notes.append("The data could not be read again as it was, so only the last graph is shown.")
        return stretch


def infer(recording: Any, *, observe: Observer | None = None, **options: Any) -> Inference:
    """Learn the graph of a whole recording, on all cores, showing progress if standard error is a terminal.

    `recording` is a DataFrame, whose time index is the clock; an array of samples x channels; a path; a list of those,
    as trials of one system; or an open `Recording`.

    >>> found = infer("plant.csv", drop=["battery"], false_link_rate=0.01)
    >>> found.incidents, found.graph.to_pandas()

    `options` are the fields of `RecordingOptions`, such as `names`, `pick` and `period_s`, and of `EstimatorSettings`.
    Nothing is forgotten unless `memory` is among them. `observe` is called with each block once the estimator has
    taken it in. Blocks are then short: 50 samples, or a 200th of those so far.
    """
    if isinstance(recording, Recording):
        return _learn(recording, observe, options)
    reopen = functools.partial(open_recording, recording, take_reading_options(options))
    with reopen() as opened:
        found = _learn(opened, observe, options)
    trials = recording if isinstance(recording, list | tuple) else [recording]
    once_only = any(isinstance(trial, str | Path) and not Path(trial).is_file() for trial in trials)
    return found if once_only else dataclasses.replace(found, follow_again=lambda: follow(reopen(), **options))


def take_reading_options(options: dict[str, Any]) -> RecordingOptions:
    """Removes them from a caller's keywords."""
    reading: dict[str, Any] = {}
    for field in dataclasses.fields(RecordingOptions):
        if field.name in options:
            value = options.pop(field.name)
            reading[field.name] = tuple(np.ravel(value).tolist()) if field.default == () else value
    return RecordingOptions(**reading)


def follow(recording: Recording, **changes: Any) -> Stretch:
    """The graphs along a recording, of which the last is that of `infer`."""
    with recording:
        keeper = MomentKeeper(recording)
        found = _learn(recording, keeper.observe, changes)
    stretch = keeper.finish(found.graph, found.events, found.incidents)
    if not changes.get("memory"):
        stretch.notes.append("Each graph rests on all samples up to its moment. To follow change, use --memory.")
    return stretch


def _learn(recording: Recording, observe: Observer | None, changes: dict[str, Any]) -> Inference:
    settings = EstimatorSettings(memory=0).changed(**changes)
    if len(recording.channels) > MAX_CHANNELS:
        raise EdgewiseError(
            f"{recording.name} has {len(recording.channels):,} channels, and the estimator takes {MAX_CHANNELS}. "
            "Check that each row is one sample, and choose channels with --pick."
        )
    with progress("Loading the estimator (the first run compiles it, for about a minute)"):
        from edgewise_device.online import OnlineEstimator, warm_up

        estimator = OnlineEstimator(recording.channels, settings, threads=os.process_cpu_count() or 1)
        warm_up(settings)
    events: list[Event] = []
    incidents: dict[int, Incident] = {}
    share_read = recording.share_read
    with progress(f"Learning from {recording.name}", None if share_read is None else 1) as advance:
        for block, share in pieces(recording, short=observe is not None):
            if block.gap:
                estimator.gap(block.lost or None)
            estimator.update(block.samples)
            events += estimator.take_events()
            incidents |= {incident.sample: incident for incident in estimator.take_incidents()}
            if observe is not None:
                observe(block, estimator)
            advance(share)
        estimator.conclude()
    return Inference(
        estimator.graph(), (*events, *estimator.take_events()), recording, tuple(incidents.values())
    ).timed()


def pieces(recording: Recording, short: bool) -> Iterator[tuple[Block, float]]:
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
