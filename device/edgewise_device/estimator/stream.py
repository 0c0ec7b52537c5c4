"""Where the samples stand in the history, and how each channel is conditioned."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.conditioning import allocate_conditioner, condition
from edgewise_device.estimator.history import MARGIN, allocate_history, slide
from edgewise_device.estimator.survey import find_cycles, find_duplicates, restart_tracker, take_survey
from edgewise_shared.arrays import Flags, Floats

SLIDE = 1024  # The history slides by a multiple of this, about a quarter of its length.
SURVEY_SAMPLES = 4096
UNIT_ERROR = 8.0  # The factor by which a channel's range may leave its unit before it gets a new one ...
GROSS_UNIT_ERROR = 1e4  # ... or, where that would cost sums which cannot be rebuilt, this one.
WINDOW = (1024, 32768)  # The shortest and longest, which is also held to about a million values.
CLOCK = np.dtype(
    [
        (name, np.int64)
        for name in ("origin", "filled", "conditioned", "learned", "aged", "last_gap", "surveyed", "next_survey")
    ]
)


class Stream:
    """All of `clock` counts samples from the first. Sample s stands at position s - origin of the history."""

    def __init__(self, channels: int, memory: int) -> None:
        longest = min(max(2**20 // channels // SLIDE, 4) * SLIDE, WINDOW[1])
        self._wanted = math.ceil(2.5 * memory / 256) * 256 if memory else math.inf
        self.window = int(min(max(self._wanted, WINDOW[0]), longest))
        """How many recent samples a node can relearn from."""
        self.forgetting = 1 / memory if memory else 0.0
        self._slide = max(self.window // 4 // SLIDE, 1) * SLIDE
        self.history = allocate_history(channels, MARGIN + self.window + self._slide)
        self.conditioner = allocate_conditioner(channels)
        self.duplicate_of = np.full(channels, -1)
        self.clock = np.zeros(1, CLOCK)
        self.now = self.clock[0]
        self.now["origin"] = -MARGIN

    def buffers(self) -> dict[str, NDArray[Any]]:
        own = {"clock": self.clock, "duplicate_of": self.duplicate_of}
        return self.history._asdict() | self.conditioner._asdict() | own

    def outlasted(self) -> bool:
        """Whether the sums remember samples that the history no longer holds."""
        return bool(self.window < min(self._wanted, self.now["filled"]))

    def position(self, name: str) -> int:
        return int(self.now[name] - self.now["origin"])

    def gap(self) -> None:
        self.write_ages()
        self.now["last_gap"] = self.now["filled"]

    def write_ages(self) -> None:
        origin, filled, _, _, aged, last_gap, *_ = self.now.item()
        self.history.age[aged - origin : filled - origin] = np.arange(aged - last_gap, filled - last_gap)
        self.now["aged"] = filled

    def make_room(self) -> None:
        if self.position("filled") == len(self.history.age):
            slide(self.history, self._slide)
            self.now["origin"] += self._slide

    def window_begin(self) -> int:
        return max(self.position("filled") - self.window, -int(self.now["origin"]))

    def resurvey(self, everything: bool) -> Flags:
        """Look at the recent raw values, and condition afresh the channels that need it. Returns which did."""
        conditioner, end = self.conditioner, self.position("filled")
        begin = max(self.window_begin() - MARGIN + 1, -int(self.now["origin"]))
        raw: Floats = self.history.raw[:, begin:end]
        survey = take_survey(raw[:, -SURVEY_SAMPLES:])
        duplicate_of, units = find_duplicates(survey), conditioner.trackers["unit"]
        rebuildable = not self.outlasted()
        error = UNIT_ERROR if rebuildable else GROSS_UNIT_ERROR
        moving = (survey.spread > 0) & (duplicate_of < 0)
        stale: Flags = moving & ((survey.spread / error > units) | (survey.spread < units / error**2)) | everything
        stale |= (duplicate_of >= 0) & (units > 0)
        self.duplicate_of[:] = np.where(survey.spread > 0, duplicate_of, self.duplicate_of)
        survey.standard[duplicate_of >= 0] = np.nan
        cycles = find_cycles(survey, conditioner.frequencies)
        kept = np.abs(cycles[:, None] - conditioner.frequencies) < 4 * np.pi / survey.standard.shape[1]
        conditioner.phasors[:] = conditioner.phasors[:, kept.argmax(axis=1)] * (kept.any(axis=1) & (cycles > 0))
        stale |= rebuildable and not kept.any(axis=1)[cycles > 0].all()
        conditioner.frequencies[:] = cycles
        for channel in np.flatnonzero(stale).tolist():
            stretch = take_survey(raw[channel : channel + 1]) if raw.shape[1] > SURVEY_SAMPLES else None
            middle, spread, standard = (part[0] for part in stretch) if stretch else (part[channel] for part in survey)
            restart_tracker(conditioner, channel, raw[channel], middle, spread * (duplicate_of[channel] < 0), standard)
            condition(
                self.history, conditioner, channel, channel + 1, begin, end, int(self.now["origin"]), self.forgetting
            )
        return stale
