"""From raw values to feature streams, one sample at a time and looking only backwards.

Every channel passes through the same linear filter, which takes out its slow level and the cycles that channels
share, so linear links survive exactly while drift and hum do not pose as links. What is left is standardised by a
running scale, so that a small dictionary keeps covering the signal wherever its range goes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.history import (
    ABSENT,
    ATOMS,
    BRIDGED,
    KERNEL,
    LEVEL,
    LINEAR,
    PRESENCE,
    PRESENT,
    RECENT,
    SCALE,
    SLOPE,
    SOFT,
    STREAMS,
    VALUE,
    History,
)
from edgewise_device.estimator.kernel import admit, derivative_feature, gaussian
from edgewise_shared.arrays import Flags, Floats, Singles

WIDTH = 0.9
COHERENCE = 0.4
MAX_CYCLES = 8

LEVEL_SAMPLES = 256
TREND_SAMPLES = 1024
SCALE_SAMPLES = 512
PLAY = (0.5, 1.25)
"""How far level (in scales) and scale (as a factor) may move before the nonlinear features follow. In a steady system
they thus rest, and do not blur a curve."""
CYCLE_SAMPLES = 128
RECENT_SAMPLES = 48
SLOW_SHARE = 0.04  # Four times what white noise leaves in its recent mean.
SPIKE = 5.0  # Scales from the level at which a lone value is clipped.
JUMP = 50.0  # Scales from the last good value at which a value is not believed ...
JUMP_SAMPLES = 32  # ... until it has lasted this long, when it becomes the sensor's new zero.
DITHER = 0.01  # Added noise, in scales. Without any, a noiseless channel's own past explains it fully.
PATIENCE = 50  # The fewest samples after which a channel counts as stuck or absent.

TRACKER = np.dtype(
    [
        (name, np.float64)
        for name in (
            "zero",  # raw value = zero + unit * value
            "unit",  # 0 while the channel is left out
            "last_raw",
            "last_value",
            "level",
            "trend",
            "centre",  # u = (value - centre) / scale
            "scale",
            "linear",
            "recent",
            "recent_power",
            "variance",
            "power",  # the mean square of LINEAR over the estimator's memory
            "count",
            "repeats",
            "longest_repeat",
            "disbelieved",
            "missing",  # samples since the last usable one
            "missing_share",
            "atoms",
        )
    ]
)


class Conditioner(NamedTuple):
    trackers: NDArray[np.void]
    atoms: Floats
    """Each channel's dictionary. The first atom is the channel's level."""
    frequencies: Floats
    """Of the shared cycles, in radians a sample; 0 marks a free place."""
    phasors: NDArray[np.complex128]


def allocate_conditioner(channels: int) -> Conditioner:
    return Conditioner(
        trackers=np.zeros(channels, TRACKER),
        atoms=np.zeros((channels, ATOMS, 1)),
        frequencies=np.zeros(MAX_CYCLES),
        phasors=np.zeros((channels, MAX_CYCLES), np.complex128),
    )


def slow_channels(conditioner: Conditioner) -> Flags:
    """The channels with much slow movement, which could stand in for the time of day or for a drift."""
    slow: Flags = conditioner.trackers["recent_power"] > SLOW_SHARE * conditioner.trackers["variance"]
    return slow


@kernel
def condition(
    history: History,
    conditioner: Conditioner,
    first: int,
    last: int,
    begin: int,
    end: int,
    origin: int,
    forgetting: float,
) -> None:
    """Fill positions `begin:end` of the streams of channels `first:last`. Position 0 holds sample `origin`."""
    streams = history.streams
    cycles = 0
    turns = np.empty(MAX_CYCLES, np.complex128)
    while cycles < MAX_CYCLES and conditioner.frequencies[cycles] > 0:
        turns[cycles] = complex(math.cos(conditioner.frequencies[cycles]), math.sin(conditioner.frequencies[cycles]))
        cycles += 1
    point = np.empty(1)
    for channel in range(first, last):
        tracker, atoms, phasors = (
            conditioner.trackers[channel],
            conditioner.atoms[channel],
            conditioner.phasors[channel],
        )
        row = channel * STREAMS
        for at in range(begin, end):
            scale = tracker["scale"] + 1e-9
            value = _believed(tracker, history.raw[channel, at], scale)
            innovation, level = 0.0, tracker["level"]
            if math.isnan(value):
                tracker["missing"] += 1
                presence = BRIDGED if tracker["missing"] < PATIENCE and tracker["unit"] > 0 else ABSENT
                linear = tracker["linear"] if presence == BRIDGED else 0.0
            else:
                tracker["missing"] = 0
                presence = PRESENT
                innovation = value - tracker["level"]
                for cycle in range(cycles):
                    innovation -= phasors[cycle].real
                # A lone spike is clipped, while a lasting move is followed within a few samples.
                limit = max(SPIKE * max(scale, 0.7), 2 * abs(tracker["linear"]))
                innovation = min(max(innovation, -limit), limit)
                tracker["level"] += innovation / LEVEL_SAMPLES + tracker["trend"]
                tracker["trend"] += innovation / (LEVEL_SAMPLES * TREND_SAMPLES)
                play = PLAY[0] * scale
                tracker["centre"] = min(max(tracker["centre"], tracker["level"] - play), tracker["level"] + play)
                if tracker["repeats"] == 0:
                    centred = innovation + tracker["level"] - tracker["centre"]
                    tracker["variance"] += (centred**2 - tracker["variance"]) / SCALE_SAMPLES
                    deviation = math.sqrt(tracker["variance"])
                    tracker["scale"] = min(max(tracker["scale"], deviation / PLAY[1]), deviation * PLAY[1])
                tracker["count"] += 1
                tracker["power"] += (innovation**2 - tracker["power"]) * max(forgetting, 1 / tracker["count"])
                linear = tracker["linear"] = innovation
                linear += DITHER * scale * _noise(origin + at, channel)
            for cycle in range(cycles):
                phasors[cycle] = (phasors[cycle] + 2 * innovation / CYCLE_SAMPLES) * turns[cycle]
            tracker["missing_share"] += ((presence != PRESENT) - tracker["missing_share"]) / SCALE_SAMPLES
            tracker["recent"] += (linear - tracker["recent"]) / RECENT_SAMPLES
            tracker["recent_power"] += (tracker["recent"] ** 2 - tracker["recent_power"]) / SCALE_SAMPLES

            point[0] = (linear + level - tracker["centre"]) / scale * (presence != ABSENT)
            if tracker["atoms"] < ATOMS and abs(point[0]) < 2 * WIDTH:
                tracker["atoms"] = admit(atoms, int(tracker["atoms"]), point, WIDTH, COHERENCE)
            write_features(streams, row, at, point[0], atoms, int(tracker["atoms"]))
            streams[row + VALUE, at] = linear + level
            streams[row + LINEAR, at] = linear
            streams[row + SLOPE, at] = linear - streams[row + LINEAR, at - 1]
            streams[row + LEVEL, at] = tracker["level"]
            streams[row + RECENT, at] = tracker["recent"]
            streams[row + SCALE, at] = scale
            streams[row + PRESENCE, at] = presence


@kernel
def write_features(streams: Singles, row: int, at: int, standard: float, atoms: Floats, count: int) -> None:
    """The nonlinear features of one standardised value."""
    streams[row + SOFT, at] = standard / math.sqrt(1 + standard * standard / 4)
    for atom in range(ATOMS):
        offset = (standard - atoms[atom, 0]) / WIDTH
        value = gaussian(offset * offset) if atom < count and abs(offset) < 6 else 0.0
        streams[row + KERNEL + 2 * atom, at] = value
        streams[row + KERNEL + 2 * atom + 1, at] = derivative_feature(value, offset, WIDTH)


@kernel
def is_stuck(tracker: np.void) -> bool:
    """Judged against the channel's own habits, so that a switch may rest for long."""
    return bool(tracker["repeats"] > max(PATIENCE, 4 * tracker["longest_repeat"]))


@kernel
def _believed(tracker: np.void, raw: float, scale: float) -> float:
    """The value in the channel's unit, or NaN if it is missing, stuck or absurd."""
    if tracker["unit"] == 0 or not math.isfinite(raw):
        return math.nan
    if raw == tracker["last_raw"]:
        tracker["repeats"] += 1
    else:
        tracker["longest_repeat"] = max(tracker["repeats"], tracker["longest_repeat"] * (1 - 1 / 8192))
        tracker["repeats"] = 0
    tracker["last_raw"] = raw
    if is_stuck(tracker):
        return math.nan
    value = (raw - tracker["zero"]) / tracker["unit"]
    if not abs(value - tracker["last_value"]) < JUMP * max(scale, 1.0):
        tracker["disbelieved"] += 1
        if tracker["disbelieved"] >= JUMP_SAMPLES:
            tracker["zero"] = raw - tracker["last_value"] * tracker["unit"]
            tracker["disbelieved"] = 0
        return math.nan
    tracker["disbelieved"] = 0
    tracker["last_value"] = value
    return float(value)


@kernel
def _noise(sample: int, channel: int) -> float:
    """Uniform with variance 1, and a function of its arguments alone, so that a run can be repeated."""
    bits = np.uint64(sample * 1024 + channel)
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
    return (float(np.int64(bits >> np.uint64(11))) / 2.0**53 - 0.5) * math.sqrt(12)
