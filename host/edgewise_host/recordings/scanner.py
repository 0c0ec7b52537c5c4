"""The compiled loop over delimited text. It reads plain numbers and dates, and points out all else."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.sensors.scanner import Bytes, number
from edgewise_host.recordings.dates import add_date
from edgewise_shared.arrays import Flags, Floats, Ints

NUMBER, DATE, SKIP = range(3)

_SPACE, _TAB, _QUOTE, _LF, _N, _A = b' \t"\nna'
_BATCH_VALUES = 1 << 17
_LONGEST_QUOTE = 1 << 14


class Batch(NamedTuple):
    """One row for each line that is not empty."""

    values: Floats
    """NaN where there is no plain number."""
    dates: Floats
    """The three readings of `add_date`."""
    starts: Ints
    misshapen: Flags
    """The line has too many or too few cells, or an unreadable date."""
    odd: Ints
    """For each cell that should be a number and is not plainly one or empty: row, column, start, end."""


def scan(text: bytes, separator: str, decimal: str, roles: Ints, fewest: int) -> Iterator[Batch]:
    """`text` must end with a line feed. A space as `separator` means any run of spaces and tabs."""
    data, at = np.frombuffer(text, np.uint8), 0
    room = _BATCH_VALUES // len(roles)
    odd, fields = np.empty((room * len(roles), 4), np.int64), np.zeros(6, np.int64)
    while at < len(data):
        batch = Batch(
            np.empty((room, len(roles))), np.empty((room, 3)), np.empty(room, np.int64), np.empty(room, bool), odd
        )
        rows, odd_cells, at = _scan(data, at, ord(separator), ord(decimal), roles, fewest, fields, *batch)
        values, dates, starts, misshapen, _ = batch
        yield Batch(values[:rows], dates[:rows], starts[:rows], misshapen[:rows], odd[:odd_cells])


def read_dates(texts: Iterable[object]) -> Floats:
    """The three readings of each date, for formats that hold dates as text."""
    lines = "".join(f"{' '.join(str(text).split())}\t0\n" for text in texts)
    return np.concatenate([batch.dates for batch in scan(lines.encode(), "\t", ".", np.array([DATE, SKIP]), 1)])


@kernel
def _scan(
    data: Bytes,
    at: int,
    separator: int,
    point: int,
    roles: Ints,
    fewest: int,
    fields: Ints,
    values: Floats,
    dates: Floats,
    starts: Ints,
    misshapen: Flags,
    odd: Ints,
) -> tuple[int, int, int]:
    """Every inner loop stops at a line feed or checks the length, which keeps it within bounds."""
    row = odd_cells = 0
    width = len(roles)
    tab = _SPACE if separator == _TAB else _TAB  # Padding, unless it separates.
    while row < len(values) and at < len(data):
        starts[row] = at
        dates[row, 0] = dates[row, 1] = dates[row, 2] = 0
        column, filled, wrong, odd_before = 0, False, False, odd_cells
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
                if start == at and end > at and data[end] == separator:  # The usual case, without the steps below.
                    values[row, column], filled = value, True
                    column, at = column + 1, end + 1
                    continue
                if end == start and data[end] | 32 == _N and data[end + 1] | 32 == _A and data[end + 2] | 32 == _N:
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
            while data[at] != separator and data[at] != _LF and not (separator == _SPACE and data[at] == _TAB):
                at += 1
                if data[at - 1] != _SPACE and data[at - 1] != tab:
                    stop = at
            if role == NUMBER and stop > end:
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
            misshapen[row] = wrong or column < fewest
            odd_cells = odd_before if misshapen[row] else odd_cells
            row += 1
    return row, odd_cells, at
