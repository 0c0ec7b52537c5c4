"""A device's history as a timeline: from its window sums where they fit the window, else from its raw samples."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from edgewise_host.period import Period
from edgewise_host.solver.inputs.samples import SampleTimeline
from edgewise_host.solver.inputs.sums import SumsTimeline
from edgewise_host.solver.inputs.timeline import Piece, Timeline
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.snapshot import Span
from edgewise_shared.store.reader import History
from edgewise_shared.window_sums import WindowSums

_FEW_SNAPSHOTS = 24


def history_timeline(history: History, period: Period, window: int | None) -> Timeline:
    numbered = [(number, span) for number, span in history.numbered_spans() if span.time in period and span.samples]
    if not numbered:
        raise EdgewiseError("There are no snapshots to solve. Pull again later, or widen --since and --until.")
    spans = [span for _, span in numbered]
    summed = spans_timeline(spans, lambda index: history.sums(numbered[index][0]))
    if window is None:
        if len(spans) < _FEW_SNAPSHOTS and history.count("raw"):
            raw = _raw_timeline(history, summed)
            return raw if len(raw.samples) >= sum(span.samples for span in spans) else summed
        return summed
    if window % summed.unit == 0:
        return summed
    raw = _raw_timeline(history, summed)
    if not raw.pieces:
        near = max(round(window / summed.unit), 1) * summed.unit
        raise SettingError(
            f"The device's window is {summed.unit} samples, and there are no raw samples here to make one of {window}. "
            f"Give a multiple such as --window {near}, or fetch them with 'edgewise pull --raw'."
        )
    return raw


def spans_timeline(spans: Sequence[Span], load: Callable[[int], WindowSums | None]) -> SumsTimeline:
    """`load` gives the sums of the span with an index."""
    steps = list(itertools.pairwise(spans))
    pace = statistics.median([(new.time - old.time) / new.samples for old, new in steps if not new.gap] or [0.0])
    outages = [0.0, *(_outage(old, new, pace) for old, new in steps)]
    return SumsTimeline(
        tuple(dict.fromkeys(itertools.chain(*dict.fromkeys(span.channels for span in spans)))),
        [Piece(span.first_sample, span.samples, outage) for span, outage in zip(spans, outages, strict=True)],
        unit=max(span.samples for span in spans),
        clock=np.array([(span.first_sample, span.time - span.samples * max(pace, 0)) for span in spans]).T,
        piece_channels=[span.channels for span in spans],
        load=load,
    )


def _outage(old: Span, new: Span, seconds_per_sample: float) -> float:
    if new.channels != old.channels:
        return math.inf
    if not new.gap:
        return 0.0
    counted = new.first_sample - old.end_sample + new.lost_samples - old.lost_samples
    if seconds_per_sample <= 0 or new.time < old.time:
        return counted or math.nan
    timed = (new.time - old.time) / seconds_per_sample - new.samples
    if counted or new.rejected_lines > old.rejected_lines:
        return max(counted, timed)
    # Nothing was lost or garbled, so the sensor or the device stopped, and a Pi's clock stops with it.
    return math.inf


def _raw_timeline(history: History, summed: SumsTimeline) -> SampleTimeline:
    outages = {piece.first_sample: piece.outage for piece in summed.pieces}
    first, end = summed.pieces[0].first_sample, summed.pieces[-1].first_sample + summed.pieces[-1].samples
    index = {name: column for column, name in enumerate(summed.channels)}

    def blocks() -> Iterator[tuple[Piece, Floats]]:
        expected = None
        for raw in history.raw():
            start = max(raw.first_sample, first)
            kept = raw.samples[start - raw.first_sample : max(end - raw.first_sample, 0)]
            if len(kept):
                samples = np.full((len(kept), len(index)), np.nan)
                samples[:, [index[name] for name in raw.channels]] = kept
                expired = start - (start if expected is None else expected)
                yield Piece(start, len(kept), expired or outages.get(start, 0.0)), samples
                expected = start + len(kept)

    raw = SampleTimeline.gather(summed.channels, blocks(), clock=summed.clock)
    total = sum(piece.samples for piece in summed.pieces)
    raw.notes.append(f"solved from raw samples, which cover {len(raw.samples):,} of the {total:,} in the snapshots")
    return raw
