"""Names, numbers and times as people read them. Text from outside is made fit for a terminal."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo

_TIME_UNITS = ((2 * 86400, 86400, "days"), (7200, 3600, "h"), (120, 60, "min"), (1, 1, "s"), (1e-3, 1e-3, "ms"))
"""From how many seconds on a unit is used, its length, and its name."""


def printable(text: str) -> str:
    """Spell out control characters, so that a channel name cannot move the cursor or start a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows in left-aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    )


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def short_names(names: Sequence[str], length: int) -> list[str]:
    """Printable, at most `length` characters each, and no two alike. Names that would be keep the part that differs."""
    names = [printable(name) for name in names]
    tail = (length - 1) // 2
    shorts = [name if len(name) <= length else f"{name[: length - 1 - tail]}…{name[-tail:]}" for name in names]
    for short, count in Counter(shorts).items():
        if count > 1:
            places = [place for place, other in enumerate(shorts) if other == short]
            letters = zip(*(names[place] for place in places), strict=False)
            first_difference = next((index for index, column in enumerate(letters) if len(set(column)) > 1), 0)
            start = max(0, first_difference - length // 3)
            for place in places:
                shorts[place] = f"…{names[place][start : start + length - 2]}…"
    counts = Counter(shorts)
    return [
        short if counts[short] == 1 else f"{short[: length - len(str(place)) - 1]}#{place}"
        for place, short in enumerate(shorts, 1)
    ]


def figure(value: float, sign: str = "") -> str:
    """To two digits, or to the whole number where that has more. With `sign` "+", a positive one is marked too."""
    return f"{value:{sign},.0f}" if 10 <= abs(value) < 1e9 else f"{value:{sign}.2g}"


def time_unit(seconds: float) -> tuple[float, str]:
    """The length and the name of the unit in which this time reads best."""
    return next(((length, name) for least, length, name in _TIME_UNITS if seconds >= least), (1e-6, "µs"))


def duration(samples: float, period_s: float | None) -> str:
    """As in "2.7 min", or without a clock "80 samples"."""
    if period_s is None:
        return "1 sample" if figure(samples) == "1" else f"{figure(samples)} samples"
    length, unit = time_unit(samples * period_s or 1)
    return f"{figure(samples * period_s / length)} {unit}"


def clock_time(seconds: float, zone: tzinfo | None = None) -> str:
    """ISO 8601 with the offset of `zone`, or of this computer. Parts of a second are shown to the millisecond."""
    moment = datetime.fromtimestamp(round(seconds, 3), UTC).astimezone(zone)
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
