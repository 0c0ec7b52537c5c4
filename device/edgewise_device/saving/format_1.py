"""Opens what version 0.1.0 saved. Its samples are learned again, and links that need older ones are carried over."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.describe.graph import Former
from edgewise_device.estimator.plan import MEMORIES
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_shared.arrays import Floats
from edgewise_shared.graph import Link

Read = Callable[[str], NDArray[Any]]
DEFAULTS = {"max_lag": 8, "memory": 1000, "average": 1}


def meant_settings(stored: EstimatorSettings, wanted: EstimatorSettings) -> EstimatorSettings:
    """The old defaults were stored as if they had been set. They become automatic, unless they are `wanted`."""
    unset = [name for name, value in DEFAULTS.items() if getattr(stored, name) == value != getattr(wanted, name)]
    return stored.changed(**dict.fromkeys(unset))


def held_samples(read: Read) -> tuple[int, list[Floats]]:
    """The number of the first sample that is held, and the runs between gaps."""
    origin, filled, _, _, aged, last_gap, *_ = read("clock")[0].tolist()
    first = max(origin, 0)
    ages = np.r_[read("age")[first - origin : aged - origin], np.arange(aged, filled) - last_gap]
    return first, np.split(read("raw")[:, first - origin : filled - origin].T, np.flatnonzero(ages[1:] == 0) + 1)


def decided_links(read: Read, channels: tuple[str, ...], settings: EstimatorSettings) -> Iterator[Former]:
    """`settings` are as stored. Each link lasts for as long as its samples would have been remembered."""
    pairs, terms, counts, power = read("pairs"), read("terms"), read("state")["terms"], read("trackers")["power"]
    until = int(read("clock")["filled"][0]) + MEMORIES * settings.memory if settings.memory else None
    shown = pairs["linked"] & ~(pairs["silent"] & bool(settings.memory))
    for target, instant, source in np.argwhere(shown).tolist():
        inputs = terms[target, : counts[target], 1:].reshape(-1, 2).tolist()
        lag = 0 if instant else min((lag for channel, lag in inputs if channel == source and lag), default=1)
        strength = pairs["strength"][target, instant, source] * math.sqrt(power[source] / (power[target] + 1e-300))
        ends, lag = (channels[source], channels[target]), lag * (settings.average or 1)
        yield Former(
            Link(*ends, "instant" if instant else "lagged", not instant, lag, round(float(strength), 4)), until
        )
