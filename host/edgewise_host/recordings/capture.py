"""What a sensor has sent, saved to a file. The device's own decoder reads it."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from edgewise_device.readings.cells import HEX, STAMP, Kind, kind_of, read_cell
from edgewise_device.readings.clocks import CLOCK, unix_unit
from edgewise_device.readings.dates import ZONE
from edgewise_device.sensors import frames
from edgewise_device.sensors.decoder import StreamDecoder
from edgewise_device.sensors.lines import Line, parse_line
from edgewise_host.recordings.columnar import Column, Part, columnar_table
from edgewise_host.recordings.layout import Layout, is_hexadecimal, sample, split
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording, counted
from edgewise_host.recordings.rows import Table
from edgewise_host.recordings.scanner import read_dates
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import Block

_LONGEST_SENSOR_LINE = 20_000


def has_frames(start: bytes) -> bool:
    return any(frames.unpack(body.partition(b"\n")[0]) for body in start[: 1 << 16].split(frames.MARK)[1:])


def is_capture(lines: list[str], layout: Layout) -> bool:
    """Whether lines that can be cut into columns are still in one of the forms that only sensors print."""
    columns = [layout.column(index) for index in range(len(layout.kinds))]
    hexadecimal = sum(map(is_hexadecimal, columns))
    if hexadecimal and all(HEX.fullmatch(cell) for cells in columns for cell in cells if cell):
        return hexadecimal > 1  # One alone is likelier a checksum or an address.
    if layout.kinds == [Kind.WORD, Kind.NUMBER, Kind.NUMBER] and unix_unit(np.array([read_cell(columns[2][0]).value])):
        return False  # Name, value and time, as Graphite and Prometheus write them.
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


def capture_table(pieces: Iterator[bytes], recording: Recording, options: RecordingOptions) -> Table:
    """Its time is a column without a name."""
    if not options.use_time:
        raise SettingError("--ignore-time applies to tables, and this is a serial capture. Leave it out.")
    decoder, start = StreamDecoder(options.columns), next(pieces, b"")

    def parts() -> Iterator[Part]:
        for piece in itertools.chain([start], pieces, [b""]):
            items = decoder.feed(piece) if piece else decoder.finish()
            if decoder.problem:
                raise recording.refusal(f"cannot be read as asked. {decoder.problem}")
            if decoder.rejected:
                recording.notes["damaged"] = f"skipped {counted(decoder.rejected, 'line')} that held no sample"
            for block in (item for item in items if isinstance(item, Block)):
                columns: dict[str, Column] = dict(zip(block.channels, block.samples.T, strict=True))
                yield columns if block.times is None else columns | {"": block.times}, block.gap, block.lost

    table = columnar_table(parts(), recording, options)
    if not table.names:
        raise recording.refusal(
            "holds no rows of numbers. It should have one sample a line, or be JSON, NPY, Parquet or EDF."
        )
    if "" in table.names:
        table.unusable[table.names.index("")] = CLOCK
        stamps = re.findall(STAMP, start[: 1 << 14].decode(errors="replace"))[-1:]
        if not stamps or np.isfinite(offset := read_dates(stamps)[0, ZONE]):
            recording.calendar.unix, recording.calendar.offsets = True, [(0, offset)] if stamps else []
    table.decoded, recording.form, recording.set_aside = True, f"serial capture, {decoder.form}", decoder.set_aside
    return table
