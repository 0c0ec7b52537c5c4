"""Tables that come as typed columns: arrays, DataFrames, Parquet and JSON."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.readings.cells import Kind, in_unit, kind_of, read_cell
from edgewise_device.readings.clocks import CLOCK
from edgewise_device.readings.dates import ZONE
from edgewise_host.recordings.dates import DateReader
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.rows import HEAD_VALUES, MOST_LABELS, TEXT, Rows, Table, check_width
from edgewise_host.recordings.scanner import clock_columns, read_dates
from edgewise_host.recordings.stacked import value_column
from edgewise_shared.arrays import Floats

Column = NDArray[Any]
"""Dates with a zone are rows of a date in UTC and the zone's offset from it, both as `datetime64`."""
Part = tuple[Mapping[str, Column], bool, int]
"""Columns of one length by name, whether a gap comes before them, and how many samples were lost in it."""

_NOT_NUMBERS = "not numbers"


def columnar_table(parts: Iterator[Part], recording: Recording, options: RecordingOptions) -> Table:
    """The first parts tell which columns there are, and what each holds. A part may lack some."""
    first: list[Part] = []
    examples: dict[str, list[Any]] = {}
    size = 0
    while size < HEAD_VALUES and (part := next(parts, None)):
        first.append(part)
        for name, column in part[0].items():
            size += len(column)
            if len(seen := examples.setdefault(name, [])) < 200:
                seen += _examples(column)
        check_width(recording, len(examples))
    names = tuple(examples)
    kinds = [_kind(cells) for cells in examples.values()]
    if (value := value_column(names, [n for n, kind in enumerate(kinds) if kind is None])) is not None:
        kinds[value] = None
    dates = {n: [str(cell) for cell in examples[name]] for n, name in enumerate(names) if kinds[n] == CLOCK}
    clocks = clock_columns(dates)
    unusable = {n: "a date" if kind == CLOCK and [n] != clocks[:1] else kind for n, kind in enumerate(kinds) if kind}
    table = Table(names, iter(()), unusable)
    reader = DateReader(recording.calendar, options.date_order, dates[clocks[0]][0] if clocks else "")
    units = [Counter(read_cell(cell).unit for cell in cells if isinstance(cell, str)) for cells in examples.values()]
    keys: list[dict[str, float]] = [{} for _ in names]

    def key(text: str, known: dict[str, float]) -> float:
        if text not in known and len(known) < MOST_LABELS:
            known[text] = len(table.labels) + 0.1234567  # Unlike any number that names a series.
            table.labels[known[text]] = text
        return known.get(text, math.nan)

    def rows() -> Iterator[Rows]:
        for columns, gap, lost in itertools.chain(first, parts):
            if late := [name for name in columns if name not in examples]:
                recording.notes["late"] = f"left out {late[0]}, which starts too far down; save its part as a file"
            length = len(next(iter(columns.values()), ()))
            values = np.full((length, len(names)), np.nan)
            for n, name in enumerate(names):
                if name in columns and kinds[n] is None:
                    values[:, n] = _numbers(columns[name], max(units[n], key=units[n].__getitem__, default=""))
                elif name in columns and kinds[n] == TEXT:
                    cells = dict.fromkeys(columns[name])
                    known = {cell: key("" if cell is None else str(cell), keys[n]) for cell in cells}
                    values[:, n] = list(map(known.__getitem__, columns[name]))
            if clocks and length and all(names[n] in columns for n in clocks):
                readings = [_dates(columns[names[n]]) for n in clocks]
                for later in readings[1:]:
                    readings[0][:, :ZONE] += later[:, :ZONE]
                    readings[0][:, ZONE] = np.fmin(readings[0][:, ZONE], later[:, ZONE])
                values[:, clocks[0]] = reader.seconds(readings[0])
            values[np.isinf(values)] = np.nan
            yield Rows(values, gap, lost)

    table.rows = rows()
    return table


def _examples(column: Column) -> list[Any]:
    if column.dtype.kind in "biuf":
        return [0.0 if column.ndim == 1 else ()]
    if column.dtype.kind in "mM":
        times = column.reshape(len(column), -1)[:: 1 + len(column) // 200, 0]
        return list((times if column.dtype.kind == "M" else times + np.datetime64(0, "s")).astype("M8[us]"))
    cells: Iterable[Any] = column[:: 1 + len(column) // 200]
    return [cell for cell in cells if cell is not None and cell == cell]


def _kind(cells: list[Any]) -> str | None:
    """Why such a column is no channel."""
    if any(isinstance(cell, list | tuple | dict | bytes | complex | np.ndarray) for cell in cells):
        return _NOT_NUMBERS
    kinds = Counter(kind_of(str(cell)) for cell in cells)
    del kinds[Kind.BLANK]
    return (
        None if kinds[Kind.NUMBER] >= 0.8 * kinds.total() else CLOCK if 2 * kinds[Kind.DATE] >= kinds.total() else TEXT
    )


def _numbers(column: Column, unit: str) -> Floats:
    try:
        return np.asarray(column, float)
    except TypeError, ValueError, OverflowError:
        texts = list(map(str, column))
        known = {text: in_unit(read_cell(text), unit) for text in set(texts)}
        return np.array(list(map(known.__getitem__, texts)))


def _dates(column: Column) -> Floats:
    """As `add_date` gives them."""
    if column.dtype.kind not in "mM":
        return read_dates(column)
    seconds = (column - np.datetime64(0, "s") if column.dtype.kind == "M" else column) / np.timedelta64(1, "s")
    readings = np.full((len(column), ZONE + 1), np.nan)
    readings[:, [0, ZONE][: column.ndim]] = seconds.reshape(len(column), -1)
    return readings
