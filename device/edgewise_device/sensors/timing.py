"""When a sensor's samples were taken, on this computer's clock.

A board's own clock drifts, so only arrival can tie several boards together for months. But samples arrive late and in
clumps. Each arrival sets a bound: the samples up to it were taken no later than at even steps before it. A sample
gets the tightest bound of the next second. No bound outlives that second, so no error adds up.
"""

import dataclasses
import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgewise_shared.samples import Block

LOOK_AHEAD = 1.0
"""Seconds."""

_STRETCH_SECONDS, _STRETCHES, _RECENT, _FEWEST = 0.5, 512, 15, 3
_ALIKE = 0.25


class Period:
    """The mean time from one sample to the next, over the last minutes. Pauses and floods are left out."""

    def __init__(self) -> None:
        self.seconds: float | None = None
        self._stretches: deque[tuple[float, int]] = deque(maxlen=_STRETCHES)
        self._since: float | None = None
        self._count = 0

    def note(self, time: float, count: int) -> None:
        """So many more samples had come by this time."""
        self._count += count
        if self._since is not None:
            if time - self._since < _STRETCH_SECONDS:
                return
            self._stretches.append((time - self._since, self._count))
            self._estimate()
        self._since, self._count = time, 0

    def _estimate(self) -> None:
        seconds, counts = np.transpose(self._stretches)
        steps = seconds / counts
        recent = np.sort(steps[-_RECENT:])
        alike = np.abs(steps / recent[(len(recent) - 1) // 2] - 1) < _ALIKE
        if np.count_nonzero(alike) >= _FEWEST or len(steps) >= _RECENT:
            self.seconds = float(seconds[alike].sum() / counts[alike].sum())


class _Arrival(NamedTuple):
    time: float
    total: int
    """Samples up to the block's end, lost ones too."""
    block: Block


class Stamper:
    """Holds one sensor's blocks until their times are known."""

    def __init__(self) -> None:
        self.period = Period()
        self._waiting: deque[_Arrival] = deque()
        self._sizes: deque[int] = deque(maxlen=8)
        self._count = 0
        self._last = -math.inf

    @property
    def clump(self) -> float:
        """Seconds of samples that have lately come at once."""
        return (max(self._sizes, default=1) - 1) * (self.period.seconds or 0.0)

    def add(self, block: Block, arrival: float) -> None:
        count = len(block.samples) + block.lost
        self._count += count
        self._sizes.append(len(block.samples))
        self._waiting.append(_Arrival(arrival, self._count, block))
        self.period.note(arrival, count)

    def take(self, now: float) -> Iterator[Block]:
        """The blocks that had come a second before `now`, with `times`. At infinity, all that wait."""
        step = self.period.seconds
        if step is None and now == math.inf and self._waiting:  # Too few reads to measure, so take what they span.
            step = max(self._waiting[-1].time - self._waiting[0].time, LOOK_AHEAD) / self._count
        while step and self._waiting and self._waiting[0].time <= now - LOOK_AHEAD:
            first = self._waiting[0]
            end = first.time
            for later in self._waiting:
                if later.time > first.time + LOOK_AHEAD:
                    break
                end = min(end, later.time - step * (later.total - first.total))
            self._waiting.popleft()
            size = len(first.block.samples)
            # A backlog that comes at once can reach back before the last sample. Then it is packed closer.
            end = max(end, min(first.time, self._last + 0.5 * step * size), self._last + 1e-6 * size)
            times = end - min(step, (end - self._last) / size) * np.arange(size - 1, -1, -1)
            self._last = end
            yield dataclasses.replace(first.block, times=times)
