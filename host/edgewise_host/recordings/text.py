"""Text of any kind: telling tables, records and serial captures apart."""

import codecs
import dataclasses
import io
import itertools
import re
from collections.abc import Iterator

from edgewise_host.recordings import capture, records, rewrites
from edgewise_host.recordings.columnar import columnar_table
from edgewise_host.recordings.delimited import delimited_table
from edgewise_host.recordings.header import find_header
from edgewise_host.recordings.layout import SEPARATORS, find_layout, sample, split
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.rows import Table, check_width
from edgewise_host.recordings.templates import read_lines
from edgewise_shared.errors import SettingError

MAX_LINE_BYTES = 1 << 22

_HEAD_LINES = 100
_RECORDS = ("JSON Lines", records.JSON_LINE, records.json_rows), ("line protocol", records.POINT, records.point_rows)
_NMEA = re.compile(r"^[$!]([A-Z]{5}),.*\*[0-9A-F]{2}$", re.MULTILINE)


def text_table(pieces: Iterator[bytes], recording: Recording, options: RecordingOptions) -> Table:
    start = next(pieces, b"")
    pieces = itertools.chain([start], pieces)
    if capture.has_frames(start):
        return capture.capture_table(pieces, recording, options)
    if records.JSON_DOCUMENT.match(start):
        recording.form = "JSON"
        chunks = records.document_lines(pieces, recording, options.encoding)
        return columnar_table(read_lines(chunks, records.json_rows, recording), recording, options)

    chunks = _whole_lines(pieces, options.encoding, recording)
    head = b""
    while head.count(b"\n") < _HEAD_LINES and len(head) < 2 * MAX_LINE_BYTES and (chunk := next(chunks, b"")):
        head += chunk
    head = head.removeprefix(codecs.BOM_UTF8)
    lines = head.decode().split("\n")
    if not head.strip():
        raise recording.refusal("is empty. Check that the export is complete.")
    if 4 * head.count(b"\0\n\0") > len(lines):
        raise recording.refusal(f"is not {options.encoding} text. For 'Unicode text', give --encoding utf-16.")
    if (options.header_line or 0) >= len(lines):
        raise SettingError(f"--header-line is {options.header_line}, which is not near the start of {recording.name}.")
    for kind in (rewrites.unframed, rewrites.topic_in_record, rewrites.under_one_header):
        if rewrite := kind(lines):
            head, chunks = rewrite(head), map(rewrite, chunks)
            lines = head.decode().split("\n")
    some = sample(lines)
    for form, pattern, parse in _RECORDS:
        if sum(pattern.fullmatch(line) is not None for line in some) > len(some) / 2:
            recording.form = form
            parts = read_lines(itertools.chain([head], chunks), parse, recording, keyed=pattern is records.POINT)
            return columnar_table(parts, recording, options)
    if len(set(sentences := _NMEA.findall("\n".join(some)))) > 1 and len(sentences) > len(some) / 2:
        raise recording.refusal("holds NMEA sentences of several kinds. Convert it to CSV with a decoder for NMEA.")
    typical = "".join(some[-1:])  # A look at each of a million cells would take long.
    check_width(recording, max(len(split(typical, separator)) for separator in SEPARATORS))
    layout = find_layout(lines, options.header_line)
    if layout is None or capture.is_capture(lines, layout):
        return capture.capture_table(itertools.chain([head], chunks), recording, options)

    header = find_header(layout, lines, recording, options)
    above = sum(len(line.encode()) + 1 for line in layout.preamble)
    chunks = itertools.chain([head[above:]], chunks)
    if options.use_time and (stacked := rewrites.stacked_by_clock(layout, header.cells)):
        chunks = itertools.chain([stacked[0]], filter(None, map(stacked[1], chunks)))
        return text_table(chunks, recording, dataclasses.replace(options, encoding="utf-8", header_line=1))
    table = delimited_table(chunks, layout, header, recording, options)
    if not header.cells and any(map(str.strip, layout.preamble)):
        recording.notes["header"] = "no line above the data has a name for each column; --names gives them"
    if "\ufffd" in "".join(table.names):
        recording.notes["encoding"] = f"the names are not in {options.encoding}; --encoding cp1252 may spell them right"
    return table


def _whole_lines(pieces: Iterator[bytes], encoding: str, recording: Recording) -> Iterator[bytes]:
    """The text as UTF-8, in chunks that end with a line feed, and not within quotes."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    rest = b""
    for piece, following in itertools.pairwise(itertools.chain(pieces, [b""])):
        ready = encoding == "utf-8" and piece.isascii() and b"\r" not in piece and decoder.getstate() == (b"", 0)
        rest += piece if ready else decoder.decode(piece, final=not following).encode(errors="replace")
        end = rest.rfind(b"\n") + 1
        if len(rest) - end > MAX_LINE_BYTES:
            raise recording.refusal(f"has a line of over {MAX_LINE_BYTES >> 20} MB. Is each line one sample?")
        quote = rest.rfind(b'"', max(end - 4096, 0), end)
        if not following:
            rest += b"\n"
            end = len(rest)
        elif quote > 0 and rest.count(b'"', line := rest.rfind(b"\n", 0, quote) + 1, end) % 2:
            end = line
        if end:
            yield rest[:end]
            rest = rest[end:]
