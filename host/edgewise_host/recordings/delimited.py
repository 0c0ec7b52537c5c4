"""Delimited text, as loggers and spreadsheets save it."""

import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from edgewise_device.readings.cells import LONGEST_CELL, Kind, decimal_marks, in_unit, kind_of, read_cell
from edgewise_device.readings.clocks import CLOCK, COUNTER
from edgewise_device.readings.names import column_names
from edgewise_host.recordings import scanner
from edgewise_host.recordings.dates import DateReader
from edgewise_host.recordings.header import Header
from edgewise_host.recordings.layout import SEPARATORS, Layout, find_decimal, is_hexadecimal, split
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.rows import EMPTY, HEXADECIMAL, MOST_LABELS, TEXT, Rows, Table, check_width, peek
from edgewise_host.recordings.shapes import fill_by_shape
from edgewise_host.recordings.skipped import SkippedLines
from edgewise_host.recordings.stacked import naming_columns, value_column
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.errors import EdgewiseError

_MOST_UNITS = 100
_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sum(me)?|mean|average|avg|median|min(imum)?|max(imum)?|std|count)\W*", re.I
)


def delimited_table(
    chunks: Iterator[bytes], layout: Layout, header: Header, recording: Recording, options: RecordingOptions
) -> Table:
    """`chunks` are the whole lines below the layout's preamble."""
    check_width(recording, header.width)
    reader = _Reader(layout, header, recording, options)
    first, rows = peek(reader.rows(chunks))
    # A column that is blank in the layout's sample may hold a rare word, such as a logger's event mark, or start late.
    for column in (reader.worded & reader.blank).union(reader.unsure):
        if all(np.isnan(part.values[:, column]).all() for part in first):
            reader.set_aside(column, TEXT if column in reader.worded else EMPTY)
    recording.form = f"columns between {SEPARATORS[layout.separator]}" + ", decimal commas" * (reader.decimal == ",")
    return Table(reader.names, reader.noting_words(rows), reader.unusable, reader.labels)


class _Reader:
    def __init__(self, layout: Layout, header: Header, recording: Recording, options: RecordingOptions) -> None:
        self._layout, self._recording = layout, recording
        self.names = column_names(header.cells, header.width)
        self.unusable: dict[int, str] = {}
        self.worded: set[int] = set()
        self.labels = {scanner.NO_LABEL: ""}
        self._labelled: dict[int, set[float]] = defaultdict(set)
        self.unsure: list[int] = []
        self._roles = np.full(header.width, scanner.NUMBER)
        self._words: dict[int, tuple[int, str]] = {}  # For each column: how many, and the first.
        self.blank = {column for column, kind in enumerate(layout.kinds) if kind is Kind.BLANK}
        self._skipped = SkippedLines(layout, header, recording)
        names = options.named(self.names)
        self._wanted = [name not in options.drop and name in (options.pick or (name,)) for name in names]

        proven, doubt = find_decimal(layout)
        self._mark = {"point": ".", "comma": ",", None: proven}[options.decimal]
        if doubt and not self._mark:
            raise self._doubt(doubt)
        self.decimal = self._mark or "."
        self._units = [self._usual_unit(column) for column in range(header.width)]
        numeric = [column for column, kind in enumerate(layout.kinds) if kind is Kind.NUMBER]
        self._stacked = value_column(names, numeric)
        self._keys = [] if self._stacked is None else naming_columns(names, numeric)
        self._series_units: dict[str, None] = {}
        self._dates = DateReader(recording.calendar, options.date_order, self._assign_roles(header))
        self._fewest = 1 + int(np.flatnonzero(self._roles[: len(layout.kinds)] <= scanner.DATE).max(initial=0))

    def set_aside(self, column: int, why: str) -> None:
        self.unusable[column], self._roles[column] = why, scanner.SKIP
        self._words.pop(column, None)

    def _usual_unit(self, column: int) -> str:
        """The unit that nearly all cells have, prefixes aside. Cells in any other, such as 2k, are not read."""
        texts = self._layout.column(column)
        if not any(read_cell(text, self.decimal).unit for text in texts[:7]):
            return ""
        cells = [cell for text in texts if (cell := read_cell(text, self.decimal)).digits and cell.value]
        unit = max(Counter(cell.unit for cell in cells).items(), key=lambda pair: pair[1], default=("",))[0]
        fitting = sum(bool(cell.unit) and not math.isnan(in_unit(cell, unit)) for cell in cells)
        return unit if fitting >= 0.95 * len(cells) else ""

    def _assign_roles(self, header: Header) -> str:
        """Gives an example of the dates."""
        layout, dates = self._layout, {}
        hexadecimal = [column for column in range(header.width) if is_hexadecimal(layout.column(column)[:50] or [""])]
        for column in range(header.width):
            cells = [cell for cell in layout.column(column) if cell]
            kind = layout.kinds[column] if column < len(layout.kinds) else Kind.BLANK
            if column == self._stacked:
                continue
            if column in hexadecimal or (hexadecimal and any(re.fullmatch(r"0\d+", cell) for cell in cells)):
                self.unusable[column], self._roles[column] = HEXADECIMAL, scanner.LABEL
            elif kind is Kind.WORD or column in self._keys:
                self.unusable[column], self._roles[column] = TEXT, scanner.LABEL
            elif kind is Kind.DATE:
                dates[column] = [cell for cell in cells if kind_of(cell) is Kind.DATE]
                self.set_aside(column, "a date")
            elif not cells and header.cells:
                self.blank.add(column)
                self.unsure.append(column)
            elif column == 0 and header.cells[:1] in ([""], ["Unnamed: 0"]) and all(map(str.isdecimal, cells)):
                self.unusable[column] = COUNTER  # The index that pandas writes, which sorting may have shuffled.
        clocks = scanner.clock_columns(dates)
        self._roles[clocks] = scanner.DATE
        self.unusable |= dict.fromkeys(clocks[:1], CLOCK)
        return " ".join(dates[column][0] for column in clocks)

    def rows(self, chunks: Iterator[bytes]) -> Iterator[Rows]:
        interrupted = False
        for chunk, following in itertools.pairwise(itertools.chain(chunks, [b""])):
            text = chunk if following else self._without_summary(chunk)
            self._skipped.enter(text)
            for batch in scanner.scan(text, self._layout.separator, self.decimal, self._roles):
                bad = self._read_odd_cells(text, batch)
                breaks = self._skipped.judge(batch.starts, bad)
                values = self._with_time(batch, bad)
                for number, part in enumerate(np.split(values, breaks)):
                    interrupted |= number > 0
                    if len(part):
                        yield Rows(part, interrupted)
                        interrupted = False

    def noting_words(self, rows: Iterator[Rows]) -> Iterator[Rows]:
        yield from rows
        if self._words:
            column, (_, word) = next(iter(self._words.items()))
            total = counted(sum(count for count, _ in self._words.values()), "cell")
            example = f"{word[:40]!r} under {self.names[column]}"
            self._recording.notes["words"] = f"took {total} with a word for missing, such as {example}"

    def _with_time(self, batch: scanner.Batch, bad: Flags) -> Floats:
        values, dates = (batch.values[~bad], batch.dates[~bad]) if bad.any() else (batch.values, batch.dates)
        for column, why in self.unusable.items():
            if why == CLOCK:
                values[:, column] = self._dates.seconds(dates)
        return values

    def _read_odd_cells(self, text: bytes, batch: scanner.Batch) -> Flags:
        """Fill in what the scanner left, and give the rows that are no samples."""
        values, bad, words = batch.values, self._misshapen(batch.cells), []
        labels = self._roles[batch.odd[:, 1]] == scanner.LABEL
        for row, column, start, end in batch.odd[labels].tolist():
            self.labels[values[row, column]] = text[start:end][:LONGEST_CELL].decode(errors="replace")
            self._labelled[column].add(values[row, column])
            if len(self._labelled[column]) > MOST_LABELS:
                self._roles[column] = scanner.SKIP
        odd = batch.odd[~labels & ~bad[batch.odd[:, 0]]]
        odd = fill_by_shape(text, odd, values, self._number) if len(odd) else odd
        for row, column, start, end in odd.tolist():
            spelled = text[start:end].decode()[: LONGEST_CELL + 1]
            kind = read_cell(spelled, self.decimal).kind
            values[row, column] = value = self._number(spelled, column)
            if kind is Kind.WORD or (kind in (Kind.OTHER, Kind.DATE) and column in (*self.blank, self._stacked)):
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
        cell, unit = read_cell(text, self.decimal), self._units[column]
        if column == self._stacked and cell.unit:  # Each series has its own, and the first prefix seen stands.
            unit = next((seen for seen in self._series_units if not math.isnan(in_unit(cell, seen))), cell.unit)
            if len(self._series_units) < _MOST_UNITS:
                self._series_units[unit] = None
        return math.nan if self._is_doubtful(text) else in_unit(cell, unit)

    def _misshapen(self, cells: Ints) -> Flags:
        """A short line is cut, unless others are as short: some programs leave off the empty cells at a line's end."""
        bad = cells < self._fewest
        if bad.any():
            lengths = np.maximum(cells, 0)
            common = np.bincount(lengths)[lengths] >= max(4, len(cells) / 20)
            in_run = np.convolve(np.diff(cells) == 0, np.ones(4), "full")[: len(cells) + 3] == 4
            trimmed = bad & (cells > 1) & (common | (np.convolve(in_run, np.ones(5))[3 : len(cells) + 3] > 0))
            if trimmed.any():
                self._recording.notes["short"] = "rows that end early were taken to have no value in their last columns"
            bad &= ~trimmed
        return bad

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
