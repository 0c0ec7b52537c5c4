"""Which column tells the time, and putting rows in its order. A file read against time has every arrow turned round."""

import itertools
import re

import numpy as np

from edgewise_device.readings.clocks import CLOCK, COUNTER, WINDOW, find_clocks, named_clocks, words
from edgewise_device.readings.dials import Dial, find_dials
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.rows import TEXT, VALUES_AT_ONCE, Rows, Table, held
from edgewise_shared.arrays import Floats, Ints

PACE_ROWS = 4096

_TIME = ("t", "ts", "t s", "t ms", "s", "ms", "sec", "seconds")
_ROW_NUMBER = re.compile(r"((entry|row|record|sample) )?(id|no|number)|seq|sequence|record|sample")


def time_dial(names: tuple[str, ...], head: Floats, table: Table, options: RecordingOptions) -> Dial | None:
    """What tells the time, whichever way it runs."""
    stamps = [column for column, why in table.unusable.items() if why == CLOCK]
    first, named = head[:WINDOW], named_clocks(names)
    # A level can fall evenly too, so a falling number must be called a time, or be as large as a date.
    backwards = [
        column
        for column, why in find_clocks(names, first[::-1]).items()
        if column in named or words(names[column]) in _TIME or first[0, column] > 1e7 or why not in (CLOCK, COUNTER)
    ]
    shuffled = [column for column in named if first[0, column] > 1e7]
    clocks = {*find_clocks(names, first), *backwards, *shuffled} - set(table.unusable) if not table.decoded else set()
    clocks = {column for column in clocks if names[column] not in options.pick}
    dials = find_dials(names, head[:PACE_ROWS], sorted({*stamps, *clocks}), stamps)

    def rank(dial: Dial) -> tuple[bool, ...]:
        return bool(np.any(np.abs(np.diff(dial.read(head[:PACE_ROWS]))) > 0)), not dial.counter, dial.dated

    return max(dials, key=rank, default=None)


def put_in_order(names: tuple[str, ...], head: Floats, table: Table, dial: Dial | None, recording: Recording) -> bool:
    """Gives whether it has changed `table.rows`."""
    if not dial or dial.counter:
        backwards = _counts_down(names, head[:WINDOW], table, recording)
    else:
        steps = np.diff(dial.read(head))
        falls, rises = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
        backwards = bool(falls > 4 * rises + 1)
        shuffled = dial.dated and min(falls, rises) > max(2, (falls + rises) / 5)
    if not backwards and not (dial and dial.dated and (shuffled or _sorting_mends(head, dial))):
        return False
    values = np.concatenate(list(held((part.values for part in table.rows), recording)))
    order, told = np.arange(len(values)), []
    if backwards:
        order, told = order[::-1], ["the newest row comes first, so the rows were read from last to first"]
    if dial and dial.dated and (not backwards or _sorting_mends(values[::-1], dial)):
        order = order[_by_time(values[::-1] if backwards else values, dial)]
        left = len(values) - len(order)
        told += ["the rows were sorted by time" + f", less {counted(left, 'repeated or undated row')}" * (left > 0)]
    table.rows = (Rows(values[part]) for part in np.array_split(order, 1 + values.size // VALUES_AT_ONCE))
    recording.notes["order"] = "; ".join(told)
    return True


def _by_time(rows: Floats, dial: Dial) -> Ints:
    """Exports that overlap hold some rows twice."""
    times = dial.read(rows)
    order = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    ties = np.flatnonzero(np.diff(times[order]) == 0)
    same = np.nan_to_num(rows[order[ties]]) == np.nan_to_num(rows[order[ties + 1]])
    return np.delete(order, ties[same.all(axis=1)] + 1)


def _sorting_mends(rows: Floats, dial: Dial) -> bool:
    """It does for late rows and for pages out of order. Where a clock was set back, it would mix two times."""
    times = dial.read(rows)
    before = np.diff(times)
    if np.count_nonzero(times[1:] <= np.fmax.accumulate(times)[:-1]) <= len(times) / 100 or not np.any(before > 0):
        return False
    after, usual = np.diff(times[_by_time(rows, dial)]), np.median(before[before > 0])
    jumps = [np.count_nonzero(np.abs(steps - usual) > usual / 2) for steps in (before, after)]
    return bool(jumps[1] < jumps[0] and np.mean(after == 0) < 0.01)


def _counts_down(names: tuple[str, ...], first: Floats, table: Table, recording: Recording) -> bool:
    """Without a clock that can be read, the digits in one of unknown spelling tell the order, or else a row number."""
    named = named_clocks(names)
    for column in (column for column, why in table.unusable.items() if why == TEXT):
        texts = [table.labels.get(key, "") for key in first[:, column]]
        fields = [re.findall(r"\d+", text) for text in texts]
        if len(set(texts)) > 1 and (len(fields[0]) > 4 or (column in named and fields[0]) or texts[0][:6] == "/Date("):
            changes = [
                [int(new) - int(old) for old, new in zip(*pair, strict=False) if old != new]
                for pair in itertools.pairwise(fields)
            ]
            steps = [change[0] for change in changes if len(change) == 1]
            if steps:
                recording.notes["clock"] = f"times such as {texts[0][:40]!r} cannot be read, so gaps do not show"
                return sum(step < 0 for step in steps) > 0.8 * len(steps)
    numbers = find_clocks(names, first[::-1]).items()
    return any(why == COUNTER and _ROW_NUMBER.fullmatch(words(names[column])) for column, why in numbers)
