"""Working out, from the start of a text, its table's separator, kinds of column and decimal mark."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgewise_device.readings.cells import HEX, STATES, Kind, decimal_marks, kind_of

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
COMMENT = re.compile(r"\s*(#(?!N/A|\w+[/!?])|%|//)+\s*")

Row = list[str]

_SAMPLE_BYTES = 40_000
_DETAILS_LIKE_DATA = 3
_LONGEST_PREAMBLE = 5000


@dataclass
class Layout:
    separator: str
    rows: list[Row]
    """A sample of the rows of data."""
    kinds: list[Kind]
    """Of each column: NUMBER, DATE, BLANK, or else WORD."""
    preamble: list[str]
    """The lines above the data."""

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows if index < len(row)]


def split(line: str, separator: str) -> Row:
    if '"' not in line:
        return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]
    line = line.replace("\t", " ").strip() if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def trimmed(row: Row) -> Row:
    """Without the empty cells at its end."""
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def sample(lines: Sequence[str], size: int = _SAMPLE_BYTES) -> list[str]:
    """Lines that may be data, from all over. The stride is uneven, so that no rhythm in the file can match it."""
    wanted = min(max(size * len(lines) // (sum(map(len, lines)) + 1), 8), 200)
    places = sorted({int(len(lines) * (n * 0.6180339887 % 1)) for n in range(1, wanted + 1)})
    spread = lines if len(lines) <= 2 * wanted else [lines[place] for place in places]
    return [line for line in spread if re.search(r"\d", line) and not COMMENT.match(line)]


def find_layout(lines: Sequence[str], header_line: int | None) -> Layout | None:
    """None if the lines hold no table of numbers."""
    body = lines[header_line or 0 :]
    few = sample(body, _SAMPLE_BYTES // 10)
    scores = {separator: _score(few, separator) for separator in SEPARATORS}
    separator = max(scores, key=scores.__getitem__)
    if scores[separator] <= 0:
        return None
    many = sample(body)
    rows = [row for line in many if Kind.NUMBER in map(kind_of, row := split(line, separator))]
    if len(rows) <= len(many) / 5:
        return None
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    kinds = _kinds([row for row in rows if len(row) == usual])
    if Kind.NUMBER not in kinds:
        return None
    preamble = [*lines[: header_line or 0], *_preamble(body, separator, kinds)]
    rows = [row for row in rows if len(row) >= usual and _is_data(row, kinds)]
    return Layout(separator, rows, _kinds([row[:usual] for row in rows]), preamble) if rows else None


def line_count(preamble: Sequence[str]) -> int:
    return sum(record.count("\n") + 1 for record in preamble)


def _score(lines: Sequence[str], separator: str) -> float:
    """The right separator gives the most cells that make sense, and leaves no other between numbers."""
    score = 0.0
    for line in lines:
        if separator in line or separator == " ":
            row = split(line, separator)[:50]
            kinds = Counter(map(kind_of, row))
            sense = kinds[Kind.NUMBER] + kinds[Kind.DATE] + 0.5 * (kinds[Kind.BLANK] + kinds[Kind.WORD])
            if kinds[Kind.NUMBER]:  # Dates, units and notes hold spaces too.
                score += (0.8 if separator == " " else 1) * sense / len(row)
    return score


def _kinds(rows: Sequence[Row]) -> list[Kind]:
    kinds = []
    for cells in zip(*rows, strict=True):
        counts = Counter(map(kind_of, cells))
        filled = len(cells) - counts[Kind.BLANK]
        words = (
            {cell for cell in cells if kind_of(cell) in (Kind.WORD, Kind.OTHER)} if filled > counts[Kind.NUMBER] else ()
        )
        if not filled:
            kinds.append(Kind.BLANK)
        elif 2 * counts[Kind.DATE] >= filled:
            kinds.append(Kind.DATE)
        elif words and any(cell.lower() in STATES for cell in cells):  # As in off, heat, cool.
            kinds.append(Kind.WORD)
        elif 2 * counts[Kind.NUMBER] >= filled or (counts[Kind.NUMBER] > len(words) and not is_hexadecimal(cells)):
            kinds.append(Kind.NUMBER)
        else:
            kinds.append(Kind.WORD)
    return kinds


def is_hexadecimal(cells: Sequence[str]) -> bool:
    """Whether the cells are bare hexadecimal numbers, of which some cannot be decimal ones."""
    if not all(HEX.fullmatch(cell) for cell in cells if cell):
        return False
    return (
        sum(not re.fullmatch(r"[\de]*|0x.*", cell.lower()) for cell in cells if not cell.isdecimal()) > len(cells) / 20
    )


def _is_data(row: Row, kinds: Sequence[Kind]) -> bool:
    """Whether all dates and most numbers are where they belong."""
    found = [(kind, kind_of(cell)) for kind, cell in zip(kinds, row, strict=False) if kind in (Kind.NUMBER, Kind.DATE)]
    right = sum(kind is seen for kind, seen in found)
    wrong = sum(seen not in (kind, Kind.BLANK) for kind, seen in found)
    if not right + wrong:  # Only missing values, if they are spelled out.
        return len(row) >= len(kinds) and any(cell.lower() == "nan" for cell in row)
    leads_with_name = found[0][1] is Kind.WORD or (kinds[0] is Kind.BLANK and kind_of(row[0]) is not Kind.BLANK)
    return right > wrong and not leads_with_name and (2 * len(row) > len(kinds) or right == len(row) > 1)


def records(lines: Sequence[str]) -> Iterator[str]:
    """The lines, but joined where a quoted cell runs over several."""
    index = 0
    while index < len(lines):
        count = 1
        if lines[index].count('"') % 2:
            count += next((n for n, line in enumerate(lines[index + 1 : index + 9], 1) if line.count('"') % 2), 0)
        yield "\n".join(lines[index : index + count])
        index += count


def _preamble(lines: Sequence[str], separator: str, kinds: Sequence[Kind]) -> list[str]:
    """Details above a table can pass for data, so the data start after the last line of names that comes early."""
    above: list[str] = []
    run: list[str] = []
    seen = 0
    filled = sum(kind is not Kind.BLANK for kind in kinds)
    for line, below in itertools.pairwise([*records(lines[:_LONGEST_PREAMBLE]), ""]):
        row = split(line, separator)
        whole = len(row) >= len(kinds) or len(row) == len(split(below, separator))
        words = sum(kind_of(cell) in (Kind.WORD, Kind.OTHER) for cell in row)
        if not COMMENT.match(line) and _is_data(row, kinds) and whole:
            run.append(line)
            seen += 1
        elif run and words >= filled and len(trimmed(row)) <= len(kinds) + 1 and line not in above:
            above, run = [*above, *run, line], []
        else:
            (run or above).append(line)
        if seen > _DETAILS_LIKE_DATA:
            break
    return above


def find_decimal(layout: Layout) -> tuple[str | None, str | None]:
    """The decimal mark, if a cell proves it or the separator suggests it; and else a cell that leaves doubt."""
    proofs: Counter[str] = Counter()
    doubtful: list[str] = []
    lone: list[str] = []  # From columns that hold nothing but doubtful cells, and so may have a mark of their own.
    mixed = False
    for index, kind in enumerate(layout.kinds):
        if kind is Kind.NUMBER:
            cells = [cell for cell in layout.column(index) if kind_of(cell) is Kind.NUMBER]
            marked = [(cell, decimal_marks(cell)) for cell in cells if "," in cell or "." in cell]
            proofs.update(min(marks) for _, marks in marked if len(marks) == 1)
            doubtful += (either := [cell for cell, marks in marked if len(marks) == 2])
            lone += either[:1] if len(either) == len(cells) else []
            mixed |= bool(either) and len(marked) < len(cells)  # As in 987 above 1,234.
    if proofs:
        mark, count = proofs.most_common(1)[0]
        if count >= 0.9 * proofs.total():
            doubtful = [cell for cell in lone if mark not in cell and layout.separator != ","]
        return (None, doubtful[0]) if doubtful else (mark, None)
    if not doubtful:
        return None, None
    commas = ["," in cell for cell in doubtful]
    if not any(commas) and not (mixed and layout.separator in ";\t"):
        return ".", None
    return (",", None) if all(commas) and layout.separator == ";" and not mixed else (None, doubtful[0])
