"""The form in which every format hands over its content."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgewise_host.recordings.recording import Recording
from edgewise_shared.arrays import Floats

MAX_COLUMNS = 10_000
MAX_HELD_VALUES = 250_000_000
"""Of a recording that must be whole in memory, to be sorted or put on a grid."""
VALUES_AT_ONCE = 1 << 18
HEAD_VALUES = 1 << 21
"""What kind of table it is, is judged from about so many."""

MOST_LABELS = 4 * MAX_COLUMNS
"""A column with more different texts holds remarks, and names nothing."""

TEXT, HEXADECIMAL, EMPTY = "text", "hexadecimal, it seems", "empty"


class Rows(NamedTuple):
    values: Floats
    """Rows x all columns, with dates as seconds and text as keys of `Table.labels`."""
    gap: bool = False
    """A damaged line or a repeated header came before these."""
    lost: int = 0


@dataclass
class Table:
    names: tuple[str, ...]
    rows: Iterator[Rows]
    unusable: dict[int, str] = field(default_factory=dict)
    """The columns that cannot be channels, with the reason. That is CLOCK for one that holds dates as seconds."""
    labels: dict[float, str] = field(default_factory=dict)
    """The text that each number in a column of TEXT stands for."""
    decoded: bool = False
    """The device's decoder has chosen the columns and found the gaps."""

    def head(self) -> Floats:
        """The first rows, which stay among `rows`."""
        taken, self.rows = peek(self.rows)
        return np.concatenate([part.values for part in taken] or [np.empty((0, len(self.names)))])


def peek(parts: Iterator[Rows]) -> tuple[list[Rows], Iterator[Rows]]:
    """The first parts, and all of them still."""
    taken, size = [], 0
    while size < HEAD_VALUES and (part := next(parts, None)):
        taken.append(part)
        size += part.values.size
    return taken, itertools.chain(taken, parts)


def held(parts: Iterable[Floats], recording: Recording, kept: int | None = None) -> Iterator[Floats]:
    """The parts, for as long as all of them fit in memory, or `kept` values from each of their rows."""
    size = 0
    for part in parts:
        if (size := size + (len(part) * kept if kept else part.size)) > MAX_HELD_VALUES:
            raise recording.refusal(
                f"must be sorted or put on a grid, and has over {MAX_HELD_VALUES:,} values. Split the file."
            )
        yield part


def check_width(recording: Recording, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise recording.refusal(f"has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Is each row one sample?")
