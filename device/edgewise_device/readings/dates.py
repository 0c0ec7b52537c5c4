"""Dates and times of day as seconds, in compiled code. A date counts from 1970, and a time alone from midnight."""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.readings.numbers import Bytes
from edgewise_shared.arrays import Floats, Ints

DAY = 86_400
ORDERS = ("year", "day", "month")
"""What a date such as 01/02/03 may start with."""
ZONE = 3

_NO_YEAR = 1600  # A leap year that no recording is from.
_MONTHS = np.array(
    [
        [int.from_bytes(name.encode()) for name in names.split()]
        for names in (
            "jan feb mar apr may jun jul aug sep oct nov dec",
            "jan feb mrz apr mai jun jul aug sep okt nov dez",
        )
    ]
).ravel()
_ZONE_HOURS = {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11}
"""CST and IST each name several zones, so they count as none."""
_ZONES = np.array([(int.from_bytes(name[:3].lower().encode()), 3600 * hours) for name, hours in _ZONE_HOURS.items()])
_AM, _PM, _Z, _UTC, _GMT, _DAYS = (int.from_bytes(name) for name in (b"am", b"pm", b"z", b"utc", b"gmt", b"day"))
_COLON, _POINT, _COMMA, _PLUS, _MINUS, _ZERO, _A, _SPACE, _ROUND, _SQUARE = b":.,+-0a (["
_UMLAUT, _UMLAUT_A = "ä".encode()


@kernel
def _midnight(year: int, month: int, day: int) -> float:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return np.nan
    year += (2000 if year < 70 else 1900 if year < 100 else 0) - (month <= 2)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day
    return float(DAY * (days - 719_469))


@kernel
def _is_iso(data: Bytes, at: int) -> bool:
    """Whether 19 bytes are as in 2026-03-01T10:00:00, with any one byte between date and time."""
    fits = (data[at + 4] == _MINUS) & (data[at + 7] == _MINUS) & (data[at + 13] == _COLON) & (data[at + 16] == _COLON)
    for place in (0, 1, 2, 3, 5, 6, 8, 9, 11, 12, 14, 15, 17, 18):
        fits &= np.uint64(data[np.uint64(at + place)] - _ZERO) <= np.uint64(9)
    return bool(fits)


@kernel
def _pair(data: Bytes, at: int) -> int:
    return int(10 * (data[np.uint64(at)] - _ZERO) + (data[np.uint64(at + 1)] - _ZERO))


@kernel
def add_date(data: Bytes, at: int, end: int, fields: Ints, seconds: Floats, row: int) -> bool:
    """Add the cell's seconds to `seconds[row]`, once for each of `ORDERS`. False if it is no date.

    Adding joins a column of dates with a column of times. If the cell names its zone, the seconds are in UTC and the
    zone's offset goes to `seconds[row, ZONE]`. `fields` is room for six numbers.
    """
    dates = times = before = 0  # Fields 0 to 2 take the date, and 3 to 5 the time.
    month_at, half_day, fraction, zone, zoned, days = -1, -1, 0.0, 0, False, 0
    date_follows = False
    if end - at >= 19 and _is_iso(data, at):  # The usual spelling, for speed only.
        fields[0] = 100 * _pair(data, at) + _pair(data, at + 2)
        for field in range(1, 6):
            fields[field] = _pair(data, at + 2 + 3 * field)
        dates, times, at = 3, 3, at + 19
    while at < end and not (times and data[at] in (_ROUND, _SQUARE)):  # What follows only names the zone.
        start, number = at, 0
        if 0 <= (data[at] | 32) - _A < 26:
            while at < end and (0 <= (data[at] | 32) - _A < 26 or data[at] in (_POINT, _UMLAUT, _UMLAUT_A)):
                if data[at] not in (_POINT, _UMLAUT) and number < 1 << 16:
                    number = number * 256 + (_A if data[at] == _UMLAUT_A else data[at] | 32)
                at += 1
            if number in (_AM, _PM):
                half_day = 12 * (number == _PM)
            elif number in (_Z, _UTC, _GMT):
                zoned = True
            elif number == _DAYS and dates == 1:  # A duration.
                days, dates = fields[0], 0
            elif number >= 1 << 16 and dates < 3:
                for k in range(len(_MONTHS)):
                    if _MONTHS[k] == number and month_at < 0:
                        month_at, fields[dates] = dates, k % 12 + 1
                        dates += 1
            for k in range(len(_ZONES) if times and not zoned else 0):
                if _ZONES[k, 0] == number:
                    zone, zoned = _ZONES[k, 1], True
            before = 0
            continue
        while at < end and 0 <= data[at] - _ZERO <= 9 and at - start < 18:
            number = number * 10 + (data[at] - _ZERO)
            at += 1
        digits = at - start
        hours_follow = at < end and data[at] == _COLON and not (dates == 2 and digits == 4)
        if digits == 0:
            before = data[at]
            at += 1
        elif dates < 3 and (date_follows or (times > 0 and dates == 0 and before == _SPACE)):
            fields[dates], date_follows = number, True
            dates += 1
        elif times == 0 and dates == 0 and digits == 8:
            fields[0], fields[1], fields[2], dates = number // 10_000, number // 100 % 100, number % 100, 3
        elif times == 0 and dates == 3 and digits == 6:
            fields[3], fields[4], fields[5], times = number // 10_000, number // 100 % 100, number % 100, 3
        elif times == 0 and (dates == 3 or hours_follow):
            fields[3], fields[4], fields[5], times = number, 0, 0, 1
        elif times == 2 and dates == 0 and before in (_POINT, _COMMA):  # Minutes and seconds.
            fields[3], fields[4], fields[5], times, fraction = 0, fields[3], fields[4], 3, number / 10**digits
        elif 0 < times < 3 and (before == _COLON or (dates == 3 and data[start - 3] != _COLON)):
            fields[3 + times] = number
            times += 1
        elif times and before in (_PLUS, _MINUS):
            minutes = number // 100 * 60 + number % 100 if digits == 4 else number * 60
            zone, zoned, times = 60 * minutes * (1 if before == _PLUS else -1), True, 4
        elif times == 4 and before == _COLON:
            zone += 60 * number * (-1 if zone < 0 else 1)
        elif times == 3 and before in (_POINT, _COMMA, _COLON):
            fraction = number / 10**digits
        elif dates < 3:
            fields[dates] = number
            dates += 1
        else:
            return False
    if dates == 1 or dates + times == 0:
        return False
    clock = 0.0
    if zoned:
        seconds[row, ZONE] = zone
    if times:
        hours = fields[3] if half_day < 0 else fields[3] % 12 + half_day
        clock = days * DAY + hours * 3600 + fields[4] * 60 + fields[5] + fraction - zone
    year_first = day_first = month_first = 0.0
    if dates:
        a, b = fields[0], fields[1]
        year_first = _midnight(a, b, fields[2] if dates == 3 else 1) if month_at != 0 else np.nan
        year = fields[2] if dates == 3 else _NO_YEAR
        # "Jan-24" may be a month of a year, and takes the place of the reading that cannot be.
        day_first = _midnight(year, b, a) if month_at != 0 else _midnight(b, a, 1) if dates == 2 else np.nan
        month_first = _midnight(year, a, b) if month_at != 1 else np.nan
    seconds[row, 0] += year_first + clock
    seconds[row, 1] += day_first + clock
    seconds[row, 2] += month_first + clock
    return not (np.isnan(year_first) and np.isnan(day_first) and np.isnan(month_first))


@kernel
def stamp_seconds(data: Bytes, start: int, end: int, fields: Ints, room: Floats) -> float:
    """One cell's time, where no other rows can tell the order of its date. NaN if it is no date.

    A date that does not start with a year of four digits is left out, and the time of day remains. That is enough to
    find gaps. `fields` and `room` are those of `scratch`.
    """
    room[0, 0] = room[0, 1] = room[0, 2] = 0.0
    if not add_date(data, start, end, fields, room, 0):
        return np.nan
    if np.isnan(room[0, 1]) and np.isnan(room[0, 2]):
        return float(room[0, 0])
    return float((room[0, 2] if np.isnan(room[0, 1]) else room[0, 1]) % DAY)


def scratch() -> tuple[Ints, Floats]:
    return np.zeros(6, np.int64), np.zeros((1, ZONE + 1))
