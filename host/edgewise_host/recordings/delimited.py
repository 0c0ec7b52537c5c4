"""Delimited text, as loggers and spreadsheets save it."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from edgewise_device.sensors.clocks import CLOCK, COUNTER
from edgewise_device.sensors.names import column_names
from edgewise_host.recordings import scanner
from edgewise_host.recordings.cells import LONGEST_CELL, Kind, decimal_marks, kind_of, read_cell
from edgewise_host.recordings.dates import Timeline
from edgewise_host.recordings.header import Header
from edgewise_host.recordings.layout import SEPARATORS, Layout, find_decimal, is_hexadecimal, split
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.shapes import fill_by_shape
from edgewise_host.recordings.skipped import SkippedLines
from edgewise_host.recordings.table import EMPTY, TEXT, Rows, Table, check_width
from edgewise_shared.arrays import Flags, Floats
from edgewise_shared.errors import EdgewiseError

_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sum(me)?|mean|average|avg|median|min(imum)?|max(imum)?|std|count)\W*", re.I
)


def delimited_table(
    chunks: Iterator[bytes], layout: Layout, header: Header, recording: Recording, options: RecordingOptions
) -> Table:
    """`chunks` are the whole lines below the layout's preamble."""
    check_width(recording, header.width)
    reader = _Reader(layout, header, recording, options)
    rows = reader.rows(chunks)
    first = list(itertools.islice(rows, 1))
    # A column that is blank in the layout's sample may still hold a rare word, such as a logger's event mark.
    for column in (reader.worded & reader.blank) - reader.numbered:
        reader.set_aside(column, TEXT)
    recording.form = f"columns between {SEPARATORS[layout.separator]}" + ", decimal commas" * (reader.decimal == ",")
    return Table(reader.names, itertools.chain(first, rows), reader.unusable)


class _Reader:
    def __init__(self, layout: Layout, header: Header, recording: Recording, options: RecordingOptions) -> None:
        self._layout, self._recording = layout, recording
        self.names = column_names(header.cells, header.width)
        self.unusable: dict[int, str] = {}
        self.worded: set[int] = set()
        self.numbered: set[int] = set()
        self._roles = np.full(header.width, scanner.NUMBER)
        self._words: dict[int, tuple[int, str]] = {}  # For each column: how many, and the first.
        self.blank = {column for column, kind in enumerate(layout.kinds) if kind is Kind.BLANK}
        self._timeline = Timeline()
        self._skipped = SkippedLines(layout, header, recording)
        names = options.named(self.names)
        self._wanted = [name not in options.drop and name in (options.pick or (name,)) for name in names]

        proven, doubt = find_decimal(layout)
        self._mark = {"point": ".", "comma": ",", None: proven}[options.decimal]
        if doubt and not self._mark:
            raise self._doubt(doubt)
        self.decimal = self._mark or "."
        self._units = [self._usual_unit(column) for column in range(header.width)]
        self._assign_roles(header)
        self._fewest = 1 + int(np.flatnonzero(self._roles[: len(layout.kinds)] != scanner.SKIP).max(initial=0))

    def set_aside(self, column: int, why: str) -> None:
        self.unusable[column], self._roles[column] = why, scanner.SKIP
        self._words.pop(column, None)

    def _usual_unit(self, column: int) -> str:
        """The unit that nearly all cells have. Cells in any other, such as 2k among plain numbers, are not read."""
        texts = self._layout.column(column)
        if not any(read_cell(text, self.decimal).unit for text in texts[:7]):
            return ""
        cells = (read_cell(text, self.decimal) for text in texts)
        units = Counter(cell.unit for cell in cells if cell.kind is Kind.NUMBER and cell.value)
        return next((unit for unit, count in units.items() if count >= 0.95 * units.total()), "")

    def _assign_roles(self, header: Header) -> None:
        layout = self._layout
        hexadecimal = [column for column in range(header.width) if is_hexadecimal(layout.column(column)[:50] or [""])]
        with_day = with_time = False
        for column in range(header.width):
            cells = [cell for cell in layout.column(column) if cell]
            kind = layout.kinds[column] if column < len(layout.kinds) else Kind.BLANK
            if column in hexadecimal or (hexadecimal and any(re.fullmatch(r"0\d+", cell) for cell in cells)):
                self.set_aside(column, "hexadecimal, it seems")
            elif kind is Kind.WORD:
                self.set_aside(column, TEXT)
            elif kind is Kind.DATE:
                example = next(cell for cell in cells if kind_of(cell) is Kind.DATE)
                has_time = ":" in example or re.search(r"\d[T_]\d|\d \d\d[-.]?\d\d[-.]?\d\d", example) is not None
                has_day = not re.match(r"\[?\d+:", example)
                self.set_aside(column, "a date")
                if not (has_day and with_day) and not (has_time and with_time):
                    self._roles[column] = scanner.DATE
                    if CLOCK not in self.unusable.values():
                        self.unusable[column] = CLOCK
                    with_day, with_time = with_day or has_day, with_time or has_time
            elif not cells and (column >= len(layout.kinds) or (header.cells and header.cells[column:][:1] == [""])):
                self.set_aside(column, EMPTY)
            elif column == 0 and header.cells[:1] in ([""], ["Unnamed: 0"]) and all(map(str.isdecimal, cells)):
                self.unusable[column] = COUNTER  # The index that pandas writes, which sorting may have shuffled.

    def rows(self, chunks: Iterator[bytes]) -> Iterator[Rows]:
        interrupted = False
        for chunk, following in itertools.pairwise(itertools.chain(chunks, [b""])):
            text = chunk if following else self._without_summary(chunk)
            self._skipped.enter(text)
            for batch in scanner.scan(text, self._layout.separator, self.decimal, self._roles, self._fewest):
                bad = self._read_odd_cells(text, batch)
                breaks = self._skipped.judge(batch.starts, bad)
                values = self._with_time(batch, bad)
                if not self.numbered:
                    self.numbered = set(np.flatnonzero(~np.isnan(values).all(axis=0)).tolist())
                for number, part in enumerate(np.split(values, breaks)):
                    interrupted |= number > 0
                    if len(part):
                        yield Rows(part, interrupted)
                        interrupted = False
        if self._words:
            column, (_, word) = next(iter(self._words.items()))
            total = counted(sum(count for count, _ in self._words.values()), "cell")
            example = f"{word[:40]!r} under {self.names[column]}"
            self._recording.notes["words"] = f"took {total} with a word for missing, such as {example}"

    def _with_time(self, batch: scanner.Batch, bad: Flags) -> Floats:
        values, dates = (batch.values[~bad], batch.dates[~bad]) if bad.any() else (batch.values, batch.dates)
        for column, why in self.unusable.items():
            if why == CLOCK:
                values[:, column] = self._timeline.seconds(dates)
        return values

    def _read_odd_cells(self, text: bytes, batch: scanner.Batch) -> Flags:
        """Fill in what the scanner left, and give the rows that are no samples."""
        values, bad = batch.values, batch.misshapen
        words = []
        odd = fill_by_shape(text, batch.odd, values, self._number) if len(batch.odd) else batch.odd
        for row, column, start, end in odd.tolist():
            spelled = text[start:end].decode()[: LONGEST_CELL + 1]
            kind = read_cell(spelled, self.decimal).kind
            values[row, column] = value = self._number(spelled, column)
            if kind is Kind.WORD or (kind is Kind.OTHER and column in self.blank):
                words.append((row, column, spelled))
            elif kind is Kind.NUMBER and self._is_doubtful(spelled):
                raise self._doubt(spelled)
            elif kind is not Kind.BLANK and math.isnan(value):
                bad[row] |= self._wanted[column] or column == 0  # The first may be a clock, or a comment's mark.
        worded = sorted({row for row, _, _ in words})
        bad[worded] |= np.isnan(values[worded]).all(axis=1) & (scanner.DATE not in self._roles)
        for row, column, spelled in words:
            if not bad[row]:
                self.worded.add(column)
                if self._wanted[column]:
                    count, first = self._words.get(column, (0, spelled))
                    self._words[column] = count + 1, first
        return bad

    def _number(self, text: str, column: int) -> float:
        _, value, unit = read_cell(text, self.decimal)
        return value if unit in ("", self._units[column]) and not self._is_doubtful(text) else math.nan

    def _is_doubtful(self, text: str) -> bool:
        return self._mark is None and "," in text and len(decimal_marks(text)) == 2

    def _without_summary(self, text: bytes) -> bytes:
        """Spreadsheets end in rows of totals and means, which would pass for samples."""
        labels = {cell for row in self._layout.rows[: len(self._layout.rows) // 2] for cell in row[:3]}
        clock = next((column for column, why in self.unusable.items() if why == CLOCK), None)
        dated = clock is not None and all(self._layout.column(clock)[:-8])
        end = len(text)
        for line in reversed(text[-100_000:].splitlines(keepends=True)[1:]):
            if any(row := split(line.decode(), self._layout.separator)):
                labelled = any(_SUMMARY.fullmatch(cell) and cell not in labels for cell in row[:3])
                if not labelled and not (dated and row[clock:][:1] == [""]):
                    break
                shown = line.decode().strip()[:40]
                self._recording.notes["summary"] = f"skipped the summary below the data, from {shown!r}"
            end -= len(line)
        return text[:end]

    def _doubt(self, cell: str) -> EdgewiseError:
        return self._recording.refusal(
            f"leaves open whether the mark in {cell!r} is decimal or between thousands. "
            "Give --decimal point or --decimal comma."
        )
