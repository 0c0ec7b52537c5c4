"""Text that is not quite one table or one record a line, and how to make it so.

Each function looks at the first lines and, if they are of its kind, gives what to do to each chunk of whole lines.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable

from edgewise_device.readings.cells import STAMP, Kind, read_cell
from edgewise_device.readings.clocks import words
from edgewise_device.readings.names import distinct, placeholder
from edgewise_host.recordings.layout import Layout, Row, sample, split

Rewrite = Callable[[bytes], bytes]

_FRAMED = re.compile(r"([/*$@!&~^]+)[-+\d].*?([/*$@!&~^#;]+)")
_MESSAGE = re.compile(rf'^(?:({STAMP}|\d{{10}}[.\d]*)[ ,;\t])?([\w$-]*/[^\s"\\{{]*)[ ,;\t]\{{(?= *")', re.MULTILINE)
_FLUX_HEADER = re.compile(rb"(,result,table,[^\n]*\n)")


def unframed(lines: list[str]) -> Rewrite | None:
    """The same marks stand before and after nearly every row, as in /*1,2*/ or $1 2;"""
    some = sample(lines)
    marks = Counter(match.groups() for line in some if (match := _FRAMED.fullmatch(line)))
    if not marks or marks.most_common(1)[0][1] <= 0.8 * len(some):
        return None
    opening, closing = map(str.encode, marks.most_common(1)[0][0])
    return lambda chunk: (b"\n" + chunk).replace(b"\n" + opening, b"\n").replace(closing + b"\n", b"\n")[1:]


def topic_in_record(lines: list[str]) -> Rewrite | None:
    """An MQTT client prints the time and the topic before each message in JSON."""

    def opening(message: re.Match[str]) -> str:
        return "{" + f'"received":"{message[1]}",' * bool(message[1]) + f'"topic":"{message[2]}",'

    some = sample(lines)
    if 2 * sum(_MESSAGE.match(line) is not None for line in some) <= len(some):
        return None
    return lambda chunk: _MESSAGE.sub(opening, chunk.decode()).encode()


def under_one_header(lines: list[str]) -> Rewrite | None:
    """InfluxDB starts a new header for series with other tags. Tags that the first one lacks join the measurement."""
    header = next((line for line in lines[:5] if line.startswith(",result,table,")), "")
    first = names = split(header, ",")
    if not {"_value", "_measurement"} <= set(first):
        return None

    def aligned(row: Row) -> Row:
        cells = dict(zip(names, row, strict=False))
        tags = [cell for name, cell in cells.items() if name == "_measurement" or name not in first]
        return [".".join(tags) if name == "_measurement" else cells.get(name, "") for name in first]

    def rewrite(chunk: bytes) -> bytes:
        nonlocal names
        parts = _FLUX_HEADER.split(chunk)
        for place, part in enumerate(parts):
            if place % 2:
                names, parts[place] = split(part.decode(), ","), f"{header}\n".encode()
            elif names != first:
                rows = (split(line, ",") for line in part.decode().splitlines())
                parts[place] = _joined((aligned(row) if len(row) > 1 and not row[0] else [] for row in rows), ",")
        return b"".join(parts)

    return rewrite


def stacked_by_clock(layout: Layout, header: Row) -> tuple[bytes, Rewrite] | None:
    """Series stand side by side, each after a clock of its own. Also gives the header of the stacked table."""
    kinds, cells = layout.kinds, header + [""] * len(layout.kinds)
    clocks = [column for column, kind in enumerate(kinds) if _is_clock(kind, cells[column], layout.column(column))]
    if len(clocks) < 2 or clocks[1] < 2 or clocks != list(range(0, len(kinds) - 1, clocks[1])) or Kind.WORD in kinds:
        return None
    if len({kinds[clock] for clock in clocks}) > 1 or all(layout.column(n) == layout.column(0) for n in clocks):
        return None
    pairs = [(n - n % clocks[1], n) for n, kind in enumerate(kinds) if kind is Kind.NUMBER and n not in clocks]
    names = distinct([cells[column] or cells[clock] or placeholder(column) for clock, column in pairs])

    def rewrite(chunk: bytes) -> bytes:
        rows = (split(line, layout.separator) for line in chunk.decode().splitlines())
        readings = (
            [name, row[clock], row[column]]
            for row in rows
            for name, (clock, column) in zip(names, pairs, strict=True)
            if column < len(row) and row[clock] and row[column]
        )
        return _joined(readings, layout.separator)

    time = cells[0] if kinds[0] is Kind.NUMBER else "time"
    return _joined([["series", time, "value"]], layout.separator), rewrite


def _is_clock(kind: Kind, name: str, cells: Row) -> bool:
    cells = [cell for cell in cells if cell]
    if kind is Kind.NUMBER and re.search(r"\b(time|timestamp|zeit)\b", words(name)):
        return all(read_cell(earlier).value < read_cell(later).value for earlier, later in itertools.pairwise(cells))
    return kind is Kind.DATE and len(set(cells)) > 0.9 * len(cells)


def _joined(rows: Iterable[Row], separator: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
