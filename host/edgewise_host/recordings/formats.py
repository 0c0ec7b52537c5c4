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
from typing import BinaryIO, cast

from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording

_PIECE_BYTES = 1 << 20
_BINARY = {b"\x93NUMPY": "npy", b"PAR1\x15": "parquet", b"0       ": "edf", b"\xffBIOSEMI": "edf"}
_REFUSED = {
    b"PK\x03\x04": "is a workbook, an NPZ or another zip file. Save its table as CSV or NPY.",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save its table as CSV.",
    b"SQLite format 3": "is a database, not a recording. For an archive, use 'edgewise show'.",
    b"\x89HDF": "is an HDF5 file. Save its table as Parquet, NPY or CSV.",
    **dict.fromkeys([b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT"], "is a MATLAB file. Save its table as Parquet or CSV."),
}


def open_recording(path: str | Path, options: RecordingOptions | None = None) -> Recording:
    """Open a file, or standard input for "-", and settle its channels. Samples are read as they are asked for.

    >>> with open_recording("plant.csv") as recording:
    ...     for block in recording.blocks(): ...
    """
    recording = Recording("standard input" if str(path) == "-" else str(path))
    try:
        with recording.reading():
            file = sys.stdin.buffer if str(path) == "-" else _opened(Path(path), "rb", recording)
            _read(file, recording, options or RecordingOptions())
        if len(recording.channels) < 2:
            aside = ", ".join(f"{name} is {why}" for name, why in itertools.islice(recording.set_aside.items(), 8))
            raise recording.refusal(
                f"has only one channel, {recording.channels[0]}, and a graph needs two. "
                + (f"Choose more with --pick ({aside})." if aside else "Record the others beside it.")
            )
    except BaseException:
        recording.resources.close()
        raise
    return recording


def _opened(path: Path, mode: str, recording: Recording) -> BinaryIO:
    return cast(BinaryIO, recording.resources.enter_context(path.open(mode)))


def _read(file: BinaryIO, recording: Recording, options: RecordingOptions) -> None:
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
        from edgewise_host.recordings.text import read_text

        pieces = itertools.chain([start], iter(functools.partial(file.read, _PIECE_BYTES), b""))
        return read_text(pieces, recording, options)

    from edgewise_host.recordings import binary, table

    read = {"npy": binary.npy_table, "parquet": binary.parquet_table, "edf": binary.edf_table}[kind]
    return table.read_table(read(_rewound(file, start, on_disk, recording), recording, options), recording, options)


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
