"""The function behind `edgewise compare`."""

import contextlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgewise_device.estimator.plan import READY_STEPS
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_host.compare.archived import Archived, Graphs
from edgewise_host.compare.learning import Learned, learn
from edgewise_host.compare.parts import Moment, Part
from edgewise_host.compare.result import Comparison
from edgewise_host.compare.snapshots import judge_graphs
from edgewise_host.compare.verdicts import judge
from edgewise_host.inference import take_reading_options
from edgewise_host.recordings import Recording, RecordingOptions, open_recording
from edgewise_host.recordings.options import period_text
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.samples import MAX_CHANNELS
from edgewise_shared.store.reader import is_store, open_store

SAME_RATE = 0.02  # Two periods that differ by less than this share are one.
_SETTINGS = ("false_link_rate", "max_lag", "forbid")
_NO_SAMPLES = (
    "an archive lacks raw samples for its period, so graphs were compared, and only large changes show. "
    "'edgewise pull --raw' fetches those that the device has"
)

type Ends = str | Sequence[Moment | None] | None


def compare(
    before: Any,
    after: Any = None,
    *,
    at: Moment | None = None,
    before_period: Ends = None,
    after_period: Ends = None,
    device: str | None = None,
    **options: Any,
) -> Comparison:
    """Find the links that appeared, vanished or changed between two sides.

    A side is what `infer` takes, or the path of an archive. Without `after`, both are parts of `before`: split `at` a
    time or a sample's number, or give each a period, as "FROM..TO" or a pair.

    >>> compare("monday.csv", "friday.csv").to_pandas()
    >>> compare("plant.db", at="2031-05-17 14:00").vanished

    `options` are the fields of `RecordingOptions`, and the settings `false_link_rate`, `max_lag` and `forbid`.
    """
    reading = take_reading_options(options)
    if unknown := options.keys() - _SETTINGS:
        raise SettingError(f"compare has no setting {min(unknown)!r}. It takes {', '.join(_SETTINGS)}.")
    settings = EstimatorSettings(memory=0).changed(**options)
    parts = _parts(after is None, at, before_period, after_period)
    with contextlib.ExitStack() as stack:
        sources = before, before if after is None else after
        if all(isinstance(source, str | os.PathLike) and str(source) == "-" for source in sources):
            raise SettingError("Standard input can be read for one side only. Save it as a file.")
        sides = [_open(source, part, device, reading, stack) for source, part in zip(sources, parts, strict=True)]
        if device is not None and not any(isinstance(side, Archived) for side in sides):
            raise SettingError("Neither side is an archive. Leave out --device.")
        channels, notes = _common_channels(sides, reading)
        recordings = [side.recording() if isinstance(side, Archived) else side for side in sides]
        if recordings[0] and recordings[1]:
            return _from_samples(sides, [recordings[0], recordings[1]], channels, settings, notes)
        return _from_graphs(sides, channels, settings)


def _parts(one_source: bool, at: Moment | None, before: Ends, after: Ends) -> tuple[Part, Part]:
    if at is not None:
        if before is not None or after is not None:
            raise SettingError("Give either --at, or --before and --after.")
        return Part.around(at)
    if one_source and (before is None or after is None):
        raise SettingError("Give two files or archives. To compare parts of one, give --at, or --before and --after.")
    return Part.between(before), Part.between(after)


def _open(
    source: Any, part: Part, device: str | None, reading: RecordingOptions, stack: contextlib.ExitStack
) -> Recording | Archived:
    if isinstance(source, str | os.PathLike) and is_store(Path(source)):
        return Archived(str(source), stack.enter_context(open_store(Path(source))).history(device), part)
    recording = stack.enter_context(open_recording(source, reading))
    part.narrow(recording)
    return recording


def _common_channels(sides: list[Recording | Archived], reading: RecordingOptions) -> tuple[tuple[str, ...], list[str]]:
    """And notes on the others. A channel on one side alone would explain links away there, and not on the other."""
    if all(isinstance(side, Archived) for side in sides) and reading != RecordingOptions():
        raise SettingError("Both sides are archives. Leave out the options for reading a file.")
    channels = tuple(name for name in sides[0].channels if name in sides[1].channels)
    if not 2 <= len(channels) <= MAX_CHANNELS:
        first, second = (", ".join(side.channels[:6]) for side in sides)
        raise EdgewiseError(
            f"The sides share {len(channels):,} channels by name, and need from 2 to {MAX_CHANNELS}. One begins with "
            f"{first}, and the other with {second}. Match them with --names, or choose with --pick."
        )
    lone = [[name for name in side.channels if name not in channels] for side in sides]
    return channels, [
        f"left out, since they are channels only {when}: {', '.join(names)}"
        for when, names in zip(("before", "after"), lone, strict=True)
        if names
    ]


def _from_samples(
    sides: list[Recording | Archived],
    recordings: list[Recording],
    channels: tuple[str, ...],
    settings: EstimatorSettings,
    notes: list[str],
) -> Comparison:
    _check_rates(*(recording.period_s for recording in recordings))
    before, after = (_learned(recording, channels, settings) for recording in recordings)
    used = [
        side.describe(f"{recording.samples:,} raw samples") if isinstance(side, Archived) else _describe(side)
        for side, recording in zip(sides, recordings, strict=True)
    ]
    return Comparison(before.graph, after.graph, tuple(judge(before, after)), (used[0], used[1]), notes=tuple(notes))


def _from_graphs(
    sides: list[Recording | Archived], channels: tuple[str, ...], settings: EstimatorSettings
) -> Comparison:
    found, used = [], []
    for side in sides:
        if isinstance(side, Archived):
            found.append(side.graphs())
            used.append(side.describe(f"{len(found[-1].graphs)} of the device's graphs, and their window sums"))
        else:
            learned = _learned(side, channels, settings)
            spreads = np.ma.masked_invalid(learned.steps[0][0]).std(axis=1).filled(0)
            found.append(Graphs([learned.graph], dict(zip(channels, spreads.tolist(), strict=True))))
            used.append(_describe(side))
    before, after = (side.graphs[-1] for side in found)
    _check_rates(before.period_s, after.period_s)
    return Comparison(before, after, tuple(judge_graphs(*found)), (used[0], used[1]), "snapshots", (_NO_SAMPLES,))


def _learned(recording: Recording, channels: tuple[str, ...], settings: EstimatorSettings) -> Learned:
    learned = learn(recording, channels, settings)
    if recording.samples <= READY_STEPS:
        raise recording.refusal(
            f"has {recording.samples:,} samples for one side, and each needs over {READY_STEPS}. Compare longer ones."
        )
    return learned


def _check_rates(before: float | None, after: float | None) -> None:
    if before and after and not math.isclose(before, after, rel_tol=SAME_RATE):
        raise EdgewiseError(
            f"One side has a sample every {period_text(before)}, and the other every {period_text(after)}. "
            f"Put files on one grid with --period '{period_text(max(before, after))}'."
        )


def _describe(recording: Recording) -> str:
    first, last = recording.clock.text(0), recording.clock.text(recording.samples - 1)
    return f"{recording.name}{f', {first} to {last}' * bool(first)}: {recording.samples:,} samples"
