"""NPY, Parquet, EDF and data in memory, each as a table that is read a part at a time."""

import contextlib
import importlib
import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from edgewise_device.readings.clocks import CLOCK, COUNTER
from edgewise_device.readings.names import column_names
from edgewise_host.recordings.columnar import Column, Part, columnar_table
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.rows import VALUES_AT_ONCE, Table, check_width
from edgewise_host.recordings.table import check_orientation
from edgewise_shared.errors import EdgewiseError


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


def _table(
    names: Sequence[str],
    parts: Iterator[Sequence[Column]],
    length: int,
    recording: Recording,
    options: RecordingOptions,
) -> Table:
    check_width(recording, len(names))
    distinct, done = column_names(names, len(names)), 0
    recording.share_read = lambda: done / max(length, 1)

    def named() -> Iterator[Part]:
        nonlocal done
        with _parsing(recording):
            for part in parts:
                done += len(part[0])
                yield dict(zip(distinct, part, strict=True)), False, 0

    return columnar_table(named(), recording, options)


def _slices(length: int, width: int) -> Iterator[slice]:
    step = max(VALUES_AT_ONCE // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, length, step))


def npy_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    recording.form = "NPY"  # It is mapped anew for each part, so that the pages that have been read are let go.
    return _array_table(lambda: np.load(file.name, mmap_mode="r", allow_pickle=False), recording, options)


def memory_table(data: Any, recording: Recording, options: RecordingOptions) -> Table:
    """From a DataFrame of pandas or Polars, columns by name, or an array."""
    if hasattr(data, "to_frame") and not hasattr(
        data, "columns"
    ):  # A Series, which may be stacked by a level of its index.
        data = data.to_frame("value" if data.name is None else data.name)
    if not hasattr(data, "columns") and not hasattr(data, "keys"):
        recording.form = "an array"
        with _parsing(recording):
            array = np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
        return _array_table(lambda: array, recording, options)
    recording.form = "a table"
    pairs = list(data.items()) if hasattr(data, "items") else [(name, data[name]) for name in data.columns]
    index = getattr(data, "index", None)
    levels = (
        [] if index is None or hasattr(index, "step") else [index.get_level_values(n) for n in range(index.nlevels)]
    )
    pairs[:0] = [("index" if level.name is None else level.name, level) for level in levels]
    with _parsing(recording):
        columns = [_plain(column) for _, column in pairs]
    if not all(map(np.ndim, columns)) or len(set(map(len, columns))) != 1:
        raise recording.refusal("has no columns, or columns of different lengths. Give each a value for every row.")
    parts = ([column[rows] for column in columns] for rows in _slices(len(columns[0]), len(columns)))
    names = [".".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name, _ in pairs]
    table = _table(names, parts, len(columns[0]), recording, options)
    if levels and levels[0].name is None and columns[0].dtype.kind in "iu":
        table.unusable[0] = COUNTER
    return table


def _plain(column: Any) -> Any:
    """A column as an array, with its zone if it has one."""
    dates = getattr(column, "dt", column)
    if getattr(dates, "tz", None) is not None:
        return _zoned(np.asarray(dates.tz_convert(None)), np.asarray(dates.tz_localize(None)))
    return np.asarray(column)


def _zoned(utc: Any, wall: Any) -> Any:
    return np.column_stack([utc, np.datetime64(0, "s") + (wall - utc)])


def _array_table(array: Callable[[], Any], recording: Recording, options: RecordingOptions) -> Table:
    def turned() -> Any:
        return array().T if options.channels_in == "rows" else array()

    with _parsing(recording):
        shape, dtype = turned().shape, turned().dtype
    if len(shape) != (1 if dtype.names else 2) or (not dtype.names and dtype.kind not in "biuf") or 0 in shape:
        raise recording.refusal(f"holds {dtype} values in the shape {shape}. Give numbers as samples x channels.")
    names = dtype.names or [""] * shape[1]
    check_orientation(recording, names, shape[0], options)
    parts = (turned()[rows] for rows in _slices(shape[0], len(names)))
    columns = ([part[name] for name in names] if dtype.names else part.T for part in parts)
    return _table(names, columns, shape[0], recording, options)


def parquet_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    recording.form = "Parquet"
    arrow, parquet = (_extra(module, "parquet", recording) for module in ("pyarrow", "pyarrow.parquet"))
    with _parsing(recording):
        reader = parquet.ParquetFile(file.name, buffer_size=1 << 16, pre_buffer=False)
        recording.resources.callback(reader.close)
        names = reader.schema_arrow.names
        indices = (reader.schema_arrow.pandas_metadata or {}).get("index_columns", [])

    def array(column: Any) -> Any:
        if arrow.types.is_boolean(column.type) or arrow.types.is_decimal(column.type):
            column = column.cast(arrow.float64())
        if getattr(column.type, "tz", None):
            wall = importlib.import_module("pyarrow.compute").local_timestamp(column)
            return _zoned(column.to_numpy(zero_copy_only=False), wall.to_numpy(zero_copy_only=False))
        return column.to_numpy(zero_copy_only=False)

    batches = reader.iter_batches(max(VALUES_AT_ONCE // max(len(names), 1), 1), use_threads=False)
    parts = ([array(column) for column in batch.columns] for batch in batches if len(batch))
    table = _table(names, parts, reader.metadata.num_rows, recording, options)
    table.unusable = {
        index: "the index" for index, name in enumerate(names) if name in indices and name.startswith("__")
    } | table.unusable
    return table


def edf_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    """Signals may have different rates. Unless told, the fastest that two share is read; picked signals are averaged
    down to the slowest of them.
    """
    recording.form = "EDF" if file.read(1) == b"0" else "BDF"
    read = getattr(_extra("edfio", "edf", recording), f"read_{recording.form.lower()}")

    def opened() -> Any:  # Anew for each part, as for NPY.
        with warnings.catch_warnings(record=True) as complaints:
            warnings.simplefilter("always")
            edf = read(file.name)
        if complaints:
            recording.notes["edf"] = " ".join(str(complaints[0].message).split())
        return edf

    with _parsing(recording):
        edf = opened()
        names = options.named(column_names([signal.label for signal in edf.signals], len(edf.signals)))
        counts = [signal.samples_per_data_record for signal in edf.signals]
        seconds, records = edf.data_record_duration, edf.num_data_records
        onsets = np.arange(records) * seconds
        if edf.reserved.endswith("+D"):  # Each record has its own time. edfio has no public way to them.
            marks = edf._timekeeping_signal.digital.reshape(records, -1)
            onsets = np.array([float(mark.tobytes().partition(b"\x14")[0]) for mark in marks])
        start = 0.0
        with contextlib.suppress(ValueError):  # The date may have been taken out, for privacy.
            start = (edf.startdatetime - datetime(1970, 1, 1)).total_seconds()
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

    tick = seconds / count

    def parts() -> Iterator[Sequence[Column]]:
        step = max(4 * VALUES_AT_ONCE // sum(counts), 1)
        for first, stop in itertools.pairwise([*range(0, records, step), records]):
            signals = edf.signals if recording.form.startswith("BDF") else opened().signals
            values = np.full((len(names), (stop - first) * count), np.nan)
            for index in set(range(len(names))) - set(unusable):
                samples = signals[index].get_data_slice(first * seconds, stop * seconds)
                values[index] = samples.reshape(values.shape[1], -1).mean(axis=1)
            yield [
                *values,
                start + ((np.round((onsets[first:stop, None] - onsets[0]) / tick) + np.arange(count)) * tick).ravel(),
            ]

    table = _table([*names, "time"], parts(), records * count, recording, options)
    table.names, table.unusable = (*names, ""), unusable | {len(names): CLOCK}
    return table
