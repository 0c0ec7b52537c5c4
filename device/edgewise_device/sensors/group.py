"""All of a device's sensors, as one stream of blocks and events."""

import functools
import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from edgewise_device.compiling import warm_up_apart
from edgewise_device.sensors import joining
from edgewise_device.sensors.memory import Memory, Remembered, read_memory, write_memory
from edgewise_device.sensors.reader import SensorReader
from edgewise_device.sensors.rig import Naming, Rig
from edgewise_device.sensors.timing import Period
from edgewise_shared.events import Event
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import SensorStatus

log = logging.getLogger("edgewise.sensor")

_JOIN_SECONDS = 0.2
_PERIOD_WORTH_SAVING = 0.05


class SensorGroup:
    """Calls `deliver` from the readers' threads, one at a time. A lone sensor's blocks pass as they are."""

    def __init__(self, rig: Rig, deliver: Callable[[Block | Event], None], memory: Path) -> None:
        self._rig, self._deliver, self._file = rig, deliver, memory
        self._earlier = read_memory(memory)
        self._saved: Memory | None = None
        recalled = self._earlier.recall([sensor.port for sensor in rig.sensors])
        self.readers = [
            SensorReader(sensor.port, sensor.settings, functools.partial(self._receive, index), known)
            for index, (sensor, known) in enumerate(zip(rig.sensors, recalled, strict=True))
        ]
        self._sent = [known.channels for known in recalled]
        self._naming = Naming(rig, self._sent)
        self._joiner = None
        if len(rig.sensors) > 1 or rig.period:
            self._joiner = joining.Joiner(rig, self._sent, self._earlier.period)
        self._period = Period()
        self._joined = -math.inf
        self._lock = threading.Lock()

    @property
    def period(self) -> float | None:
        """Seconds from one sample to the next, as measured."""
        seconds = self._period.seconds or (self._joiner and self._joiner.period) or self._earlier.period
        return float(f"{seconds:.4g}") if seconds else None

    @property
    def problems(self) -> list[str]:
        """Each names its port. Where there are several sensors, one that is not sending is a problem too."""
        several = len(self.readers) > 1
        found = [reader.problem or (reader.absence if several else None) for reader in self.readers]
        return list(filter(None, [*found, self._rig.unknown_choice(self._sent)]))

    def statuses(self) -> tuple[SensorStatus, ...]:
        periods = [stamper.period for stamper in self._joiner.stampers] if self._joiner else [self._period]
        return tuple(
            reader.status(sensor.name, period.seconds)
            for sensor, reader, period in zip(self._rig.sensors, self.readers, periods, strict=True)
        )

    def start(self) -> None:
        if self._joiner:
            warm_up_apart(joining.warm_up)
        for reader in self.readers:
            reader.start()

    def tend(self) -> None:
        """Call it several times a second. It hands over what was waiting for a silent sensor, and keeps the memory."""
        with self._lock:
            self._join(time.monotonic())
        self._remember()

    def stop(self) -> None:
        """Returns once all that was read has been delivered."""
        for reader in self.readers:
            reader.stop(wait=False)
        for reader in self.readers:
            reader.stop()
        self._join(math.inf)
        self._remember()

    def _receive(self, index: int, item: Block | Event) -> None:
        arrival = self.readers[index].last_heard or 0.0
        with self._lock:
            if isinstance(item, Event):
                if len(self.readers) > 1:
                    named = ": ".join(filter(None, (self._rig.sensors[index].name, item.detail)))
                    item = msgspec.structs.replace(item, detail=named)
                self._deliver(item)
            elif self._joiner:
                self._sent[index] = item.channels
                self._joiner.add(index, item, arrival)
                self._join(time.monotonic())
            else:
                self._sent[index] = item.channels
                self._period.note(arrival, len(item.samples) + item.lost)
                self._pass_on(item, self._sent)

    def _join(self, now: float) -> None:
        if not (joiner := self._joiner) or now < self._joined + _JOIN_SECONDS:
            return
        self._joined, started = now, joiner.period is not None
        blocks = list(joiner.take(now))
        if joiner.period and not started:
            self._announce_grid(joiner.period)
        for block in blocks:
            assert block.times is not None
            self._period.note(float(block.times[-1]), len(block.samples))
            if len(block.channels) > 1 or all(joiner.sent):  # Or else a lone channel waits for company.
                self._pass_on(block, joiner.sent)

    def _pass_on(self, block: Block, sent: list[tuple[str, ...]]) -> None:
        self._deliver(Block(block.channels, block.samples, block.gap, block.lost, renamed=self._naming.follow(sent)))

    def _announce_grid(self, period: float) -> None:
        log.info("The grid has a sample every %.4g s. Faster sensors are averaged, and slower ones held.", period)
        if (before := self._earlier.period) and abs(period / before - 1) >= joining.SAME_PACE:
            self._deliver(Event(0, "model_restarted", detail=f"the period went from {before:.4g} s to {period:.4g} s"))

    def _remember(self) -> None:
        ports = {
            reader.port: Remembered(*reader.headings, channels)
            for reader, channels in zip(self.readers, self._sent, strict=True)
        }
        period = (self._joiner and self._joiner.period) or self.period
        saved = self._saved and self._saved.period
        if period and saved and abs(period / saved - 1) < _PERIOD_WORTH_SAVING:
            period = saved
        memory = Memory(known=ports[self.readers[0].port].known, ports=ports, period=period)
        if memory != self._saved:
            self._saved = memory
            write_memory(self._file, memory)
