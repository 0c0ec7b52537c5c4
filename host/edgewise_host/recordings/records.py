"""Text made of records that name their own values: JSON, and InfluxDB's line protocol."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from edgewise_device.readings.cells import MISSING, Kind, kind_of
from edgewise_device.readings.clocks import named_clocks
from edgewise_device.readings.names import MAX_NAME, column_names
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.templates import NUMBER, Row

JSON_DOCUMENT = re.compile(rb"(\xef\xbb\xbf)?\s*(\[[\s\[]*\{|[\[{]\s*\n|(\{|\[\s*\[)[^\n]*\s*\Z|\{[^\n]*[\[{,]\s*\n)")
JSON_LINE = re.compile(r'\s*\{\s*".*\}\s*')
_WORD = r"(?:[^\\ ,=]|\\.)++"
_PAIR = rf'({_WORD})=("(?:[^"\\]|\\.)*+"|[^ ,"]++)'
POINT = re.compile(rf'({_WORD})((?:,{_WORD}={_WORD})*) ((?:{_PAIR},?)+) (?P<time>\d{{10,19}}|"{NUMBER}\d+")\s*')
"""A line of the line protocol, or its template."""

_NO_VALUE = re.compile(rf"(?<=[:,\[]) ?(?:{MISSING}) ?(?=[,}}\]])|(?<=:) ?(?=[,}}])")
_MAX_DOCUMENT_BYTES = 1 << 29
_RECORDS_AT_ONCE = 1 << 13
_DEEPEST = 8
_MOST_PARTS = 20


def json_rows(line: str) -> list[Row] | None:
    """It may hold what boards print where they have no value, such as a bare nan."""
    for text in (line, _NO_VALUE.sub("null", line)):
        with contextlib.suppress(ValueError, RecursionError):
            record = json.loads(text, strict=False)
            return _rows(record, "", 0) if isinstance(record, dict) else None
    return None


def _rows(value: Any, name: str, depth: int) -> list[Row]:
    """Nested names are joined, as in air.t and v[0]. A list of records with times or names gives a row for each."""
    if not isinstance(value, dict | list):
        return [{name[:MAX_NAME]: value}]
    if depth > _DEEPEST:
        return [{}]
    if isinstance(value, dict) and _is_timed([key for key, cells in value.items() if isinstance(cells, list)]):
        value = {key: cell for key, cell in value.items() if not isinstance(cell, list)} | {"": _zipped(value)}
    if isinstance(value, list) and value and all(map(_is_reading, value)):
        return [row for one in value for row in _rows(one, "", depth + 1)]
    parts = (
        [_rows(one, f"{name}[{place}]", depth + 1) for place, one in enumerate(value)]
        if isinstance(value, list)
        else [_rows(one, f"{name}.{key}" if name else key, depth + 1) for key, one in value.items()]
    )
    shared = {key: cell for part in parts if len(part) == 1 for key, cell in part[0].items()}
    return [shared | row for part in parts if len(part) > 1 for row in part] or [shared]


def _is_reading(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    named = any(isinstance(cell, str) and not cell.startswith(NUMBER) for cell in record.values())
    return named or "t" in record or _is_timed(list(record))


def _is_timed(keys: list[str]) -> bool:
    return bool(keys and ("ts" in keys or named_clocks(keys)))


def document_lines(pieces: Iterable[bytes], recording: Recording, encoding: str) -> Iterator[bytes]:
    """As JSON Lines: the records that one document holds, or several in a row."""
    data = bytearray()
    for piece in pieces:
        data += piece
        if len(data) > _MAX_DOCUMENT_BYTES:
            raise recording.refusal(f"is JSON of over {_MAX_DOCUMENT_BYTES >> 20} MB. Save it as JSON Lines.")
    text, at, records = data.decode(encoding, "replace"), 0, []
    try:
        while start := re.compile(r"[^\s,\ufeff]").search(text, at):
            record, at = json.JSONDecoder().raw_decode(text, start.start())
            records.append(record)
        records = _records_within(records[0] if len(records) == 1 else records, 0) or records
        yield from map(msgspec.json.Encoder().encode_lines, itertools.batched(records, _RECORDS_AT_ONCE, strict=False))
    except (ValueError, RecursionError) as error:
        raise recording.refusal(f"is damaged or cut short (JSON: {error}). Save it again.") from error


def _records_within(value: Any, depth: int) -> list[Any]:
    """The longest table in a document, however it is laid out. Series side by side are stacked under their names."""
    if depth > _DEEPEST or not value or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        if isinstance(value[0], list) or len(_records_within(value[0], depth + 1)) > len(value):
            return [record for one in value for record in _records_within(one, depth + 1)] or _listed_rows(value)
        if not all(isinstance(record, dict) for record in value):
            return []
        said_once = {key: text for key, text in _texts(value[0]).items() if all(key not in one for one in value[1:])}
        return [said_once | record for record in value] if said_once else value
    if all(kind_of(key) in (Kind.NUMBER, Kind.DATE) for key in itertools.islice(value, 100)):
        return [{"index": key} | (one if isinstance(one, dict) else {"value": one}) for key, one in value.items()]
    tables = {key: table for key, one in value.items() if (table := _records_within(one, depth + 1))}
    if not tables and len(value) > _MOST_PARTS and all(isinstance(one, dict) for one in value.values()):
        return list(value.values())  # Records under keys that a database has made up.
    if len(tables) == len(value) > 1 and len({tuple(table[0]) for table in tables.values()}) == 1:
        if all(isinstance(one, dict) and "value" in tables[key][0] for key, one in value.items()):
            index = dict.fromkeys(itertools.chain.from_iterable(value.values()))
            return [{"index": at} | {key: one.get(at) for key, one in value.items()} for at in index]
        return [{"series": key} | record for key, table in tables.items() for record in table]
    longest = max([_zipped(value), *tables.values()], key=len)
    labels = _texts({key: one for key, one in value.items() if key not in tables}) if depth else {}
    return [labels | record for record in longest] if labels else longest


def _texts(record: dict[str, Any]) -> dict[str, str]:
    """Its words, and those of the objects in it."""
    parts = [record, *(one for one in record.values() if isinstance(one, dict))]
    pairs = (pair for part in parts for pair in part.items())
    return {key: text for key, text in pairs if isinstance(text, str) and kind_of(text) in (Kind.WORD, Kind.OTHER)}


def _zipped(value: dict[str, Any]) -> list[Row]:
    """The records of an object's longest lists. Each is a column, or holds rows whose names are in a list of words."""
    lists = {key: cells for key, cells in value.items() if isinstance(cells, list)}
    length = max(map(len, lists.values()), default=0)
    columns = {key: cells for key, cells in lists.items() if len(cells) == length}
    names = lists.get("columns") or next(filter(_are_names, lists.values()), [])
    for key, rows in list(columns.items()) if names else ():
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            del columns[key]
            columns |= dict(zip(map(str, names), map(list, zip(*rows, strict=True)), strict=False))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True) if len(columns) > 1]


def _are_names(cells: list[Any]) -> bool:
    return all(isinstance(cell, str) and kind_of(cell) in (Kind.WORD, Kind.OTHER) for cell in cells)


def _listed_rows(rows: list[Any]) -> list[Row]:
    """The first may hold the names. Pairs may be a Unix time and a value, in either order."""
    if not all(isinstance(row, list) for row in rows):
        return []
    names = column_names(rows[0] if (named := _are_names(rows[0])) else [], max(map(len, rows)))
    for at in range(2 if all(len(row) == 2 for row in rows) else 0):
        if all(isinstance(row[at], int | float) and 0.9e9 < row[at] < 4.2e12 for row in rows):
            names = ("value", "time") if at else ("time", "value")
    return [dict(zip(names, row, strict=False)) for row in rows[named:]]


def point_rows(line: str) -> list[Row] | None:
    """As rows of a stacked table, with a column for the measurement, each tag and the field."""

    def plain(text: str) -> str:
        return re.sub(r"\\(.)", r"\1", text.strip('"'))

    if not (point := POINT.fullmatch(line)):
        return [] if line.startswith("#") else None
    tags = {f"tag {plain(tag)}": plain(value) for tag, value in re.findall(_PAIR, point[2])}
    series = {"measurement": plain(point[1]), **tags, "time": plain(point["time"])}
    return [
        series | {"field": plain(field), "value": {"t": 1, "f": 0}.get(value.lower(), plain(value))}
        for field, value in re.findall(_PAIR, point[3])
    ]
