"""The compiled loop over delimited text. It reads plain numbers, dates and labels, and points out all else."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.readings.dates import ZONE, add_date
from edgewise_device.readings.numbers import Bytes, number, spells_nan
from edgewise_shared.arrays import Flags, Floats, Ints

NUMBER, DATE, LABEL, SKIP = range(4)
NO_LABEL = 0.5

_SPACE, _TAB, _QUOTE, _LF = b' \t"\n'
_BATCH_VALUES = 1 << 17
_LONGEST_QUOTE = 1 << 14
_LABELS_SEEN = 1 << 12
_ONE_DATE_A_LINE = bytes.maketrans(b'\t\n"\0\x01', b"   \t\n")


class Batch(NamedTuple):
    """One row for each line that is not empty."""

    values: Floats
    """NaN where there is no plain number. A label gives a hash of its text."""
    dates: Floats
    """As `add_date` fills them."""
    starts: Ints
    cells: Ints
    """How many the line has, or -1 if it has too many or an unreadable date."""
    odd: Ints
    """For each new label, and each number that is not plain or empty: row, column, start, end."""


def scan(text: bytes, separator: str, decimal: str, roles: Ints) -> Iterator[Batch]:
    """`text` must end with a line feed. A space as `separator` means any run of spaces and tabs."""
    data, at = np.frombuffer(text, np.uint8), 0
    room = _BATCH_VALUES // len(roles)
    odd, fields = np.empty((room * len(roles), 4), np.int64), np.zeros(6, np.int64)
    seen, ends = np.zeros(_LABELS_SEEN, np.int64), np.zeros(256, bool)
    ends[[ord(separator), _LF, _TAB if separator == " " else _LF]] = True
    while at < len(data):
        values, dates = np.empty((room, len(roles))), np.empty((room, ZONE + 1))
        starts, cells = np.empty((2, room), np.int64)
        batch = Batch(values, dates, starts, cells, odd)
        rows, odd_cells, at = _scan(data, at, ord(separator), ends, ord(decimal), roles, seen, fields, *batch)
        yield Batch(values[:rows], dates[:rows], starts[:rows], cells[:rows], odd[:odd_cells])


def read_dates(cells: Any) -> Floats:
    """As `add_date` gives them, for formats that hold dates as text."""
    text = "\0-\x01".join([*map(str, cells), ""]).encode(errors="replace").translate(_ONE_DATE_A_LINE)
    batches = scan(text, "\t", ".", np.array([DATE, SKIP]))
    return np.concatenate([batch.dates for batch in batches])[: len(cells)]


def clock_columns(dates: Mapping[int, Sequence[str]]) -> list[int]:
    """Of columns of dates, given by examples, those that add up to the time: one with the day, one with the hour."""
    chosen, with_day, with_time = [], False, False
    for column in sorted(dates, key=lambda column: -len(set(dates[column]))):
        example = dates[column][0]
        has_time = ":" in example or re.search(r"\d[T_]\d|\d \d\d[-.]?\d\d[-.]?\d\d", example) is not None
        has_day = not re.match(r"\[?\d+:", example)
        if not (has_day and with_day) and not (has_time and with_time):
            chosen.append(column)
            with_day, with_time = with_day or has_day, with_time or has_time
    return sorted(chosen)


@kernel
def _scan(
    data: Bytes,
    at: int,
    separator: int,
    ends: Flags,
    point: int,
    roles: Ints,
    seen: Ints,
    fields: Ints,
    values: Floats,
    dates: Floats,
    starts: Ints,
    cells: Ints,
    odd: Ints,
) -> tuple[int, int, int]:
    """Every inner loop stops at a line feed or checks the length, which keeps it within bounds."""
    row = odd_cells = 0
    width = len(roles)
    tab = _SPACE if separator == _TAB else _TAB  # Padding, unless it separates.
    while row < len(values) and at < len(data):
        starts[row] = at
        dates[row, 0] = dates[row, 1] = dates[row, 2] = 0
        dates[row, ZONE] = np.nan
        column, filled, wrong = 0, False, False
        while True:
            while data[at] == _SPACE or data[at] == tab:
                at += 1
            if separator == _SPACE and data[at] == _LF:
                break
            role = roles[column] if column < width else SKIP
            start = at + int(data[at] == _QUOTE)
            value, end = np.nan, start
            if role == NUMBER:
                value, end, _ = number(data, start, point if point != separator or start > at else -1)
                if start == at and end > at and ends[data[end]]:  # The usual case, without the steps below.
                    values[row, column], filled = value, True
                    column, at = column + 1, end
                    if data[at] == _LF:
                        break
                    at += 1
                    continue
                if end == start and spells_nan(data, end):
                    end += 3
            stop = end  # The end of the cell's text, of which `end` is how far it was understood.
            if start > at:
                while stop < min(len(data) - 1, start + _LONGEST_QUOTE):
                    if data[stop] == _QUOTE and data[stop + 1] != _QUOTE:
                        break
                    stop += 1 + int(data[stop] == _QUOTE)
                after = data[min(stop + 1, len(data) - 1)]
                if data[stop] == _QUOTE and after in (separator, _LF, _SPACE):
                    at = stop + 1
                else:  # A stray quote is only a character.
                    start = end = stop = at
            else:
                at = end
            rest = at
            while not ends[data[np.uint64(at)]]:
                at += 1
            last = at
            while last > rest and (data[last - 1] == _SPACE) | (data[last - 1] == tab):
                last -= 1
            stop = last if last > rest else stop
            if role == LABEL and stop == start:
                value = NO_LABEL
            elif role == LABEL:
                key = np.uint64(0xCBF29CE484222325)
                for place in range(start, stop):
                    key = (key ^ np.uint64(data[np.uint64(place)])) * np.uint64(0x100000001B3)
                label = np.int64((key ^ key >> np.uint64(32)) & np.uint64((1 << 52) - 1))
                value, end = float(label), stop if seen[label % _LABELS_SEEN] == label else start - 1
                seen[label % _LABELS_SEEN] = label
            if (role == NUMBER) | (role == LABEL) and stop > end:
                odd[odd_cells, 0], odd[odd_cells, 1], odd[odd_cells, 2], odd[odd_cells, 3] = row, column, start, stop
                odd_cells += 1
            elif role == DATE and not add_date(data, start, stop, fields, dates, row):
                dates[row, 0] = dates[row, 1] = dates[row, 2] = np.nan
                wrong |= stop > start
            filled |= stop > start
            if column < width:
                values[row, column] = value
            else:
                wrong |= stop > start
            column += 1
            if data[at] == _LF:
                break
            at += 1
        at += 1
        if filled:
            for absent in range(column, width):
                values[row, absent] = np.nan
            cells[row] = -1 if wrong else column
            row += 1
    return row, odd_cells, at
