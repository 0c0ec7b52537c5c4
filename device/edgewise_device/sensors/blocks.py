"""From rows of all columns to blocks of the chosen channels, cut at each gap."""

from collections.abc import Sequence

import numpy as np

from edgewise_device.readings.clocks import WINDOW
from edgewise_device.readings.columns import Columns, choose_columns
from edgewise_device.readings.gaps import GapFinder
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.arrays import Floats
from edgewise_shared.events import Event
from edgewise_shared.samples import MAX_CHANNELS, Block


class BlockBuilder:
    """Takes rows, gaps and reboots in the order in which they came, from lines and from frames."""

    def __init__(self, settings: SensorSettings) -> None:
        self.samples = self.lost = self.rejected = 0
        self._settings = settings
        self._found: object = None
        self._columns = Columns((), [], {}, [], [], (), None)
        self._finder = GapFinder((), np.empty((0, 0)), ())
        self.channels, self.set_aside, self.problem = (
            self._columns.channels,
            self._columns.set_aside,
            self._columns.problem,
        )
        self._rows: list[Floats] = []
        self._unsplit, self._no_rows = False, np.empty((0, 0))  # Whether the finder may still hold a row.
        self._ready: list[Block | Event] = []
        self._gap, self._lost, self._reboot = False, 0, ""

    def start(self, columns: Sequence[str], window: Floats, unusable: dict[int, str]) -> None:
        """Choose the channels for the rows to come, from the first of them. The same columns keep their choice."""
        if self._found == (tuple(columns), unusable):
            return
        self.gap()
        self._found = (tuple(columns), unusable)
        self._columns = chosen = choose_columns(columns, window, unusable, self._settings, MAX_CHANNELS)
        self._finder = GapFinder(chosen.names, window[:WINDOW], chosen.clocks, chosen.stamps)
        self.channels, self.set_aside, self.problem = chosen.channels, chosen.set_aside, chosen.problem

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
        if not self._rows and (more or not self._unsplit):
            return
        rows = self._rows[0] if len(self._rows) == 1 else np.concatenate(self._rows or [self._no_rows])
        self._rows, self._unsplit, self._no_rows = [], more, rows[:0].copy()
        self.rejected -= self._finder.strays
        runs = self._finder.split(rows, more=more)
        self._lost += self._finder.overdue_losses()
        for run, gap in runs:
            if gap:
                self._gap = True
                self._lost += gap.lost
                self._reboot = self._reboot or ("its clock started again" if gap.restarted else "")
            self._emit(run)
        self.rejected += self._finder.strays

    def _emit(self, rows: Floats) -> None:
        if not len(rows) or not self.channels:
            self.rejected += len(rows)
            return
        samples = self._columns.samples(rows)
        if self._reboot and self.samples:
            self._ready.append(Event(self.samples, "sensor_rebooted", detail=self._reboot))
        lost = 0 if self._reboot else self._lost
        self._ready.append(
            Block(self.channels, samples, self._gap and self.samples > 0, lost, self._finder.seconds(rows))
        )
        self.samples += len(samples)
        self.lost += lost
        self._gap, self._lost, self._reboot = False, 0, ""
