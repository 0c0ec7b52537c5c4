"""Raw readings, before any model: sensors that are missing or stuck, and those that move after a long rest."""

import math

import numpy as np

from edgewise_device.compiled import lean_kernel
from edgewise_device.monitoring.signs import MISSING, NOTHING, RECOVERED, STUCK, WOKE

LARGEST = 1e140  # Larger values count as missing, since sums of their squares could overflow.
LOOKAHEAD = 2  # A leap that is over within this many samples is a spike.
SPIKES = 16  # Long spikes that are remembered.
LEAP = 8.0  # In the channel's usual moves.
HABIT = 1024.0  # Moves over which a channel's habits are averaged.
MISSING_AFTER = 50.0
SHORTEST_STUCK = 6
UNLIKELY = 13  # A rest is never news before its chance has fallen to exp(-13).
UNUSUAL = 4.0  # An absence or a rest is news at this many times the channel's usual one.
LIVELY = 20  # A channel that usually rests for more samples than this is a switch or a setting, and is never stuck.
KNOWN = 100  # Moves after which a channel's rests are known.
DORMANT = 2000.0  # The shortest rest whose end is news.

SENSOR = np.dtype(
    [(name, np.float64) for name in ("value", "before", "low", "high", "move", "rest", "spacing", "grain")]
    + [(name, np.float64) for name in ("moves", "still", "longest", "stuck_after")]
    + [(name, np.int64) for name in ("seen_at", "back_at", "news", "since", "spikes")]
    + [("spiked_at", np.int64, SPIKES)]
    + [(name, np.bool_) for name in ("missing", "stuck")],
    align=True,
)
"""`move` and `rest` are the mean size of a change and the mean count of readings between two. `spacing` is the mean
count of samples between readings, or 0 before the first. `grain` is the error that says nothing, because the channel
only moves in such steps. `news` is the kind of a sign, which happened at `since`. `spiked_at` is a ring of the
samples at which a spike of two samples began. The pyramid keeps those, so a fit must leave them out itself.
"""


@lean_kernel
def read(sensor: np.void, sample: int, value: float) -> float:
    """Returns the value, or NaN if it is not to be believed."""
    away = sample - sensor["seen_at"]
    if not abs(value) < LARGEST:
        if not sensor["missing"] and away >= MISSING_AFTER and away >= UNUSUAL * sensor["spacing"]:
            sensor["news"], sensor["since"], sensor["missing"], sensor["stuck"] = MISSING, sample - away, True, False
        return math.nan
    if sensor["spacing"] == 0:
        sensor["value"] = sensor["low"] = sensor["high"] = value
        sensor["spacing"], sensor["stuck_after"] = 1, math.inf
    news, still, move = NOTHING, sensor["still"] + 1, abs(value - sensor["value"])
    if sensor["missing"]:
        if sensor["back_at"] == sensor["seen_at"] > 0:  # A lone reading between two absences: the sensor is just slow.
            sensor["spacing"] = away
        news, sensor["missing"], sensor["back_at"] = RECOVERED, False, sample
    else:
        sensor["spacing"] += (away - sensor["spacing"]) / 64
    sensor["seen_at"], sensor["since"], sensor["still"] = sample, sample - 1, still * (move == 0)
    if move > 0:
        if sensor["stuck"]:
            news, sensor["stuck"] = RECOVERED, False
            if still < KNOWN and move <= sensor["move"]:  # It had only been resting.
                sensor["longest"] = still
        else:
            if still > DORMANT and still > UNUSUAL**2 * sensor["longest"] and news == NOTHING:
                news = WOKE
            _learn(sensor, move, still)
        at_limit = value == sensor["low"] or value == sensor["high"]  # Such as no light, or no flow.
        can_stick = sensor["moves"] >= KNOWN and sensor["rest"] <= LIVELY and not at_limit
        sensor["stuck_after"] = SHORTEST_STUCK if can_stick else math.inf
        sensor["low"], sensor["high"] = min(sensor["low"], value), max(sensor["high"], value)
        sensor["before"], sensor["value"] = sensor["value"], value
    elif still >= sensor["stuck_after"] and not sensor["stuck"] and news == NOTHING:
        # Where repeats are rare they come by chance. Where they are common, the channel has calm spells too.
        resting = 1 - 1 / sensor["rest"]
        calm = sensor["longest"] * min(1.5 + 10 * resting * resting, UNUSUAL)
        sensor["stuck_after"] = max(-UNLIKELY / math.log(resting + 1e-300), calm)
        if still >= sensor["stuck_after"]:
            news, sensor["since"], sensor["stuck"] = STUCK, sample - still * sensor["spacing"] + 0.5, True
    sensor["news"] = news
    return math.nan if sensor["stuck"] else value


@lean_kernel
def _learn(sensor: np.void, move: float, still: float) -> None:
    """The first moves are forgotten, since the stream may begin with a spike."""
    sensor["moves"] += 1
    rate = 1 / min(max(sensor["moves"] - LOOKAHEAD, 1.0), HABIT)
    sensor["move"] = (1 - rate) * sensor["move"] + rate * (min(move, LEAP * sensor["move"]) if rate < 1 else move)
    sensor["rest"] += rate * (still - sensor["rest"])
    sensor["longest"] = max(sensor["longest"], still)
    resting = 1 - 1 / sensor["rest"]
    sensor["grain"] = sensor["move"] * resting * resting * (0.75 + 4 * rate)
