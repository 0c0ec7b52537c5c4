"""Lines that wait until enough of them agree to tell what they are."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edgewise_device.sensors.layout import Layout
from edgewise_device.sensors.lines import Form, Line

_MAX_BYTES = 1 << 21
_MESSAGES_PER_SAMPLE = 20


class Entry(NamedTuple):
    text: str
    line: Line | None
    first: bool = False
    """The first since the port was opened, so its beginning may be missing."""
    leads: bool = False
    """It came at the start of a read."""


def _shape(line: Line) -> tuple[Form, int]:
    return line.form, 0 if line.labels else len(line.fields)


class WaitingLines:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.agreeing = 0
        """How many samples of one form are here."""
        self._counts: Counter[tuple[tuple[Form, int], str]] = Counter()
        self._bytes = self._messages = 0

    @property
    def full(self) -> bool:
        crowded = self._messages > _MESSAGES_PER_SAMPLE * (2 + self.agreeing)
        return crowded or self._bytes > _MAX_BYTES

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._bytes += len(entry.text) + 16
        if entry.line is None:
            self._messages += 1
            return
        self._bytes += 8 * len(entry.line.fields)
        for label in entry.line.labels or ("",):
            self._counts[key := (_shape(entry.line), label)] += 1
            self.agreeing = max(self.agreeing, self._counts[key])

    def take(self) -> list[Entry]:
        entries, self.entries = self.entries, []
        self._counts.clear()
        self.agreeing = self._bytes = self._messages = 0
        return entries

    def leader(self) -> tuple[str, ...]:
        """The label with which most reads begin, if any. A sensor rests between samples, so it begins a sample."""
        votes = Counter(entry.line.labels[:1] for entry in self.entries if entry.leads and entry.line)
        return next((label for label, count in votes.items() if count >= max(4, 0.6 * votes.total())), ())

    def majority(self) -> list[Line]:
        """The lines of the form that carries the most values, among the forms that keep coming."""
        lasting = {shape for (shape, _), count in self._counts.items() if 2 * count > self.agreeing}
        lines = [entry.line for entry in self.entries if entry.line and _shape(entry.line) in lasting]
        weights: Counter[tuple[Form, int]] = Counter()
        for line in lines:
            weights[_shape(line)] += len(line.fields)
        best = weights.most_common(1)[0][0]
        return [line for line in lines if _shape(line) == best]


def looks_cut(line: Line, others: Sequence[Line], layout: Layout) -> bool:
    """Whether the first line after opening has lost its beginning, to judge by the lines after it.

    Its first number is under suspicion if it is written unlike theirs, or if it is far from theirs and would be among
    them with their first characters put before it.
    """
    if line.labels:
        return not layout.spans_lines and any(_ends(other, line) for other in others)
    field = line.fields[0]
    peers = [other.fields[0] for other in others if other.fields[0].kind == "number"]
    if line.form.bracket or not peers:
        return False
    if field.kind != "number":
        return len(peers) == len(others) and field.text in ("", "-")
    texts = [peer.text.replace(",", ".") for peer in peers]
    text = field.text.replace(",", ".")
    if text.startswith(".") and not any(other.startswith(".") for other in texts):
        return True
    if "." not in text and text != "0" and all("." in other for other in texts):
        return True
    low, high = min(peer.value for peer in peers), max(peer.value for peer in peers)
    margin = max(high - low, 0.05 * abs(high))
    if low - margin <= field.value <= high + margin or text[0] in "+-":
        return False
    mended = (other[:length] + text for other in texts for length in range(1, len(other)))
    numbers = (float(number) for number in mended if number.count(".") <= 1 and number.lower().count("e") == 0)
    return any(low - margin <= number <= high + margin for number in numbers)


def _ends(whole: Line, part: Line) -> bool:
    return len(part.labels) < len(whole.labels) and whole.labels[-len(part.labels) :] == part.labels
