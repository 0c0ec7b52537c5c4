"""Text of any kind: a table goes to the delimited reader, and all else to the device's own decoder."""

import codecs
import io
import itertools
from collections.abc import Iterable, Iterator

from edgewise_device.sensors import frames
from edgewise_device.sensors.decoder import StreamDecoder
from edgewise_device.sensors.lines import HEX, Line, parse_line
from edgewise_host.recordings.cells import Kind, kind_of
from edgewise_host.recordings.delimited import delimited_table
from edgewise_host.recordings.header import find_header, refuse_interleaved
from edgewise_host.recordings.layout import SEPARATORS, Layout, find_layout, is_hexadecimal, sample, split
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.table import check_width, read_table
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import Block

MAX_LINE_BYTES = 1 << 22

_HEAD_LINES = 100
_LONGEST_SENSOR_LINE = 20_000


def read_text(pieces: Iterator[bytes], recording: Recording, options: RecordingOptions) -> None:
    """Fill in `recording` from the file's bytes."""
    start = next(pieces, b"")
    pieces = itertools.chain([start], pieces)
    if any(frames.unpack(body.partition(b"\n")[0]) for body in start[: 1 << 16].split(frames.MARK)[1:]):
        return _read_capture(pieces, recording, options)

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
    typical = "".join(sample(lines)[-1:])  # A look at each of a million cells would take long.
    check_width(recording, max(len(split(typical, separator)) for separator in SEPARATORS))
    layout = find_layout(lines, options.header_line)
    if layout is None or _is_capture(lines, layout):
        return _read_capture(itertools.chain([head], chunks), recording, options)

    header = find_header(layout, lines, recording, options)
    refuse_interleaved(layout, header, recording, options)
    above = sum(len(line.encode()) + 1 for line in layout.preamble)
    table = delimited_table(itertools.chain([head[above:]], chunks), layout, header, recording, options)
    if not header.cells and any(map(str.strip, layout.preamble)):
        recording.notes["header"] = "no line above the data has a name for each column; --names gives them"
    if "\ufffd" in "".join(table.names):
        recording.notes["encoding"] = f"the names are not in {options.encoding}; --encoding cp1252 may spell them right"
    return read_table(table, recording, options)


def _whole_lines(pieces: Iterator[bytes], encoding: str, recording: Recording) -> Iterator[bytes]:
    """The text as UTF-8, in chunks that end with a line feed, and not within quotes."""
    try:
        "".encode(encoding)  # Refuses codecs that are not for text.
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("replace"), translate=True)
    except LookupError:
        raise SettingError(f"No text encoding is named {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    rest = b""
    for piece, following in itertools.pairwise(itertools.chain(pieces, [b""])):
        rest += decoder.decode(piece, final=not following).encode(errors="replace")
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


def _is_capture(lines: list[str], layout: Layout) -> bool:
    """Whether lines that can be cut into columns are still in one of the forms that only sensors print."""
    columns = [layout.column(index) for index in range(len(layout.kinds))]
    hexadecimal = sum(map(is_hexadecimal, columns))
    if hexadecimal and all(HEX.fullmatch(cell) for cells in columns for cell in cells if cell):
        return hexadecimal > 1  # One alone is likelier a checksum or an address.
    above = (split(line, layout.separator) for line in layout.preamble if layout.separator != " ")
    named = any(len(row) == len(columns) and Kind.NUMBER not in map(kind_of, row) for row in above)

    def only_sensors_print(line: Line) -> bool:
        if line.start or line.form.bracket:
            return True
        if line.form.style == "columns":  # With mixed separators, it finds numbers in what seemed text.
            numbers = sum(field.kind == "number" for field in line.fields)
            return (
                not named
                and not line.form.separator
                and Kind.WORD in layout.kinds
                and numbers > layout.kinds.count(Kind.NUMBER)
            )
        return not named and (line.form.style != "bare labels" or layout.separator == " ")

    parsed = [_parsed(line) for line in sample(lines, 1000)]
    return sum(only_sensors_print(line) for line in parsed if line) > len(parsed) / 2


def _parsed(line: str) -> Line | None:
    return parse_line(line.encode().decode("latin-1")) if len(line) < _LONGEST_SENSOR_LINE else None


def _read_capture(pieces: Iterable[bytes], recording: Recording, options: RecordingOptions) -> None:
    if not options.use_time:
        raise SettingError("--ignore-time applies to tables, and this is a serial capture. Leave it out.")
    decoder = StreamDecoder(options.columns)

    def blocks() -> Iterator[Block]:
        for piece in itertools.chain(pieces, [b""]):
            items = decoder.feed(piece) if piece else decoder.finish()
            if decoder.problem:
                raise recording.refusal(f"cannot be read as asked. {decoder.problem}")
            if decoder.rejected:
                recording.notes["damaged"] = f"skipped {counted(decoder.rejected, 'line')} that held no sample"
            for block in (item for item in items if isinstance(item, Block)):
                if recording.channels and block.channels != recording.channels:
                    raise recording.refusal(
                        f"has other channels from sample {recording.samples:,} on ({', '.join(block.channels)}). "
                        "Choose those that last with --pick, or split the file."
                    )
                yield block

    source = blocks()
    if (first := next(source, None)) is None:
        raise recording.refusal(
            "holds no rows of numbers. It should have one sample a line, or be NPY, Parquet or EDF."
        )
    recording.form = f"serial capture, {decoder.form}"
    recording.channels, recording.set_aside = first.channels, decoder.set_aside
    recording.source = itertools.chain([first], source)
