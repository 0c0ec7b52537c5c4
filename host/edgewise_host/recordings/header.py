"""Choosing the line that names the columns, among titles, comments, details and units."""

import re
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.cells import Kind, kind_of
from edgewise_device.readings.clocks import calendar_columns
from edgewise_host.recordings.layout import COMMENT, Layout, Row, line_count, split, trimmed
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.stacked import is_entity_history

_PERCENT_UNIT = re.compile(r"%([A-Z][A-Z\d]\b.*|[A-Z]{2}\d)")  # As in %RH, %O2 and %CO2.


class Header(NamedTuple):
    cells: Row
    """Empty if no line names the columns."""
    width: int
    """Of the table, without columns at the end that have neither name nor value."""


def find_header(layout: Layout, lines: list[str], recording: Recording, options: RecordingOptions) -> Header:
    """If the first row of data turns out to be the header, it is moved to the layout's preamble."""
    needed = max(len(trimmed(row[: len(layout.kinds)])) for row in layout.rows)
    if options.header_line is not None:
        cells = _cells(lines[options.header_line - 1], layout, needed) if options.header_line else []
        return Header(cells := _fitted(cells, layout, needed) or cells, max(len(trimmed(cells)), needed))

    candidates = []
    for number, line in enumerate(layout.preamble):
        cells = _cells(line, layout, needed)
        names = [cell for cell in cells if cell]
        if 2 * len(names) >= needed and any(kind_of(name) in (Kind.WORD, Kind.OTHER) for name in names):
            fitted = _fitted(cells, layout, needed)
            words = {name for name in names if kind_of(name) not in (Kind.NUMBER, Kind.DATE)}
            near = layout.preamble[number + 1 : number + 30]
            parted = any(not any(split(below, layout.separator)) for below in near)
            detached = any(Kind.NUMBER in map(kind_of, split(below, layout.separator)) for below in near)
            commented = COMMENT.match(line) is not None
            # Of equals the first, as units stand below names.
            fits = fitted is not None, 2 * len(set(names)) > needed, not commented
            rank = *fits, not parted, len(words), not detached, -number
            candidates.append((rank, fitted, cells, number, commented))
    if not candidates:
        return Header(_numbers_as_names(layout, lines, recording), needed)
    _, fitted, cells, number, commented = max(candidates, key=lambda candidate: candidate[0])
    if fitted is not None:
        return Header(fitted, max(len(trimmed(fitted)), needed))
    if options.names or commented or layout.separator == " " or len(cells) < 2:
        return Header([], needed)
    raise recording.refusal(
        f"has {len(trimmed(cells))} names on line {number + 1} but {needed} cells in its rows. Name the columns with "
        "--names, or give --header-line 0; if commas are also its decimal mark, save it with semicolons."
    )


def _cells(line: str, layout: Layout, needed: int) -> Row:
    cells = split(line, layout.separator)
    if (comment := COMMENT.match(line)) and not _is_name(cells[0], layout.separator):
        line = line[comment.end() :]
        cells = split(line, layout.separator)
    if len(cells) == 1:  # A sketch may print its names with another separator than its values.
        cells = next((row for other in "\t;," if len(row := split(line, other)) == needed), cells)
    if layout.separator == " " and len(cells) > needed:  # Names that hold single spaces.
        return re.split(r"\t\s*|\s\s+", line.strip())
    return [" ".join(cell.split()) for cell in cells]


def _is_name(cell: str, separator: str) -> bool:
    """Whether a first cell that starts like a comment names a column."""
    return _PERCENT_UNIT.fullmatch(cell) is not None or (cell in ("#", "%") and separator != " ")


def _fitted(cells: Row, layout: Layout, needed: int) -> Row | None:
    """The names lined up with the columns, or None if they do not match."""
    named, usual = len(trimmed(cells)), len(layout.kinds)
    if len(cells) >= needed and named <= max(map(len, layout.rows)):
        return cells
    if named > needed and is_entity_history(cells):  # Only some kinds of entity fill the further columns.
        return cells
    if named == usual + 1 and layout.separator != " ":  # A last column for remarks, which most rows leave off.
        return cells
    if named == needed - 1 and layout.kinds[:2] == [Kind.DATE, Kind.DATE]:  # One name over date and time.
        return [cells[0], *cells]
    if named == needed - 1 and layout.kinds[0] is Kind.WORD:  # None over the rows' labels, as R writes them.
        return ["", *cells]
    if 2 < named < needed and len(calendar_columns(cells[: named - 1], np.empty((0, 0)))) == named - 1:
        return cells[:named]  # The parts of a date, then one name over all the readings.
    return None


def _numbers_as_names(layout: Layout, lines: list[str], recording: Recording) -> Row:
    """A first row of distinct whole numbers above fractions names the columns, as pandas does by default."""
    skipped = line_count(layout.preamble)
    first = split(lines[skipped], layout.separator)
    names = [cell for cell in first if cell]
    below = [row for row in layout.rows if row != first]
    if len(names) < 2 or not all(map(str.isdecimal, names)) or len(set(names)) < len(names) or not below:
        return []
    cells = [cell for row in below for name, cell in zip(first, row, strict=False) if name and cell]
    in_order = names == [str(number) for number in range(len(names))] and (len(names) > 3 or not first[0])
    if not in_order and sum(cell.lstrip("-").isdecimal() for cell in cells) > len(cells) / 50:
        return []
    layout.preamble.append(lines[skipped])
    recording.notes["header"] = f"line {skipped + 1} was taken for names; if it is a sample, give --header-line 0"
    return first
