"""From the lines that fit a layout to whole samples."""

import math

import numpy as np

from edgewise_device.readings.clocks import WINDOW
from edgewise_device.sensors.blocks import BlockBuilder
from edgewise_device.sensors.labels import Sightings
from edgewise_device.sensors.layout import Layout
from edgewise_device.sensors.lines import Line
from edgewise_device.sensors.pattern import LinePattern, pattern_of
from edgewise_shared.arrays import Floats

_ABSENT_SAMPLES = 200
_SLOW_SAMPLES_PER_PATTERN = 32


class Assembly:
    """Joins the lines of a sample, and keeps the pattern by which samples like the latest are read fast."""

    def __init__(self, layout: Layout, builder: BlockBuilder, before: Assembly | None, *, provisional: bool) -> None:
        self.layout = layout
        self.samples: int = before.samples if before else 0
        self.sightings: Sightings = before.sightings if before else Sightings()
        for column in layout.regular if layout.labels else ():
            self.sightings.forget(layout.labels[column])
        self._standing = {column: self.sightings.standing(layout.labels[column]) for column in layout.seldom}
        self._lesson_ends = self.samples + WINDOW
        self._builder = builder
        self._lesson: list[Line] | None = [] if provisional else None  # For a layout made from too few lines.
        self._values: dict[int, float] = {}
        self.lines: list[tuple[str, Line]] = []
        """Of the sample under way."""
        self._absent_since: dict[int, int] = {}
        self._last_labels: tuple[str, ...] = ()
        self._new_labels: list[str] = []
        self._gained_a_label = False
        self._pattern: LinePattern | None = None
        self._until_pattern = 0

    @property
    def labels_changed(self) -> bool:
        """Whether a label has stopped coming with each sample, or one has come to stay."""
        lost = self.samples - min(self._absent_since.values(), default=self.samples) >= _ABSENT_SAMPLES
        return lost or self._gained_a_label

    @property
    def channel_labels(self) -> list[str]:
        """The labels that stay channels whether they come or not."""
        unusable = self.layout.unusable()
        return [label for column, label in enumerate(self.layout.labels) if column not in unusable] + self._new_labels

    def note_strangers(self, line: Line) -> None:
        """Look out for labels that the layout lacks."""
        if line.form != self.layout.form:
            return
        for label, column, field in zip(line.labels, self.layout.columns(line), line.fields, strict=False):
            if column < 0:
                self._note(label, field.value)
                if self.sightings.lasting(label, self.layout.labels):
                    self._gained_a_label = True
                    self._new_labels.append(label)

    def skim(self, data: bytes, start: int) -> int:
        """Take samples from `start` on that match the pattern. Returns where they end."""
        if self._pattern is None or self._values or self._gained_a_label:
            return start
        rows, end = self._pattern.read(data, start)
        if len(rows):
            self._emit(rows)
            self._absent_since.clear()
            self._last_labels = ()
            self._until_pattern = _SLOW_SAMPLES_PER_PATTERN
        return end

    def values(self, line: Line) -> dict[int, float] | None:
        """As the layout reads it. The same labels missing twice running is no accident, so then it is not cut."""
        values = self.layout.values(line)
        again, self._last_labels = set(line.labels) == set(self._last_labels), line.labels
        return None if values and not again and self.layout.may_be_cut(line) else values

    def add(self, text: str, line: Line, values: dict[int, float]) -> None:
        layout = self.layout
        seldom = {column: values.pop(column) for column in layout.seldom & values.keys()}
        if (
            values
            and self._values
            and (min(values) <= max(self._values) if layout.ordered else values.keys() & self._values)
        ):
            self.close()
        for column, value in seldom.items():
            self._note(layout.labels[column], value)
            self._standing[column] = self.sightings.standing(layout.labels[column])
        if not values:
            return
        self._values |= values
        self.lines.append((text, line))
        if not layout.spans_lines or len(self._values) == len(layout.regular):
            self.close()

    def close(self) -> None:
        """End the sample, with NaN for what it lacks."""
        values, columns = self._values, self.layout.regular
        if not values:
            return
        self._emit(np.array([[values.get(column, math.nan) for column in range(self.layout.width)]], np.float64))
        self._until_pattern -= 1
        if len(values) < len(columns):
            since = self._absent_since
            self._absent_since = {column: since.get(column, self.samples) for column in columns if column not in values}
        else:
            self._absent_since.clear()
            if self._until_pattern < 0 and self._lesson is None:
                self._pattern = pattern_of(self.lines, self.layout) or self._pattern
                self._until_pattern = _SLOW_SAMPLES_PER_PATTERN
        if self._lesson is not None:
            self._lesson += (line for _, line in self.lines)
            if self.samples == self._lesson_ends:
                self.layout.refine(self._lesson)
                self._lesson = None
        self._values, self.lines = {}, []

    def _note(self, label: str, value: float) -> None:
        self.sightings.note(label, self.samples, value)
        self._gained_a_label |= self.sightings.often(label)

    def _emit(self, rows: Floats) -> None:
        for column, (value, until) in self._standing.items():
            fresh = max(0, until - self.samples)
            rows[:fresh, column], rows[fresh:, column] = value, math.nan
        self._builder.add(rows)
        self.samples += len(rows)
