"""Cutting one line into labels and cells, with no knowledge of the lines around it. `read_cell` says what a cell means.

Lines are read as Latin-1, so that any bytes can be looked at and a character's place is its byte's place.
"""

import itertools
import math
import re
from typing import Literal, NamedTuple

from edgewise_device.readings import cells
from edgewise_device.readings.cells import HEX, STAMP
from edgewise_device.readings.names import distinct

MAX_FIELDS = 2048

Kind = Literal["number", "coded", "missing", "stamp", "hex", "text"]
"""A number is written as `printf` writes one. A coded value is any other, such as "on", "0x1F" or "1,234.5"."""


class Field(NamedTuple):
    kind: Kind
    value: float
    text: str
    start: int
    end: int
    """After the unit, which `text` lacks."""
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
_PLAIN = re.compile(r"[-+]?\d{0,64}[.,]?\d{1,64}(?:[eE][-+]?\d+)?", re.ASCII)
_TEXT = re.compile(rf"[{_LETTER}$#][ -9;<>-~\x80-\xff]*")  # Any other text is damage, or a label with its value.
_BETWEEN = {
    " ": re.compile(rf"(?:{STAMP})(?![^ ])|[^ ]+", re.ASCII),
    "": re.compile(rf"(?:{STAMP})(?![^ \t,;])|[^ \t,;]+", re.ASCII),
}
_LONG_BLANK = re.compile(r"(?<![ \t])[ \t]{600}")  # The patterns below would take quadratic time over it.
_BRACKETED = re.compile(r" *(?:\((.*)\)|\[(.*)\]|<(.*)>) *,? *")
ARRIVAL = re.compile(rf"(?:\xef\xbb\xbf)?(?:(?:{STAMP}) -> |\[(?:{STAMP})\] ?)?", re.ASCII)

_LABEL = re.compile(rf"""(?:"([^"]*)"|'([^']*)'|([{_LETTER}][^\0-\x1f:=,;|"'{{}}]{{0,200}}?)) *[:=] *""")
_IN_VALUE = r"""[^ \t,;|&{}\[\]()"':=]"""
# After a space comes a unit or the next label. Only what follows it, or its being a common unit, tells which.
_COMMON_UNIT = r"(?:\*|\xc2?\xb0|deg)?[CF]|%(?:RH)?|[mk]?(?:V|A|W|Wh|g|m)|[hk]?Pa|m?bar|pp[mb]|lu?x|cm|rpm|Hz|m?s|dBm?"
_UNIT_APART = rf" [{_LETTER}%*]+(?:[23]?/[{_LETTER}]+\^?\d?)?(?= *(?:[,;|\t]|$)|  )| (?:{_COMMON_UNIT})(?= [^:=])"
_VALUES = {
    decimal_comma: re.compile(
        rf"""(?:"([^"]*)"|'([^']*)'|({STAMP}|{number}{_IN_VALUE}*+(?! *[:=])(?:{_UNIT_APART})?))(?=[ \t,;|&\]}})]|$)""",
        re.ASCII,
    )
    for decimal_comma, number in ((False, _IN_VALUE), (True, rf"(?:[-+]?\d+,\d|{_IN_VALUE})"))
}
_PUNCTUATION = re.compile(r"[ \t,;|&{}\[\]()]*")
_BARE_LABEL = re.compile(rf"([{_LETTER}][{_LETTER}\d]*) +(?=[-+.\d]|nan)|([{_LETTER}]+)(?=[-+\d])")
_TELEPLOT = re.compile(
    r">([^\0-\x1f:>]{1,200}):(?:[\d.]+:)?([^|>:\xa7\xc2]*)(?:\xc2?\xa7[^|>]*)?(?:\|[a-z,]*)? *", re.ASCII
)


def parse_line(text: str) -> Line | None:
    """What the line holds, or None if it is prose, a header or damaged."""
    if _LONG_BLANK.search(text):
        return None
    start = arrival.end() if (arrival := ARRIVAL.match(text)) else 0
    if text.startswith(">", start):
        match = _TELEPLOT.fullmatch(text, start)
        field = match and read_field(text, *match.span(2))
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


def read_field(line: str, start: int, end: int, *, any_text: bool = False) -> Field | None:
    """The cell between these places, or None if it is damaged."""
    text = line[start:end].lstrip(' \t"')
    start, text = end - len(text), text.rstrip(' \t"')
    end = start + len(text)
    cell = cells.read_cell(text if text.isascii() else decoded(text), "." if "." in text else ",")
    if cell.unit:
        text = text.removesuffix(cell.unit.encode().decode("latin-1")).rstrip(" ")
    kind: Kind
    if cell.kind is cells.Kind.NUMBER:
        plain = _PLAIN.fullmatch(cell.digits) and text.startswith(cell.digits) and (cell.unit or text == cell.digits)
        kind, text = ("number", cell.digits) if plain else ("coded", text)
    elif cell.kind is cells.Kind.DATE:
        return Field("stamp", cells.seconds_of(decoded(text)), text, start, end)
    elif HEX.fullmatch(text):
        kind = "hex"
    elif cell.kind is cells.Kind.BLANK:
        kind = "missing"
    elif any_text or _TEXT.fullmatch(text):
        kind = "text"
    else:
        return None
    return Field(kind, cell.value, text, start, end, cell.unit)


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
            if not (field := read_field(text, left, right)):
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
    value_pattern = _VALUES[";" in text]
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
        field = value and read_field(text, *value.span(value.lastindex or 0), any_text=value.lastindex != 3)
        if value and field and (awaited or field.kind != "text"):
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
        for index, field in enumerate(values or [Field("missing", math.nan, "", 0, 0)] * bool(name)):
            stem = name or ("time" if field.kind == "stamp" else "ch1")
            labels.append(f"{stem}[{index}]" if len(values) > 1 else stem)
            fields.append(field)
    return Line(Form("bare labels" if bare else "labels"), distinct(labels), fields, start)
