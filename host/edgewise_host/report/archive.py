"""Stretches from an archive.

Every span and event is read, so that no gap, change of channels or event goes uncounted. They are small. Graphs and
sums, which are nearly all of the bytes, are read only at the moments shown.
"""

import bisect
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgewise_host.period import Period
from edgewise_host.report.stretch import MAX_CURVES, Gap, Moment, Stretch, moments_allowed
from edgewise_shared.incidents import Incident
from edgewise_shared.snapshot import Span
from edgewise_shared.store.database import RECORDS_PER_START
from edgewise_shared.store.reader import History
from edgewise_shared.store.records import keeps_curves
from edgewise_shared.window_sums import WindowSums

MAX_STRETCHES = 24
SUMS_PER_MOMENT = 8
"""A moment's sums come from at most this many snapshots, the last ones before it."""


@dataclass
class _Run:
    """A stretch, and where its snapshots are."""

    history: History
    stretch: Stretch
    boot: int
    """Which start of the service it began in. A device that loses its store counts samples from 0 again."""
    sequences: array[int] = field(default_factory=lambda: array("q"))
    ends: array[int] = field(default_factory=lambda: array("q"))
    times: array[float] = field(default_factory=lambda: array("d"))
    with_curves: array[int] = field(default_factory=lambda: array("q"))
    """The places of the snapshots whose links have their curves."""
    live: Moment | None = None
    """The device's latest graph."""

    def distance(self, incident: Incident) -> tuple[bool, float]:
        """Samples tell where it belongs, and the clock only if several stretches have the same ones."""
        end, time = (self.live.sample, self.live.time) if self.live else (self.ends[-1], self.times[-1])
        return not self.stretch.start < incident.sample <= end, abs((time or 0) - (incident.time or 0))


def read_archive(histories: Sequence[History], period: Period) -> tuple[list[Stretch], int]:
    """The stretches, each device's newest first, and how many more there was no room for."""
    devices = [_survey(history, period)[::-1] for history in histories]
    runs = [run for device in devices for run in device]
    newest = [device[0] for device in devices if device]
    earlier = sorted((run for device in devices for run in device[1:]), key=lambda run: -len(run.ends))
    chosen = {id(run) for run in (newest + earlier)[:MAX_STRETCHES]}
    shown = [run for run in runs if id(run) in chosen]
    for run in shown:
        _read_moments(run, moments_allowed(sum(len(other.stretch.channels) for other in shown)))
    return [run.stretch for run in shown if run.stretch.moments], len(runs) - len(shown)


def incidents_within(history: History, period: Period) -> Iterator[Incident]:
    """Also those that were raised before the period, and went on into it."""
    for incident in history.incidents():
        over_before = incident.end is not None and (incident.end_time or math.inf) < period.since
        if not over_before and (incident.time or -math.inf) <= period.until:
            yield incident


def _survey(history: History, period: Period) -> list[_Run]:
    status = history.status
    runs: list[_Run] = []
    gaps = _GapMeter()
    for sequence, span in history.numbered_spans():
        gap = gaps.before(span)
        if span.time in period:
            if not runs or span.channels != runs[-1].stretch.channels or span.first_sample < runs[-1].ends[-1]:
                stretch = Stretch(status.label, span.channels, span.first_sample)
                runs.append(_Run(history, stretch, sequence // RECORDS_PER_START))
            run = runs[-1]
            if keeps_curves(span):
                run.with_curves.append(len(run.ends))
            run.sequences.append(sequence)
            run.ends.append(span.end_sample)
            run.times.append(span.time)
            if gap:
                run.stretch.add_gap(gap)

    graph = history.latest_graph()
    if graph and graph.channels and status.time in period:
        if not runs or runs[-1].stretch.channels != graph.channels:
            stretch = Stretch(status.label, graph.channels, max(0, status.samples - graph.samples))
            runs.append(_Run(history, stretch, runs[-1].boot if runs else 0))
        no_sums = WindowSums.of(np.empty((0, len(graph.channels))))
        runs[-1].live = Moment(status.samples, status.time, graph, no_sums)
    if runs:
        _share_events(history, runs, period)
        for incident in incidents_within(history, period):
            min(runs, key=lambda run: run.distance(incident)).stretch.add_incident(incident)
    return runs


class _GapMeter:
    """Sizes up the gaps that spans flag. A device counts a loss at once, but flags it when its queue gets there."""

    def __init__(self) -> None:
        self._last: Span | None = None
        self._lost = 0
        self._seconds, self._samples = 0.0, 0  # Of all windows that followed another, for the usual pace.

    def before(self, span: Span) -> Gap | None:
        last, self._last = self._last, span
        if last is None:
            self._lost = span.lost_samples if span.first_sample else 0
        elif not span.gap:
            self._seconds += span.time - last.time
            self._samples += span.samples
        else:
            lost, self._lost = span.lost_samples - self._lost, span.lost_samples
            pause = span.time - last.time - span.samples * self._seconds / self._samples if self._samples else 0.0
            return Gap(span.first_sample, last.time, max(0, lost), max(0, span.first_sample - last.end_sample), pause)
        return None


def _share_events(history: History, runs: list[_Run], period: Period) -> None:
    """On the border of two stretches, news of a link or channel belongs to the first, and other news to the second."""
    starts = [(run.boot, run.stretch.start) for run in runs[1:]]
    for sequence, event in history.events_after(0):
        if event.time in period:
            place = bisect.bisect_left if event.source or event.channel else bisect.bisect_right
            runs[place(starts, (sequence // RECORDS_PER_START, event.sample))].stretch.add_event(event)


def _moved_onto_curves(places: list[int], run: _Run) -> list[int]:
    """Each of some moments moves back to a snapshot that has curves, if there is one nearer than any other moment."""
    links = len(run.live.graph.links) if run.live else len(run.stretch.channels)
    for index in range(1, len(places) - 1, 1 + links * len(places) // MAX_CURVES):
        found = bisect.bisect_right(run.with_curves, places[index])
        if found and 2 * run.with_curves[found - 1] > places[index - 1] + places[index]:
            places[index] = run.with_curves[found - 1]
    return places


def _read_moments(run: _Run, allowed: int) -> None:
    stretch, count = run.stretch, len(run.ends)
    places = list(range(count))
    if count > allowed:
        wanted = np.linspace(stretch.start, run.ends[-1], allowed + 1)[1:]
        places = _moved_onto_curves(np.unique(np.searchsorted(run.ends, wanted)).tolist(), run)
        stretch.notes.append(
            f"The charts show {len(places)} of {count:,} snapshots, evenly spread; events and gaps are counted in all."
            " For a closer look, use --since and --until."
        )
    for before, place in zip([-1, *places], places, strict=False):
        lead = run.sequences[max(before, place - SUMS_PER_MOMENT) + 1 : place + 1]
        sums = [window for window in map(run.history.sums, lead) if window]
        if graph := run.history.graph(run.sequences[place]):  # In a state folder, it may have just expired.
            stretch.moments.append(Moment(run.ends[place], run.times[place], graph, WindowSums.merged(sums)))
    stretch.start_time = run.times[0] if count else None
    if run.live and stretch.moments and run.live.sample <= stretch.moments[-1].sample:
        stretch.moments[-1] = stretch.moments[-1]._replace(graph=run.live.graph)
    elif run.live:
        stretch.moments.append(run.live)
