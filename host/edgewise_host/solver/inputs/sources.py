"""Whatever a user may hand to the solver, as a timeline."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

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
    elif device is not None:
        raise SettingError("--device applies only to an archive. Leave it out, or choose columns with --pick.")
    else:
        yield sample_timeline(data, window, channels, recording, period)


def sample_timeline(
    data: Any,
    window: int | None,
    channels: Sequence[str] | None,
    recording: RecordingOptions | None,
    period: Period = ALWAYS,
) -> SampleTimeline:
    """From the path of a recording, a DataFrame or an array."""
    if isinstance(data, str | os.PathLike) or hasattr(data, "columns") or period != ALWAYS:
        timeline = _read(data, recording, period)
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


def _read(data: Any, options: RecordingOptions | None, period: Period) -> SampleTimeline:
    recording = open_recording(data, options, period)
    with recording, progress("Reading", recording.share_read and 1.0) as advance:

        def blocks() -> Iterator[tuple[Piece, Floats]]:
            for block in recording.blocks():
                count = len(block.samples)
                yield Piece(recording.samples - count, count, block.lost, block.gap and not block.lost), block.samples
                advance(recording.share_read() if recording.share_read else 0)

        timeline = SampleTimeline.gather(recording.channels, blocks())
    timeline.reading, timeline.recorded, timeline.period_s = recording.summary(), recording.clock, recording.period_s
    return timeline


def _from_array(data: Any) -> SampleTimeline:
    try:
        numbers = np.ma.asarray(data, order="K").astype(float, casting="same_kind", copy=False)
        samples = np.asarray(np.ma.filled(numbers, np.nan))
    except (TypeError, ValueError) as error:
        raise SettingError("The data are not all real numbers. Give an array, a DataFrame or a path.") from error
    if samples.ndim not in (2, 3) or 0 in samples.shape:
        raise SettingError(
            f"The data have the shape {samples.shape}. Give samples x channels, or samples x points x coordinates."
        )
    names = tuple(f"ch{n + 1}" for n in range(samples.shape[1]))
    coordinates, rows = math.prod(samples.shape[2:]), samples.reshape(len(samples), -1)
    rows = rows if rows.flags.forc else rows.copy()  # The kernels are compiled for each layout, so two are enough.
    return SampleTimeline(names, [Piece(0, len(samples))], coordinates, samples=rows)
