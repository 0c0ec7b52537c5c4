"""Dates and times of day as seconds. They serve only to find gaps and the order of the rows.

Whether 01/02/03 starts with a year, a day or a month is not asked of the user. Each date is read all three ways,
and the way under which time runs most evenly is taken.
"""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.sensors.scanner import Bytes
from edgewise_shared.arrays import Floats, Ints

DAY = 86_400
_MONTHS = np.array(
    [
        [int.from_bytes(name.encode()) for name in names.split()]
        for names in (
            "jan feb mar apr may jun jul aug sep oct nov dec",
            "jan feb mrz apr mai jun jul aug sep okt nov dez",
        )
    ]
).ravel()
_AM, _PM = (int.from_bytes(name) for name in (b"am", b"pm"))
_COLON, _POINT, _COMMA, _PLUS, _MINUS, _ZERO, _A = b":.,+-0a"
_UMLAUT, _UMLAUT_A = "ä".encode()


@kernel
def _midnight(year: int, month: int, day: int) -> float:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return np.nan
    year += (2000 if year < 70 else 1900 if year < 100 else 0) - (month <= 2)
    days = 365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day
    return float(DAY * (days - 719_469))


@kernel
def add_date(data: Bytes, at: int, end: int, fields: Ints, seconds: Floats, row: int) -> bool:
    """Add the cell's seconds to `seconds[row]`, read as year, day and month first. False if it is no date.

    Adding joins a column of dates with a column of times. `fields` is room for six numbers.
    """
    dates = times = before = 0  # Fields 0 to 2 take the date, and 3 to 5 the time.
    month_at, half_day, fraction, zone = -1, -1, 0.0, 0
    while at < end:
        start, number = at, 0
        if 0 <= (data[at] | 32) - _A < 26:
            while at < end and (0 <= (data[at] | 32) - _A < 26 or data[at] in (_POINT, _UMLAUT, _UMLAUT_A)):
                if data[at] not in (_POINT, _UMLAUT) and number < 1 << 16:
                    number = number * 256 + (_A if data[at] == _UMLAUT_A else data[at] | 32)
                at += 1
            if number in (_AM, _PM):
                half_day = 12 * (number == _PM)
            elif number >= 1 << 16 and dates < 3:
                for k in range(len(_MONTHS)):
                    if _MONTHS[k] == number and month_at < 0:
                        month_at, fields[dates] = dates, k % 12 + 1
                        dates += 1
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
            zone, times = 60 * minutes * (1 if before == _PLUS else -1), 4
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
    if times:
        hours = fields[3] if half_day < 0 else fields[3] % 12 + half_day
        clock = hours * 3600 + fields[4] * 60 + fields[5] + fraction - zone
    year_first = day_first = month_first = 0.0
    if dates:
        a, b = fields[0], fields[1]
        year_first = _midnight(a, b, fields[2] if dates == 3 else 1) if month_at != 0 else np.nan
        year = fields[2] if dates == 3 else 1972
        # "Jan-24" may be a month of a year, and takes the place of the reading that cannot be.
        day_first = _midnight(year, b, a) if month_at != 0 else _midnight(b, a, 1) if dates == 2 else np.nan
        month_first = _midnight(year, a, b) if month_at != 1 else np.nan
    seconds[row, 0] += year_first + clock
    seconds[row, 1] += day_first + clock
    seconds[row, 2] += month_first + clock
    return not (np.isnan(year_first) and np.isnan(day_first) and np.isnan(month_first))


def unpacked(numbers: Floats) -> Floats:
    """Seconds from numbers such as 20240131 or 20240131235959, and NaN from any other."""
    with np.errstate(all="ignore"):
        digits = np.floor(np.log10(numbers)) + 1
        valid = np.isin(digits, (8, 10, 12, 14)) & (numbers % 1 == 0)
        whole = np.where(valid, numbers * 10 ** (14 - digits), 0).astype(np.int64)
    year = whole // 10**10
    month, day, hour, minute, second = (whole // 100**place % 100 for place in range(4, -1, -1))
    valid &= (year >= 1850) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    valid &= (hour <= 24) & (minute < 60) & (second <= 60)
    days = (12 * (year - 1970) + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
    return np.where(valid, DAY * days + 3600 * hour + 60 * minute + second, np.nan)


class Timeline:
    """Chooses among the three readings, chunk by chunk: a recording's first day does not tell them apart."""

    def __init__(self) -> None:
        self._unevenness = np.zeros(3)
        self._last: Floats = np.empty((0, 3))
        self._order = 0
        self._shift = 0.0

    def seconds(self, readings: Floats) -> Floats:
        """`readings` is rows x 3, from `add_date`."""
        joined = np.concatenate([self._last, readings])
        for order in range(3):
            self._unevenness[order] += _unevenness(joined, order)
        order = int(self._unevenness.argmin())
        if len(self._last) and np.isfinite(jump := self._last[0, self._order] - self._last[0, order]):
            self._shift += jump  # Keep the time continuous if the choice has changed.
        self._order = order
        seconds: Floats = joined[:, order] + self._shift
        known = np.flatnonzero(np.isfinite(seconds))
        if len(known) == 0:
            return seconds[len(self._last) :]
        if np.abs(joined[known[[0, -1]], order]).max() <= DAY:  # Times of day alone start again at midnight.
            days = np.cumsum(-np.round(np.diff(seconds[known]) / DAY))
            seconds[known[1:]] += DAY * days
            self._shift += DAY * days[-1] if len(days) else 0
        seconds, self._last = seconds[len(self._last) :], joined[known[-1:]]
        return seconds


@kernel
def _unevenness(readings: Floats, order: int) -> float:
    """A date that cannot be weighs most. Then each change of step counts, by how large it is."""
    total = last_step = 0.0
    for row in range(len(readings)):
        step = readings[row, order] - readings[max(row - 1, 0), order]
        if np.isnan(readings[row, order]):
            total += 100
        elif row > 1 and abs(step - last_step) > 3600:
            total += np.log1p(abs(step - last_step) / (3600 + min(abs(step), abs(last_step))))
        last_step = step
    return total
