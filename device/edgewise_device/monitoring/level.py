"""Has a channel's level shifted? Fast moving means of its values against slow ones.

A model that leans on a channel's last value follows a shift within a sample or two, so its errors hardly show one.
The gap between two means is judged by its own usual size, which allows for drift, cycles and smoothness.
"""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.monitoring.habits import EPISODE, TRUST_SAMPLES, close, grows_into_news

SPANS = ((8, 64), (32, 256))  # Samples in the fast and the slow mean: one pair for sudden shifts, one for small ones.
LIMIT = 5.5  # The bar, in root mean squares of the gap.
FIRST_SPANS = 3  # The samples of this many slow spans only teach.
MEMORY = 8192
CALM_SAMPLES = 48  # A shift is over when the level has held for this long.
SPIKE = 4.0  # Typical steps from the median of five values at which a value is clipped.
ROUGH_SAMPLES = 12
ROUGHER = 1.2  # Recent steps beyond this many usual ones raise the bar, so that more noise is not taken for a shift.

_PAIR = np.dtype([(name, np.float64) for name in ("fast", "slow", "learned", "trusted", "bar", "excess")])
"""The gap's mean square is `learned` always and `trusted` while the gap is small, so a shift cannot raise its bar."""
LEVEL = np.dtype(
    [("last", np.float64, 4), ("pairs", _PAIR, len(SPANS)), ("episode", EPISODE)]
    + [
        (name, np.float64)
        for name in (
            "run",  # values since the start or an absence
            "span",  # values in the means
            "count",  # values learned from
            "step",  # the recent mean size of a step
            "usual_step",
            "before",
            "after",
            "moved_at",
        )
    ]
)


@kernel
def level_shifted(watch: np.void, sample: int, value: float, resolution: float) -> bool:
    """Take one value. A move by the channel's `resolution` is no shift."""
    last, episode = watch["last"], watch["episode"]
    a, b, c, d = last[0], last[1], last[2], last[3]
    last[0], last[1], last[2], last[3] = b, c, d, value
    watch["run"] += 1
    if watch["run"] < 5:
        watch["span"] = 0
        return False
    low, high = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    median = max(min(low, high), min(max(low, high), value))
    reach = SPIKE * max(watch["step"], watch["usual_step"], resolution, abs(high - low) * (watch["count"] < 8))
    step, value = min(abs(value - d), reach), min(max(value, median - reach), median + reach)

    shifting = episode["size"] > 0
    watch["span"] += 1
    watch["count"] += not shifting
    rate = 0.0 if shifting else 1 / min(watch["count"], MEMORY)
    watch["step"] += (step - watch["step"]) / ROUGH_SAMPLES
    watch["usual_step"] += (step - watch["usual_step"]) * rate
    rougher, share = max(watch["step"] / (ROUGHER * watch["usual_step"] + 1e-300), 1.0), 1 / watch["span"]

    moved = False
    for index in range(len(SPANS)):
        pair, (fast, slow) = watch["pairs"][index], SPANS[index]
        pair["fast"] += (value - pair["fast"]) * max(share, 1 / fast)
        pair["slow"] += (value - pair["slow"]) * max(share, 1 / slow)
        gap, young = abs(pair["fast"] - pair["slow"]), watch["count"] < FIRST_SPANS * slow
        pair["learned"] += (gap * gap - pair["learned"]) * rate
        if sample % TRUST_SAMPLES == 0 and (young or gap < pair["bar"] / 3):
            pair["trusted"] = pair["learned"]
            pair["bar"] = LIMIT * math.sqrt(pair["trusted"]) * (1 + 1.5 * slow / watch["count"])
            if index == 0 and not shifting:
                watch["before"] = pair["slow"]
        bar = max(pair["bar"] * rougher, resolution)
        if young or gap <= bar / 2:
            pair["excess"] = 0
            continue
        pair["excess"] = max(pair["excess"] + gap / bar - 1, 0.0)  # A gap just over the bar must last.
        if (shifting or pair["excess"] > 1) and not moved:
            moved, watch["after"] = True, median if index == 0 else watch["pairs"][0]["fast"]
            if index > 0 and not shifting:
                watch["before"] = pair["slow"]
    if moved:
        watch["moved_at"], watch["span"] = sample, 0
        for index in range(len(SPANS)):
            watch["pairs"][index]["learned"] = watch["pairs"][index]["trusted"]
    elif not shifting:
        return False
    elif sample - watch["moved_at"] > CALM_SAMPLES:
        close(episode, sample)
        return False
    else:
        watch["after"] = watch["pairs"][0]["fast"]
    return grows_into_news(episode, sample, abs(watch["after"] - watch["before"]) + 1e-300)
