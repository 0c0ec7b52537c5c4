"""The emulated board: it sends samples on time, and suffers its faults when they are due."""

import time
from collections.abc import Callable, Iterable

import numpy as np

from edgewise_host.emulator import faults
from edgewise_host.emulator.catalogue import EmulatorSettings
from edgewise_host.emulator.forms import printer
from edgewise_host.emulator.outlets import FileOutlet, Outlet
from edgewise_shared.arrays import Floats
from edgewise_shared.samples import Block

_BURST = 0.01  # Seconds of samples sent at a time, much as a USB adapter does.
_MOST_VALUES = 1 << 16
_UNSCHEDULED = {"wrap", "late", "partial", "crosstalk", "wrong-baud", "clump"}


def emulate(
    blocks: Iterable[Block],
    outlet: Outlet,
    settings: EmulatorSettings,
    on_ready: Callable[[str], None] = lambda address: None,
    on_progress: Callable[[int], None] = lambda samples: None,
    shared_start: Callable[[], float] | None = None,
) -> int:
    """Send the blocks, and give the number of samples gone through. `on_ready` is told whenever the port appears.

    `shared_start` tells when sample 0 was due on all boards. With it, samples that fall into an outage are lost.
    """
    board = _Board(outlet, settings, on_ready, shared_start)
    try:
        for block in blocks:
            board.begin(block)
            rest = block.samples if settings.samples is None else block.samples[: settings.samples - board.count]
            while len(rest):
                rest = rest[board.send_some(rest) :]
                on_progress(board.count)
            if board.count == settings.samples:
                break
        board.flush()
        outlet.unplug(gently=True)
    finally:
        outlet.unplug(gently=False)
    return board.count


class _Board:
    def __init__(
        self,
        outlet: Outlet,
        settings: EmulatorSettings,
        on_ready: Callable[[str], None],
        shared_start: Callable[[], float] | None,
    ) -> None:
        self.count = 0
        self._shared_start = shared_start
        self._outlet, self._settings, self._on_ready = outlet, settings, on_ready
        self._live = not isinstance(outlet, FileOutlet)
        self._rate = settings.rate if self._live else 0
        self._schedule = {name: every for name, every in settings.faults.items() if name not in _UNSCHEDULED}
        self._printer = printer(settings)
        self._rng = np.random.default_rng([settings.seed, 2])
        self._channels: tuple[str, ...] = ()
        self._tick = 0  # The board's own count, which skips lost samples and restarts with it.
        self._started = 0.0  # When sample 0 was due, had there been no outage.
        self._unsent: list[bytes] = []
        self._to_drop = 0
        self._frozen: float | None = None
        self._narrowed = False

    def begin(self, block: Block) -> None:
        if not self._channels:
            time.sleep(self._settings.outage * (self._live and "late" in self._settings.faults))
            self._plug()
        if block.gap:
            self._tick += max(block.lost, 1)
        if block.channels != self._channels:
            self._channels = block.channels
            self._describe()

    def send_some(self, samples: Floats) -> int:
        """Send the first samples: up to the next fault, or one alone if a fault falls on it. Gives their number."""
        due = {name for name, every in self._schedule.items() if self.count and self.count % every == 0}
        partial = self.count == 0 and "partial" in self._settings.faults
        self._suffer(due)
        limits = [every - self.count % every for every in self._settings.faults.values()]
        limits += [_MOST_VALUES // samples.shape[1], self._to_drop or len(samples), len(samples)]
        limits += [int(self._rate * _BURST)] if self._rate else []
        taken = 1 if due or partial else max(min(limits), 1)
        if self._to_drop:
            self._to_drop -= taken
        else:
            data = self._printer.encode(self._measured(samples[:taken], due), self._tick)
            if partial:
                self._unsent, data = [], data[len(data) // 3 :]
            self._unsent.append(faults.spoil_bytes(data, self._printer.boundary, due, self._rng))
        self.count += taken
        self._tick += taken
        if self._rate:
            time.sleep(max(self._started + (self.count - 1) / self._rate - time.monotonic(), 0))
        if not self._live or self.count % self._settings.faults.get("clump", 1) == 0:
            self.flush()
        return taken

    def flush(self) -> None:
        data, self._unsent = b"".join(self._unsent), []
        if data:
            self._outlet.write(faults.at_wrong_baud(data) if "wrong-baud" in self._settings.faults else data)

    def _suffer(self, due: set[str]) -> None:
        if "unplug" in due:
            self.flush()
            self._outlet.unplug(gently=True)
            time.sleep(self._settings.outage * self._live)
            self._plug()
        if "silence" in due and self._live:
            time.sleep(self._settings.outage)
            self._resume()
        if "reboot" in due:
            self._tick = 0
            self._printer.reboot()
            self._unsent += [faults.BANNER, self._printer.boundary]
        if "channels" in due:
            self._narrowed = not self._narrowed and len(self._channels) > 1
        if due & {"reboot", "channels"}:
            self._describe()
        if "drop" in due:
            self._to_drop = max(self._to_drop, faults.DROPPED)

    def _measured(self, samples: Floats, due: set[str]) -> Floats:
        samples = samples[:, : len(self._channels) - self._narrowed].copy()
        if "crosstalk" in self._settings.faults:
            faults.leak(samples)
        if self.count // self._schedule.get("stuck", self.count + 1) % 2 == 0:
            self._frozen = None
        else:
            samples[:, 0] = self._frozen = samples[0, 0] if self._frozen is None else self._frozen
        faults.spoil_values(samples[0], due, self._rng)
        return samples

    def _describe(self) -> None:
        self._unsent.append(self._printer.describe(self._channels[: len(self._channels) - self._narrowed]))

    def _plug(self) -> None:
        self._outlet.plug(self._printer.boundary)
        self._on_ready(self._outlet.address)
        self._outlet.wait()
        if self._live:
            self._unsent.append(self._printer.boundary)  # A reader cannot trust a line whose start it did not see.
        self._resume()

    def _resume(self) -> None:
        if self._shared_start:
            self._started = self._shared_start()
            self._to_drop = max(0, int((time.monotonic() - self._started) * self._rate) - self.count)
        else:
            self._started = time.monotonic() - self.count / (self._rate or 1)
