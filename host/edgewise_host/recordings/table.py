"""From a table of any format to blocks: which columns are channels, which way time runs, and where it has gaps."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from edgewise_device.readings.cells import Kind, kind_of
from edgewise_device.readings.clocks import COUNTER, WINDOW, find_clocks, words
from edgewise_device.readings.columns import Columns, choose_columns
from edgewise_device.readings.dials import Dial
from edgewise_device.readings.gaps import Gap, GapFinder
from edgewise_device.readings.names import is_placeholder
from edgewise_host.recordings import series, stacked
from edgewise_host.recordings.clock import Calendar
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.order import PACE_ROWS, put_in_order, time_dial
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.rows import MAX_COLUMNS, TEXT, Rows, Table
from edgewise_shared.arrays import Floats
from edgewise_shared.samples import Block

TRIAL = "the trial"

_TRIAL_NAME = re.compile(r"(trial|run|episode|experiment|sweep|segment|session|repetition|batch)( (id|no|number))?")


def check_orientation(recording: Recording, names: Sequence[str], rows: int, options: RecordingOptions) -> None:
    """Without names, a table that is wider than long may well hold a channel in each row."""
    if len(names) <= rows or options.channels_in:
        return
    if all(is_placeholder(name) or re.search(r"\[\d+\]$", name) or kind_of(name) is Kind.DATE for name in names[1:]):
        mend = "give --channels-in rows" if recording.form == "NPY" else "transpose it"
        raise recording.refusal(
            f"has {len(names):,} columns but only {counted(rows, 'row')}. If its rows are channels, {mend}; "
            "if not, give --channels-in columns."
        )


def read_table(table: Table, recording: Recording, options: RecordingOptions) -> None:
    """Fill in `recording`, after a look at the first rows."""
    names, head = options.named(table.names), table.head()
    if len(head) == 0:
        raise recording.refusal("has no rows of data. Check that the export is complete.")
    if len(head) < WINDOW:
        check_orientation(recording, names, len(head), options)
    dial = time_dial(names, head, table, options)
    if stack := stacked.find_stack(names, head, table, dial, recording, options):
        _fill_calendar(stack.dial, recording.calendar)
        return series.put_on_grid(stacked.unstack(stack, table, recording, options), stack.dial, recording, options)
    if options.use_time and put_in_order(names, head, table, dial, recording):
        head = table.head()

    for column, why in find_clocks(names, head[:WINDOW][::-1]).items():  # Row numbers from before they were turned.
        if why == COUNTER and names[column] not in options.pick and head[0, column] > head[:WINDOW][-1, column]:
            table.unusable.setdefault(column, COUNTER)
    trials = _trial_columns(names, head, table, dial, options)
    aside = stacked.bookkeeping(names, head, options) | table.unusable | dict.fromkeys(trials, TRIAL)
    columns = _choose(table, head, aside, recording, options)
    clocks = [column for column in columns.clocks if column not in trials and table.unusable.get(column) != COUNTER]
    finder = GapFinder(
        columns.names, head[:PACE_ROWS], clocks if options.use_time else [], columns.stamps, recorded=True
    )
    if dial := finder.dial:
        _fill_calendar(dial, recording.calendar)
    rows = _at_trials(table.rows, trials) if trials else table.rows
    if dial and dial.dated and not table.decoded:
        rows = _without_event_rows(rows, columns.used, recording)
    samples = columns.samples(head)
    if dial and series.needs_grid(dial.read(head), samples, dial.unit, options.period_s):
        return series.put_on_grid(series.of_rows(rows, dial, columns, recording), dial, recording, options)
    blocks = _blocks(rows, columns, finder, table.decoded and "order" not in recording.notes, recording, options)
    recording.source = series.holding_slow(blocks, samples, recording) if options.use_time else blocks
    recording.period_s = options.period_s or series.tidy(finder.period)


def _choose(
    table: Table, head: Floats, unusable: dict[int, str], recording: Recording, options: RecordingOptions
) -> Columns:
    if table.decoded:
        options = RecordingOptions(pick=tuple(name for n, name in enumerate(table.names) if n not in unusable))
    columns = choose_columns(table.names, head[:WINDOW], unusable, options.columns, MAX_COLUMNS)
    if columns.problem:
        raise recording.refusal(f"cannot be read as asked. {columns.problem}")
    for name in options.pick:
        if name in columns.set_aside:
            raise recording.refusal(f"has no channel {name!r}: it is {columns.set_aside[name]}. Pick others.")
    recording.channels = columns.channels
    recording.set_aside |= {name: why for name, why in columns.set_aside.items() if name}
    return columns


def _fill_calendar(dial: Dial, calendar: Calendar) -> None:
    calendar.dated, calendar.unix = dial.dated, calendar.unix or dial.unix
    zone = re.search(r"\b(?:GMT|UTC) ?(?:([-+])(\d\d?)(?::?(\d\d))?)?", dial.name.replace("_", " "), re.IGNORECASE)
    if zone and dial.dated and not calendar.unix:  # The header names the zone that the cells leave out.
        offset = (int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60) % 86_400 * (-1 if zone[1] == "-" else 1)
        calendar.unix, calendar.offsets, calendar.shift = True, [(0, offset)], calendar.shift + offset


def _trial_columns(
    names: tuple[str, ...], head: Floats, table: Table, dial: Dial | None, options: RecordingOptions
) -> list[int]:
    """Those that count upwards under such a name, or that change just where the time starts again."""
    restarts = np.flatnonzero(np.diff(dial.read(head)) < 0) if dial else np.empty(0)
    found = []
    for column, name in enumerate(names):
        named = _TRIAL_NAME.fullmatch(words(name))
        if (named or len(restarts)) and name not in options.pick and table.unusable.get(column, TEXT) == TEXT:
            values = head[:, column]
            changes = np.flatnonzero(np.diff(values))
            rises = column in table.unusable or (np.all(np.diff(values) >= 0) and values[-1] > 1)
            if (len(changes) and np.array_equal(changes, restarts)) or (
                named and rises and len(changes) < len(head) / 4
            ):
                found.append(column)
    return found


def _at_trials(rows: Iterator[Rows], trials: list[int]) -> Iterator[Rows]:
    """A new trial is a gap of unknown length, which is told by a `lost` of -1."""
    last = None
    for part in (part for part in rows if len(part.values)):
        keys = part.values[:, trials]
        starts = np.flatnonzero((np.diff(keys, axis=0, prepend=keys[:1] if last is None else last) != 0).any(axis=1))
        first, *later = np.split(part.values, starts)
        yield part._replace(values=first)
        yield from (Rows(values, True, -1) for values in later)
        last = keys[-1:]


def _without_event_rows(rows: Iterator[Rows], measured: list[int], recording: Recording) -> Iterator[Rows]:
    """Loggers note events between samples, in rows with no reading. The time shows if one stood for a lost sample."""
    count = 0
    for part in rows:
        empty = np.arange(len(part.values))
        for column in measured:
            if not len(empty := empty[np.isnan(part.values[empty, column])]):
                break
        if len(empty):
            count += len(empty)
            recording.notes["events"] = f"skipped {counted(count, 'row')} with a time but no reading"
        yield part._replace(values=np.delete(part.values, empty, axis=0)) if len(empty) else part


def _blocks(
    rows: Iterator[Rows],
    columns: Columns,
    finder: GapFinder,
    already_cut: bool,
    recording: Recording,
    options: RecordingOptions,
) -> Iterator[Block]:
    def runs() -> Iterator[tuple[Floats, Gap | None]]:
        for values, gap, lost in rows:
            if already_cut:
                finder.find(values)
                yield values, Gap(0, lost, False) if gap else None
                continue
            if gap and (lost < 0 or not finder.exact):  # An exact clock tells by itself whether a sample was lost.
                yield from finder.split(values[:0])
                yield values[:0], Gap(0, 0, False)
            yield from finder.split(values, more=True)
        yield from finder.split(np.empty((0, len(columns.names))))

    gap, lost, started = False, 0, False
    for values, before in runs():
        gap, lost = gap or before is not None, lost + (before.lost if before else 0)
        if len(values):
            yield Block(columns.channels, columns.samples(values), gap and started, lost, finder.seconds(values))
            gap, lost, started = False, 0, True
    if finder.strays:
        recording.notes["strays"] = f"skipped {counted(finder.strays, 'row')} whose time is out of sequence"
    recording.period_s = options.period_s or series.tidy(finder.period)
    if finder.dial and finder.dial.assumed and not options.period_s:
        recording.notes["unit"] = f"{finder.dial.name} was taken for seconds; if it is not, give --period"
