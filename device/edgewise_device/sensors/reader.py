"""The thread that keeps a sensor's port open for ever and decodes what comes."""

import contextlib
import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from edgewise_device.compiling import warm_up_apart
from edgewise_device.sensors.decoder import StreamDecoder, warm_up
from edgewise_device.sensors.health import Barrenness, Sharing
from edgewise_device.sensors.memory import Remembered
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.errors import SettingError
from edgewise_shared.events import Event, EventType
from edgewise_shared.ports import Port, PortError, PortShared, unopened
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import SensorStatus
from edgewise_shared.text import printable

log = logging.getLogger("edgewise.sensor")

_FIRST_RETRY, _LAST_RETRY = 0.1, 2.0
_FLOOD_BYTES, _FLOOD_READS, _FLOOD_SECONDS = 2048, 32, 0.002
_WAKE_SECONDS = 0.5
_QUIET_START_SECONDS = 0.1
_PAUSE_SECONDS, _NUDGE_SECONDS = 2.0, 4.0
_SILENCE_SECONDS, _UNKNOWN_PACE_SECONDS, _MAX_SILENCE_SECONDS = 5.0, 300.0, 3600.0
_PAUSES_IN_A_SILENCE = 5
_GATHER_SECONDS, _GATHER_BELOW_BYTES_PER_SECOND = 0.02, 50_000


class SensorReader:
    """Calls `deliver` from its own thread."""

    def __init__(
        self,
        port: str,
        settings: SensorSettings,
        deliver: Callable[[Block | Event], None],
        known: Remembered | None = None,
    ) -> None:
        self.port, self._settings, self._deliver = port, settings, deliver
        self.reconnects = 0
        self.absence: str | None = f"{port} is not open yet."
        """Why nothing can come now."""
        self.last_heard: float | None = None
        known = known or Remembered()
        self._decoder = StreamDecoder(settings, known.known, known.seldom)
        self._barrenness, self._sharing = Barrenness(port), Sharing(port)
        self._device: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sensor", daemon=True)
        self._pauses: deque[float] = deque(maxlen=256)
        self._silences = 0
        self._lost = False
        self._last_sample = 0.0
        self._channels = self._decoder.channels
        self._said: dict[str, str] = {}

    @property
    def headings(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The decoder's `known` and `seldom`."""
        return self._decoder.known, self._decoder.seldom

    @property
    def rejected(self) -> int:
        return self._decoder.rejected

    @property
    def problem(self) -> str | None:
        """A new one is logged too."""
        setting = self._decoder.problem and f"{self.port}: {self._decoder.problem}"
        problem = self._sharing.problem(self._device) or setting or self._barrenness.problem
        if problem:
            self._say("problem", problem, logging.WARNING)
        return problem

    @property
    def alive(self) -> bool:
        return self._thread.is_alive()

    def status(self, name: str, period: float | None) -> SensorStatus:
        decoder, connected = self._decoder, self.absence is None
        return SensorStatus(
            name=name,
            port=self.port,
            connected=connected,
            channels=decoder.channels,
            set_aside=decoder.set_aside,
            rate=1 / period if period and connected else 0.0,
            samples=decoder.samples,
            lost_samples=decoder.lost,
            rejected_lines=decoder.rejected,
            reconnects=self.reconnects,
        )

    def start(self) -> None:
        """A port that is absent is waited for. Only a name that can never be a port is an error."""
        path = Path(self.port)
        if path.is_dir() or path.is_file():
            raise SettingError(f"{self.port} is not a serial port. For a recording, use 'edgewise infer'.")
        unopened(self.port, self._settings.baud)
        warm_up_apart(warm_up)  # Now, or the port would overflow while the thread waits for the compiler.
        self._thread.start()

    def stop(self, *, wait: bool = True) -> None:
        """With `wait`, it returns once all that was read has been delivered."""
        self._stopping.set()
        if wait and self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        retry, opened_before = _FIRST_RETRY, False
        while not self._stopping.is_set():
            heard = self.last_heard
            try:
                with Port(self.port, self._settings.baud) as port:
                    self.reconnects += opened_before
                    opened_before, self._device = True, port.device
                    self.absence = self.absence if self._lost else None
                    cause = self._listen(port)
            except PortError as error:
                cause = str(error)
            self.absence, self._device = cause or "It is stopped.", None
            self._hand_over(self._decoder.interrupt())
            if not self._stopping.is_set():
                self._say("port", f"Waiting for the sensor. {cause}", logging.WARNING)
                if self.last_heard is not None and not self._lost:
                    self._lost = True
                    self._announce("sensor_lost", cause)
            retry = _FIRST_RETRY if self.last_heard != heard else min(2 * retry, _LAST_RETRY)
            self._stopping.wait(retry)
        self._hand_over(self._decoder.finish())

    def _listen(self, port: Port) -> str:
        """Read until told to stop or the sensor falls silent."""
        since = time.monotonic()
        if data := self._read(port, _QUIET_START_SECONDS):
            if port.is_wire:
                self._decoder.join_in_flow()
            self._hear(data)
        while not self._stopping.is_set():
            data = self._read(port, _WAKE_SECONDS)
            quiet = time.monotonic() - since
            if data:
                since += quiet
                self._hear(_topped_up(data, port))
                if len(data) < quiet * _GATHER_BELOW_BYTES_PER_SECOND:  # Fewer, larger reads cost less.
                    time.sleep(random.uniform(0, 2 * _GATHER_SECONDS))  # A fixed sleep would hide when lines come.
                continue
            usual = _PAUSES_IN_A_SILENCE * max(self._pauses, default=0.0)
            if quiet > max(_PAUSE_SECONDS, usual):
                self._hand_over(self._decoder.pause())
            # Opening resets many boards, so a slow sensor must get time to speak, and more after each try.
            patience = max(_SILENCE_SECONDS if self._decoder.samples else _UNKNOWN_PACE_SECONDS, usual)
            if quiet > (self._settings.silence or min(patience * 2**self._silences, _MAX_SILENCE_SECONDS)):
                self._silences = min(self._silences + 1, 6)
                return f"{self.port} has gone silent. Check the sensor's power and program."
        self._hand_over(self._decoder.feed(self._read(port, 0)))
        return ""

    def _read(self, port: Port, seconds: float) -> bytes:
        try:
            return port.read(seconds)
        except PortShared:
            self._sharing.note_robbery()
            self._hand_over(self._decoder.interrupt())
            time.sleep(_FLOOD_SECONDS)
            return b""

    def _hear(self, data: bytes) -> None:
        now = time.monotonic()
        if self.last_heard is not None and (self._silences or not self._lost):  # An unplug is not the sensor's pace.
            self._pauses.append(now - self.last_heard)
        if self.last_heard is None:
            self._last_sample = now
        self.last_heard, self._silences = now, 0
        if self._lost:
            self._lost, self.absence = False, None
            self._announce("sensor_back", "")
        self._say("port", f"Reading the sensor on {self.port}.")
        self._hand_over(self._decoder.feed(data))
        self._barrenness.note(now, data, self._decoder.progress, self._decoder.rejected)
        if now - self._last_sample > _NUDGE_SECONDS:
            self._hand_over(self._decoder.nudge())

    def _hand_over(self, items: Iterable[Block | Event]) -> None:
        decoder = self._decoder
        for item in items:
            self._last_sample = time.monotonic()
            self._deliver(item)
        if decoder.channels is not self._channels:
            self._channels = decoder.channels
            aside = "".join(f" Set aside: {name} ({why})." for name, why in decoder.set_aside.items())
            self._say(
                "channels", f"The sensor on {self.port} sends {decoder.form}: {', '.join(decoder.channels)}.{aside}"
            )

    def _announce(self, what: EventType, detail: str) -> None:
        self._deliver(Event(self._decoder.samples, what, detail=detail, time=time.time()))

    def _say(self, topic: str, message: str, level: int = logging.INFO) -> None:
        """Log it, unless it is the last thing said on its topic."""
        if self._said.get(topic) != message:
            self._said[topic] = message
            log.log(level, "%s", printable(message))


def _topped_up(data: bytes, port: Port) -> bytes:
    """A terminal hands over about 4 KB a read. In a flood, decoding each alone would cost more than the bytes in it."""
    parts = [data]
    with contextlib.suppress(PortError):  # The next read meets it again, once these bytes are safe.
        while len(parts[-1]) >= _FLOOD_BYTES and len(parts) < _FLOOD_READS:
            parts.append(port.read(_FLOOD_SECONDS))
    return b"".join(parts)
