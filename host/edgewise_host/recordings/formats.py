"""Opening a recording. Its first bytes tell its format; its name plays no part."""

import functools
import gzip
import itertools
import os
import shutil
import stat
import sys
import tempfile
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from edgewise_device.readings.clocks import CLOCK
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.rows import Table
from edgewise_host.recordings.trials import join_trials

_PIECE_BYTES = 1 << 20
_BINARY = {b"\x93NUMPY": "npy", b"PAR1\x15": "parquet", b"0       ": "edf", b"\xffBIOSEMI": "edf"}
_REFUSED = {
    b"PK\x03\x04": "is a workbook, an NPZ or another zip file. Save its table as CSV or NPY.",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save its table as CSV.",
    b"SQLite format 3": "is a database, not a recording. For an archive, use 'edgewise show'.",
    b"\x89HDF": "is an HDF5 file. Save its table as Parquet, NPY or CSV.",
    **dict.fromkeys([b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"], "is a MATLAB file. Save its table as Parquet or CSV."),
}


def open_recording(source: Any, options: RecordingOptions | None = None, period: Period = ALWAYS) -> Recording:
    """Open a recording and settle its channels. Samples are read as they are asked for.

    `source` is a path, "-" for standard input, a DataFrame, a dict of columns or an array of samples x channels. A list
    of those is trials of one system. Only the samples within `period` are given.

    >>> with open_recording("plant.csv") as recording:
    ...     for block in recording.blocks(): ...
    """
    options = options or RecordingOptions()
    if isinstance(source, list | tuple) and source and all(_is_path(one) or np.ndim(one) == 2 for one in source):
        return join_trials(source, options, functools.partial(open_recording, period=period))
    from edgewise_host.recordings import binary, table

    recording = Recording(
        "the data" if not _is_path(source) else "standard input" if str(source) == "-" else str(source)
    )
    try:
        with recording.reading():
            if _is_path(source):
                file = sys.stdin.buffer if str(source) == "-" else _opened(Path(source), "rb", recording)
                table.read_table(_read(file, recording, options), recording, options)
            else:
                table.read_table(binary.memory_table(source, recording, options), recording, options)
        if len(recording.channels) < 2:
            others = (f"{name} is {why}" for name, why in recording.set_aside.items() if why != CLOCK)
            aside = ", ".join(itertools.islice(others, 8))
            raise recording.refusal(
                f"has only one channel, {recording.channels[0]}, and a graph needs two. "
                + (f"Choose more with --pick ({aside})." if aside else "Export all series into one file.")
            )
        if period != ALWAYS:
            recording.keep(period)
    except BaseException:
        recording.resources.close()
        raise
    return recording


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _opened(path: Path, mode: str, recording: Recording) -> BinaryIO:
    return cast(BinaryIO, recording.resources.enter_context(path.open(mode)))


def _read(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    status = os.fstat(file.fileno())
    if stat.S_ISCHR(status.st_mode):
        raise recording.refusal("is a terminal or port, not a recording. For a live sensor, use 'edgewise-device run'.")
    on_disk = stat.S_ISREG(status.st_mode) and status.st_size > 0
    if on_disk:
        recording.share_read = lambda raw=file: 1.0 if raw.closed else min(raw.tell() / status.st_size, 1)
    start = file.read(_PIECE_BYTES)
    if start.startswith(b"\x1f\x8b"):
        file, on_disk = cast(BinaryIO, gzip.GzipFile(fileobj=_rewound(file, start, on_disk, recording))), False
        start = file.read(_PIECE_BYTES)
    for signature, reason in _REFUSED.items():
        if start.startswith(signature):
            raise recording.refusal(reason)

    kind = next((kind for signature, kind in _BINARY.items() if start.startswith(signature)), None)
    if options.channels_in == "rows" and kind != "npy":
        raise recording.refusal("is not NPY, so its channels must be in columns. Transpose it.")
    if kind is None or (kind == "edf" and b"\n" in start[:256]):
        from edgewise_host.recordings.text import text_table

        pieces = itertools.chain([start], iter(functools.partial(file.read, _PIECE_BYTES), b""))
        return text_table(pieces, recording, options)

    from edgewise_host.recordings import binary

    read = {"npy": binary.npy_table, "parquet": binary.parquet_table, "edf": binary.edf_table}[kind]
    return read(_rewound(file, start, on_disk, recording), recording, options)


def _rewound(file: BinaryIO, start: bytes, on_disk: bool, recording: Recording) -> BinaryIO:
    """The file from its first byte. A pipe is copied to disk for that."""
    if not on_disk or file is sys.stdin.buffer:
        folder = recording.resources.enter_context(tempfile.TemporaryDirectory())
        copy = _opened(Path(folder, "copy"), "w+b", recording)
        copy.write(start)
        shutil.copyfileobj(file, copy)
        file = copy
    file.seek(0)
    return file
