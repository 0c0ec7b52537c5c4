"""The compiled loop that reads lines of one known pattern.

A pattern is a program of rows (operation, column, decimals, missing). An operation from 0 to 255 matches that byte.
Whatever is unusual ends the scan, and is left to the caller's slower and more general code.
"""

from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.readings.dates import stamp_seconds
from edgewise_device.readings.numbers import Bytes, number, spells_nan
from edgewise_shared.arrays import Floats, Ints

NUMBER, SPACES, LINE_END, DIGIT, DIGITS, STAMP_START, STAMP_END = range(-1, -8, -1)
NEVER_MISSING, MAY_BE_NAN, MAY_BE_EMPTY = range(3)
ANY_DECIMALS = -1

_SPACE, _ZERO, _CR, _LF = b" 0\r\n"
_MAX_RUN = 48  # Of digits or spaces.


class Program(NamedTuple):
    steps: Ints
    parts: Ints
    """It cuts the steps into an opening, a separator, a closing, and any number of items. The items must each come
    once, in any order, between the opening and the closing."""
    point: int
    """The byte of the decimal mark."""
    date_fields: Ints
    date_room: Floats


@kernel
def scan(data: Bytes, start: int, program: Program, out: Floats) -> tuple[int, int]:
    """Fill rows of `out` while the program matches. Returns how many, and where the first unread line starts.

    `data` must end with a line end.
    """
    parts = program.parts
    items = len(parts) - 4
    order = np.arange(items) + 3
    for row in range(len(out)):
        at = _match(data, start, program, 0, out, row)
        for place in range(items):
            if place:
                at = _match(data, at, program, 1, out, row)
            end = -1
            for other in range(place, items):  # The items before `place` have come.
                item = order[other]
                end = _match(data, at, program, item, out, row)
                if end >= 0:
                    order[other], order[place] = order[place], item
                    break
            at = end
        if items:
            at = _match(data, at, program, 2, out, row)
        if at < 0:
            return row, start
        start = at
    return len(out), start


@kernel
def _match(data: Bytes, at: int, program: Program, part: int, out: Floats, row: int) -> int:
    """Run one part. Returns where it ends, or -1. Every loop stops at a line end, which keeps it within bounds."""
    steps, stamp = program.steps, 0
    for step in range(program.parts[part], program.parts[part + 1]):
        operation, begin = steps[step, 0], at
        if not 0 <= at < len(data):
            return -1
        if operation >= 0:
            at = at + 1 if data[at] == operation else -1
        elif operation == DIGIT:
            at = at + 1 if 0 <= data[at] - _ZERO <= 9 else -1
        elif operation == DIGITS:
            while 0 <= data[at] - _ZERO <= 9 and at - begin < _MAX_RUN:
                at += 1
        elif operation == STAMP_START:
            stamp = at
        elif operation == STAMP_END:
            out[row, steps[step, 1]] = stamp_seconds(data, stamp, at, program.date_fields, program.date_room)
        else:
            while data[at] == _SPACE and at - begin < _MAX_RUN:
                at += 1
            if operation == NUMBER:
                out[row, steps[step, 1]], end, places = number(data, at, program.point)
                decimals, missing = steps[step, 2], steps[step, 3]
                if end > at:
                    at = end if end - at <= _MAX_RUN and (decimals < 0 or decimals == places) else -1
                elif missing != NEVER_MISSING and spells_nan(data, at):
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
