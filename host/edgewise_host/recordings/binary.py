"""NPY, Parquet and EDF, each as a table that is read a part at a time."""

import contextlib
import importlib
import itertools
import os
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from edgewise_device.sensors.clocks import CLOCK
from edgewise_device.sensors.names import column_names
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.table import VALUES_AT_ONCE, Rows, Table, check_width
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import EdgewiseError

_NOT_NUMBERS = "not real numbers"


@contextlib.contextmanager
def _parsing(recording: Recording) -> Iterator[None]:
    """Damaged bytes make other people's readers fail in any way."""
    try:
        yield
    except EdgewiseError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200].rstrip(".")
        raise recording.refusal(f"is damaged or cut short ({recording.form}: {cause}). Save it again.") from error


def _extra(module: str, extra: str, recording: Recording) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise recording.refusal(f"needs the '{extra}' extra to be read. Run: pip install {package}") from error


def _tracked(parts: Iterator[Floats], total: int, recording: Recording) -> Iterator[Rows]:
    done = 0
    recording.share_read = lambda: done / max(total, 1)

    def rows() -> Iterator[Rows]:
        nonlocal done
        with _parsing(recording):
            for values in parts:
                done += len(values)
                yield Rows(values)

    return rows()


def _numbers(column: Any) -> Floats:
    if column.dtype.kind in "mM":
        column = (column - np.datetime64(0, "s") if column.dtype.kind == "M" else column) / np.timedelta64(1, "s")
    return np.asarray(column, float)


def _unusable(kinds: list[str]) -> dict[int, str]:
    """From the columns' NumPy kind codes."""
    return {n: CLOCK if kind in "mM" else _NOT_NUMBERS for n, kind in enumerate(kinds) if kind not in "biuf"}


def npy_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    recording.form = "NPY"

    def mapped() -> Any:  # Anew for each part, so that the pages that have been read are let go.
        return np.load(file.name, mmap_mode="r", allow_pickle=False)

    with _parsing(recording):
        array = mapped()
    shape, fields = array.shape, array.dtype.names
    if len(shape) != (1 if fields else 2) or (not fields and array.dtype.kind not in "biuf") or 0 in shape:
        raise recording.refusal(f"holds {array.dtype} values in the shape {shape}. Save numbers as samples x channels.")
    if not fields and shape[1] > shape[0]:
        raise recording.refusal(f"has more columns than rows, {shape}. Save it as samples x channels, with array.T.")
    width = len(fields) if fields else shape[1]
    check_width(recording, width)
    unusable = _unusable([array.dtype[name].kind for name in fields or ()])

    def parts() -> Iterator[Floats]:
        step = VALUES_AT_ONCE // width
        for start in range(0, shape[0], step):
            part = mapped()[start : start + step]
            if fields:
                yield _stacked(
                    [None if unusable.get(n) == _NOT_NUMBERS else part[name] for n, name in enumerate(fields)],
                    len(part),
                )
            else:
                yield np.array(part, float, order="C")

    return Table(column_names(fields or [], width), _tracked(parts(), shape[0], recording), unusable)


def _stacked(columns: list[Any], length: int) -> Floats:
    values = np.empty((length, len(columns)))
    for index, column in enumerate(columns):
        values[:, index] = np.nan if column is None else _numbers(column)
    return values


def parquet_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    recording.form = "Parquet"
    arrow, parquet = (_extra(module, "parquet", recording) for module in ("pyarrow", "pyarrow.parquet"))
    with _parsing(recording):
        reader = parquet.ParquetFile(file.name, buffer_size=1 << 16, pre_buffer=False)
        recording.resources.callback(reader.close)
        schema = reader.schema_arrow
        indices = (schema.pandas_metadata or {}).get("index_columns", [])
    check_width(recording, len(schema))
    is_a = arrow.types
    numeric = (is_a.is_integer, is_a.is_floating, is_a.is_boolean, is_a.is_decimal)
    timely = (is_a.is_timestamp, is_a.is_date, is_a.is_duration)
    unusable = _unusable(
        [
            "f" if any(test(t) for test in numeric) else "M" if any(test(t) for test in timely) else "O"
            for t in schema.types
        ]
    )
    unusable |= {n: CLOCK for n, name in enumerate(schema.names) if name in indices and n not in unusable}

    def column(batch: Any, index: int) -> Any:
        if unusable.get(index) == _NOT_NUMBERS:
            return None
        values = batch.column(index)
        values = values if is_a.is_temporal(values.type) else values.cast(arrow.float64(), safe=False)
        return values.to_numpy(zero_copy_only=False)

    batches = reader.iter_batches(VALUES_AT_ONCE // max(len(schema), 1), use_threads=False)
    parts = (_stacked([column(batch, n) for n in range(len(schema))], len(batch)) for batch in batches)
    names = column_names(schema.names, len(schema))
    return Table(names, _tracked(parts, reader.metadata.num_rows, recording), unusable)


def edf_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    """Signals may have different rates. Unless told, the fastest that two share is read; picked signals are averaged
    down to the slowest of them.
    """
    recording.form = "EDF" if file.read(1) == b"0" else "BDF"
    read = getattr(_extra("edfio", "edf", recording), f"read_{recording.form.lower()}")

    def opened() -> Any:  # Anew for each part, as for NPY.
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            edf = read(os.fspath(file.name))
        if complaints:
            recording.notes["edf"] = " ".join(str(complaints[0].message).split())
        return edf

    with _parsing(recording):
        edf = opened()
        names = column_names([signal.label for signal in edf.signals], len(edf.signals))
        counts = [signal.samples_per_data_record for signal in edf.signals]
        seconds, records = edf.data_record_duration, edf.num_data_records
        if edf.reserved.endswith("+D") and not edf.is_continuous:
            raise recording.refusal(
                "was recorded with interruptions (EDF+D). Export each stretch as a file of its own."
            )
    if not counts or not seconds or not records:
        raise recording.refusal("holds no signals. Choose the file with the signals, not the one with annotations.")
    picked = [count for name, count in zip(names, counts, strict=True) if name in options.pick]
    kept = [count for name, count in zip(names, counts, strict=True) if name not in options.drop]
    count = min(picked) if picked else max(kept or counts, key=lambda count: (kept.count(count) > 1, count))
    if any(other % count for other in picked):
        raise recording.refusal("has the picked signals at rates that are no multiples of the slowest. Pick others.")
    unusable = {
        index: f"sampled at {other / seconds:g} Hz; --pick can add it"
        for index, (name, other) in enumerate(zip(names, counts, strict=True))
        if other != count and name not in options.pick
    }
    recording.form += f", {count / seconds:g} Hz"
    if len(set(picked)) > 1:
        recording.notes["rates"] = f"faster signals were averaged down to {count / seconds:g} Hz"

    def parts() -> Iterator[Floats]:
        step = max(4 * VALUES_AT_ONCE // sum(counts), 1)
        for start, stop in itertools.pairwise([*range(0, records, step), records]):
            signals = edf.signals if recording.form.startswith("BDF") else opened().signals
            length = (stop - start) * count
            yield _stacked(
                [
                    None
                    if n in unusable
                    else signal.get_data_slice(start * seconds, stop * seconds).reshape(length, -1).mean(1)
                    for n, signal in enumerate(signals)
                ],
                length,
            )

    return Table(names, _tracked(parts(), records * count, recording), unusable)
