"""How the columns that tell when give a time: as they stand, packed into digits, or spread over several."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.clocks import UNITS, calendar_columns, counts, unix_unit, words
from edgewise_device.readings.dates import DAY
from edgewise_shared.arrays import Floats

_TIME_NAME = re.compile(r"time|date|zeit|datum|temps|tiempo|fecha|elapsed|utc|^(t|ts)$")
_PLACES = {"year": 1e10, "month": 1e8, "day": 1e6, "hour": 1e4, "minute": 1e2, "second": 1.0}
_SPREADSHEET_1970 = 25_569


class Dial(NamedTuple):
    name: str
    read: Callable[[Floats], Floats]
    """From rows of all columns to ticks."""
    unit: float | None
    """Seconds in a tick, if known."""
    dated: bool = False
    """It counts from 1970."""
    counter: bool = False
    """It counts rows, exactly, and tells no time."""
    assumed: bool = False
    """Nothing names the unit, and seconds are the likeliest."""
    unix: bool = False
    """It is Unix time, and so the same in every zone."""
    columns: tuple[int, ...] = ()


def find_dials(names: Sequence[str], window: Floats, clocks: Iterable[int], stamps: Collection[int] = ()) -> list[Dial]:
    """The ways to tell time from the `clocks` columns. Those in `stamps` were written as dates, and hold seconds."""
    clocks = list(clocks)
    calendar = {part: column for part, column in calendar_columns(names, window).items() if column in clocks}
    dials = [_calendar(calendar)._replace(columns=tuple(calendar.values()))] if calendar else []
    for column in clocks:
        series = window[np.isfinite(window[:, column]), column]
        if column not in calendar.values() and len(series):
            dials.append(_dial(names[column], column, series, column in stamps)._replace(columns=(column,)))
    days = [dial for dial in dials if dial.dated and dial.unit == 1 and not np.any(dial.read(window) % DAY > 0)]
    hours = [dial for dial in dials if dial.unit == 1 and not np.any(dial.read(window) > DAY)]
    if days and hours:
        day, hour = days[0], hours[0]
        both = day._replace(read=lambda rows: day.read(rows) + hour.read(rows), columns=day.columns + hour.columns)
        return [both, *(dial for dial in dials if dial not in (day, hour))]
    return dials


def _dial(name: str, column: int, series: Floats, stamp: bool) -> Dial:
    def plain(rows: Floats) -> Floats:
        return rows[:, column]

    if stamp:
        return Dial(name, plain, 1.0, dated=bool(300 * DAY < np.abs(series).max() < 1e10))
    if np.isfinite(unpacked(series)).all():
        return Dial(name, lambda rows: unpacked(plain(rows)), 1.0, dated=True)
    if unit := unix_unit(series):
        return Dial(name, plain, unit, dated=True, unix=True)
    if unit := next((UNITS[word] for word in reversed(words(name).split()) if word in UNITS), None):
        return Dial(name, plain, unit)
    if not _TIME_NAME.search(words(name)):
        return Dial(name, plain, None, counter=counts(series))
    if _are_days(series):
        return Dial(name, lambda rows: np.round((plain(rows) - _SPREADSHEET_1970) * DAY, 2), 1.0, dated=True)
    if np.isfinite(hours := _time_of_day(series)).all() and _leaps(hours) < _leaps(series):
        return Dial(name, lambda rows: _time_of_day(plain(rows)), 1.0)
    # Whole numbers that do not start at 0 may as well be a board's milliseconds.
    seconds = bool(np.any(series % 1) or series.min() == 0)
    return Dial(name, plain, 1.0 if seconds else None, assumed=seconds)


def _calendar(parts: dict[str, int]) -> Dial:
    dated = "year" in parts and "month" in parts

    def read(rows: Floats) -> Floats:
        def packed(*some: str) -> Floats:
            return sum((rows[:, parts[part]] * _PLACES[part] for part in some if part in parts), np.zeros(len(rows)))

        seconds = _time_of_day(packed("hour", "minute", "second"))
        if not dated:
            return seconds
        date = packed("year", "month", "day") / 1e6 + ("day" not in parts)
        return seconds + unpacked(date + 2e7 * (date < 1e6))

    return Dial("the date", read, 1.0, dated)


def unpacked(numbers: Floats) -> Floats:
    """Seconds from numbers such as 20240131 or 20240131235959, and NaN from any other."""
    with np.errstate(all="ignore"):
        digits = np.floor(np.log10(numbers)) + 1
        valid = np.isin(digits, (8, 10, 12, 14)) & (numbers % 1 == 0)
        date, time = np.divmod(np.where(valid, numbers * 10 ** (14 - digits), 0).astype(np.int64), 10**6)
    year, month, day = date // 10_000, date // 100 % 100, date % 100
    valid &= (year >= 1850) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    days = (12 * (year - 1970) + month - 1).astype("M8[M]").astype("M8[D]").astype(np.int64) + day - 1
    return np.where(valid, DAY * days + _time_of_day(time), np.nan)


def _time_of_day(numbers: Floats) -> Floats:
    """Seconds from numbers such as 235959.5, and NaN from any other."""
    hour, minute, second = numbers // 10_000, numbers // 100 % 100, numbers % 100
    valid = (hour >= 0) & (hour <= 24) & (minute < 60) & (second < 61)
    return np.where(valid, 3600 * hour + 60 * minute + second, np.nan)


def _leaps(series: Floats) -> int:
    steps = np.abs(np.diff(series))
    return int(np.count_nonzero(steps > np.median(steps) + 30)) if len(steps) else 0


def _are_days(series: Floats) -> bool:
    """Whether they are a spreadsheet's dates: days since 1900, whose long fractions come to whole seconds."""
    whole = np.abs((series * DAY + 0.5) % 1 - 0.5) < 0.05
    return bool(20_000 < series[0] < 80_000 and whole.all() and np.any(np.round(series, 4) != series))
