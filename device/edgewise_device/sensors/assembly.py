"""From the lines that fit a layout to whole samples."""

import math

import numpy as np

from edgewise_device.sensors.blocks import BlockBuilder
from edgewise_device.sensors.layout import Layout
from edgewise_device.sensors.lines import Line
from edgewise_device.sensors.pattern import LinePattern

_ABSENT_SAMPLES = 200
_SLOW_SAMPLES_PER_PATTERN = 32


class Assembly:
    """Joins the lines of a sample, and keeps the pattern by which samples like the latest are read fast."""

    def __init__(self, layout: Layout, builder: BlockBuilder) -> None:
        self.layout = layout
        self.samples = 0
        self._builder = builder
        self._values: dict[int, float] = {}
        self._lines: list[tuple[str, Line]] = []
        self._absent_since: dict[int, int] = {}
        self._pattern: LinePattern | None = None
        self._until_pattern = 0

    @property
    def lost_a_label(self) -> bool:
        return bool(self._absent_since) and self.samples - min(self._absent_since.values()) >= _ABSENT_SAMPLES

    def skim(self, data: bytes, start: int) -> int:
        """Take all samples from `start` on that match the pattern. Returns where they end."""
        if self._pattern is None or self._values:
            return start
        rows, end = self._pattern.read(data, start)
        if len(rows):
            self._builder.add(rows)
            self.samples += len(rows)
            self._absent_since.clear()
            self._until_pattern = _SLOW_SAMPLES_PER_PATTERN
        return end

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
            if self._until_pattern < 0:
                self._pattern = self.layout.pattern(self._lines) or self._pattern
                self._until_pattern = _SLOW_SAMPLES_PER_PATTERN
        self.samples += 1
        self._values, self._lines = {}, []
