"""From rows of all columns to blocks of the chosen channels, cut at each gap."""

from collections.abc import Sequence

import numpy as np

from edgewise_device.sensors.clocks import CLOCK, find_clocks
from edgewise_device.sensors.gaps import GapFinder
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.arrays import Floats
from edgewise_shared.events import Event
from edgewise_shared.samples import MAX_CHANNELS, Block


class BlockBuilder:
    """Takes rows, gaps and reboots in the order in which they came, from lines and from frames."""

    def __init__(self, settings: SensorSettings, max_channels: int = MAX_CHANNELS) -> None:
        self.channels: tuple[str, ...] = ()
        self.set_aside: dict[str, str] = {}
        self.problem: str | None = None
        self.samples = self.lost = self.rejected = 0
        self._settings, self._max_channels = settings, max_channels
        self._columns: object = None
        self._used = np.empty(0, np.intp)
        self._finder = GapFinder((), np.empty((0, 0)), ())
        self._rows: list[Floats] = []
        self._ready: list[Block | Event] = []
        self._gap, self._lost, self._reboot = False, 0, ""

    def start(self, columns: Sequence[str], window: Floats, unusable: dict[int, str]) -> None:
        """Choose the channels for the rows to come, from the first of them. The same columns keep their choice."""
        if self._columns == (tuple(columns), unusable):
            return
        self.gap()
        self._columns = (tuple(columns), unusable)
        self.problem = None
        names, pick, drop = list(columns), self._settings.pick, self._settings.drop
        given = self._settings.names
        if len(given) == len(names):
            names = list(given)
        clocks = find_clocks(names, window) | {column: why for column, why in unusable.items() if why == CLOCK}
        reasons = clocks | unusable
        if given and len(given) != len(names):
            self._rename(names, [column for column in range(len(names)) if column not in reasons])
        for column, name in enumerate(names):
            if name in pick and column not in unusable:
                reasons.pop(column, None)
                clocks.pop(column, None)
            elif name in drop or pick:
                reasons.setdefault(column, "dropped" if name in drop else "not picked")
        if absent := [name for name in (*pick, *drop) if name not in names]:
            self.problem = f"There is no column {absent[0]!r}. Pick and drop among: {', '.join(names)}."
        used = [column for column in range(len(names)) if column not in reasons]
        if len(used) > self._max_channels:
            self.problem = f"There are {len(used)} channels, and the limit is {self._max_channels}. Pick fewer."
            used = []
        elif not used and not self.problem:
            self.problem = f"No channel is left among {', '.join(names)}. Pick those that are measurements."
        self._used = np.array(used, np.intp)
        self._finder = GapFinder(names, window, clocks)
        self.channels = tuple(names[column] for column in used)
        self.set_aside = {names[column]: why for column, why in sorted(reasons.items())}

    def add(self, rows: Floats) -> None:
        self._rows.append(rows)

    def gap(self, lost: int = 0) -> None:
        self.flush()
        self._gap = True
        self._lost += lost

    def damaged(self) -> None:
        """What looked like a sample could not be read. An exact clock will tell by itself whether it was one."""
        if not self._finder.exact:
            self.gap()

    def reboot(self, sign: str) -> None:
        """Several signs of one reboot give one event, just before the next sample."""
        self.gap()
        self._reboot = self._reboot or sign

    def take(self) -> list[Block | Event]:
        self.flush(more=True)
        ready, self._ready = self._ready, []
        return ready

    def flush(self, *, more: bool = False) -> None:
        """Turn the rows into blocks. If `more` may follow, a last row whose clock jumps waits for the next."""
        if not self._rows:
            return
        rows = self._rows[0] if len(self._rows) == 1 else np.concatenate(self._rows)
        strays, doubtful = self._finder.strays(rows)
        rows, self._rows = (rows[:-1], [rows[-1:]]) if more and doubtful else (rows, [])
        if strays:
            rows = np.delete(rows, strays, axis=0)
            self.rejected += len(strays)
        start = 0
        for gap in self._finder.find(rows):
            self._emit(rows[start : gap.row])
            start = gap.row
            self._gap = True
            self._lost += gap.lost
            self._reboot = self._reboot or ("its clock started again" if gap.restarted else "")
        self._emit(rows[start:])

    def _emit(self, rows: Floats) -> None:
        if not len(rows) or not self.channels:
            self.rejected += len(rows)
            return
        samples = rows if len(self._used) == rows.shape[1] else rows.take(self._used, axis=1)
        for code in self._settings.failure_codes:
            samples[(samples == code) | (samples == np.float32(np.clip(code, -3e38, 3e38)))] = np.nan
        if self._reboot and self.samples:
            self._ready.append(Event(self.samples, "sensor_rebooted", detail=self._reboot))
        lost = 0 if self._reboot else self._lost
        self._ready.append(Block(self.channels, samples, gap=self._gap and self.samples > 0, lost=lost))
        self.samples += len(samples)
        self.lost += lost
        self._gap, self._lost, self._reboot = False, 0, ""

    def _rename(self, names: list[str], measured: list[int]) -> None:
        given = self._settings.names
        if len(given) != len(measured):
            self.problem = f"{len(given)} names are set, but there are {len(measured)} channels. Name each one."
            return
        for column, name in zip(measured, given, strict=True):
            names[column] = name
