"""The window of samples that the next snapshot will describe."""

import math
import time
from typing import Literal

import numpy as np

from edgewise_device.service.wear import SNAPSHOT_BYTES_A_DAY, Allowance
from edgewise_shared.arrays import Floats
from edgewise_shared.window_sums import WindowSums

Reason = Literal["length", "gap", "pause"]

_SUMMED_AT_ONCE = 512
_ALLOWANCE_BYTES = 2e6
_LEFT_FOR_OTHERS: dict[Reason, float] = {"length": 0.5, "gap": 0.25, "pause": 0.0}


def default_window(channels: int) -> int:
    """A snapshot grows with the square of the channels. This keeps up over 115200 baud with 76 of them at 400 Hz."""
    return 200 * math.ceil(channels / 8)


class SnapshotRation(Allowance):
    """Where snapshots would wear the card, a window stays open for longer. A length that the user chose holds."""

    def __init__(self, *, chosen: bool) -> None:
        super().__init__(SNAPSHOT_BYTES_A_DAY, _ALLOWANCE_BYTES)
        self._chosen = chosen

    def allows(self, reason: Reason) -> bool:
        return self._chosen or self.share > _LEFT_FOR_OTHERS[reason]


class OpenWindow:
    """Takes samples in any portions, in memory that does not grow with their number."""

    def __init__(self, first_sample: int, *, gap: bool) -> None:
        self.first_sample = first_sample
        self.gap = gap
        self.opened = time.monotonic()
        self._summed: list[WindowSums] = []
        self._waiting: list[Floats] = []
        self._waiting_rows = 0

    def add(self, samples: Floats) -> None:
        self._waiting.append(samples)
        self._waiting_rows += len(samples)
        if self._waiting_rows >= _SUMMED_AT_ONCE:
            self.sums()

    def sums(self) -> WindowSums:
        if self._waiting:
            self._summed = [WindowSums.merged([*self._summed, WindowSums.of(np.concatenate(self._waiting))])]
            self._waiting, self._waiting_rows = [], 0
        return self._summed[0]
