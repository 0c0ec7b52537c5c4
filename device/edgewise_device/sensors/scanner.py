"""The compiled loop that reads lines of one known pattern, and its text-to-float conversion.

A pattern is a program of rows (operation, column, decimals, missing). An operation from 0 to 255 matches that byte.
Whatever is unusual ends the scan, and is left to the caller's slower and more general code.
"""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats, Ints

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

NUMBER, SPACES, LINE_END, DIGIT, TIME = range(-1, -6, -1)
NEVER_MISSING, MAY_BE_NAN, MAY_BE_EMPTY = range(3)
ANY_DECIMALS = -1
HALF_DAY_MICROSECONDS = 12 * 3600 * 10**6

_SPACE, _PLUS, _MINUS, _POINT, _ZERO, _COLON, _CR, _LF, _A, _E, _N = b" +-.0:\r\naen"
_LOWER_CASE = 0x20
_MAX_RUN = 48  # Of digits or spaces.
_MAX_POWER = 120


def _powers_of_ten() -> tuple[Words, Floats]:
    """Each power as a 128-bit integer with its top bit set, in two words, and the power of two that scales it."""
    words, scales = [], []
    for power in range(-_MAX_POWER, _MAX_POWER + 1):
        scaled = (10 ** (power + _MAX_POWER) << 1024) // 10**_MAX_POWER
        excess = scaled.bit_length() - 128
        words.append(divmod(scaled >> excess, 1 << 64))
        scales.append(2.0 ** (excess - 1024 + 128))
    return np.array(words, np.uint64), np.array(scales)


_POWER_WORDS, _POWER_SCALES = _powers_of_ten()
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


@kernel
def _multiply(a: np.uint64, b: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The high and low word of the product."""
    half, mask = np.uint64(32), np.uint64(0xFFFFFFFF)
    middle = (a >> half) * (b & mask) + ((a & mask) * (b & mask) >> half)
    other = (a & mask) * (b >> half) + (middle & mask)
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half), a * b


@kernel
def _rounded(digits: np.uint64, power: int) -> float:
    """The float nearest to digits * 10**power, from a 192-bit product. NaN if it is too near a tie to tell."""
    one, scale = np.uint64(1), _POWER_SCALES[power + _MAX_POWER]
    while not digits >> np.uint64(63):
        digits <<= one
        scale *= 0.5
    high, low = _multiply(digits, _POWER_WORDS[power + _MAX_POWER, 0])
    middle = low + _multiply(digits, _POWER_WORDS[power + _MAX_POWER, 1])[0]
    if middle < low:
        high += one
    spare = np.uint64(10) + (high >> np.uint64(63))
    tie, rest = one << (spare - one), high & ((one << spare) - one)
    if (rest == tie and not middle) or (rest == tie - one and ~middle <= one):
        return np.nan
    return float(float((high >> spare) + np.uint64(rest >= tie)) * (float(one << spare) * scale))


@kernel
def number(data: Bytes, start: int, point: int) -> tuple[float, int, int]:
    """The number at `start`, exactly as `float` reads it, where it ends, and how many decimals it has.

    Gives NaN and `start` if there is none, and for the rare one that needs more care, such as one of over 19 digits.
    `data` must end with a line end, and `point` is the byte of the decimal mark.
    """
    negative = data[start] == _MINUS
    at = first = start + int(negative | (data[start] == _PLUS))
    digits, too_long, point_at, power = np.uint64(0), False, -1, 0
    while True:
        digit = np.uint64(data[np.uint64(at)]) - np.uint64(_ZERO)  # Unsigned, to spare the tests for negative values.
        if digit <= np.uint64(9):
            too_long |= bool(digits >= np.uint64(10**18))
            digits = digits * np.uint64(10) + digit
        elif data[at] == point and point_at < 0 and 0 <= data[at + 1] - _ZERO <= 9:
            point_at = at
        else:
            break
        at += 1
    if at == first or too_long:
        return np.nan, start, 0
    places = at - point_at - 1 if point_at >= 0 else 0
    if data[at] | _LOWER_CASE == _E:
        sign = -1 if data[at + 1] == _MINUS else 1
        at = first = at + (2 if data[at + 1] == _MINUS or data[at + 1] == _PLUS else 1)
        while 0 <= data[at] - _ZERO <= 9:
            power = power * 10 + sign * (data[at] - _ZERO)
            at += 1
        if not 1 <= at - first <= 3:
            return np.nan, start, 0
    power -= places
    if digits < np.uint64(1 << 53) and -22 <= power <= 0:
        value = float(digits) / _EXACT_POWERS[-power]  # Both are exact, so it rounds once.
    else:
        value = _rounded(digits, power) if digits and abs(power) <= _MAX_POWER else np.nan
        if np.isnan(value):
            return np.nan, start, 0
    return -value if negative else value, at, places


@kernel
def _spells_nan(data: Bytes, at: int) -> bool:
    return bool(data[at] | _LOWER_CASE == _N and data[at + 1] | _LOWER_CASE == _A and data[at + 2] | _LOWER_CASE == _N)


@kernel
def scan(data: Bytes, start: int, program: Ints, parts: Ints, point: int, out: Floats) -> tuple[int, int]:
    """Fill rows of `out` while the program matches. Returns how many, and where the first unread line starts.

    `parts` cuts the program into an opening, a separator, a closing, and any number of items. The items must each come
    once, in any order, between the opening and the closing. `data` must end with a line end.
    """
    items = len(parts) - 4
    order = np.arange(items) + 3
    for row in range(len(out)):
        at = _match(data, start, program, 0, parts[1], point, out, row)
        for place in range(items):
            if place:
                at = _match(data, at, program, parts[1], parts[2], point, out, row)
            end = -1
            for other in range(place, items):  # The items before `place` have come.
                item = order[other]
                end = _match(data, at, program, parts[item], parts[item + 1], point, out, row)
                if end >= 0:
                    order[other], order[place] = order[place], item
                    break
            at = end
        if items:
            at = _match(data, at, program, parts[2], parts[3], point, out, row)
        if at < 0:
            return row, start
        start = at
    return len(out), start


@kernel
def _match(data: Bytes, at: int, program: Ints, first: int, last: int, point: int, out: Floats, row: int) -> int:
    """Run some steps. Returns where they end, or -1. Every loop stops at a line end, which keeps it within bounds."""
    for step in range(first, last):
        operation, begin = program[step, 0], at
        if not 0 <= at < len(data):
            return -1
        if operation >= 0:
            at = at + 1 if data[at] == operation else -1
        elif operation == DIGIT:
            at = at + 1 if 0 <= data[at] - _ZERO <= 9 else -1
        elif operation == TIME:
            at, out[row, program[step, 1]] = _time_of_day(data, at)
        else:
            while data[at] == _SPACE and at - begin < _MAX_RUN:
                at += 1
            if operation == NUMBER:
                out[row, program[step, 1]], end, places = number(data, at, point)
                decimals, missing = program[step, 2], program[step, 3]
                if end > at:
                    at = end if end - at <= _MAX_RUN and (decimals < 0 or decimals == places) else -1
                elif missing != NEVER_MISSING and _spells_nan(data, at):
                    at += 3
                elif missing != MAY_BE_EMPTY:
                    return -1
                continue
            if operation == LINE_END:
                begin = at
                while at < len(data) and (data[at] == _LF or data[at] == _CR):
                    at += 1
            if at == begin:
                return -1
    return at


@kernel
def _time_of_day(data: Bytes, at: int) -> tuple[int, int]:
    """Read HH:MM:SS and up to six decimals. Returns the end, or -1, and the microseconds on a 12-hour dial."""
    total = 0
    for part in range(3):
        if not (
            0 <= data[at] - _ZERO <= 9 and 0 <= data[at + 1] - _ZERO <= 9 and (part == 2 or data[at + 2] == _COLON)
        ):
            return -1, 0
        total = total * 60 + (data[at] - _ZERO) * 10 + (data[at + 1] - _ZERO)
        at += 2 if part == 2 else 3
    unit = 10**6
    total *= unit
    if data[at] == _POINT and 0 <= data[at + 1] - _ZERO <= 9:
        at += 1
        while unit > 1 and 0 <= data[at] - _ZERO <= 9:
            unit //= 10
            total += unit * (data[at] - _ZERO)
            at += 1
    return at, total % HALF_DAY_MICROSECONDS
