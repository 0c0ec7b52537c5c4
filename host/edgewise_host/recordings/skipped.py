"""The lines in a table that are no samples: what each is, what it means for the rows around it, and when to give up."""

import numpy as np

from edgewise_device.readings.cells import Kind, kind_of
from edgewise_host.recordings.header import Header
from edgewise_host.recordings.layout import COMMENT, Layout, line_count, split, trimmed
from edgewise_host.recordings.recording import Recording, counted
from edgewise_shared.arrays import Flags, Ints

_MOST_DAMAGED = 0.2  # Beyond this share, it is likelier that the layout is misunderstood.
_LONGEST_RUN = 50


class SkippedLines:
    def __init__(self, layout: Layout, header: Header, recording: Recording) -> None:
        self._separator, self._recording = layout.separator, recording
        self._names = trimmed([name.lower() for name in header.cells])
        self._preamble = {line.strip() for line in layout.preamble}
        self._usual_numbers = layout.kinds.count(Kind.NUMBER)
        self._text, self._counted = b"", 0  # How far its lines are among `_lines_before`.
        self._lines_before = line_count(layout.preamble)
        self._rows = self._run = self._last_damaged = 0
        self._counts = {"damaged": 0, "text": 0}
        self._examples: dict[str, str] = {}

    def enter(self, text: bytes) -> None:
        """Move on to the next chunk."""
        self._lines_before += int(np.count_nonzero(np.frombuffer(self._text, np.uint8)[self._counted :] == ord("\n")))
        self._text, self._counted = text, 0

    def judge(self, starts: Ints, bad: Flags) -> list[int]:
        """Gives the places, among the rows that are not `bad`, where samples may be missing."""
        breaks = []
        for skipped, row in enumerate(np.flatnonzero(bad).tolist()):
            if self._interrupts(int(starts[row]), self._rows + row - skipped):
                breaks.append(row - skipped)
        self._rows += len(bad) - int(bad.sum())
        damaged = self._counts["damaged"]
        if damaged > 3 and damaged > _MOST_DAMAGED * (self._rows + damaged):
            raise self._recording.refusal(
                f"has many lines that do not fit its columns, the first being {self._examples['damaged']}. "
                "Mend them, keep each column to one unit, or --drop the column at fault."
            )
        for what, plural in (("damaged", "that did not fit the columns"), ("text", "of text among the data")):
            if count := self._counts[what]:
                note = f"skipped {counted(count, 'line')} {plural}, such as {self._examples[what]}"
                self._recording.notes[what] = note
        return breaks

    def _interrupts(self, start: int, rows_before: int) -> bool:
        line = self._text[start : self._text.index(b"\n", start)].decode()
        if line.strip() in self._preamble:  # The logger has started again.
            return True
        cells = trimmed(split(line.lower().lstrip("\ufeff"), self._separator))
        numbers = sum(kind_of(cell) is Kind.NUMBER for cell in cells)
        if not numbers and cells != self._names and self._names_other_columns(cells):
            raise self._recording.refusal(f"has other columns from {self._quote(start, line)}. Split the file there.")
        wordy = sum(map(str.isalpha, line[:1000])) > sum(map(str.isdigit, line[:1000]))
        prose = COMMENT.match(line) or cells == self._names or (wordy and numbers <= self._usual_numbers / 2)
        what = "text" if prose else "damaged"
        self._counts[what] += 1
        if what not in self._examples:
            self._examples[what] = self._quote(start, line)
        if prose:
            return cells == self._names
        self._run = self._run + 1 if rows_before == self._last_damaged else 1
        self._last_damaged = rows_before
        if self._run == 1:
            self._examples["run"] = self._quote(start, line)
        elif self._run == _LONGEST_RUN:
            raise self._recording.refusal(f"changes its layout at {self._examples['run']}. Split the file there.")
        return True

    def _names_other_columns(self, cells: list[str]) -> bool:
        if not self._names or len(set(cells)) < len(cells) or not all(map(str.isprintable, cells)):
            return False
        shared = len(set(cells) & set(self._names))
        alike = len(cells) == len(self._names) > 2 and self._separator != " "
        return alike or (len(cells) > 1 and shared > len(self._names) / 2 and cells != self._names[-len(cells) :])

    def _quote(self, start: int, line: str) -> str:
        self._lines_before += self._text.count(b"\n", self._counted, start)
        self._counted = start
        return f"line {self._lines_before + 1:,} ({line[:60]!r})"
