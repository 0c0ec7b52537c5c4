"""Which labels are channels: those that come with the samples, and those that come seldom but keep coming."""

import difflib
import itertools
import math
from collections import Counter, deque
from collections.abc import Collection, Sequence

import numpy as np

from edgewise_device.readings.clocks import find_clocks
from edgewise_device.readings.grid import STEPS_HELD
from edgewise_device.sensors.lines import MAX_FIELDS, Line
from edgewise_device.sensors.prose import is_message, is_remnant

_FEW, _MANY = 3, 16
_SPELL = 32
"""Samples. A label that comes only within so many is a passing message."""


class Sightings:
    """When the labels that do not come with every sample were seen, and what they said."""

    def __init__(self) -> None:
        self._seen: dict[str, deque[tuple[int, float]]] = {}

    def __contains__(self, label: str) -> bool:
        return label in self._seen

    def forget(self, label: str) -> None:
        self._seen.pop(label, None)

    def standing(self, label: str) -> tuple[float, int]:
        """Its last value, and the first sample for which that is too old, as the next is well overdue."""
        seen = self._seen.get(label) or [(-1, math.nan)]
        longest = max((after[0] - before[0] for before, after in itertools.pairwise(seen)), default=0)
        return seen[-1][1], seen[-1][0] + max(1, math.ceil(STEPS_HELD * longest))

    def note(self, label: str, sample: int, value: float) -> None:
        if len(self._seen) > 2 * MAX_FIELDS:
            self._seen.clear()
        seen = self._seen.setdefault(label, deque(maxlen=_SPELL + 1))
        seen.append((sample, value))

    def often(self, label: str) -> bool:
        """Whether it now comes with most samples."""
        seen = self._seen[label]
        return len(seen) >= _MANY and seen[-1][0] - seen[-_MANY][0] < _SPELL

    def lasting(self, label: str, others: Collection[str]) -> bool:
        """Whether it is a channel. A garbled copy of one of the `others` comes at random, as does a log message."""
        samples, values = np.transpose(self._seen[label])
        if len(samples) < _FEW or samples[-1] - samples[0] < _SPELL or np.isnan(values).all() or is_message(label):
            return False
        steps = np.diff(samples[-_MANY:])
        steady = steps.max() <= 1.25 * steps.min() + 1
        unlike = not any(is_remnant(label, other) for other in others) and not difflib.get_close_matches(label, others)
        proven = (steady and unlike) or (len(samples) >= _MANY and (steady or unlike))
        return bool(proven) and not find_clocks([label], values[:, None])


def sample_numbers(lines: Sequence[Line]) -> list[int]:
    """The sample of each line, from 1. A sample ends where a label comes again."""
    numbers, number, seen = [], 1, set[str]()
    for line in lines:
        if not seen.isdisjoint(line.labels):
            number, seen = number + 1, set()
        seen.update(line.labels)
        numbers.append(number)
    return numbers


def sort_labels(lines: Sequence[Line]) -> tuple[set[str], list[str]]:
    """The labels that make up a sample, and the other channels."""
    counts = Counter(label for line in lines for label in line.labels)
    most = max(counts.values(), default=0)
    regular = {label for label, count in counts.items() if 4 * count >= most}
    sightings, beside = Sightings(), Counter[str]()
    for sample, line in zip(sample_numbers(lines), lines, strict=True):
        for label, field in zip(line.labels, line.fields, strict=False):
            if label not in regular:
                sightings.note(label, sample, field.value)
                beside[label] += not regular.isdisjoint(line.labels) and field.kind == "number"
    return regular, [
        label
        for label, count in beside.items()
        if (count >= _FEW and not any(is_remnant(label, other) for other in regular))
        or sightings.lasting(label, regular)
    ]


def sent_order(lines: Sequence[Line], labels: set[str], leader: Sequence[str], spans_lines: bool) -> list[str]:
    """`labels` in the order in which they are sent. A sample of several lines begins with the first of `leader`."""
    sent = [label for line in lines for label in line.labels if label in labels]
    if not spans_lines:
        sent = [*max((line.labels for line in lines), key=lambda line: len(labels.intersection(line))), *sent]
    order = list(dict.fromkeys(label for label in sent if label in labels))
    if spans_lines:  # A line may be missing from the first sample, so prefer a whole round from the same label.
        first = next((label for label in leader if label in labels), order[0])
        rounds = (sent[at : at + len(order)] for at, label in enumerate(sent) if label == first)
        order = next((whole for whole in rounds if len(set(whole)) == len(order)), order)
    return order
