"""Text made of records that name their own values: JSON, and InfluxDB's line protocol."""

import contextlib
import itertools
import json
import operator
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from edgewise_device.readings.cells import MISSING
from edgewise_device.readings.clocks import find_clocks
from edgewise_device.readings.names import MAX_NAME
from edgewise_device.sensors.prose import is_banner
from edgewise_host.recordings.columnar import Column, Part
from edgewise_host.recordings.recording import Recording, counted

JSON_DOCUMENT = re.compile(rb"(\xef\xbb\xbf)?\s*(\[[\s\[]*\{|\{\s*\n|\{[^\n]*\s*\Z|\{[^\n]*[\[{,]\s*\n)")
JSON_LINE = re.compile(r'\s*\{\s*".*\}\s*')
_WORD = r"(?:[^\\ ,=]|\\.)+"
_FIELD = rf'({_WORD})=("(?:[^"\\]|\\.)*"|[^ ,"]+)'
POINT = re.compile(rf"({_WORD}(?:,{_WORD}={_WORD})*) ((?:{_FIELD},?)+) (?P<time>\d{{10,19}})\s*")
"""A line of the line protocol."""

_FIELDS = re.compile(_FIELD)
_BARE_NAN = re.compile(rf"(?<=[:,\[]) ?(?:{MISSING}) ?(?=[,}}\]])|(?<=:) ?(?=[,}}])")
_MAX_DOCUMENT_BYTES = 1 << 29
_RECORDS_AT_ONCE = 1 << 14
_DEEPEST = 8


class _Damage:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._count, self._example = recording, 0, ""

    def note(self, line: str) -> None:
        self._count, self._example = self._count + 1, self._example or line[:60]
        note = f"skipped {counted(self._count, 'line')} that held no record, such as {self._example!r}"
        self._recording.notes["damaged"] = note


def json_lines(chunks: Iterable[bytes], recording: Recording) -> Iterator[Part]:
    """`chunks` hold whole lines. One that is cut, or a board's restart, is a gap."""
    recording.form = "JSON Lines"
    decoder, damage, gap = msgspec.json.Decoder(dict[str, Any]), _Damage(recording), False
    for chunk in chunks:
        garbled = 0 < 2 * chunk.count("\ufffd".encode()) < chunk.count(b"\n")  # More would be another encoding.
        runs: list[list[dict[str, Any]]] = [[]]
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            runs = runs if garbled else [decoder.decode_lines(chunk)]
        for line in () if runs[0] else filter(str.strip, chunk.decode().split("\n")):
            if (record := _loosely(line)) is not None and not (garbled and "\ufffd" in line):
                runs[-1].append(record)
            else:
                damage.note(line)
                runs += [[]] * ('"' in line or is_banner(line))
        for number, records in enumerate(runs):
            gap |= number > 0
            if records:
                yield _columns(records), gap, 0
                gap = False


def _loosely(line: str) -> dict[str, Any] | None:
    """A record, also with what boards print where they have no value."""
    for text in (line, _BARE_NAN.sub("null", line)):
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            return {**json.loads(text)}
    return None


def json_document(pieces: Iterable[bytes], recording: Recording, encoding: str) -> Iterator[Part]:
    """A list of records, or of lists of them, or an object that holds such a list or a list for each column."""
    recording.form = "JSON"
    data = bytearray()
    for piece in pieces:
        if len(data := data.__iadd__(piece)) > _MAX_DOCUMENT_BYTES:
            raise recording.refusal(f"is JSON of over {_MAX_DOCUMENT_BYTES >> 20} MB. Save it as JSON Lines.")
    text, at, records = data.decode(encoding, "replace").lstrip("\ufeff").strip(), 0, []
    try:
        while at < len(text):
            record, at = json.JSONDecoder().raw_decode(text, at)
            records.append(record)
            at += len(text[at : at + 100]) - len(text[at : at + 100].lstrip(", \t\r\n"))
    except (ValueError, RecursionError) as error:
        raise recording.refusal(f"is damaged or cut short (JSON: {error}). Save it again.") from error
    while records and all(isinstance(record, list) for record in records):
        records = list(itertools.chain.from_iterable(records))
    if len(records) == 1 and (inner := _table_within(records[0], 0)):
        if isinstance(inner, dict):
            yield inner, False, 0
            return
        records = inner
    for batch in itertools.batched(
        (record for record in records if isinstance(record, dict)), _RECORDS_AT_ONCE, strict=False
    ):
        yield _columns(list(batch)), False, 0


def _table_within(value: Any, depth: int) -> Any:
    """The longest list of records in an object, or its longest columns."""
    if isinstance(value, list):
        return value if value and isinstance(value[0], dict) else []
    if not isinstance(value, dict) or depth > _DEEPEST:
        return []
    lists = {key: cells for key, cells in value.items() if isinstance(cells, list) and not _table_within(cells, depth)}
    length = max(map(len, lists.values()), default=0)
    columns = {key: cells for key, cells in lists.items() if len(cells) == length}
    inner = [_table_within(one, depth + 1) for one in value.values()]
    return max([[], columns if len(columns) > 1 else [], *inner], key=_length)


def _length(table: Any) -> int:
    return len(next(iter(table.values())) if isinstance(table, dict) else table)


def _columns(records: list[dict[str, Any]], prefix: str = "", depth: int = 0) -> dict[str, Column]:
    """Nested names are joined, as in air.t and v[0]. A list of records with times or names gives a row each."""
    widest = max(records, key=len)
    keys = list(widest)
    try:
        lists = {key: list(map(operator.itemgetter(key), records)) for key in keys}
    except KeyError:
        keys = list(dict.fromkeys(itertools.chain.from_iterable(records)))[:20_000]
        lists = {key: [record.get(key) for record in records] for key in keys}
    columns: dict[str, Column] = {}
    for key, cells in lists.items():
        name, example = f"{prefix}{key}"[:MAX_NAME], next((cell for cell in cells if cell not in (None, [])), None)
        if depth > _DEEPEST or not isinstance(example, dict | list):
            columns[name] = cells
        elif isinstance(example, dict):
            columns |= _columns([cell if isinstance(cell, dict) else {} for cell in cells], f"{name}.", depth + 1)
        elif not depth and _are_rows(example):
            rows = [
                {other: value for other, value in record.items() if other != key} | inner
                for record, cell in zip(records, cells, strict=True)
                for inner in (cell if isinstance(cell, list) else ())
                if isinstance(inner, dict) and key not in inner
            ]
            return _columns(rows) if rows else {}
        else:
            spread = [{f"[{n}]": one for n, one in enumerate(cell if isinstance(cell, list) else ())} for cell in cells]
            columns |= _columns(spread, name, depth + 1)
    return columns


def _are_rows(cells: list[Any]) -> bool:
    if not isinstance(record := cells[0], dict):
        return False
    timed = find_clocks(list(record), np.zeros((2, len(record)))) or {"t", "ts"} & record.keys()
    return bool(timed or any(isinstance(value, str) for value in record.values()))


def line_protocol(chunks: Iterable[bytes], recording: Recording) -> Iterator[Part]:
    """As a stacked table, with a column for the measurement, each tag and the field."""
    recording.form = "InfluxDB line protocol"
    damage = _Damage(recording)

    def plain(text: str) -> str:
        return re.sub(r"\\(.)", r"\1", text)

    for chunk in chunks:
        points = []
        for line in chunk.decode().split("\n"):
            if point := POINT.fullmatch(line):
                points.append((point[1], _FIELDS.findall(point[2]), float(point["time"])))
            elif line.strip() and not line.startswith("#"):
                damage.note(line)
        if not points:
            continue
        keys, fields, times = zip(*points, strict=True)
        counts, (names, values) = list(map(len, fields)), zip(*itertools.chain.from_iterable(fields), strict=True)
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        series = [
            {"measurement": plain(re.split(r"(?<!\\),", key)[0])}
            | {f"tag {plain(tag)}": plain(value) for tag, value in re.findall(rf",({_WORD})=({_WORD})", key)}
            for key in numbers
        ]
        which = np.repeat(list(map(numbers.__getitem__, keys)), counts)
        spelled = {name: plain(name) for name in set(names)}
        booleans = {"t": "1", "T": "1", "f": "0", "F": "0"}
        yield (
            {name: np.array(cells, object)[which] for name, cells in _columns(series).items()}
            | {
                "field": list(map(spelled.__getitem__, names)),
                "time": np.repeat(times, counts),
                "value": [booleans.get(value) or value.rstrip("iu").strip('"') for value in values],
            },
            False,
            0,
        )
