"""Several sensors' blocks as one stream: their channels side by side, on one grid."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from edgewise_device.readings.grid import Grid
from edgewise_device.sensors.rig import Rig
from edgewise_device.sensors.timing import LOOK_AHEAD, Stamper
from edgewise_shared.samples import Block

_START_SECONDS = 8.0
"""The grid waits so long for every sensor to show its pace. A faster one has shown it by then."""
_LEAST_PATIENCE, _MOST_PATIENCE = 2.0, 60.0
SAME_PACE = 0.1


class Joiner:
    """`sent` has the channels of each sensor in the run before, so that an absent one keeps its place.

    The grid runs at the rig's period or, without one, at the pace of the fastest sensor. Lags count its samples, so
    it keeps the period of the run before, `earlier`, unless no sensor has that pace any more.
    """

    def __init__(self, rig: Rig, sent: Sequence[Sequence[str]], earlier: float | None) -> None:
        self._rig, self._earlier = rig, earlier
        self.sent = [tuple(own) for own in sent]
        self.stampers = [Stamper() for _ in sent]
        self._channels = rig.joined_channels(sent)
        self._grid = Grid()
        self._first_paced: float | None = None
        self._lost = 0

    @property
    def period(self) -> float | None:
        return self._grid.period

    def add(self, sensor: int, block: Block, arrival: float) -> None:
        self.stampers[sensor].add(block, arrival)
        self._lost += block.lost

    def take(self, now: float = math.inf) -> Iterator[Block]:
        """Call it regularly, and without `now` at the end."""
        grid = self._grid
        if grid.period is None and not self._start(now):
            return
        for sensor, stamper in enumerate(self.stampers):
            for block in stamper.take(now):
                if block.channels != self.sent[sensor]:
                    grid.forget(_keys(sensor, set(self.sent[sensor]) - set(block.channels)))
                    self.sent[sensor] = block.channels
                    self._channels = self._rig.joined_channels(self.sent)
                grid.add(Block(_keys(sensor, block.channels), block.samples, times=block.times))
        clump = max(stamper.clump for stamper in self.stampers)
        grid.patience = LOOK_AHEAD + min(max(_LEAST_PATIENCE, 1.5 * clump), _MOST_PATIENCE)
        for block in grid.take(now):
            places = {key: column for column, key in enumerate(block.channels)}
            order = [places.get(_keys(sensor, [name])[0], -1) for sensor, name in self._channels]
            samples = np.column_stack([block.samples, np.full(len(block.samples), np.nan)]).take(order, axis=1)
            lost, self._lost = self._lost, 0
            yield Block(tuple(self._channels.values()), samples, block.gap, lost, block.times)

    def _start(self, now: float) -> bool:
        steps = [stamper.period.seconds for stamper in self.stampers if stamper.period.seconds]
        if steps and self._first_paced is None:
            self._first_paced = now
        everyone = len(steps) == len(self.stampers)
        waited = self._first_paced is not None and now >= self._first_paced + _START_SECONDS
        if not (everyone or waited or now == math.inf):
            return False
        earlier = self._earlier
        if earlier and everyone and not any(abs(step / earlier - 1) < SAME_PACE for step in steps):
            earlier = None
        self._grid.period = self._rig.period or earlier or (float(f"{min(steps):.3g}") if steps else None)
        return True


def warm_up() -> None:
    """Compile or load the grid's kernels now."""
    grid = Grid()
    grid.add(Block(("a",), np.zeros((3, 1)), times=np.arange(3.0)))
    list(grid.take())


def _keys(sensor: int, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{sensor} {name}" for name in names)
