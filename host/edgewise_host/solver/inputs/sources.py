"""Whatever a user may hand to the solver, as a timeline."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgewise_device.sensors.clocks import find_clocks
from edgewise_host.output import progress
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings import RecordingOptions, open_recording
from edgewise_host.solver.inputs.archive import history_timeline
from edgewise_host.solver.inputs.samples import SampleTimeline
from edgewise_host.solver.inputs.timeline import Piece, Timeline
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import SettingError
from edgewise_shared.store.reader import is_store, open_store


@contextlib.contextmanager
def open_timeline(
    data: Any,
    window: int | None,
    channels: Sequence[str] | None = None,
    recording: RecordingOptions | None = None,
    device: str | None = None,
    period: Period = ALWAYS,
) -> Iterator[Timeline]:
    if isinstance(data, str | os.PathLike) and is_store(Path(data)):
        if channels is not None or recording not in (None, RecordingOptions()):
            raise SettingError(f"{data} is an archive, so options for a file's columns do not apply. Leave them out.")
        with open_store(Path(data)) as store:
            yield history_timeline(store.history(device), period, window)
    elif device is not None or period != ALWAYS:
        raise SettingError("--device, --since and --until apply only to an archive. Leave them out.")
    else:
        yield sample_timeline(data, window, channels, recording)


def sample_timeline(
    data: Any, window: int | None, channels: Sequence[str] | None, recording: RecordingOptions | None
) -> SampleTimeline:
    """From the path of a recording, a DataFrame or an array."""
    if isinstance(data, str | os.PathLike):
        timeline = _read(os.fspath(data), recording)
    elif hasattr(data, "select_dtypes"):
        timeline = _from_frame(data)
    else:
        timeline = _from_array(data)
        rows, columns = timeline.samples.shape
        if columns > rows and timeline.coordinates == 1 and channels is None and (window or math.inf) > rows:
            raise SettingError(
                f"The array has more columns ({columns:,}) than rows ({rows:,}). If its rows are channels, "
                "transpose it; if not, give `channels`, or a `window` that fits in its rows."
            )
    if channels is not None:
        if len(channels) != len(timeline.channels):
            raise SettingError(f"There are {len(timeline.channels)} channels but {len(channels)} names. Give one each.")
        timeline.channels = tuple(map(str, channels))
    if len(set(timeline.channels)) < len(timeline.channels):
        raise SettingError("Two channels have the same name. Rename one.")
    return timeline


def as_points(timeline: SampleTimeline, coordinates: int) -> SampleTimeline:
    """Take each `coordinates` consecutive channels for one point, named as its first."""
    if coordinates < 1 or len(timeline.channels) % coordinates:
        raise SettingError(
            f"{len(timeline.channels)} channels do not make points of {coordinates} coordinates. "
            "Leave the other columns out with --drop."
        )
    channels = timeline.channels[::coordinates]
    return dataclasses.replace(timeline, channels=channels, coordinates=timeline.coordinates * coordinates)


def _read(path: str, options: RecordingOptions | None) -> SampleTimeline:
    with open_recording(path, options) as recording, progress("Reading", recording.share_read and 1.0) as advance:

        def blocks() -> Iterator[tuple[Piece, Floats]]:
            for block in recording.blocks():
                count = len(block.samples)
                yield Piece(recording.samples - count, count, block.lost, block.gap and not block.lost), block.samples
                advance(recording.share_read() if recording.share_read else 0)

        timeline = SampleTimeline.gather(recording.channels, blocks())
    timeline.reading = recording.summary()
    return timeline


def _from_array(data: Any) -> SampleTimeline:
    try:
        numbers = np.ma.asarray(data).astype(float, casting="same_kind", copy=False)
        samples = np.ascontiguousarray(np.ma.filled(numbers, np.nan))
    except (TypeError, ValueError) as error:
        raise SettingError("The data are not all real numbers. Give an array, a DataFrame or a path.") from error
    if samples.ndim not in (2, 3) or 0 in samples.shape:
        raise SettingError(
            f"The data have the shape {samples.shape}. Give samples x channels, or samples x points x coordinates."
        )
    names = tuple(f"ch{n + 1}" for n in range(samples.shape[1]))
    coordinates = math.prod(samples.shape[2:])
    return SampleTimeline(names, [Piece(0, len(samples))], coordinates, samples=samples.reshape(len(samples), -1))


def _from_frame(frame: Any) -> SampleTimeline:
    """Dates, in the index or a column, show the outages. Clocks, counters and text are not channels."""
    numbers = frame.select_dtypes(["number", "bool"], exclude="timedelta")
    names, samples = list(map(str, numbers.columns)), numbers.to_numpy(float, na_value=np.nan)
    clocks = find_clocks(names, samples)
    timeline = _from_array(np.delete(samples, list(clocks), 1))
    timeline.channels = tuple(name for column, name in enumerate(names) if column not in clocks)
    timeline.notes += [f"{name} is not a channel" for name in map(str, frame.columns) if name not in timeline.channels]
    dated = [times for times in (frame.index, *(cells for _, cells in frame.items())) if times.dtype.kind in "mM"]
    if dated and len(frame) > 1:
        steps = np.diff(dated[0].to_numpy(f"{dated[0].dtype.kind}8[ns]")) / np.timedelta64(1, "s")
        usual = np.median(steps[steps > 0]) if (steps > 0).any() else math.inf
        starts = np.flatnonzero(np.abs(steps) > 2 * usual) + 1
        outages = [0.0, *(np.abs(steps[starts - 1]) / usual - 1)]
        timeline.pieces = list(map(Piece, [0, *starts], np.diff([0, *starts, len(frame)]), outages, strict=False))
    return timeline
