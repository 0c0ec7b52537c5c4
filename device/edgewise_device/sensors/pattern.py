"""Fast reading of samples that are written just like one before, but for their numbers."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.cells import seconds_of
from edgewise_device.readings.dates import scratch
from edgewise_device.sensors import scanner
from edgewise_device.sensors.layout import Layout
from edgewise_device.sensors.lines import Line
from edgewise_shared.arrays import Floats

_BATCH_VALUES = 1 << 15
_PUNCTUATION = re.compile(r"[ \t,;|&{]*")


class _Step(NamedTuple):
    operation: int
    column: int = 0
    decimals: int = scanner.ANY_DECIMALS
    missing: int = scanner.NEVER_MISSING


class _Item(NamedTuple):
    """The steps for one value, with its label and unit, and the punctuation before it."""

    lead: list[_Step]
    steps: list[_Step]


class LinePattern:
    def __init__(self, parts: Sequence[Sequence[_Step]], width: int, point: str) -> None:
        steps = np.array([step for part in parts for step in part], np.int64)
        self._program = scanner.Program(steps, np.cumsum([0, *map(len, parts)], dtype=np.int64), ord(point), *scratch())
        self._batch = np.full((1 + _BATCH_VALUES // width, width), np.nan)

    def read(self, data: bytes, start: int) -> tuple[Floats, int]:
        """Rows from `start` on, up to a batch of them, and where they end. `data` must end with a line end."""
        view = np.frombuffer(data, np.uint8)
        count, end = scanner.scan(view, start, self._program, self._batch)
        return self._batch[:count].copy(), end


def pattern_of(sample: Sequence[tuple[str, Line]], layout: Layout) -> LinePattern | None:
    """The pattern of this whole sample, if it is plain enough to have one."""
    steps: list[_Step] = []
    point = "," if any("," in f.text for _, line in sample for f in line.fields if f.kind == "number") else "."
    for text, line in sample:
        if not (found := _items(text, line, layout)):
            return None
        items, closing = found
        opening = _literal(text[: line.start], any_digits=True)
        if not layout.ordered and not layout.spans_lines and _interchangeable(items, line):
            parts = [opening + items[0].lead, items[1].lead, closing, *(item.steps for item in items)]
            return LinePattern(parts, layout.width, point)
        steps += [*opening, *(step for item in items for step in item.lead + item.steps), *closing]
    return LinePattern([steps, [], []], layout.width, point)


def warm_up() -> None:
    """Compile or load the scanner now."""
    LinePattern([[_Step(scanner.LINE_END)], [], []], 1, ".").read(b"\n", 0)
    seconds_of("12:00:00")


def _items(text: str, line: Line, layout: Layout) -> tuple[list[_Item], list[_Step]] | None:
    """The line's values, and the steps that follow the last."""
    delimited = not line.labels and line.form.separator not in ("", " ")
    items, at = [], line.start
    for column, field in zip(layout.columns(line), line.fields, strict=True):
        slot, end = layout.slots[column], field.start + len(field.text)
        if column < 0 or slot.kind in ("hex", "coded", "any") or field.unit != slot.unit:
            return None
        before = text[at : field.start]
        if slot.kind == "number":
            if not field.text and not delimited:
                return None
            # Any number may be padded, so a space is only demanded where nothing else sets it apart.
            if delimited or before.rstrip(" ")[-1:] in (":", "=") or (at == line.start and not line.labels):
                before = before.rstrip(" ")
            may_be_nan = scanner.NEVER_MISSING if line.form.style == "bare labels" else scanner.MAY_BE_NAN
            missing = scanner.MAY_BE_EMPTY if delimited and not slot.unit else may_be_nan
            at = field.end
            value = [_Step(scanner.NUMBER, column, slot.decimals, missing), *_literal(text[end:at])]
        elif slot.kind == "stamp":
            at = end
            whole, *after = re.split(r"(?<=:\d\d[.,]\d)\d*", field.text, maxsplit=1)  # A fraction's length may vary.
            value = [_Step(scanner.STAMP_START), *_literal(whole, any_digits=True)]
            for rest in after:
                value += [_Step(scanner.DIGITS), *_literal(rest, any_digits=True)]
            value.append(_Step(scanner.STAMP_END, column))
        else:
            continue
        split = lead.end() if (lead := _PUNCTUATION.match(before)) else 0
        label, colon, time_sent = before[split:].partition(":")
        head = _literal(label + colon) + _literal(time_sent, any_digits=line.form.style == "Teleplot")
        items.append(_Item(_literal(before[:split]), head + value))
    return items, [*_literal(text[at:].rstrip(" ")), _Step(scanner.LINE_END)]


def _interchangeable(items: Sequence[_Item], line: Line) -> bool:
    """Whether the values mean the same in any order, as each has a label of its own and the same separator."""
    own_labels = not any(re.search(r"[.\[]| \d+$|^ch1$|^time$", label) for label in line.labels)
    leads = {tuple(item.lead) for item in items[1:]}
    return own_labels and len(items) == len(line.labels) and len(leads) == 1 and all(leads)


def _literal(text: str, *, any_digits: bool = False) -> list[_Step]:
    """The steps that match this text, with any run of spaces for a run of spaces."""
    special = {" ": scanner.SPACES} | (dict.fromkeys("0123456789", scanner.DIGIT) if any_digits else {})
    return [_Step(special.get(character, ord(character))) for character in re.sub(" +", " ", text)]
