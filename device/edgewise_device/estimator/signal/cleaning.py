"""Takes out what a sensor adds by failing: lone spikes, failure codes and a stuck value.

It looks one sample ahead, because only the next value tells a spike from a step. A spike is clipped and not dropped,
since it may be a real pulse.
"""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats

FAR = 8.0  # Typical moves by which a spike stands out from both of its neighbours.
ABSURD = 1e6  # A leap of so many is believed only once it has lasted a few samples.
HABIT_MOVES = 64  # A channel's habits are a running mean over this many moves.
PATIENCE = 50  # The fewest samples after which a channel counts as stuck or absent.
LARGEST = 1e300

HABITS = np.dtype(
    [
        ("waiting", np.float64),  # the newest value, which is judged when the next one comes
        ("last", np.float64),  # the last one that was believed
        ("move", np.float64),  # the typical size of a change; 0 until there has been one
        ("moves", np.float64),
        ("code", np.float64),  # the last value that was not believed. A real reading does not hit it again
        ("rest", np.float64),  # samples for which the value has not changed
        ("usual_rest", np.float64),
        ("longest_rest", np.float64),
        ("absent", np.float64),  # samples since the last usable one
    ]
)


def new_habits(channels: int) -> np.ndarray:
    habits = np.zeros(channels, HABITS)
    habits["waiting"] = habits["last"] = habits["code"] = np.nan
    return habits


@kernel
def is_stuck(habits: np.void) -> bool:
    """Only a channel that usually changes can stick. A switch may rest as long as it likes."""
    lively = habits["moves"] >= PATIENCE and habits["usual_rest"] < 3
    return bool(lively and habits["rest"] > max(PATIENCE, 4 * habits["longest_rest"]))


@kernel
def clean(habits: np.void, values: Floats, out: Floats) -> None:
    """Write each value's predecessor to `out`, or NaN where it is not believed."""
    value, last, move = habits["waiting"], habits["last"], habits["move"]
    for at in range(len(values)):
        following = values[at] if abs(values[at]) < LARGEST else math.nan
        change = abs(value - last)
        if change > FAR * move > 0:
            if value == habits["code"] or (change > ABSURD * move and not abs(value - following) < change / 2):
                habits["code"], value = value, math.nan
            elif change > ABSURD * move and habits["absent"] < 3:
                value = math.nan
            elif abs(value - following) > FAR * move and (value > last) == (value > following):
                habits["code"] = value
                value = min(max(value, min(last, following) - FAR * move), max(last, following) + FAR * move)
            move = move if math.isnan(value) else max(move, abs(value - last) / ABSURD)
            change = FAR * move
        if value == last:
            habits["rest"] += 1
            if is_stuck(habits):
                habits["code"], value = value, math.nan
        elif not math.isnan(value):
            if change > 0:
                habits["moves"] += 1
                share = 1 / habits["moves"] if habits["moves"] < HABIT_MOVES else 1 / HABIT_MOVES
                move += (share if move < ABSURD * change else 0.9) * (change - move)
                habits["usual_rest"] += share * (min(habits["rest"], PATIENCE) - habits["usual_rest"])
                habits["longest_rest"] = max(habits["rest"], habits["longest_rest"] * (1 - 1 / 8192))
            habits["rest"], last = 0, value
        habits["absent"] = habits["absent"] + 1 if math.isnan(value) else 0
        out[at], value = value, following
    habits["waiting"], habits["last"], habits["move"] = value, last, move
