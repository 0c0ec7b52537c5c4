"""Fast reading of many lines that differ only in their numbers."""

import re
from collections.abc import Sequence
from typing import Self

import numpy as np

from edgewise_device.sensors import scanner
from edgewise_shared.arrays import Floats

Step = tuple[int, int, int, int]

_BATCH_VALUES = 1 << 15


def step(operation: int, column: int = 0, decimals: int = scanner.ANY_DECIMALS, missing: int = 0) -> Step:
    return operation, column, decimals, missing


def literal(text: str, *, any_digits: bool = False) -> list[Step]:
    """The steps that match this text, with any run of spaces for a run of spaces."""
    special = {" ": scanner.SPACES} | (dict.fromkeys("0123456789", scanner.DIGIT) if any_digits else {})
    return [step(special.get(character, ord(character))) for character in re.sub(" +", " ", text)]


def whole_lines(data: bytes) -> int:
    """How many of the bytes belong to lines that have ended."""
    end = data.rfind(b"\n") + 1
    return max(end, data.rfind(b"\r", end) + 1)


class LinePattern:
    """The text of a sample, on one line or several, with the places of its numbers."""

    def __init__(self, steps: Sequence[Step], width: int, *, decimal_comma: bool = False) -> None:
        self._program = np.array(steps, np.int64)
        self._point = ord("," if decimal_comma else ".")
        self._batch = np.full((1 + _BATCH_VALUES // width, width), np.nan)

    @classmethod
    def delimited(cls, separator: str, numeric: Sequence[bool], *, decimal_comma: bool = False) -> Self:
        """Columns between one-byte separators; " " is any run of spaces. Those not `numeric` are skipped, as NaN."""
        missing = scanner.MAY_BE_NAN if separator == " " else scanner.MAY_BE_EMPTY
        steps = []
        for column, wanted in enumerate(numeric):
            steps += literal(separator) if column else []
            steps.append(
                step(scanner.NUMBER, column, missing=missing) if wanted else step(scanner.SKIP, column, ord(separator))
            )
        return cls([*steps, step(scanner.LINE_END)], len(numeric), decimal_comma=decimal_comma)

    def read(self, data: bytes, start: int = 0) -> tuple[Floats, int]:
        """The rows from `start` up to the first line that does not match or has not ended, and where that line starts.

        The values are exactly those of `float`. Empty lines after a row are passed over.
        """
        view = np.frombuffer(data, np.uint8, whole_lines(data))
        batches = []
        count = len(self._batch) if start < len(view) else 0
        while count == len(self._batch):
            count, start = scanner.scan(view, start, self._program, self._point, self._batch)
            batches.append(self._batch[:count].copy())
        return batches[0] if len(batches) == 1 else np.concatenate([self._batch[:0], *batches]), start


def warm_up() -> None:
    """Compile or load the scanner now."""
    LinePattern.delimited(",", [True]).read(b"0\n")
