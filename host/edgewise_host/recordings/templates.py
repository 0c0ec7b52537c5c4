"""Reading many lines that name their own values, at the speed of a table.

Lines that differ only in their values have one template. A compiled loop takes the values out, a real parser reads each
template once, and its answer tells where the values of all those lines belong.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.readings.numbers import Bytes, number
from edgewise_device.sensors.prose import is_banner
from edgewise_host.recordings.columnar import Column, Part
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.rows import check_width
from edgewise_shared.arrays import Floats, Ints

NUMBER, TEXT = "\x01", "\x02"
"""In a template, each value is a quoted string: one of these, and the value's place in the line."""

Row = dict[str, Any]

_MARK = re.compile(f"[{NUMBER}{TEXT}]")
_ESCAPED_MARK = re.compile(r"(?<=\\)u000[12]")
_QUOTE, _BACKSLASH, _SPACE, _LF, _POINT, _COLON, _EQUALS, _COMMA, _OPEN, _I, _U = b'"\\ \n.:=,[iu'
_WORDS = np.array([list(word.ljust(5, b"\xff")) for word in (b"false", b"true", b"null")], np.uint8)


def read_lines(
    chunks: Iterable[bytes], parse: Callable[[str], list[Row] | None], recording: Recording, *, keyed: bool = False
) -> Iterator[Part]:
    """`parse` gives a template's rows, or None for damage. If `keyed`, a line's first word is a name and no value."""

    @functools.lru_cache(maxsize=4096)
    def rows_of(template: bytes) -> list[Row] | None:
        places = itertools.count()
        text = _MARK.sub(lambda mark: f'"{mark[0]}{next(places)}"', _ESCAPED_MARK.sub("u0003", template.decode()))
        return parse(text) if text.strip() else []

    damaged, gap = 0, False
    for chunk in chunks:
        rest, texts = np.empty((2, len(chunk)), np.uint8)
        data = np.frombuffer(chunk, np.uint8)
        values, (firsts, runs) = np.empty(len(chunk) // 2), np.empty((2, np.count_nonzero(data == _LF)), np.int64)
        sizes = _take_values(data, keyed, rest, texts, values, firsts, runs)
        lines = rest[: sizes[0]].tobytes().split(b"\n")[:-1]
        templates = {line: index for index, line in enumerate(dict.fromkeys(lines))}
        which = np.fromiter(map(templates.__getitem__, lines), np.int64, len(lines))[runs]
        # A few bytes that are no text are damage. Many are another encoding.
        garbled = 2 * chunk.count(b"\xef\xbf\xbd") < len(runs) if not chunk.isascii() else False
        parsed = [None if garbled and b"\xef\xbf\xbd" in line else rows_of(line) for line in templates]
        bad = np.flatnonzero(np.array([rows is None for rows in parsed])[which]).tolist()
        if bad:
            damaged += len(bad)
            skipped = chunk.split(b"\n")
            example = skipped[bad[0]].decode()[:60]
            recording.notes["damaged"] = f"skipped {counted(damaged, 'line')} that held no record, such as {example!r}"
        counts = np.array([len(rows or ()) for rows in parsed])
        starts = np.concatenate([[0], counts[which].cumsum()])
        kinds = np.arange(starts[-1]) + np.repeat((counts.cumsum() - counts)[which] - starts[:-1], counts[which])
        rows = [row for some in parsed for row in some or ()]
        strings = np.array(texts[: sizes[1]].tobytes().decode().split('"'), object)
        columns = _columns(rows, kinds, np.repeat(firsts, counts[which]), values, strings, recording)
        cuts = [int(starts[line]) for line in bad if _interrupts(skipped[line].decode())]
        for place, (start, stop) in enumerate(itertools.pairwise([0, *cuts, len(kinds)])):
            gap |= place > 0
            if stop > start:
                yield {name: column[start:stop] for name, column in columns.items()}, gap, 0
                gap = False


def _interrupts(line: str) -> bool:
    """A cut record and a board's restart do, and a message does not."""
    return '"' in line or "=" in line or is_banner(line)


def _columns(
    rows: list[Row], kinds: Ints, firsts: Ints, values: Floats, strings: Any, recording: Recording
) -> dict[str, Column]:
    """For each row to be made, `kinds` says which of `rows` it follows, and `firsts` where its line's values start."""
    names = dict.fromkeys(itertools.chain.from_iterable(rows))
    check_width(recording, len(names))
    columns: dict[str, Column] = {}
    for name in names:
        cells = [row.get(name) for row in rows]
        marks = np.array([cell[:1] if isinstance(cell, str) and _MARK.match(cell) else "" for cell in cells])
        places = np.array([int(cell[1:]) if mark else 0 for cell, mark in zip(cells, marks, strict=True)])  # type: ignore[index]
        found = values[firsts + places[kinds]]
        if all(cell is None or mark == NUMBER for cell, mark in zip(cells, marks, strict=True)):
            columns[name] = found if marks.all() else np.where((marks == NUMBER)[kinds], found, np.nan)
        else:
            columns[name] = column = np.array(cells, object)[kinds]
            numbers, words = (marks == NUMBER)[kinds], (marks == TEXT)[kinds]
            column[numbers], column[words] = found[numbers], strings[found[words].astype(np.int64)]
    return columns


@kernel
def _take_values(
    data: Bytes, keyed: bool, rest: Bytes, texts: Bytes, values: Floats, firsts: Ints, runs: Ints
) -> tuple[int, int]:
    """Gives how much of `rest` and `texts` it has filled. A text's value is its number among the texts.

    A run of lines with one template leaves it in `rest` once, and `runs` gets the number of each line's run.
    `data` must end with a line feed. Whatever is unusual stays in the template, for the parser.
    """
    at = kept = written = count = strings = line = earlier = 0
    while at < len(data):
        firsts[line], before, in_key, begun = count, _LF, keyed, kept
        while data[at] != _LF:
            byte, end, mark = data[at], at + 1, 0
            named = (before == _COLON) | (before == _EQUALS)
            if byte == _BACKSLASH and data[end] != _LF:
                end += 1
            elif byte == _QUOTE and not in_key:
                plain = True
                while data[np.uint64(end)] != _QUOTE and data[np.uint64(end)] != _LF:
                    inner = data[np.uint64(end)]
                    plain &= (inner >= _SPACE) & (inner < 0x80) & (inner != _BACKSLASH)
                    end += 2 if inner == _BACKSLASH and data[end + 1] != _LF else 1
                if data[end] == _QUOTE:
                    end += 1
                    if named and plain:
                        for place in range(at + 1, end):
                            texts[np.uint64(written)] = data[np.uint64(place)]
                            written += 1
                        values[count], strings, mark = strings, strings + 1, 2
            elif not in_key and (named | (before == _SPACE) | (before == _OPEN) | (before == _COMMA and not keyed)):
                value, stop, _ = number(data, at, _POINT)
                for word in range(len(_WORDS) if stop == at else 0):
                    length = 0
                    while length < 5 and data[at + length] == _WORDS[word, length]:
                        length += 1
                    if named and length == (5 if word == 0 else 4):
                        value, stop = float(word) if word < 2 else np.nan, at + length
                suffixed = keyed and (data[stop] == _I) | (data[stop] == _U)
                if stop > at and (named or not keyed or data[stop] <= _SPACE):
                    values[count], end, mark = value, stop + int(suffixed), 1
            if mark:
                rest[kept], kept, count = mark, kept + 1, count + 1
            else:
                for place in range(at, end):
                    rest[np.uint64(kept)] = max(data[np.uint64(place)], 3)
                    kept += 1
            in_key &= byte != _SPACE
            before = byte if byte != _SPACE or keyed else before
            at = end
        rest[kept], kept = _LF, kept + 1
        same = kept - begun == begun - earlier
        for place in range(kept - begun if same else 0):
            same &= rest[np.uint64(earlier + place)] == rest[np.uint64(begun + place)]
        runs[line] = runs[line - 1] + int(not same) if line else 0
        earlier, kept = (earlier, begun) if same else (begun, kept)
        at, line = at + 1, line + 1
    return kept, written
