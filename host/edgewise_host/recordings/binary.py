"""NPY, Parquet and EDF, each as a table that is read a part at a time."""

import contextlib
import importlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgewise_device.sensors.clocks import CLOCK
from edgewise_device.sensors.names import column_names
from edgewise_host.recordings.cells import Kind, kind_of
from edgewise_host.recordings.dates import Timeline
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.scanner import read_dates
from edgewise_host.recordings.table import VALUES_AT_ONCE, Rows, Table, check_orientation, check_width
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import EdgewiseError

Columns = list[NDArray[Any]] | NDArray[Any]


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


def _table(names: Sequence[str], parts: Iterator[Columns], length: int, recording: Recording) -> Table:
    """The columns' types, and the first of any text, tell what each holds."""
    check_width(recording, len(names))
    done = 0
    recording.share_read = lambda: done / max(length, 1)
    with _parsing(recording):
        first = list(itertools.islice(parts, 1))
    unusable = {index: why for part in first for index, column in enumerate(part) if (why := _unusable(column))}
    timelines = {index: Timeline() for index, why in unusable.items() if why == CLOCK}

    def rows() -> Iterator[Rows]:
        nonlocal done
        with _parsing(recording):
            for part in itertools.chain(first, parts):
                if isinstance(part, np.ndarray):
                    values = np.array(part.T, float, order="C")
                else:
                    values = np.full((len(part[0]), len(part)), np.nan)
                    for index, column in enumerate(part):
                        if index in timelines:
                            values[:, index] = _seconds(column, timelines[index])
                        elif index not in unusable:
                            values[:, index] = column
                done += len(values)
                yield Rows(values)

    return Table(column_names(names, len(names)), rows(), unusable)


def _unusable(column: NDArray[Any]) -> str | None:
    if column.dtype.kind in "biuf" and column.ndim == 1:
        return None
    dated = column.dtype.kind in "mM" or (column.dtype.kind in "OU" and kind_of(str(column[0])) is Kind.DATE)
    return CLOCK if dated and column.ndim == 1 else "not numbers"


def _seconds(column: NDArray[Any], timeline: Timeline) -> Floats:
    if column.dtype.kind not in "mM":
        return timeline.seconds(read_dates(column))
    return np.asarray((column - np.datetime64(0, "s") if column.dtype.kind == "M" else column) / np.timedelta64(1, "s"))


def npy_table(file: BinaryIO, recording: Recording, options: RecordingOptions) -> Table:
    recording.form = "NPY"

    def mapped() -> Any:  # Anew for each part, so that the pages that have been read are let go.
        array = np.load(file.name, mmap_mode="r", allow_pickle=False)
        return array.T if options.channels_in == "rows" else array

    with _parsing(recording):
        array = mapped()
    shape, fields = array.shape, array.dtype.names
    if len(shape) != (1 if fields else 2) or (not fields and array.dtype.kind not in "biuf") or 0 in shape:
        raise recording.refusal(f"holds {array.dtype} values in the shape {shape}. Save numbers as samples x channels.")
    names = fields or [""] * shape[1]
    check_orientation(recording, names, shape[0], options)
    step = max(VALUES_AT_ONCE // len(names), 1)
    slices = (mapped()[start : start + step] for start in range(0, shape[0], step))
    return _table(
        names, ([part[name] for name in fields] if fields else part.T for part in slices), shape[0], recording
    )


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
        return column.to_numpy(zero_copy_only=False)

    batches = reader.iter_batches(max(VALUES_AT_ONCE // max(len(names), 1), 1), use_threads=False)
    parts = ([array(column) for column in batch.columns] for batch in batches if len(batch))
    table = _table(names, parts, reader.metadata.num_rows, recording)
    table.unusable = {index: "the index" for index, name in enumerate(names) if name in indices} | table.unusable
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

    def parts() -> Iterator[Columns]:
        step = max(4 * VALUES_AT_ONCE // sum(counts), 1)
        for start, stop in itertools.pairwise([*range(0, records, step), records]):
            signals = edf.signals if recording.form.startswith("BDF") else opened().signals
            values = np.full((len(names), (stop - start) * count), np.nan)
            for index in set(range(len(names))) - set(unusable):
                samples = signals[index].get_data_slice(start * seconds, stop * seconds)
                values[index] = samples.reshape(values.shape[1], -1).mean(axis=1)
            yield values

    table = _table(names, parts(), records * count, recording)
    table.unusable = unusable
    return table
