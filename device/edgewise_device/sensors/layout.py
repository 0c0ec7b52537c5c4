"""What the lines of a stream have in common, learned from its first samples."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgewise_device.sensors import scanner
from edgewise_device.sensors.clocks import CLOCK
from edgewise_device.sensors.lines import HEX, Field, Kind, Line
from edgewise_device.sensors.prose import is_remnant

_LITERAL_CODES = (-127.0, -999.0, -9999.0)  # Firmware often prints these as they stand, not in the column's format.
_MANY_DECIMALS = 2  # Beyond these, a number's length varies by chance and a cut does little harm.
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces", "": "mixed separators"}


class Slot(NamedTuple):
    """What one column holds."""

    kind: Kind
    unit: str = ""
    decimals: int = scanner.ANY_DECIMALS
    """Set where the stream proves a fixed format, in which any other count shows lost bytes."""
    shortest: tuple[int, int] = (0, 0)
    """The least `_length` of its numbers."""


class Layout:
    """Built from lines of one form and, if they are columns, of one width."""

    def __init__(self, lines: Sequence[Line], known: Sequence[str], failure_codes: Iterable[float]) -> None:
        self.form = lines[0].form
        self._codes = {*_LITERAL_CODES, *failure_codes}
        self.spans_lines = bool(lines[0].labels) and _count_samples(lines) < 0.85 * len(lines)
        """Whether a sample is spread over several lines."""
        self.labels = _lasting_labels(lines, known, self.spans_lines)
        self._columns = {label: column for column, label in enumerate(self.labels)}
        self.width = len(self.labels or lines[0].fields)
        order = [column for line in lines for column in self.columns(line) if column >= 0]
        rounds = 1 + sum(map(int.__le__, order[1:], order, strict=False))
        self.ordered = rounds <= 1.1 * _count_samples(lines) + 1
        """Whether the lines of a sample keep their order, so that a missing line cannot shift those after it."""
        self._always_whole = sum(len(line.fields) < self.width for line in lines) <= 1
        seen = self._by_column(lines)
        self._hex = not self.labels and _is_hex(lines)
        self._signed_words = self._hex and any(map(_crosses_zero, seen))
        self.slots = [Slot("hex") if self._hex and any(f.text for f in fields) else _slot(fields) for fields in seen]

    def __str__(self) -> str:
        if self.labels:
            style = "Teleplot lines" if self.form.style == "Teleplot" else "labelled values"
            return style + (", several lines to a sample" if self.spans_lines else "")
        between = f" between {_SEPARATORS[self.form.separator]}" if self.width > 1 else ""
        return f"{'hexadecimal ' * self._hex}columns{between}{' in brackets' * bool(self.form.bracket)}"

    @property
    def ends_fixed(self) -> bool:
        """Whether a line that is cut within its last number would not fit."""
        return self.slots[-1].decimals != scanner.ANY_DECIMALS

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
            if len(values) < self.width or any(label.rstrip(" 0123456789") in self._columns for label in extra):
                return None
        return values

    def may_be_cut(self, line: Line) -> bool:
        """Whether a fitting line that lacks labels has more likely lost its end."""
        if not self._stops_early(line):
            return False
        last, column = line.fields[-1], self.columns(line)[-1]
        short = last.kind == "number" and not last.unit and _length(last.text) < self.slots[column].shortest
        return short or (self._always_whole and self.ordered and self.width - column > 2)

    def _stops_early(self, line: Line) -> bool:
        lacks = len(line.fields) < self.width and not self.spans_lines
        return lacks and not (self.ordered and self.labels[-1] in line.labels)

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
        if field.kind == "missing":
            fits = (
                field.unit in ("", slot.unit) and slot.kind != "stamp" and not (slot.kind == "missing" and field.text)
            )
            return math.nan if fits else None
        if slot.kind == "hex":
            return _from_hex(field.text + field.unit, self._signed_words)
        if field.kind != slot.kind or field.unit != slot.unit:
            return None
        if slot.decimals not in (scanner.ANY_DECIMALS, _decimals(field.text)):
            return field.value if field.value in self._codes or (field.text == "0" and not last) else None
        return field.value


def _count_samples(lines: Sequence[Line]) -> int:
    """A sample ends where a label comes again."""
    count, seen = 1, set[str]()
    for line in lines:
        if not seen.isdisjoint(line.labels):
            count, seen = count + 1, set()
        seen.update(line.labels)
    return count


def _lasting_labels(lines: Sequence[Line], known: Sequence[str], spans_lines: bool) -> tuple[str, ...]:
    """The labels that are channels, in the order in which they are sent."""
    counts = Counter(label for line in lines for label in line.labels)
    common = [label for label, count in counts.items() if 4 * count >= max(counts.values())]
    if not spans_lines:  # A label that always stands apart from the samples is a log message.
        counts = Counter(label for line in lines if not set(line.labels).isdisjoint(common) for label in line.labels)
    rare = [label for label in counts.keys() - common if counts[label] >= 3]
    lasting = {*common, *(label for label in rare if not any(is_remnant(label, other) for other in common))}
    if lasting == set(known):
        return tuple(known)
    sent = [label for line in lines for label in line.labels if label in lasting]
    if not spans_lines:
        sent = [*max((line.labels for line in lines), key=lambda labels: len(lasting.intersection(labels))), *sent]
    order = list(dict.fromkeys(label for label in sent if label in lasting))
    if spans_lines:  # A line may be missing from the first sample, so prefer a whole round from the same label.
        leader = known[0] if known and known[0] in lasting else order[0]
        rounds = (sent[at : at + len(order)] for at, label in enumerate(sent) if label == leader)
        order = next((labels for labels in rounds if len(set(labels)) == len(order)), order)
    return tuple(order)


def _slot(fields: Sequence[Field]) -> Slot:
    present = [field for field in fields if field.kind != "missing"]
    if 10 * len(present) <= len(fields) and not any(field.kind == "number" for field in present[1:]):
        units = Counter(field.unit for field in fields if field.text and field.kind == "missing")
        return Slot("number", units.most_common(1)[0][0]) if units else Slot("missing")
    kind, unit = Counter((field.kind, field.unit) for field in present).most_common(1)[0][0]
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
