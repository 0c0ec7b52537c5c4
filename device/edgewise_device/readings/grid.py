"""Readings at different times and rates, joined into evenly spaced samples, in fixed memory.

A sample is made at each tick. It holds the mean of a channel's readings since the tick before or, if there is none, the
last one while that is young enough. A reading never counts before its time, so nothing leaks into the past.

The ticks are the times of the first source that runs at the grid's pace, so that source passes unchanged, however its
clock drifts. Where it is silent, or no source has that pace, they follow one period apart.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.samples import Block

_VALUES_AT_ONCE = 1 << 18
STEPS_HELD = 1.5
_RECENT = 33


@dataclass
class _Source:
    times: Floats
    """Of the readings that wait for their tick."""
    values: Floats
    held: Floats
    """The last reading that has had its tick, and then its time."""
    hold: float | None = None
    recent: Floats = field(default_factory=lambda: np.empty(0))
    step: float = math.nan


class Grid:
    """Joins sources. A source is known by its channels, so those of different sources need different names.

    `period` is in seconds. If it is None, the first `take` that can do so sets it, for good, to the step of the fastest
    source. `patience` is how many seconds a sample waits for a source's readings, and so bounds the memory.

    >>> grid = Grid()
    >>> grid.add(Block(("fast",), np.array([[1.0], [2], [3], [4]]), times=np.array([0.0, 1, 2, 3])))
    >>> grid.add(Block(("slow",), np.array([[10.0], [20]]), times=np.array([0.5, 2.5])))
    >>> [block.samples.tolist() for block in grid.take()]
    [[[1.0, nan], [2.0, 10.0], [3.0, 10.0], [4.0, 20.0]]]
    """

    def __init__(self, period: float | None = None, patience: float = 2.0) -> None:
        self.period, self.patience = period, patience
        self.channels: tuple[str, ...] = ()
        """All that have come, in that order. One that stops is NaN until `forget` is told of it."""
        self._sources: dict[tuple[str, ...], _Source] = {}
        self._tick = -math.inf  # The last one made.
        self._written = math.nan  # The tick of the last sample.

    def add(self, block: Block, *, hold: float | None = None, step: float | None = None) -> None:
        """Take in one source's readings. Its `times` must rise, on a clock that all sources share.

        A reading stands in for later ones for `hold` seconds, by default one and a half of the source's own steps. NaN
        ends that. Readings that come after their tick are dropped, except that the last one is held. `step` is the
        source's pace, if its latest times should not tell that.
        """
        assert block.times is not None
        if not len(block.times):
            return
        times, values = np.array(block.times, float), np.array(block.samples, float, order="C")
        if source := self._sources.get(block.channels):
            source.times, source.values = np.concatenate([source.times, times]), np.vstack([source.values, values])
        else:
            source = self._sources[block.channels] = _Source(times, values, np.full(values.shape[1] + 1, np.nan))
        self.channels = tuple(dict.fromkeys(self.channels + block.channels))
        source.hold, source.recent = hold, np.concatenate([source.recent, times[-_RECENT:]])[-_RECENT:]
        if step:
            source.step = step
        elif len(source.recent) > 1:
            source.step = float(np.sort(np.diff(source.recent))[(len(source.recent) - 1) // 2])

    def forget(self, channels: Collection[str]) -> None:
        """Leave these channels out from now on, until they are added again. What waits of their sources is dropped."""
        self.channels = tuple(name for name in self.channels if name not in channels)
        self._sources = {names: one for names, one in self._sources.items() if set(names).isdisjoint(channels)}

    def take(self, now: float = math.inf) -> Iterator[Block]:
        """The samples that every source has reached, or that are older than `patience` at the time `now`.

        Call it regularly, also while nothing comes, and go through it before the next `add`. Without `now`, it gives
        all up to the last reading. Each block has `times`. Ticks at which no channel has a value are a gap.
        """
        steps = [source.step for source in self._sources.values() if source.step > 0]
        self.period = self.period or min(steps, default=None)
        if not self.period or not self._sources:
            return
        period, reached = self.period, [float(source.recent[-1]) for source in self._sources.values()]
        slack = max(1e-3 * period, 1e-6)  # Times this close are the same instant.
        # While all sources are silent, their held values would only repeat, so the ticks wait for the next reading.
        until = min(max(min(reached), now - self.patience) + slack, max(reached) + period - slack)
        while len(ticks := self._next_ticks(period, until, slack)):
            samples = np.full((len(ticks), len(self.channels)), np.nan)
            filled = np.zeros(len(ticks), np.int64)
            edges = np.concatenate([[max(self._tick, ticks[0] - 1.5 * period)], ticks]) + slack
            places = {name: column for column, name in enumerate(self.channels)}
            for names, source in self._sources.items():
                columns = np.array([places[name] for name in names], np.int64)
                hold = self._hold(source, period)
                used = _fill(source.times, source.values, source.held, hold, edges, columns, samples, filled)
                source.times, source.values = source.times[used:], source.values[used:]
            self._tick = float(ticks[-1])
            yield from self._blocks(samples, ticks, filled, period)
        for names, source in list(self._sources.items()):
            if not len(source.times) and source.recent[-1] + max(self._hold(source, period), self.patience) < until:
                del self._sources[names]  # It has fallen silent, and no sample waits for it.

    def _leader(self, period: float) -> _Source | None:
        paced = (one for one in self._sources.values() if abs(one.step - period) < 0.1 * period)
        return next((one for one in paced if one.recent[-1] >= self._tick - period), None)

    def _hold(self, source: _Source, period: float) -> float:
        if source.hold is not None:
            return source.hold
        return STEPS_HELD * source.step if source.step > 0 and source is not self._leader(period) else 0.0

    def _next_ticks(self, period: float, until: float, slack: float) -> Floats:
        """They skip to the next reading where nothing is held, and stop where that will be so."""
        sources, leader = self._sources.values(), self._leader(period)
        waiting = min((float(source.times[0]) for source in sources if len(source.times)), default=math.inf)
        held = (one.held[-1] + self._hold(one, period) for one in sources if not np.isnan(one.held[:-1]).all())
        last = self._tick
        if max(held, default=-math.inf) < last + period or last == -math.inf:
            if waiting == math.inf:
                return np.empty(0)
            early = 0.5 * period if leader else slack  # The leader's next tick may be so much later than its step.
            skipped = math.ceil((waiting - early - last) / period) - 1 if last > -math.inf else 0
            last = last + max(skipped, 0) * period if last > -math.inf else waiting - period
        ticks = np.empty(
            int(min(max((until - last) / period * 2 + 2, 0), 1 + _VALUES_AT_ONCE // (len(self.channels) + 1)))
        )
        return ticks[: _place_ticks(leader.times if leader else np.empty(0), last, period, until, ticks)]

    def _blocks(self, samples: Floats, ticks: Floats, filled: Ints, period: float) -> Iterator[Block]:
        edges = np.flatnonzero(np.diff(filled > 0, prepend=False, append=False)).tolist()
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            apart = (ticks[start] - self._written) / period
            lost = max(round(apart) - 1, 1) if apart > 1.5 else 0
            self._written = float(ticks[stop - 1])
            yield Block(self.channels, samples[start:stop], lost > 0, lost, ticks[start:stop])


def hold_readings(ticks: Floats, values: Floats, held: Floats, hold: float) -> Floats:
    """Fill the NaN in a channel that is on its grid already. `held` is two NaN at first, and goes from call to call."""
    present, samples = ~np.isnan(values), np.full((len(ticks), 1), np.nan)
    edges, counts = np.concatenate([[-np.inf], ticks]), np.zeros(len(ticks), np.int64)
    _fill(ticks[present], values[present].reshape(-1, 1), held, hold, edges, np.zeros(1, np.int64), samples, counts)
    return samples[:, 0]


@kernel
def _place_ticks(anchors: Floats, last: float, period: float, until: float, ticks: Floats) -> int:
    """Fill `ticks` with those after `last`, up to `until`, and give their number."""
    anchor, origin, free = 0, last, 0
    for count in range(len(ticks)):
        while anchor < len(anchors) and anchors[anchor] <= last + 0.5 * period:
            anchor += 1
        if anchor < len(anchors) and anchors[anchor] <= last + 1.5 * period:
            origin, free = anchors[anchor], 0
        else:
            free += 1
        last = origin + free * period
        if last > until:
            return count
        ticks[count] = last
    return len(ticks)


@kernel
def _fill(
    times: Floats,
    values: Floats,
    held: Floats,
    hold: float,
    edges: Floats,
    columns: Ints,
    samples: Floats,
    filled: Ints,
) -> int:
    """Write one source's values between `edges`, count them in `filled`, and give how many readings were used."""
    end, width = 0, len(columns)
    for row in range(len(samples)):
        start = end
        while end < len(times) and times[end] <= edges[row + 1]:
            end += 1
        if end > start:
            held[width] = times[end - 1]
            for channel in range(width):
                held[channel] = values[end - 1, channel]
        while start < end and times[start] <= edges[row]:
            start += 1
        for channel in range(width):
            total, count = 0.0, 0
            for reading in range(start, end):
                if not np.isnan(values[reading, channel]):
                    total, count = total + values[reading, channel], count + 1
            if count == 0 and edges[row + 1] - held[width] <= hold and not np.isnan(held[channel]):
                total, count = held[channel], 1
            if count:
                samples[row, columns[channel]] = total / count
                filled[row] += 1
    return end
