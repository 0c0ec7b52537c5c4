"""From a table of any format to blocks: which columns are channels, which way time runs, and where it has gaps."""

import itertools
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgewise_device.sensors.blocks import BlockBuilder
from edgewise_device.sensors.clocks import CALENDAR, CLOCK, COUNTER, WINDOW, calendar_columns, find_clocks, words
from edgewise_device.sensors.gaps import GapFinder
from edgewise_device.sensors.names import is_placeholder
from edgewise_host.recordings.dates import unpacked
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import MAX_COLUMNS, Recording, counted
from edgewise_shared.arrays import Floats
from edgewise_shared.samples import Block

VALUES_AT_ONCE = 1 << 18
TEXT, EMPTY = "text", "empty"

_TIME = ("t", "ts", "t s", "t ms", "s", "ms", "sec", "seconds")
_LONG_PAUSE = 20  # Samples. A time stamp taken on arrival can lag by fewer with none lost.


class Rows(NamedTuple):
    values: Floats
    """Rows x all columns, with dates as seconds."""
    interrupted: bool = False
    """A damaged line or a repeated header came before these."""


@dataclass
class Table:
    names: tuple[str, ...]
    rows: Iterator[Rows]
    unusable: dict[int, str] = field(default_factory=dict)
    """The columns that cannot be channels, with the reason. That is CLOCK for one that holds dates as seconds."""


def check_width(recording: Recording, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise recording.refusal(f"has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Is each row one sample?")


def check_orientation(recording: Recording, names: Sequence[str], rows: int, options: RecordingOptions) -> None:
    """Without names, a table that is wider than long may well hold a channel in each row."""
    if len(names) > rows and not options.channels_in and all(map(is_placeholder, names)):
        mend = "give --channels-in rows" if recording.form == "NPY" else "transpose it"
        raise recording.refusal(
            f"has {len(names):,} columns but only {counted(rows, 'row')}. If its rows are channels, {mend}; "
            "if not, give --channels-in columns."
        )


def read_table(table: Table, recording: Recording, options: RecordingOptions) -> None:
    """Fill in `recording`, after a look at the first rows."""
    names = options.named(table.names)
    first, rows = _peek(table.rows)
    if len(first) == 0:
        raise recording.refusal("has no rows of data. Check that the export is complete.")
    if len(first) < WINDOW:
        check_orientation(recording, names, len(first), options)
    if packed := _packed_dates(names, first, options):
        table.unusable |= dict.fromkeys(packed, CLOCK)
        first, rows = _peek(_unpacking(rows, packed))
    dates = [column for column, why in table.unusable.items() if why == CLOCK]
    if options.use_time and _runs_backwards(names, first, dates, recording):
        recording.notes["order"] = "the newest row comes first, so the rows were read from last to first"
        first, rows = _peek(_reversed(rows, len(names)))

    clocks = {column: why for column, why in find_clocks(names, first).items() if names[column] not in options.pick}
    clocks |= dict.fromkeys(dates, CLOCK)
    for column, why in find_clocks(names, first[::-1]).items():  # Row numbers from before the rows were turned round.
        if why == COUNTER and column not in clocks and names[column] not in options.pick:
            table.unusable.setdefault(column, COUNTER)
    measured = sorted(set(range(len(names))) - set(clocks) - set(table.unusable))
    if dates and measured and options.use_time:
        first, rows = _peek(_without_event_rows(rows, measured, recording))

    # A row number counts on across a pause, so it must not hide what the time says. But where times are too coarse or
    # too jittery to show one lost sample, a counter tells more, and the time is asked only about long pauses.
    time = GapFinder(names, first, [column for column, why in clocks.items() if why != COUNTER and options.use_time])
    muted = [column for column, why in clocks.items() if not options.use_time or (time.exact and why == COUNTER)]
    first[:, muted] = np.nan
    builder = BlockBuilder(options.columns, MAX_COLUMNS)
    builder.start(names, first, table.unusable | {column: clocks[column] for column in muted})
    if builder.problem:
        raise recording.refusal(f"cannot be read as asked. {builder.problem}")
    for name in options.pick:
        if name in builder.set_aside:
            raise recording.refusal(f"has no channel {name!r}: it is {builder.set_aside[name]}. Pick others.")
    recording.channels, recording.set_aside = builder.channels, builder.set_aside
    recording.source = _blocks(rows, builder, muted, None if time.exact else time, recording)


def _peek(rows: Iterator[Rows]) -> tuple[Floats, Iterator[Rows]]:
    """The first rows, and all of them still."""
    taken: list[Rows] = []
    while sum(len(part.values) for part in taken) < WINDOW and (part := next(rows, None)):
        taken.append(part)
    first = np.concatenate([part.values[:WINDOW] for part in taken] or [np.empty((0, 0))])[:WINDOW]
    return first, itertools.chain(taken, rows)


def _packed_dates(names: tuple[str, ...], first: Floats, options: RecordingOptions) -> list[int]:
    """The columns of numbers such as 20240131, which would seem to leap at the end of each month."""
    steps = np.diff(first, axis=0)
    ordered = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & (first[0] > 1e7)
    return [
        column
        for column in np.flatnonzero(ordered).tolist()
        if names[column] not in options.pick
        and (steps[:, column].any() or find_clocks(names[column : column + 1], np.zeros((2, 1))))
        and np.isfinite(unpacked(first[:, column])).all()
    ]


def _unpacking(rows: Iterator[Rows], columns: list[int]) -> Iterator[Rows]:
    for part in rows:
        part.values[:, columns] = unpacked(part.values[:, columns])
        yield part


def _runs_backwards(names: tuple[str, ...], first: Floats, dates: list[int], recording: Recording) -> bool:
    """Reading such a file from the top would turn every arrow round."""
    if dates:
        steps = max(np.diff(first[:, dates], axis=0).T, key=np.count_nonzero)
    elif calendar := calendar_columns(names, first[::-1]):
        order = [calendar[part] for part in CALENDAR if part in calendar]
        steps = np.diff(first[:, order] @ 100.0 ** np.arange(len(order))[::-1])
    else:  # A level can fall evenly too, so a plain number must be called a time, or be as large as Unix time.
        forwards, named = find_clocks(names, first), find_clocks(names, np.zeros((2, len(names))))
        return CLOCK not in forwards.values() and any(
            column not in forwards and (column in named or words(names[column]) in _TIME or first[0, column] > 9e8)
            for column in find_clocks(names, first[::-1])
        )
    falls, rises = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
    if dates and min(falls, rises) > max(2, (falls + rises) / 5):
        raise recording.refusal("is not in order of time. Sort it, or give --ignore-time to take the rows as they are.")
    return bool(falls > 4 * rises + 1)


def _reversed(rows: Iterator[Rows], width: int) -> Iterator[Rows]:
    with tempfile.TemporaryFile() as spool:
        parts = [(spool.tell(), spool.write(part.values.tobytes()), part.interrupted) for part in rows]
        interrupted = False
        for offset, size, before in reversed(parts):
            spool.seek(offset)
            yield Rows(np.frombuffer(spool.read(size)).reshape(-1, width)[::-1].copy(), interrupted)
            interrupted = before


def _without_event_rows(rows: Iterator[Rows], measured: list[int], recording: Recording) -> Iterator[Rows]:
    """Loggers note events between samples, in rows with no reading. The time shows if one stood for a lost sample."""
    count = 0
    for values, interrupted in rows:
        empty = np.arange(len(values))
        for column in measured:
            empty = empty[np.isnan(values[empty, column])]
            if not len(empty):
                break
        if len(empty):
            count += len(empty)
            recording.notes["events"] = f"skipped {counted(count, 'row')} with a time but no reading"
            values = np.delete(values, empty, axis=0)
        yield Rows(values, interrupted)


def _blocks(
    rows: Iterator[Rows], builder: BlockBuilder, muted: list[int], pauses: GapFinder | None, recording: Recording
) -> Iterator[Block]:
    for values, interrupted in rows:
        if interrupted:
            builder.flush()
            builder.damaged()
        cuts = [gap.row for gap in pauses.find(values) if gap.lost >= _LONG_PAUSE] if pauses else []
        values[np.isinf(values)] = np.nan
        values[:, muted] = np.nan
        for number, part in enumerate(np.split(values, cuts)):
            if number:
                builder.gap()
            builder.add(part)
        yield from (item for item in builder.take() if isinstance(item, Block))
    builder.flush()
    yield from (item for item in builder.take() if isinstance(item, Block))
    if builder.rejected:
        recording.notes["strays"] = f"skipped {counted(builder.rejected, 'row')} whose time is out of sequence"
