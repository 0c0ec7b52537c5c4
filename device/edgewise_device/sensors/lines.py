"""The grammar of one line of text, with no knowledge of the lines around it.

Lines are read as Latin-1, so that any bytes can be looked at and a character's place is its byte's place.
"""

import itertools
import math
import re
from typing import Literal, NamedTuple

from edgewise_device.sensors.names import distinct
from edgewise_device.sensors.scanner import HALF_DAY_MICROSECONDS

MAX_FIELDS = 2048

Kind = Literal["number", "missing", "stamp", "state", "hex", "text"]


class Field(NamedTuple):
    kind: Kind
    value: float
    text: str
    start: int
    unit: str = ""


class Form(NamedTuple):
    style: Literal["columns", "labels", "bare labels", "Teleplot"]
    separator: str = ""
    """Of columns. A space is any run of them, and "" any mix of separators."""
    bracket: str = ""


class Line(NamedTuple):
    form: Form
    labels: tuple[str, ...]
    """Distinct, and empty for columns."""
    fields: list[Field]
    start: int = 0
    """Where it starts after the arrival time that a terminal program put before it."""


_LETTER = r"A-Za-z_\x80-\xff"
_NUMBER = r"[-+]?(?:\d{{1,64}}+(?:{point}\d{{1,64}}+)?|{point}\d{{1,64}}+)(?:[eE][-+]?\d{{1,4}}+)?"
_MISSING = r"(?i:[-+]?(?:nan|infinity|inf|ovf)|null|none|n/?a)|-+"
_UNIT = rf"[{_LETTER}%*][{_LETTER}%]*(?:/[{_LETTER}]+\^?\d?)?"
_COMMON_UNIT = r"(?:\*|\xc2?\xb0|deg)?[CF]|%(?:RH)?|[mk]?(?:V|A|W|Wh|g|m)|[hk]?Pa|m?bar|pp[mb]|lu?x|cm|rpm|Hz|m?s|dBm?"
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
TIME = re.compile(r"(\d\d?):(\d\d):(\d\d)(?:\.(\d+))?")
_STAMP = rf"(?:{_DATE}[ T_])?\d\d?:\d\d:\d\d(?:\.\d+)?(?: ?[AP]M|Z|[-+]\d\d:?\d\d)?|{_DATE}(?: \d\d?:\d\d)?"
STATES = {"true": 1.0, "on": 1.0, "high": 1.0, "false": 0.0, "off": 0.0, "low": 0.0}
HEX = re.compile(r"(?:0[xX])?[0-9A-Fa-f]{1,8}")


def _value(point: str, unit: str, word: str) -> str:
    number = _NUMBER.format(point=point)
    return rf"(?:(?P<stamp>{_STAMP})|(?:(?P<number>{number})|(?P<missing>{_MISSING}))(?:{unit})?|(?P<word>{word}))"


_CELL = re.compile(
    r'[ \t]*"?'
    + _value("[.,]", f" ?(?P<unit>{_UNIT})", rf"[{_LETTER}$#][ -9;<>-~\x80-\xff]*?|[0-9A-Fa-fxX]+|")
    + r'"?[ \t]*',
    re.ASCII,
)
_BETWEEN = {
    " ": re.compile(rf"(?:{_STAMP})(?![^ ])|[^ ]+", re.ASCII),
    "": re.compile(rf"(?:{_STAMP})(?![^ \t,;])|[^ \t,;]+", re.ASCII),
}
_LONG_BLANK = re.compile(r"(?<![ \t])[ \t]{600}")  # The patterns below would take quadratic time over it.
_BRACKETED = re.compile(r" *(?:\((.*)\)|\[(.*)\]|<(.*)>) *,? *")
ARRIVAL = re.compile(rf"(?:\xef\xbb\xbf)?(?:(?:{_STAMP}) -> |\[(?:{_STAMP})\] ?)?", re.ASCII)

_ENDS = r"(?=[ \t,;|&\]})]|$)"
_LABEL = re.compile(rf"""(?:"([^"]*)"|'([^']*)'|([{_LETTER}][^\0-\x1f:=,;|"'{{}}]{{0,200}}?)) *[:=] *""")
_LABELLED_UNIT = rf"(?P<unit>{_UNIT}| {_UNIT}(?= *(?:[,;|\t]|$)|  )| (?:{_COMMON_UNIT})(?= [^:=]))"
_LABELLED_VALUES = {
    decimal_comma: re.compile(
        "[\"']?"
        + _value("[.,]" if decimal_comma else r"\.", _LABELLED_UNIT, r"""(?<=["'])[^"']*|[A-Za-z]\w*(?! *[:=])""")
        + f"[\"']?{_ENDS}",
        re.ASCII,
    )
    for decimal_comma in (False, True)
}
_PUNCTUATION = re.compile(r"[ \t,;|&{}\[\]()]*")
_BARE_LABEL = re.compile(rf"([{_LETTER}][{_LETTER}\d]*) +(?=[-+.\d]|nan)|([{_LETTER}]+)(?=[-+\d])")
_TELEPLOT_VALUE = _value(r"\.", r"(?P<unit>\xc2?\xa7[^|>]*)", "")
_TELEPLOT = re.compile(rf">([^\0-\x1f:>]{{1,200}}):(?:[\d.]+:)? *{_TELEPLOT_VALUE}(?:\|[a-z,]*)? *", re.ASCII)


def parse_line(text: str) -> Line | None:
    """What the line holds, or None if it is prose, a header or damaged."""
    if _LONG_BLANK.search(text):
        return None
    start = arrival.end() if (arrival := ARRIVAL.match(text)) else 0
    if text.startswith(">", start):
        match = _TELEPLOT.fullmatch(text, start)
        field = match and _field(match)
        return Line(Form("Teleplot"), (match[1].strip(" "),), [field], start) if match and field else None
    line = _columns(text, start)
    if line is None or (line.form.separator in " " and any(field.kind == "text" for field in line.fields)):
        line = _labelled(text, start, bare=":" not in text[start:] and "=" not in text)
    if line is None or len(line.fields) > MAX_FIELDS or all(field.kind in ("text", "stamp") for field in line.fields):
        return None
    return line


def decoded(text: str) -> str:
    """A name as its sender meant it."""
    return text.encode("latin-1").decode(errors="replace")


def _field(match: re.Match[str]) -> Field | None:
    stamp, number, missing, unit, word = match.group("stamp", "number", "missing", "unit", "word")
    unit = unit.strip(" ") if unit else ""
    if number:
        value = float(number.replace(",", "."))
        if math.isfinite(value):
            return Field("number", value, number, match.start("number"), unit)
        return Field("hex", math.nan, number, match.start("number")) if HEX.fullmatch(number) else None
    if missing:
        return Field("missing", math.nan, missing, match.start("missing"), unit)
    if stamp:
        return Field("stamp", _microseconds(stamp), stamp, match.start("stamp"))
    kind: Kind = "state" if word.lower() in STATES else "hex" if HEX.fullmatch(word) else "text" if word else "missing"
    return Field(kind, STATES.get(word.lower(), math.nan), word, match.start("word"))


def _microseconds(stamp: str) -> float:
    """The time on a 12-hour dial. That is enough to find gaps, and needs no guess at the order of day and month."""
    if not (match := TIME.search(stamp)):
        return math.nan
    hours, minutes, seconds, fraction = match.groups("")
    whole = (int(hours) * 60 + int(minutes)) * 60 + int(seconds)
    return (whole * 10**6 + int(fraction[:6].ljust(6, "0"))) % HALF_DAY_MICROSECONDS


def _columns(text: str, start: int) -> Line | None:
    begin, end, bracket = start, len(text), ""
    if (inner := _BRACKETED.fullmatch(text, start)) and inner.lastindex:
        begin, end = inner.span(inner.lastindex)
        bracket = text[begin - 1]
    body = text[begin:end]
    for separator in (*(mark for mark in ";\t,|" if mark in body), " ", ""):
        if separator in _BETWEEN:
            spans = [match.span() for match in _BETWEEN[separator].finditer(text, begin, end)]
        else:
            edges = itertools.accumulate((len(cell) + 1 for cell in body.split(separator)), initial=begin)
            spans = [(left, right - 1) for left, right in itertools.pairwise(edges)]
        fields = []
        for left, right in spans:
            if not (match := _CELL.fullmatch(text, left, right)) or not (field := _field(match)):
                break
            fields.append(field)
        else:
            if separator in _BETWEEN or not any(field.kind == "text" and " " in field.text for field in fields[:1]):
                return Line(Form("columns", separator, bracket), (), fields, start)
    return None


def _labelled(text: str, start: int, *, bare: bool) -> Line | None:
    """Labels and their values. JSON is read this way too, which lets its nan through and keeps each value's place."""
    if text.count("{") != text.count("}") or text.count("[") != text.count("]"):
        return None
    value_pattern = _LABELLED_VALUES[";" in text]
    groups: list[tuple[str, list[Field]]] = [("", [])]
    parents: list[str] = []
    at, awaited = start, False
    while True:
        between = _PUNCTUATION.match(text, at)
        marks = between[0] if between else ""
        at += len(marks)
        if "}" in marks:
            del parents[-marks.count("}") :]
        if "{" in marks:
            parents.append(groups.pop()[0] + "." if awaited else "")
            awaited = False
        if at == len(text):
            break
        label = (_BARE_LABEL if bare else _LABEL).match(text, at)
        value = value_pattern.match(text, at) if not label or (awaited and not marks) else None
        if value and (field := _field(value)) and (awaited or field.kind != "text"):
            groups[-1][1].append(field)
            at, awaited = value.end(), False
        elif label and len(parents) < 8:
            groups.append(("".join(parents) + label[label.lastindex or 0].strip(" "), []))
            at, awaited = label.end(), True
        else:
            return None
    if len(groups) == 1:
        return None
    labels, fields = [], []
    for name, values in groups:
        for index, field in enumerate(values or [Field("missing", math.nan, "", 0)] * bool(name)):
            stem = name or ("time" if field.kind == "stamp" else "ch1")
            labels.append(f"{stem}[{index}]" if len(values) > 1 else stem)
            fields.append(field)
    return Line(Form("bare labels" if bare else "labels"), distinct(labels), fields, start)
