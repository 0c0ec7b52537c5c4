"""What the lines of a stream have in common, learned from its first samples."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from edgewise_device.readings import cells
from edgewise_device.readings.cells import HEX
from edgewise_device.readings.clocks import CLOCK
from edgewise_device.sensors import scanner
from edgewise_device.sensors.labels import sample_numbers, sent_order, sort_labels
from edgewise_device.sensors.lines import Field, Kind, Line

_LITERAL_CODES = (-127.0, -999.0, -9999.0)  # Firmware often prints these as they stand, not in the column's format.
_MANY_DECIMALS = 2  # Beyond these, a number's length varies by chance and a cut does little harm.
_CODED_BY_DESIGN = 4  # Fewer, among plain numbers, are damage.
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces", "": "mixed separators"}


class Slot(NamedTuple):
    """What one column holds."""

    kind: Kind | Literal["any"]
    unit: str = ""
    decimals: int = scanner.ANY_DECIMALS
    """Set where the stream proves a fixed format, in which any other count shows lost bytes."""
    shortest: tuple[int, int] = (0, 0)
    """The least `_length` of its numbers."""


class Layout:
    """Built from lines of one form and, if they are columns, of one width.

    `known` gives the order of labels. Those in `kept` stay channels though these lines lack them.
    """

    def __init__(
        self, lines: Sequence[Line], known: Sequence[str], kept: Sequence[str], failure_codes: Iterable[float]
    ) -> None:
        self.form = lines[0].form
        self._codes = {*_LITERAL_CODES, *failure_codes}
        regular, rare = sort_labels(lines)
        lines = [line for line in lines if not regular.isdisjoint(line.labels)] or lines
        samples = sample_numbers(lines)[-1]
        self.spans_lines = bool(regular) and samples < 0.85 * len(lines)
        """Whether a sample is spread over several lines."""
        self.labels: tuple[str, ...] = ()
        if regular:
            same_sensor = not regular.isdisjoint(known)
            labels = [*sent_order(lines, regular, known, self.spans_lines), *(kept if same_sensor else ()), *rare]
            self.labels = tuple(known if set(labels) == set(known) else dict.fromkeys(labels))
        self._columns = {label: column for column, label in enumerate(self.labels)}
        self.width = len(self.labels or lines[0].fields)
        self.seldom = {column for label, column in self._columns.items() if label not in regular}
        """The columns that are no part of each sample. A value of theirs stands from the next sample on."""
        self.regular = [column for column in range(self.width) if column not in self.seldom]
        order = [column for line in lines for column in self.columns(line) if column >= 0 and column not in self.seldom]
        rounds = 1 + sum(map(int.__le__, order[1:], order, strict=False))
        self.ordered = rounds <= 1.1 * samples + 1
        """Whether the lines of a sample keep their order, so that a missing line cannot shift those after it."""
        self._always_whole = sum(len(line.fields) < len(self.regular) for line in lines) <= 1
        self._ever_whole = any(len(line.fields) >= len(self.regular) for line in lines)
        seen = self._by_column(lines)
        self._hex = not self.labels and _is_hex(lines)
        self._signed_words = self._hex and any(map(_crosses_zero, seen))
        self.slots = [Slot("hex") if self._hex and any(f.text for f in fields) else _slot(fields) for fields in seen]
        for column in self.seldom:
            self.slots[column] = Slot("any")

    def __str__(self) -> str:
        if self.labels:
            style = "Teleplot lines" if self.form.style == "Teleplot" else "labelled values"
            return style + (", several lines to a sample" if self.spans_lines else "")
        between = f" between {_SEPARATORS[self.form.separator]}" if self.width > 1 else ""
        return f"{'hexadecimal ' * self._hex}columns{between}{' in brackets' * bool(self.form.bracket)}"

    @property
    def ends_fixed(self) -> bool:
        """Whether a line that is cut within its last number would not fit."""
        return self.slots[self.regular[-1]].decimals != scanner.ANY_DECIMALS

    def unusable(self) -> dict[int, str]:
        """The columns that cannot be channels, and why."""
        reasons = {"stamp": CLOCK, "text": "text", "missing": "empty"}
        return {column: reasons[slot.kind] for column, slot in enumerate(self.slots) if slot.kind in reasons}

    def columns(self, line: Line) -> Sequence[int]:
        """The column of each field, or -1 for an unknown label."""
        return [self._columns.get(label, -1) for label in line.labels] or range(len(line.fields))

    def values(self, line: Line | None) -> dict[int, float] | None:
        """The line's values by column, or None if it does not belong to this stream or is damaged."""
        if line is None or line.form != self.form or (not self.labels and len(line.fields) != self.width):
            return None
        values = {}
        for column, field in zip(self.columns(line), line.fields, strict=True):
            if column < 0:
                continue
            if (value := self._value(field, self.slots[column], field is line.fields[-1])) is None:
                return None
            values[column] = value
        if len(values) < len(line.fields):  # Extra labels do no harm, unless they come from damage or a second line.
            extra = (label for label in line.labels if label not in self._columns)
            lacking = any(column not in values for column in self.regular)
            if lacking or any(label.rstrip(" 0123456789") in self._columns for label in extra):
                return None
        return values

    def may_be_cut(self, line: Line) -> bool:
        """Whether a fitting line that lacks labels has more likely lost its end."""
        if not self._stops_early(line):
            return False
        last, column = line.fields[-1], self.columns(line)[-1]
        if column in self.seldom:
            return False
        short = last.kind == "number" and not last.unit and _length(last.text) < self.slots[column].shortest
        return short or (self._always_whole and self.ordered and self.regular[-1] - column > 1)

    def _stops_early(self, line: Line) -> bool:
        lacks = len(line.fields) < len(self.regular) and self._ever_whole and not self.spans_lines
        return lacks and not (self.ordered and self.labels[self.regular[-1]] in line.labels)

    def refine(self, lines: Sequence[Line]) -> None:
        """Learn how the numbers are written from more lines than there were at first."""
        for column, slot in enumerate(map(_slot, self._by_column(lines))):
            if slot[:2] == self.slots[column][:2]:
                self.slots[column] = slot

    def _by_column(self, lines: Sequence[Line]) -> list[list[Field]]:
        seen: list[list[Field]] = [[] for _ in range(self.width)]
        for line in lines:
            for column, field in zip(self.columns(line), line.fields, strict=True):
                if column >= 0 and not (seen[column] and field is line.fields[-1] and self._stops_early(line)):
                    seen[column].append(field)
        return seen

    def _value(self, field: Field, slot: Slot, last: bool) -> float | None:
        if slot.kind == "text":
            return math.nan
        if slot.kind == "any":
            return math.nan if field.kind == "stamp" else field.value
        if field.kind == "missing":
            fits = (
                field.unit in ("", slot.unit) and slot.kind != "stamp" and not (slot.kind == "missing" and field.text)
            )
            return math.nan if fits else None
        if slot.kind == "hex":
            return _from_hex(field.text + field.unit, self._signed_words)
        if field.kind == "text" and slot.unit and field.text == f"nan{slot.unit}":
            return math.nan
        if field.kind != slot.kind and (field.kind, slot.kind) != ("number", "coded"):
            return None
        if field.unit != slot.unit:  # A meter that changes its range, or damage.
            value = cells.in_unit(cells.Cell(cells.Kind.NUMBER, field.value, field.unit), slot.unit)
            return value if field.unit and not math.isnan(value) else None
        if slot.decimals not in (scanner.ANY_DECIMALS, _decimals(field.text)):
            return field.value if field.value in self._codes or (field.text == "0" and not last) else None
        return field.value


def _slot(fields: Sequence[Field]) -> Slot:
    present = [field for field in fields if field.kind != "missing"]
    if 10 * len(present) <= len(fields) and not any(field.kind == "number" for field in present[1:]):
        units = Counter(field.unit for field in fields if field.text and field.kind == "missing")
        return Slot("number", units.most_common(1)[0][0]) if units else Slot("missing")
    kind, unit = Counter((field.kind, field.unit) for field in present).most_common(1)[0][0]
    if kind == "coded" or (kind == "number" and sum(field.kind == "coded" for field in present) >= _CODED_BY_DESIGN):
        return Slot("coded", unit)
    if kind != "number":
        return Slot("text" if kind == "hex" else kind)
    texts = [field.text for field in present if field.kind == "number"]
    decimals, count = Counter(map(_decimals, texts)).most_common(1)[0]
    padded = sum(text.endswith("0") and _decimals(text) == decimals for text in texts if "e" not in text.lower())
    shortest = min(*map(_length, texts), (_MANY_DECIMALS, 0))
    fixed = decimals >= 2 and padded >= 2 and count >= max(16, 0.9 * len(texts))
    return Slot(kind, unit, decimals if fixed else scanner.ANY_DECIMALS, shortest)


def _decimals(number: str) -> int:
    return len(number.lower().partition("e")[0].replace(",", ".").partition(".")[2])


def _length(number: str) -> tuple[int, int]:
    """Its decimals or, if it has none, its digits: what a cut would shorten."""
    decimals = _decimals(number)
    return decimals, 0 if decimals else len(number.lstrip("+-"))


def _is_hex(lines: Sequence[Line]) -> bool:
    """One letter may be damage, and "25C" has a unit, so several lines must hold what can only be hexadecimal."""
    rows = [[field.text + field.unit for field in line.fields if field.text] for line in lines]
    rows = [row for row in rows if all(map(HEX.fullmatch, row))]
    proofs = sum(any(re.search(r"[A-Fa-fxX].|^0\d*[A-Fa-f]", text) for text in row) for row in rows)
    return 2 * len(rows) > len(lines) and proofs >= min(4, len(lines))


def _crosses_zero(fields: Sequence[Field]) -> bool:
    """Whether four-digit values lie closer together when read as signed."""
    texts = [text for field in fields if len(text := field.text + field.unit) == 4 and HEX.fullmatch(text)]
    readings = [[_from_hex(text, signed) or 0.0 for text in texts] or [0.0] for signed in (True, False)]
    signed, unsigned = (max(values) - min(values) for values in readings)
    return 2 * signed < unsigned


def _from_hex(text: str, signed_words: bool) -> float | None:
    """Eight digits are two's complement, and so are four if `signed_words`."""
    if not HEX.fullmatch(text):
        return None
    value, bits = int(text, 16), 4 * len(text.lower().removeprefix("0x"))
    signed = bits == 32 or (bits == 16 and signed_words)
    return float(value - (1 << bits) if signed and value >> (bits - 1) else value)
