"""Reading many decorated numbers at once, such as 1,234.5 or 21.5 V.

Cells that differ only in their digits have one shape, and mean the same but for those digits. So one cell of each
shape is read in full, which gives the sign and the place of the decimal mark for all of them.
"""

import math
import re
from collections.abc import Callable

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.readings.numbers import Bytes
from edgewise_shared.arrays import Floats, Ints

_EXACT_DIGITS = 15
_ZERO, _ONE, _A = b"01a"


def fill_by_shape(text: bytes, odd: Ints, values: Floats, read: Callable[[str, int], float]) -> Ints:
    """Fill `values` at the `odd` cells that are numbers, and give the other cells.

    `read(text, column)` gives a cell's value, or NaN if it needs a closer look.
    """
    shapes, digits = np.zeros(len(odd), np.int64), np.zeros(len(odd))
    _find_shapes(np.frombuffer(text, np.uint8), odd, shapes, digits)
    known, examples, which = np.unique(shapes, return_index=True, return_inverse=True)
    divisors = np.full(len(known), np.nan)
    for index in np.flatnonzero(known).tolist():
        _, column, start, end = odd[examples[index]].tolist()
        ones = re.sub(r"^([^0-9]*0)|[0-9]", lambda match: match[1] or "1", text[start:end].decode())
        whole, value = int("0" + re.sub("[^0-9]", "", ones)), read(ones, column)
        if not whole and not ones.count("0"):  # A word, such as "on". It counts as the digit 1.
            divisors[index] = 1 / value if value else math.inf
            continue
        power = 10.0 ** round(math.log10(whole / abs(value))) if whole and value and not math.isnan(value) else 1.0
        if whole / power == abs(value):
            divisors[index] = math.copysign(power, value)
    found = digits / divisors[which]  # Both are exact, so this rounds once, as `float` does.
    values[odd[:, 0], odd[:, 1]] = found
    return odd.compress(np.isnan(found), axis=0)


@kernel
def _find_shapes(data: Bytes, odd: Ints, shapes: Ints, digits: Floats) -> None:
    """A shape is a hash of the column and the text. It stays 0 where a digit follows a letter, as in 1e5 or 0x10."""
    for cell in range(len(odd)):
        shape, count, whole, lettered, usable = odd[cell, 1] + 1, 0, 0, False, True
        for at in range(odd[cell, 2], odd[cell, 3]):
            byte = int(data[at])
            if 0 <= byte - _ZERO <= 9:
                whole = whole * 10 + (byte - _ZERO)
                byte = _ZERO if byte == _ZERO and count == 0 else _ONE  # No thousands mark follows a leading zero.
                count += 1
                usable &= not lettered
            lettered |= 0 <= (byte | 32) - _A < 26
            shape = shape * 0x100000001B3 + byte
        if usable and count <= _EXACT_DIGITS:
            shapes[cell], digits[cell] = shape, whole if count else 1
