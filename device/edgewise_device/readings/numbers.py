"""Text to float in compiled code, exactly as `float` reads it. Whatever is unusual is left to `read_cell`."""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint64]

_PLUS, _MINUS, _ZERO, _A, _E, _N = b"+-0aen"
_LOWER_CASE = 0x20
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
def spells_nan(data: Bytes, at: int) -> bool:
    return bool(data[at] | _LOWER_CASE == _N and data[at + 1] | _LOWER_CASE == _A and data[at + 2] | _LOWER_CASE == _N)
