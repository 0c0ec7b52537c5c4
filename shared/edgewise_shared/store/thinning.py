"""Old snapshots become coarser: their sums merge exactly, and the last one's graph and sequence number stay."""

import itertools
import statistics

from msgspec.structs import replace

from edgewise_shared.packing import pack, unpack
from edgewise_shared.snapshot import Span
from edgewise_shared.store.database import RECORDS_PER_START, Record
from edgewise_shared.window_sums import WindowSums

FACTOR = 8
"""So many snapshots of one tier make one of the next."""


class StoredSpan(Span, frozen=True):
    snapshots: int = 1
    """How many of the device's snapshots were merged into this one."""


def span_of(record: Record) -> StoredSpan:
    return unpack(record.parts[0], StoredSpan)


def group_of(record: Record, level: int) -> int:
    """Records of one group become one snapshot of that tier."""
    return int((record.sequence % RECORDS_PER_START - 1) // FACTOR**level)


def thinned(records: list[Record], level: int) -> list[Record]:
    """Nothing is merged across a change of channels, a missing snapshot, or an outage longer than the result."""
    spans = {record.sequence: span_of(record) for record in records if record.is_sound}
    steps = [new.time - old.time for old, new in itertools.pairwise(spans.values())]
    longest_step = FACTOR * statistics.median_low(steps or [0.0])
    runs = [[records[0]]]
    for earlier, record in itertools.pairwise(records):
        old, new = spans.get(earlier.sequence), spans.get(record.sequence)
        if (
            old
            and new
            and group_of(earlier, level) == group_of(record, level)
            and (old.channels, old.end_sample) == (new.channels, new.first_sample)
            and (not new.gap or 0 <= new.time - old.time <= longest_step)
        ):
            runs[-1].append(record)
        else:
            runs.append([record])
    return [_merged(run, [spans[each.sequence] for each in run]) if run[1:] else run[0] for run in runs]


def remainder(record: Record, known: list[Record]) -> Record | None:
    """What a merged snapshot holds beyond the `known` ones with which it begins. None if they are not all of those."""
    span, spans = span_of(record), list(map(span_of, known))
    samples = sum(each.samples for each in spans)
    if not (spans[0].first_sample == span.first_sample == spans[-1].end_sample - samples and samples < span.samples):
        return None
    rest = replace(
        span,
        first_sample=span.first_sample + samples,
        samples=span.samples - samples,
        gap=False,
        snapshots=span.snapshots - sum(each.snapshots for each in spans),
    )
    return _record(record, rest, _sums([record]).without(_sums(known)))


def _merged(run: list[Record], spans: list[StoredSpan]) -> Record:
    span = replace(
        spans[-1],
        first_sample=spans[0].first_sample,
        samples=sum(each.samples for each in spans),
        gap=spans[0].gap,
        snapshots=sum(each.snapshots for each in spans),
    )
    return _record(run[-1], span, _sums(run))


def _sums(records: list[Record]) -> WindowSums:
    batches = itertools.batched((unpack(record.parts[1], WindowSums) for record in records), 256, strict=False)
    return WindowSums.merged([WindowSums.merged(batch) for batch in batches])


def _record(last: Record, span: Span, sums: WindowSums) -> Record:
    return Record(last.sequence, (pack(span), pack(sums, numeric=True), last.parts[2]))
