"""What one cell says: the one grammar, for ports and files alike.

Whoever cuts a line into cells gives each to `read_cell`, as decoded text without its quotes. A line of labels has no
separator to cut at, so `STAMP`, `MISSING` and `UNIT` are here too, to find where a value ends. They hold no groups.
"""

import enum
import functools
import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.dates import scratch, stamp_seconds


class Kind(enum.Enum):
    BLANK = enum.auto()
    """Empty, or one of the usual words for no value."""
    NUMBER = enum.auto()
    """Also one of `STATES`, or hexadecimal after 0x."""
    DATE = enum.auto()
    """A date, a time of day, or both. `seconds_of` gives its value."""
    WORD = enum.auto()
    """Printable text with no digit."""
    OTHER = enum.auto()


class Cell(NamedTuple):
    kind: Kind
    value: float = math.nan
    unit: str = ""
    """Of a number, or after a word for no value, as in "nan °C"."""
    digits: str = ""
    """A decimal number as it is written, with the sign before it and without its unit. Else empty."""


LONGEST_CELL = 400
_OFF_AND_ON = (
    "false/true off/on low/high no/yes closed/open close/opened stopped/running stop/run inactive/active "
    "disabled/enabled unlocked/locked clear/detected dry/wet not_home/home falsch/wahr aus/ein faux/vrai"
)
STATES = {word: float(state) for pair in _OFF_AND_ON.split() for state, word in enumerate(pair.split("/"))}
HEX = re.compile(r"(?:0[xX])?[0-9A-Fa-f]{1,8}")
"""Without 0x, only the other cells of its column can tell that a cell is hexadecimal."""

MISSING = (
    r"(?i:[-+]?(?:nan(?:\(\w*\))?|inf(?:inity)?|ovf|1\.#\w+)|n/?a|n\.a\.|<na>|nat|null|none|nil|missing|err(?:or)?"
    r"|unknown|unavailable|undefined|#(?:n/?[av]|[a-z]+(?:/0)?[!?]|#+)|[-\u2013\u2014?*.]+)"
)
UNIT = r"(?:[^\W\d_]|[%°*$€£\ufffd])[^\s\d,;:=]{0,11}(?:[23]/[a-z]{1,3}|\d)?"

_MONTH = r"(?:jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DIGITS_DAY = r"\d{1,4}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d{1,4}"
_DAY = (
    rf"{_DIGITS_DAY}|(?:19|20)\d\d[-/][01]\d|\d{{1,4}}\.?[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}"
    rf"|{_MONTH}[-/ ]+\d{{1,4}}(?:,? \d{{4}})?|\d{{8}}(?=[T_ ]\d)|\d\d?[-/.]\d\d?\.?(?= \d\d?:)"
)
_SPELLED_DAY = rf"{_DAY}|\d{{1,4}}(?:\. |[年년] ?)\d\d?(?:\. |[月월] ?)\d{{1,4}}[.日일]?"
_TIME = r"\d+:\d\d?(:\d\d?)?([.,:]\d+)?"
_ZONE = r"( ?[ap]\.?m\.?)?( ?[a-z]{1,5})?( ?[-+]\d\d?(:?\d\d)?( [a-z]{2,5})?)?( \d{4})?( ?[(\[][a-z][^\d]*[)\]])?"
_DATE = re.compile(
    rf"(\[|'|=\")?([a-z]{{3,9}},? |[a-z]{{1,3}}#)?"
    rf"(({_SPELLED_DAY})(([-T_,:@ ]+|,? (at|um) )({_TIME}|\d\d[-.]?\d\d[-.]?\d\d(\.\d+)?){_ZONE})?"
    rf"|(\d+ days?,? )?{_TIME}{_ZONE}(,? ({_DIGITS_DAY}))?)[]'\"]?",
    re.IGNORECASE,
)
STAMP = (
    rf"(?i:(?:(?:{_DAY})[-T_ ])?\d\d?:\d\d:\d\d(?:[.:]\d+|,\d{{3}}(?=[] ]))?(?: ?[ap]m\b|z\b|[-+]\d\d:?\d\d)?"
    rf"|(?=\d{{4}}|\d+/|\d+\D\d+\D\d{{4}}){_DIGITS_DAY}(?: \d\d?:\d\d)?)"
)
"""The dates that cannot be taken for anything else, even in the middle of a line."""

_BLANK = re.compile(rf"(?:{MISSING})?|(?i:[-+]?(?:nan|inf|ovf)|-+) ?(?P<unit>(?=[^a-z]|(?<= )){UNIT})")
_PLAIN = re.compile(r"-?[0-9]{1,99}((?P<mark>[.,])(?P<places>[0-9]+))?([eE][-+]?[0-9][0-9]?)?")  # For speed only.
_PREFIXES = {"n": -9, "u": -6, "μ": -6, "m": -3, "c": -2, "": 0, "h": 2, "k": 3, "M": 6, "G": 9}
_SCALED = re.compile(rf"([{''.join(_PREFIXES)}]?)(Wh?|VA?|var|Ah?|Hz|Pa|bar|[gmsJNlLΩ]|B|b|bit)(/\w+)?")


def _number_pattern(decimal: str) -> re.Pattern[str]:
    group = "[ '\u2019" + {".": ",", ",": "."}[decimal] + "]"
    whole, mark = rf"([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)", re.escape(decimal)
    return re.compile(
        rf"(?P<sign>[-+(]?) *(?P<currency>[$€£]?)(?P<digits>({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?)"
        rf"(?P<after>[-)]?) ?(?P<unit>{UNIT})?",
    )


_NUMBERS = {decimal: _number_pattern(decimal) for decimal in ".,"}


@functools.lru_cache(maxsize=4096)
def read_cell(text: str, decimal: str = ".") -> Cell:
    """`decimal` is the usual decimal mark. The other mark counts as one too, where it cannot be between thousands.

    >>> read_cell("-21,5 °C")[1:]
    (-21.5, '°C', '-21,5')
    """
    if len(text) > LONGEST_CELL:
        return Cell(Kind.OTHER)
    text = _normalised(text)
    if blank := _BLANK.fullmatch(text):
        return Cell(Kind.BLANK, unit=blank["unit"] or "")
    if text.lower() in STATES:
        return Cell(Kind.NUMBER, STATES[text.lower()])
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,13}", text):
        return Cell(Kind.NUMBER, int(text, 16))
    if number := _number(text, decimal) or _number(text, ",."[decimal == ","]):
        return number
    if _DATE.fullmatch(text):
        return Cell(Kind.DATE)
    return Cell(Kind.WORD if text.isprintable() and not re.search(r"[\d\ufffd]", text) else Kind.OTHER)


def kind_of(text: str) -> Kind:
    return Kind.NUMBER if _PLAIN.fullmatch(text) else read_cell(text).kind


def seconds_of(text: str) -> float:
    """The time in a cell of `Kind.DATE`, as `stamp_seconds` gives it to a compiled scanner."""
    data = np.frombuffer(f"{text}\n".encode(), np.uint8)
    return stamp_seconds(data, 0, len(data) - 1, *scratch())


def in_unit(cell: Cell, unit: str) -> float:
    """A number in its column's unit, such as 1.2 kW in W. NaN if it measures something else."""
    if cell.unit in ("", unit):
        return cell.value
    given, wanted = _SCALED.fullmatch(cell.unit), _SCALED.fullmatch(unit)
    if not given or not wanted or given.groups()[1:] != wanted.groups()[1:]:
        return math.nan
    return float(f"{cell.value * 10.0 ** (_PREFIXES[given[1]] - _PREFIXES[wanted[1]]):.15g}")


def decimal_marks(text: str) -> set[str]:
    """The decimal marks under which the text is a number: both for 12 and 1,234, but one for 1,5."""
    if (plain := _PLAIN.fullmatch(text)) and plain["mark"] and len(plain["places"]) != 3:
        return {plain["mark"]}
    return {decimal for decimal in ".," if _number(_normalised(text), decimal)}


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2212", "-").strip()


def _number(text: str, decimal: str) -> Cell | None:
    match = _NUMBERS[decimal].fullmatch(text)
    if not match or (signs := match["sign"] + match["after"]) not in ("", "+", "-", "()"):
        return None
    value = float(re.sub(rf"[^-+\deE{decimal}]", "", match["digits"]).replace(",", "."))
    if math.isinf(value):
        return Cell(Kind.BLANK)
    unit = match["currency"] + (match["unit"] or "")
    return Cell(Kind.NUMBER, -value if signs in ("-", "()") else value, unit, text[: match.end("digits")])
