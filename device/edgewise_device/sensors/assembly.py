"""From the lines that fit a layout to whole samples."""

import math
from collections import Counter

import numpy as np

from edgewise_device.sensors.blocks import BlockBuilder
from edgewise_device.sensors.clocks import WINDOW
from edgewise_device.sensors.layout import Layout
from edgewise_device.sensors.lines import MAX_FIELDS, Line
from edgewise_device.sensors.pattern import LinePattern, pattern_of

_ABSENT_SAMPLES = 200
_NEW_LABEL_SAMPLES = 16  # Among WINDOW.
_SLOW_SAMPLES_PER_PATTERN = 32


class Assembly:
    """Joins the lines of a sample, and keeps the pattern by which samples like the latest are read fast."""

    def __init__(self, layout: Layout, builder: BlockBuilder, *, provisional: bool) -> None:
        self.layout = layout
        self.samples = 0
        self._builder = builder
        self._lesson: list[Line] | None = [] if provisional else None  # For a layout made from too few lines.
        self._values: dict[int, float] = {}
        self._lines: list[tuple[str, Line]] = []
        self._absent_since: dict[int, int] = {}
        self._last_labels: tuple[str, ...] = ()
        self._new_labels: Counter[str] = Counter()
        self._new_labels_since = 0
        self._gained_a_label = False
        self._pattern: LinePattern | None = None
        self._until_pattern = 0

    @property
    def labels_changed(self) -> bool:
        """Whether a label has gone for good, or a new one has come to stay."""
        lost = self.samples - min(self._absent_since.values(), default=self.samples) >= _ABSENT_SAMPLES
        return lost or (self._gained_a_label and not self._values)

    def note_labels(self, line: Line) -> None:
        if line.form != self.layout.form or not line.labels:
            return
        if self.samples - self._new_labels_since >= WINDOW or len(self._new_labels) > 2 * MAX_FIELDS:
            self._new_labels.clear()
            self._new_labels_since = self.samples
        for label, column in zip(line.labels, self.layout.columns(line), strict=True):
            if column < 0:
                self._new_labels[label] += 1
                self._gained_a_label |= self._new_labels[label] >= _NEW_LABEL_SAMPLES

    def skim(self, data: bytes, start: int) -> int:
        """Take samples from `start` on that match the pattern. Returns where they end."""
        if self._pattern is None or self._values or self._gained_a_label:
            return start
        rows, end = self._pattern.read(data, start)
        if len(rows):
            self._builder.add(rows)
            self.samples += len(rows)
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
        if self._values and (min(values) <= max(self._values) if layout.ordered else values.keys() & self._values):
            self.close()
        self._values |= values
        self._lines.append((text, line))
        if not layout.spans_lines or len(self._values) == layout.width:
            self.close()

    def close(self) -> None:
        """End the sample, with NaN for what it lacks."""
        values, columns = self._values, range(self.layout.width)
        if not values:
            return
        self._builder.add(np.array([[values.get(column, math.nan) for column in columns]], np.float64))
        self._until_pattern -= 1
        if len(values) < len(columns):
            since = self._absent_since
            self._absent_since = {column: since.get(column, self.samples) for column in columns if column not in values}
        else:
            self._absent_since.clear()
            if self._until_pattern < 0 and self._lesson is None:
                self._pattern = pattern_of(self._lines, self.layout) or self._pattern
                self._until_pattern = _SLOW_SAMPLES_PER_PATTERN
        self.samples += 1
        if self._lesson is not None:
            self._lesson += (line for _, line in self._lines)
            if self.samples == WINDOW:
                self.layout.refine(self._lesson)
                self._lesson = None
        self._values, self._lines = {}, []
