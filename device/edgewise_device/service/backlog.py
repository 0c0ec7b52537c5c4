"""The queue between the sensor's thread and the estimator. It is bounded in bytes, and counts what it turns away."""

import dataclasses
import math
import threading
import time
from collections import deque

import numpy as np

from edgewise_shared.events import Event
from edgewise_shared.samples import Block

# What Python spends on an item beyond its values. It outweighs them when a slow sensor sends one line at a time.
_ITEM_BYTES = 400
# Samples leave this share of the room to events, so that a lost sensor is reported under overload too.
_EVENT_SHARE = 0.02
_BATCH_BYTES = 1 << 18
_OVERLOAD_SECONDS = 300.0


class Backlog:
    """`put` never waits.

    Once full, it turns samples away until it is half empty. Overload thus leaves long unbroken runs, which the
    estimator can use, where dropping a block here and there would leave no lag that does not cross a gap.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        self.samples = 0
        """Those that wait."""
        self.lost = 0
        """Samples turned away, and those that the sensor's own clock or counter shows to be missing."""
        self._refusing = False
        self._skipped = 0.0
        """Samples since the last that was taken in, while refusing. Infinite after a gap of unknown length."""
        self._last_refusal = -math.inf
        self.arrival = 0.0
        """When the newest of what has been taken was put in, by `time.monotonic`."""
        self._items: deque[tuple[Block | Event, float]] = deque()
        self._lock = threading.Lock()

    @property
    def overloaded(self) -> bool:
        """Whether it has turned samples away in the last minutes."""
        return time.monotonic() - self._last_refusal < _OVERLOAD_SECONDS

    def put(self, item: Block | Event) -> None:
        with self._lock:
            size = self.size + _cost(item)
            if isinstance(item, Block):
                self.lost += item.lost
                room = self.capacity * (0.5 if self._refusing else 1 - _EVENT_SHARE)
                self._skipped += item.lost or (math.inf if item.gap else 0)
                if size > room and self._items:
                    self._skipped += len(item.samples)
                    self._refusing, self._last_refusal = True, time.monotonic()
                    self.lost += len(item.samples)
                    return
                if self._refusing:
                    self._refusing = False
                    item = dataclasses.replace(
                        item, gap=True, lost=int(self._skipped) if self._skipped < math.inf else 0
                    )
                self._skipped = 0
                self.samples += len(item.samples)
            elif size > self.capacity and self._items:
                return
            self._items.append((item, time.monotonic()))
            self.size = size

    def take(self) -> Block | Event | None:
        """The oldest item, if any. Blocks that follow each other come joined, as the estimator likes them large."""
        with self._lock:
            if not self._items:
                return None
            first, self.arrival = self._items.popleft()
            taken = _cost(first)
            parts = []
            while self._items and taken < _BATCH_BYTES and isinstance(first, Block):
                following, _ = self._items[0]
                if isinstance(following, Event) or following.gap or following.channels != first.channels:
                    break
                parts.append(following.samples)
                _, self.arrival = self._items.popleft()
                taken += _cost(following)
            self.size -= taken
            if isinstance(first, Block):
                self.samples -= len(first.samples) + sum(map(len, parts))
        if parts and isinstance(first, Block):
            return dataclasses.replace(first, samples=np.concatenate([first.samples, *parts]))
        return first

    def abandon(self) -> int:
        """Count all the samples that still wait as lost, and say how many they are."""
        with self._lock:
            waiting, self.samples = self.samples, 0
            self.lost += waiting
            self._items.clear()
            self.size = 0
        return waiting


def _cost(item: Block | Event) -> int:
    return _ITEM_BYTES + (item.samples.nbytes if isinstance(item, Block) else len(item.detail))
