"""The rows of a SQLite file, read page by page without its schema or trees, so that one bad page costs only itself.

The layout is that of https://www.sqlite.org/fileformat.html. Deleted rows may turn up too.
"""

import contextlib
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

type Row = list[int | bytes | None]

_PAGE_BYTES = 4096
"""SQLite's default, which every store has."""
_TABLE_LEAF = 13
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_LARGEST_ROW_BYTES = 64 << 20


def scan_rows(path: Path) -> Iterator[Row]:
    """Of all tables that have row ids, in no order. Pages in the write-ahead log take the place of the file's."""
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(path.open("rb", buffering=0))
        logged: dict[int, tuple[BinaryIO, int]] = {}
        if (log := Path(f"{path}-wal")).exists():
            logged = _logged_pages(stack.enter_context(log.open("rb")))

        def page(number: int) -> bytes:
            source, offset = logged.get(number, (file, (number - 1) * _PAGE_BYTES))
            source.seek(offset)
            return source.read(_PAGE_BYTES)

        for number in sorted({*range(2, path.stat().st_size // _PAGE_BYTES + 1), *logged} - {0, 1}):
            with contextlib.suppress(OSError, IndexError, struct.error):
                yield from _rows_of(page(number), page)


def _logged_pages(log: BinaryIO) -> dict[int, tuple[BinaryIO, int]]:
    """Frames with another salt than the first are left from an earlier round of the log."""
    pages, salt = {}, b""
    log.seek(_LOG_HEADER_BYTES)
    while len(header := log.read(_FRAME_HEADER_BYTES)) == _FRAME_HEADER_BYTES:
        if number := int.from_bytes(header[:4]):
            salt = salt or header[8:16]
            if header[8:16] == salt:
                pages[number] = log, log.tell()
        log.seek(_PAGE_BYTES, 1)
    return pages


def _rows_of(leaf: bytes, page: Callable[[int], bytes]) -> Iterator[Row]:
    if leaf[0] == _TABLE_LEAF:
        for cell in struct.unpack_from(f">{int.from_bytes(leaf[3:5])}H", leaf, 8):
            with contextlib.suppress(OSError, IndexError, ValueError):
                yield _values(_payload(leaf, cell, page))


def _payload(leaf: bytes, cell: int, page: Callable[[int], bytes]) -> bytes:
    size, place = _varint(leaf, cell)
    _, place = _varint(leaf, place)
    most, least = _PAGE_BYTES - 35, (_PAGE_BYTES - 12) * 32 // 255 - 23
    if size <= most:
        return leaf[place : place + size]
    if size > _LARGEST_ROW_BYTES:
        raise ValueError
    local = least + (size - least) % (_PAGE_BYTES - 4)
    end = place + (local if local <= most else least)
    payload, following = bytearray(leaf[place:end]), leaf[end : end + 4]
    while len(payload) < size:
        if len(overflow := page(int.from_bytes(following))) < _PAGE_BYTES:
            raise ValueError
        following = overflow[:4]
        payload += overflow[4:]
    return bytes(payload[:size])


def _values(payload: bytes) -> Row:
    start, place = _varint(payload, 0)
    header_end = start
    row: Row = []
    while place < header_end:
        kind, place = _varint(payload, place)
        size = (kind - 12) // 2 if kind >= 12 else _INTEGER_BYTES.get(kind, 0)
        data, start = payload[start : start + size], start + size
        row.append(data if kind >= 12 else int.from_bytes(data, signed=True) if size else {8: 0, 9: 1}.get(kind))
    return row


def _varint(data: bytes, place: int) -> tuple[int, int]:
    value = 0
    for end, byte in enumerate(data[place : place + 8], place + 1):
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, end
    raise ValueError
