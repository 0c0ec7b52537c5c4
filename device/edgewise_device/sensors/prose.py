"""What to make of lines that are not samples: headers, boot banners, log messages and wreckage."""

import csv
import re
from collections.abc import Iterable, Sequence

from edgewise_device.sensors.lines import ARRIVAL, decoded

_BANNER = re.compile(r"rst:0x|rst cause:|^ets \w{3} +\d|^load:0x|clock div:|^ESP-ROM:|MicroPython v\d|soft reboot")
_MESSAGE = re.compile(
    r"(?i)[.!?:]$|^(error|warn|warning|info|debug)\b[ :]|^warning$"
    r"|^(hello|boot(ing)?|starting|initiali[sz]ing|ready|retrying)\b"
    r"|\b(failed|ready|started|found)$"
)
_SMALL_TALK = re.compile(r"(?i)\b(the|is|are|was|to|not?|on|off|of|for|ok|done|\w{3,}(ing|[^e]ed)|timeout|error)\b")
_NUMERIC = re.compile(r"[-+.]*+\d[-+.,\d:eE /]*+|(?i:nan)")
_WORD = re.compile(r"[A-Za-z]{3,}")
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f]")


def is_banner(text: str) -> bool:
    """Whether it is among what a board's boot ROM or MicroPython prints on starting."""
    return _BANNER.search(text) is not None


def is_message(text: str) -> bool:
    return _MESSAGE.search(text) is not None


def is_sentence(cells: Sequence[str], *, spaced: bool) -> bool:
    """Whether the cells are likelier a message than names. If only spaces part them, one sign of that is enough."""
    text = " ".join(cells)
    signs = (text == text.capitalize(), _SMALL_TALK.search(text) is not None)
    return len(cells) < 2 or (any(signs) if spaced else all(signs) and " " in "".join(cells))


def header_cells(text: str, separator: str, width: int) -> list[str] | None:
    """The names in a line that could head `width` columns."""
    text = decoded(ARRIVAL.sub("", text, count=1)).lstrip("#%/ ").rstrip(" ")
    if text[:1] + text[-1:] in ("()", "[]"):
        text = text[1:-1]
    if _CONTROL.search(text) or is_banner(text):
        return None
    for mark in dict.fromkeys((separator or " ", ",", ";", "\t")):
        cells = [cell.strip(" \t'") for cell in next(csv.reader([text], delimiter=mark, skipinitialspace=True), [])]
        if cells and not cells[-1] and (len(cells) > width or mark != separator):
            cells.pop()
        if len(cells) == width - 1 and len(cells) < 6:  # The rows may end with a separator that the header lacks.
            cells.append("")
        fits = len(cells) == width or (mark != " " and 6 <= len(cells) < width)
        if fits and any(cells) and not any(_NUMERIC.fullmatch(cell) or is_message(cell) for cell in cells):
            return cells
    return None


def is_remnant(part: str, whole: str) -> bool:
    """Whether losing bytes could turn `whole` into `part`."""
    remaining = iter(whole)
    return all(character in remaining for character in part)


def repeats_header(cells: Sequence[str], header: Sequence[str]) -> bool:
    """Whether the cells are that header, whole or with a cell damaged."""
    if len(cells) != len(header):
        return False
    changed = [(new, old) for new, old in zip(cells, header, strict=True) if new != old]
    return len(changed) <= 1 and all(is_remnant(new, old) or "\ufffd" in new for new, old in changed)


def was_sample(text: str, labels: Iterable[str]) -> bool:
    """Whether a line that cannot be read is a damaged sample rather than a message."""
    known = {"nan", "inf", "ovf"}.union(*map(_WORD.findall, labels))
    foreign = [word for word in _WORD.findall(text) if not any(word in label for label in known)]
    if not foreign:
        return text.strip("-=*#_ ") != ""
    numbers = re.findall(r"\d[\d.]*", text)
    return len(numbers) > 1 and sum(map(len, numbers)) > sum(map(len, foreign))
