"""Telling clocks, counters and dates from measurements, in streams and recordings alike.

A clock taken for a channel seems to drive everything, but a warming temperature or an energy meter rises too. So rising
is never enough. The less a column's name and place speak for a clock, the more evenly it must tick.
"""

import functools
import re
from collections.abc import Sequence

import numpy as np

from edgewise_shared.arrays import Floats

WINDOW = 64
"""Only this many rows are looked at, so that a recording is judged as its live stream was."""

CLOCK, COUNTER, DATE = "a clock", "a counter", "part of a date"
CALENDAR = ("year", "month", "day", "hour", "minute", "second")

UNITS = {
    name: seconds
    for names, seconds in {
        "ns nanoseconds": 1e-9,
        "us µs usec micros microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs seconds": 1.0,
        "min mins minutes": 60.0,
        "h hr hours": 3600.0,
        "days": 86_400.0,
    }.items()
    for name in names.split()
}
"""Seconds in each unit of time."""

_TIME_UNITS = "|".join(UNITS)
_CLOCK_WORDS = (
    "time|timestamps?|datetime|date|millis|micros|ticks?|uptime|epoch|elapsed|clock|unixtime"
    "|zeit|datum|temps|tiempo|fecha|seq|sequence|index|idx|record|row|frame|packet"
)
_CLOCK_NAME = re.compile(rf"((unix|utc) )?({_CLOCK_WORDS})( (stamp|number|no|id|utc|{_TIME_UNITS}))*")
_CLOCK_WORD = re.compile(rf"\b({_CLOCK_WORDS})\b|^(t )?({_TIME_UNITS})$")
_CLOCK_HINT = re.compile(r"t|ts|n|i|k|no|nr|id|step|count|counter|cnt|line|(sample|scan)s?( \w+)?")
_QUANTITY = re.compile(
    r"temp(?!s\b)|therm|energ|power|meter|total|volum|flow|level|press|humid|volt|current|charge|dist|odo|posit|angle"
    r"|pulse|rain|mass|weight|depth|alti|height|heat|warm|water|gas|speed|°"
    r"|\b(k?wh|m?ah|joules?|lit(re|er)s?|deg|c|v|rh|pa|hpa|kg|km|mm)\b"
)


@functools.lru_cache(maxsize=4096)
def words(name: str) -> str:
    """The name as lower-case words between single spaces."""
    return " ".join(re.findall(r"[^\W\d_]+|°", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower()))


def find_clocks(names: Sequence[str], values: Floats) -> dict[int, str]:
    """The columns of `values` (rows x columns) that tell when, not what, each with the reason."""
    values = values[:WINDOW]
    found = dict.fromkeys(calendar_columns(names, values).values(), DATE)
    for column, name in enumerate(names):
        series = values[np.isfinite(values[:, column]), column]
        leading = all(before in found for before in range(column))
        if column not in found and len(series) > 1 and _ticks(words(name), series, leading):
            found[column] = COUNTER if counts(series) else CLOCK
    return dict(sorted(found.items()))


def named_clocks(names: Sequence[str]) -> dict[int, str]:
    """The columns that are clocks by their name alone."""
    return find_clocks(names, np.zeros((2, len(names))))


def rests_on_pace(names: Sequence[str], values: Floats) -> bool:
    """Whether a column is taken for a clock by its pace alone, which a smooth signal can keep for a few rows."""
    clocks = find_clocks(names, values)
    return any(why == CLOCK and not _CLOCK_WORD.search(words(names[column])) for column, why in clocks.items())


def unix_unit(series: Floats) -> float | None:
    """Seconds in one tick, if the numbers are as large as the Unix time of this century."""
    middle = np.median(series)
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if 0.9e9 < middle * unit < 4.2e9), None)


def calendar_columns(names: Sequence[str], values: Floats) -> dict[str, int]:
    """The columns of a date or time that is spread over several, by the part that each holds."""
    parts = {part[:3]: part for part in CALENDAR}
    spelled = re.compile(rf"({'|'.join(CALENDAR)}|min|sec)s?")
    named = {parts[word[:3]]: column for column, word in enumerate(map(words, names)) if spelled.fullmatch(word)}
    if len(named) >= 2:
        return named
    lead = values[:WINDOW, :6]
    if lead.shape[1] == 6 and len(lead) and np.all(lead[:, :5] == np.round(lead[:, :5])):
        in_range = np.all((lead >= (1970, 1, 1, 0, 0, 0)) & (lead <= (2100, 12, 31, 24, 59, 60)))
        if in_range and sorted(lead.tolist()) in (lead.tolist(), lead[::-1].tolist()):
            return {part: column for column, part in enumerate(CALENDAR)}
    return {}


def _ticks(name: str, series: Floats, leading: bool) -> bool:
    steps = np.diff(series)
    if counts(series):
        return not _QUANTITY.search(name) or _CLOCK_WORD.search(name) is not None
    if np.count_nonzero(steps < 0) > len(steps) // 20 + (len(steps) > 6):  # A few falls are wraps or restarts.
        return False
    if _CLOCK_NAME.fullmatch(name):
        return True
    moves = bool(np.any(steps > 0))
    if _CLOCK_WORD.search(name) and not _QUANTITY.search(name):
        return moves
    if _QUANTITY.search(name):
        return False
    if unix_unit(series):
        return moves or leading
    pace = float(np.median(steps))
    if pace <= 0 or len(steps) < 4:
        return False
    decimals = next((places for places in range(7) if np.all(np.round(series, places) == series)), 16)
    last_digit = 1.01 * 10.0**-decimals
    early, late = (np.median(half) for half in np.array_split(steps, 2))
    if abs(early - late) > 0.1 * pace + last_digit:  # It speeds up or levels off.
        return False
    hinted = _CLOCK_HINT.fullmatch(name) is not None
    if decimals == 0 and (leading or hinted):  # millis(), read by a loop whose length varies.
        slack = max(0.2 * pace, last_digit * (pace >= 2))
    elif leading or hinted:  # Seconds, to the millisecond or better if they are not exact.
        slack = max(0.05 * pace, last_digit) if decimals >= 3 and (hinted or series[0] < 100 * pace) else 0.002 * pace
    elif decimals == 0 and pace >= 10:
        slack = last_digit
    else:
        return False
    return bool(np.mean(np.abs(steps - pace) <= slack) >= 0.8)


def counts(series: Floats) -> bool:
    """Whether it goes up in ones, but for a few lost rows and wraps."""
    steps = np.diff(series)
    return bool(len(steps) >= 2 and np.all(series == np.round(series)) and np.all(steps) and np.mean(steps == 1) >= 0.7)
