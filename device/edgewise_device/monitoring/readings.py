"""Raw readings, before any model: spikes are taken out, and sensors that are missing or stuck are found."""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.monitoring.signs import MISSING, RECOVERED, STUCK, WOKE, tell
from edgewise_shared.arrays import Floats, Ints

LARGEST = 1e140  # Larger values count as missing, since sums of their squares could overflow.
LOOKAHEAD = 2  # A leap that is over within this many samples is a spike.
LEAP = 8  # In the channel's usual moves.
MISSING_AFTER = 50
SHORTEST_STUCK = 6
UNLIKELY = 13  # A rest is never news before its chance has fallen to exp(-13).
UNUSUAL = 4  # An absence or a rest is news at this many times the channel's usual one.
LIVELY = 20  # A channel that usually rests for more samples than this is a switch or a setting, and is never stuck.
KNOWN = 100  # Moves after which a channel's rests are known.
DORMANT = 2000  # The shortest rest whose end is news.

SENSOR = np.dtype(
    [(name, np.float64) for name in ("value", "low", "high", "move", "rest", "spacing", "grain")]
    + [(name, np.int64) for name in ("seen_at", "back_at", "moves", "still", "longest")]
    + [("latest", np.float64, 2)]
    + [(name, np.bool_) for name in ("met", "missing", "stuck", "at_limit")],
    align=True,
)
"""`move` and `rest` are the mean size of a change and the mean count of readings between two, `spacing` the mean
count of samples between readings. `grain` is the error that says nothing, because the channel only moves in such steps.
"""


@kernel
def clean(
    sensors: NDArray[np.void],
    rows: Floats,
    wanted: int,
    start: int,
    known: Ints,
    values: Floats,
    grains: Floats,
    signs: Floats,
) -> int:
    """Fill `values` and `grains`, by channel, from up to `wanted` rows that follow sample `start`; returns how many.

    A row with a leap waits until the rows after it show whether it was a spike. So `known[1 + row]` gets the sample
    count at which that row could be judged, given the same for the row before in `known[0]`.
    """
    for row in range(wanted):
        leaps = False
        for channel in range(len(sensors)):
            leaps |= abs(rows[row, channel] - sensors[channel]["value"]) > LEAP * sensors[channel]["move"]
        if leaps and row + LOOKAHEAD >= len(rows):
            return row
        sample = start + row + 1
        known[row + 1] = now = max(known[row], sample + LOOKAHEAD * leaps)
        for channel in range(len(sensors)):
            sensor, value = sensors[channel], rows[row, channel]
            usable, move = abs(value) < LARGEST, abs(value - sensor["value"])
            if leaps and move > LEAP * sensor["move"] and sensor["met"]:
                for ahead in range(row + 1, row + 1 + LOOKAHEAD):
                    usable &= not abs(rows[ahead, channel] - sensor["value"]) < move / 2
            before = sensor["value"]
            kind, since = _read(sensor, sample, value) if usable else _miss(sensor, sample)
            if kind >= 0:
                tell(signs, now, channel, kind, since, before, sensor["value"])
            values[channel, row] = value if usable and not sensor["stuck"] else np.nan
            sensor["latest"][0], sensor["latest"][1] = sensor["latest"][1], values[channel, row]
            grains[channel, row] = sensor["grain"]
    return wanted


@kernel
def _miss(sensor: np.void, sample: int) -> tuple[int, int]:
    if sensor["missing"] or sample - sensor["seen_at"] < max(MISSING_AFTER, UNUSUAL * sensor["spacing"]):
        return -1, 0
    sensor["missing"], sensor["stuck"] = True, False
    return MISSING, sensor["seen_at"]


@kernel
def _read(sensor: np.void, sample: int, value: float) -> tuple[int, int]:
    kind, since, away = -1, sample - 1, sample - sensor["seen_at"]
    if not sensor["met"]:
        sensor["value"] = sensor["low"] = sensor["high"] = value
        sensor["spacing"], sensor["met"] = 1, True
    if sensor["missing"]:
        if sensor["back_at"] == sensor["seen_at"] > 0:  # A lone reading between two absences: the sensor is just slow.
            sensor["spacing"] = away
        kind, sensor["missing"], sensor["back_at"] = RECOVERED, False, sample
    else:
        sensor["spacing"] += (away - sensor["spacing"]) / 64
    sensor["seen_at"] = sample
    sensor["still"] += 1
    still = sensor["still"]
    if value != sensor["value"]:
        if sensor["stuck"]:
            kind, sensor["stuck"] = RECOVERED, False
            if still < KNOWN and abs(value - sensor["value"]) <= sensor["move"]:  # It had only been resting.
                sensor["longest"] = still
        else:
            if kind < 0 and still > max(DORMANT, UNUSUAL**2 * sensor["longest"]):
                kind = WOKE
            _learn_move(sensor, abs(value - sensor["value"]))
        sensor["at_limit"] = value == sensor["low"] or value == sensor["high"]  # Such as no light, or no flow.
        sensor["low"], sensor["high"] = min(sensor["low"], value), max(sensor["high"], value)
        sensor["value"], sensor["still"] = value, 0
    elif kind < 0 and still >= SHORTEST_STUCK and not sensor["stuck"] and still >= _stuck_after(sensor):
        kind, since, sensor["stuck"] = STUCK, sample - int(still * sensor["spacing"] + 0.5), True
    return kind, since


@kernel
def _stuck_after(sensor: np.void) -> float:
    """Where repeats are rare they come by chance. Where they are common, the channel has calm spells too."""
    if sensor["moves"] < KNOWN or sensor["rest"] > LIVELY or sensor["at_limit"]:
        return np.inf
    resting = 1 - 1 / sensor["rest"]
    return float(max(-UNLIKELY / np.log(resting), sensor["longest"] * min(1.5 + 10 * resting**2, UNUSUAL)))


@kernel
def _learn_move(sensor: np.void, move: float) -> None:
    sensor["moves"] += 1
    moves = sensor["moves"]
    rate = 1 / min(max(moves - LOOKAHEAD, 1), 1024)  # The first moves are forgotten: the stream may begin with a spike.
    if rate < 1:
        move = min(move, LEAP * sensor["move"])
    sensor["move"] = (1 - rate) * sensor["move"] + rate * move
    sensor["rest"] += rate * (sensor["still"] - sensor["rest"])
    sensor["longest"] = max(sensor["longest"], sensor["still"])
    resting = 1 - 1 / sensor["rest"]
    sensor["grain"] = sensor["move"] * resting**2 * (0.75 + 4 * rate)
