"""From lines of text to rows: settle on a layout, follow it, and notice when it has changed for good.

A line that does not fit the layout waits. If a fitting line comes next, it was damage or a message. If instead enough
waiting lines agree, they are the new layout, and are read again under it, so that settling loses no sample.
"""

import math
from collections.abc import Sequence

import numpy as np

from edgewise_device.readings.clocks import WINDOW, rests_on_pace
from edgewise_device.readings.names import column_names
from edgewise_device.sensors import prose
from edgewise_device.sensors.assembly import Assembly
from edgewise_device.sensors.blocks import BlockBuilder
from edgewise_device.sensors.layout import Layout
from edgewise_device.sensors.lines import decoded, parse_line
from edgewise_device.sensors.waiting import Entry, WaitingLines, looks_cut

FEW = 8
"""Samples enough to settle on when no more are coming soon."""


class LineStream:
    def __init__(
        self, builder: BlockBuilder, failure_codes: Sequence[float], known: Sequence[str], seldom: Sequence[str]
    ) -> None:
        self.known = tuple(known)
        """The latest header or order of labels, for lines that do not show it."""
        self.form = ""
        self.in_flow = False
        """The port was opened on a sensor that was sending already."""
        self._builder = builder
        self._remembered = seldom
        self._latest: Assembly | None = None  # It outlasts `_assembly`, while a layout is learned anew.
        self._leads = False
        self._failure_codes = failure_codes
        self._assembly: Assembly | None = None
        self._waiting = WaitingLines()
        self._first = True
        self._rejoining = False  # After an interruption, a few lines wait to vouch for the first.

    @property
    def seldom(self) -> tuple[str, ...]:
        """The labels that have come, but not with each sample."""
        if not (latest := self._latest):
            return tuple(self._remembered)
        labels = (latest.layout.labels[column] for column in sorted(latest.layout.seldom))
        return tuple(label for label in labels if label in latest.sightings)

    @property
    def agreeing(self) -> int:
        """Samples that wait for their layout."""
        return self._waiting.agreeing

    def begin_read(self, *, at_line_start: bool) -> None:
        self._leads = self.in_flow and at_line_start

    def skim(self, data: bytes, start: int) -> int:
        """Take the lines from `start` on that are written just like those before. Returns where they end."""
        if self._assembly is None or self._waiting.entries or self._first:
            return start
        return self._assembly.skim(data, start)

    def take(self, text: str, *, damaged: bool = False) -> None:
        line = None if damaged or prose.is_banner(text) else parse_line(text)
        if self._first and self.in_flow and line and not line.labels:  # Nothing can prove its first number whole.
            line = None
        entry = Entry(text, line, self._first, self._leads)
        self._first = self._leads = False
        if self._rejoining:
            self._waiting.add(entry)
            if self._waiting.agreeing >= FEW or self._waiting.full:
                self._replay()
        else:
            self._follow(entry)
        if self._waiting.agreeing >= WINDOW or (self._waiting.full and self._waiting.agreeing >= FEW):
            self._settle()
        elif self._waiting.full:
            entries = self._waiting.take()
            self._dismiss(entries[: len(entries) // 2])
            for kept in entries[len(entries) // 2 :]:
                self._waiting.add(kept)

    def take_empty(self) -> None:
        """A line end with nothing before it proves that the next line is whole."""
        if self._first:
            self.take("", damaged=True)

    def take_unended(self, text: str) -> None:
        """The end of a recording, with no line end to show that it is whole."""
        self.hurry()
        closed = text[-1] in ")]}>" or (self._assembly is not None and self._assembly.layout.ends_fixed)
        self.take(text, damaged=not (closed and text[-1] not in ",;:=\t -"))

    def hurry(self, least: int = FEW) -> None:
        """Settle now, if at least so many samples agree."""
        if self._rejoining:
            self._replay()
        while self._waiting.agreeing >= (FEW if self._assembly else least):
            self._settle()

    def nudge(self) -> None:
        """Settle on a few samples, unless more could change what is taken for a clock."""
        if not self._assembly and self._waiting.agreeing >= FEW:
            self._settle(if_sure=self._waiting.agreeing < WINDOW // 2)

    def interrupt(self) -> None:
        self.hurry()
        if self._assembly:
            self._assembly.close()
            self._dismiss(self._waiting.take())
        self.in_flow = False
        self._first, self._rejoining = True, self._assembly is not None

    def abandon(self) -> None:
        """No more lines are coming, or frames have taken over."""
        if self._assembly or self._waiting.entries:
            self.interrupt()
            self._builder.rejected += sum(bool(entry.text) for entry in self._waiting.take())
            self._assembly, self._rejoining = None, False

    def _follow(self, entry: Entry) -> None:
        assembly, line = self._assembly, entry.line
        values = assembly.values(line) if assembly and line else None
        if assembly is None or line is None or values is None or self._new_header(assembly.layout):
            self._waiting.add(entry)
        else:
            if self._waiting.entries:
                self._dismiss(self._waiting.take())
            if entry.first:
                self._restart()
            assembly.add(entry.text, line, values)
        if assembly and line:
            assembly.note_strangers(line)
            if values is not None and assembly.labels_changed:
                self._assembly = None
                for text, begun in assembly.lines:
                    self._waiting.add(Entry(text, begun))
                if not values:  # It holds only seldom labels, which may be about to become regular.
                    self._waiting.add(entry)

    def _new_header(self, layout: Layout) -> bool:
        """Drop the layout if the line before this one gave the columns other names."""
        entries = self._waiting.entries
        if not entries or layout.labels or not (cells := self._header(entries[-1:], layout)):
            return False
        restarted = any(entry.first or prose.is_banner(entry.text) for entry in entries)
        # A message can have as many parts as a header. With no restart, it must at least be written like the last one.
        spaced = layout.form.separator in ("", " ")
        alike = not spaced and (" " in "".join(cells)) <= (" " in "".join(self.known))
        credible = restarted or (alike if self.known else not prose.is_sentence(cells, spaced=spaced))
        names = column_names(cells, layout.width)
        if not credible or prose.repeats_header(names, self.known) or any(map(self._is_known_header, entries)):
            return False
        self._assembly = None
        return True

    def _is_known_header(self, entry: Entry) -> bool:
        cells = self.known and self._assembly and self._header([entry], self._assembly.layout)
        return bool(cells and prose.repeats_header(column_names(cells, len(self.known)), self.known))

    @staticmethod
    def _header(entries: Sequence[Entry], layout: Layout) -> list[str] | None:
        """The last line that could be a header, or the one just before it, as a row of units may follow the names."""
        found = None
        for entry in reversed(entries):
            cells = None if layout.labels else prose.header_cells(entry.text, layout.form.separator, layout.width)
            if found and (not cells or layout.form.separator in ("", " ") or cells.count("") > found.count("")):
                break
            found = cells or found
        return found

    def _settle(self, *, if_sure: bool = False) -> None:
        kept = self._latest.channel_labels if self._latest else self._remembered
        layout = Layout(self._waiting.majority(), self.known or self._waiting.leader(), kept, self._failure_codes)
        entries = self._waiting.entries
        readings = [layout.values(entry.line) for entry in entries]
        fitting = [index for index, values in enumerate(readings) if values]
        if 2 * len(fitting) < self._waiting.agreeing:
            self._dismiss(self._waiting.take())
            return
        if self._assembly:
            self._assembly.close()
        if layout.labels:
            self.known = layout.labels
            columns = column_names([decoded(label) for label in layout.labels], layout.width)
        else:
            if cells := self._header(entries[: fitting[0]], layout):
                names = column_names(cells, layout.width)
                self.known = self.known if prose.repeats_header(names, self.known) else names
            elif len(self.known) != layout.width:
                self.known = ()
            columns = column_names(self.known, layout.width)
        rows = [[values.get(column, math.nan) for column in range(layout.width)] for values in readings if values]
        if layout.spans_lines:  # Each column's values by themselves are as good for finding clocks.
            series = [[value for value in column if not math.isnan(value)] for column in zip(*rows, strict=True)]
            rows = [[values[row] if row < len(values) else math.nan for values in series] for row in range(WINDOW)]
        window = np.array(rows, np.float64)
        unusable = layout.unusable()
        if if_sure and rests_on_pace(
            columns, np.where([column in unusable for column in range(layout.width)], np.nan, window)
        ):
            return
        self._builder.start(columns, window, unusable)
        provisional = self._waiting.agreeing < WINDOW
        self._assembly = self._latest = Assembly(layout, self._builder, self._latest, provisional=provisional)
        self.form = str(layout)
        start = fitting[0]
        if layout.spans_lines and layout.ordered:  # Pass over the rest of a sample that was under way.
            start = next(
                (index for index in fitting[: layout.width] if layout.regular[0] in (readings[index] or ())), start
            )
        self._dismiss(entries[:start])
        del entries[:start]
        self._replay()

    def _replay(self) -> None:
        self._rejoining = False
        entries = self._waiting.take()
        for index, entry in enumerate(entries):
            if entry.first and entry.line and self._assembly and (layout := self._assembly.layout).values(entry.line):
                later = (other.line for other in entries[index + 1 : index + WINDOW])
                if looks_cut(entry.line, [line for line in later if line and layout.values(line)], layout):
                    entry = entry._replace(line=None)
            self._follow(entry)

    def _restart(self) -> None:
        if self._assembly:
            self._assembly.close()
        self._builder.gap()

    def _dismiss(self, entries: Sequence[Entry]) -> None:
        """Account for lines that are no samples."""
        layout = self._assembly.layout if self._assembly else None
        for entry in entries:
            header = self._is_known_header(entry)
            self._builder.rejected += bool(entry.text) and not header
            if header or prose.is_banner(entry.text):
                self._restart()
                self._builder.reboot("it sent its header again" if header else "it sent a boot banner")
            elif entry.first:
                self._restart()
            elif layout and not layout.spans_lines and prose.was_sample(entry.text, layout.labels):
                self._builder.damaged()
