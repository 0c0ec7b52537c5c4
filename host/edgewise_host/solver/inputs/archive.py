"""A device's history as a timeline: from its window sums where they fit the window, else from its raw samples."""

import functools
import itertools
import math
import statistics
from collections.abc import Callable, Iterator, Sequence

import msgspec
import numpy as np

from edgewise_host.output import progress
from edgewise_host.period import Period
from edgewise_host.solver.inputs.samples import SampleTimeline
from edgewise_host.solver.inputs.sums import SumsTimeline
from edgewise_host.solver.inputs.timeline import Piece, Timeline
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.snapshot import Span
from edgewise_shared.store.reader import History
from edgewise_shared.window_sums import WindowSums

_FEW_WINDOWS = 24


def history_timeline(history: History, period: Period, window: int | None) -> Timeline:
    numbers, spans, end, rewound = [], [], 0, False
    shared = functools.cache(lambda names: names)  # A copy of the names for each of a million spans would not fit.
    with progress("Reading", history.count()) as advance:
        for done, (number, span) in enumerate(history.numbered_spans()):
            if span.time in period and span.samples:
                numbers.append(number)
                spans.append(msgspec.structs.replace(span, channels=shared(span.channels)))
            # After a lost store the count may start again, and raw samples cannot be matched by their numbers.
            rewound, end = rewound or span.first_sample < end, span.end_sample
            advance(done)
    if not spans:
        raise EdgewiseError(f"There are no snapshots to solve. {period.advice}")
    summed = spans_timeline(spans, lambda index: history.sums(numbers[index]))
    # A slow sensor's snapshots are all parts of a window, so their lengths do not tell it.
    summed.unit = int(history.status.details.get("window", summed.unit))
    lengths = np.array([span.samples for span in spans])

    def whole_raw() -> Timeline | None:
        if rewound or not _has_raw_since(history, spans[0].first_sample):
            return None
        return raw if len((raw := _raw_timeline(history, summed)).samples) == lengths.sum() else None

    if window is None:
        # Where most samples lie in merged snapshots, windows are made of those.
        summed.unit *= max(1, int(np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")) // summed.unit)
        return (lengths.sum() < _FEW_WINDOWS * summed.unit and whole_raw()) or summed
    if window % summed.unit == 0:
        if not (coarser := lengths[lengths > window]).size:
            return summed
        summed.notes.append(
            f"{coarser.sum():,} samples are held only in longer windows, of up to {coarser.max():,} samples"
        )
        return whole_raw() or summed
    if rewound or not (raw := _raw_timeline(history, summed)).pieces:
        near = max(round(window / summed.unit), 1) * summed.unit
        raise SettingError(
            f"The device's window is {summed.unit} samples, and there are no raw samples here to make one of {window}. "
            f"Give a multiple such as --window {near}, or fetch them with 'edgewise pull --raw'."
        )
    return raw


def _has_raw_since(history: History, sample: int) -> bool:
    return any(raw.first_sample <= sample for raw in itertools.islice(history.raw(), 1))


def spans_timeline(spans: Sequence[Span], load: Callable[[int], WindowSums | None]) -> SumsTimeline:
    """`load` gives the sums of the span with an index."""
    steps = list(itertools.pairwise(spans))
    pace = statistics.median([(new.time - old.time) / new.samples for old, new in steps if not new.gap] or [0.0])
    return SumsTimeline(
        tuple(dict.fromkeys(itertools.chain(*dict.fromkeys(span.channels for span in spans)))),
        [Piece(spans[0].first_sample, spans[0].samples), *(_piece(old, new, pace) for old, new in steps)],
        unit=max(span.samples for span in spans),
        clock=np.array([(span.first_sample, span.time - span.samples * max(pace, 0)) for span in spans]).T,
        piece_channels=[span.channels for span in spans],
        load=load,
    )


def _piece(old: Span, new: Span, seconds_per_sample: float) -> Piece:
    piece = Piece(new.first_sample, new.samples)
    if new.channels != old.channels:
        return piece._replace(outage=math.inf)
    if not new.gap:
        return piece
    counted = new.first_sample - old.end_sample + new.lost_samples - old.lost_samples
    timed = (new.time - old.time) / seconds_per_sample - new.samples if seconds_per_sample > 0 else 0
    # The clock can prove a gap long, but not short: a Pi's clock stands still while it is off.
    return piece._replace(outage=max(counted, timed), unmeasured=counted <= 0)


def _raw_timeline(history: History, summed: SumsTimeline) -> SampleTimeline:
    gaps = {piece.first_sample: piece for piece in summed.pieces if piece.outage or piece.unmeasured}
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
                gap = gaps.get(start, Piece(start, 0))
                yield Piece(start, len(kept), max(expired, gap.outage), gap.unmeasured), samples
                expected = start + len(kept)

    raw = SampleTimeline.gather(summed.channels, blocks(), clock=summed.clock)
    total = sum(piece.samples for piece in summed.pieces)
    raw.notes.append(f"solved from raw samples, which cover {len(raw.samples):,} of the {total:,} in the snapshots")
    return raw
