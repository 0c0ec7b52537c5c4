"""What one cell of a table says. Plain numbers never come here: the compiled scanner reads those."""

import enum
import functools
import math
import re
import unicodedata
from typing import NamedTuple

from edgewise_device.sensors.lines import STATES


class Kind(enum.Enum):
    BLANK = enum.auto()
    """Empty, or one of the usual words for no value."""
    NUMBER = enum.auto()
    DATE = enum.auto()
    """A date, a time of day, or both."""
    WORD = enum.auto()
    """Printable text with no digit."""
    OTHER = enum.auto()


class Cell(NamedTuple):
    kind: Kind
    value: float = math.nan
    unit: str = ""


LONGEST_CELL = 400

_BLANK = re.compile(
    r"[-+]?(nan(\(\w*\))?|inf(inity)?|1\.#\w+)|n/?a|n\.a\.|<na>|nat|null|none|nil|missing|ovf|err(or)?|[-\u2013\u2014?*.]*"
    r"|#(n/?[av]|[a-z]+(/0)?[!?]|#+)",
    re.IGNORECASE,
)
_PLAIN = re.compile(r"-?[0-9]{1,99}((?P<mark>[.,])(?P<places>[0-9]+))?([eE][-+]?[0-9][0-9]?)?")  # For speed only.
_MONTH = r"(jan|feb|m[aä]r|mrz|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DAY = (
    rf"\d{{1,4}}(?P<mark>[-/.])\d\d?(?P=mark)\d{{1,4}}|(19|20)\d\d[-/][01]\d|\d{{1,4}}\.?[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}"
    rf"|{_MONTH}[-/ ]\d{{1,4}}(,? \d{{4}})?|\d{{8}}(?=[T_ ]\d)|\d\d?[-/.]\d\d?\.?(?= \d\d?:)"
)
_TIME = r"\d+:\d\d?(:\d\d?)?([.,:]\d+)?"
_ZONE = r"( ?[ap]\.?m\.?)?( ?[a-z]{1,5})?( ?[-+]\d\d?(:?\d\d)?)?( \d{4})?"
_DATE = re.compile(
    rf"\[?([a-z]{{3,9}},? )?(({_DAY})([-T_,: ]+({_TIME}|\d\d[-.]?\d\d[-.]?\d\d(\.\d+)?){_ZONE})?|{_TIME}{_ZONE})\]?",
    re.IGNORECASE,
)


def _number_pattern(decimal: str) -> re.Pattern[str]:
    group = "[ '\u2019" + {".": ",", ",": "."}[decimal] + "]"
    whole, mark = rf"([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)", re.escape(decimal)
    return re.compile(
        rf"(?P<sign>[-+(]?)(?P<currency>[$€£]?)(?P<digits>({whole}({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?)"
        r"(?P<after>[-)]?) ?(?P<unit>([^\W\d_]|[%°$€£])[^\s\d,;:=]{0,7}\d?)?",
    )


_NUMBERS = {decimal: _number_pattern(decimal) for decimal in ".,"}


@functools.lru_cache(maxsize=4096)
def read_cell(text: str, decimal: str) -> Cell:
    """`decimal` is the file's decimal mark. The other mark counts as one too, where it cannot be between thousands."""
    if len(text) > LONGEST_CELL:
        return Cell(Kind.OTHER)
    text = _normalised(text)
    if _BLANK.fullmatch(text):
        return Cell(Kind.BLANK)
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
    return Kind.NUMBER if _PLAIN.fullmatch(text) else read_cell(text, ".").kind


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
    return Cell(Kind.NUMBER, -value if signs in ("-", "()") else value, match["currency"] + (match["unit"] or ""))
