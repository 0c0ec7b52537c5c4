"""From a sensor's bytes to blocks of samples, whatever their format and however they are cut into reads."""

import re
from collections.abc import Sequence

from edgewise_device.sensors import frames
from edgewise_device.sensors.blocks import BlockBuilder
from edgewise_device.sensors.frame_stream import FrameStream
from edgewise_device.sensors.line_stream import LineStream
from edgewise_device.sensors.pattern import warm_up
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.events import Event
from edgewise_shared.samples import Block

__all__ = ["MAX_LINE_BYTES", "StreamDecoder", "warm_up"]

MAX_LINE_BYTES = 1 << 16
"""Of a line or a frame. Anything longer is rejected as soon as it passes this size."""

_LINE = re.compile(rb"([^\r\n]*)[\r\n]+")
_LEAST_IN_A_RECORDING = 3


class StreamDecoder:
    """Reads lines and binary frames. `known` and `seldom` are those of an earlier decoder of the same sensor.

    >>> decoder = StreamDecoder()
    >>> [block] = decoder.feed(b"t:21.5 rh:48\\nrh:47 t:21.4\\nt:21.6 rh:nan\\n") + decoder.finish()
    >>> block.channels, block.samples[1].tolist()
    (('t', 'rh'), [21.4, 47.0])
    """

    def __init__(
        self, settings: SensorSettings | None = None, known: Sequence[str] = (), seldom: Sequence[str] = ()
    ) -> None:
        settings = settings or SensorSettings()
        self._builder = BlockBuilder(settings)
        self._lines = LineStream(self._builder, settings.failure_codes, known, seldom)
        self._frames = FrameStream(self._builder)
        self._framed = False
        self._unended = bytearray()
        self._skipping = False

    @property
    def channels(self) -> tuple[str, ...]:
        return self._builder.channels

    @property
    def set_aside(self) -> dict[str, str]:
        """The columns that are not channels, each with the reason."""
        return self._builder.set_aside

    @property
    def form(self) -> str:
        """The format in words, or "" until it is settled."""
        return (self._framed and self._frames.form) or self._lines.form or self._frames.form

    @property
    def known(self) -> tuple[str, ...]:
        """The latest header or order of labels. A sensor may not send its header again until it reboots."""
        return self._lines.known

    @property
    def seldom(self) -> tuple[str, ...]:
        """The labels that have come, but not with each sample."""
        return self._lines.seldom

    @property
    def progress(self) -> tuple[int, int]:
        """The samples so far, and those that wait for their format to be settled."""
        return self.samples, self._lines.agreeing

    @property
    def problem(self) -> str | None:
        """What the user must put right, such as a picked name that the sensor does not send."""
        return self._frames.problem or self._builder.problem

    @property
    def samples(self) -> int:
        return self._builder.samples

    @property
    def lost(self) -> int:
        return self._builder.lost

    @property
    def rejected(self) -> int:
        """Lines and frames that were neither samples nor headers."""
        return self._builder.rejected

    def feed(self, data: bytes) -> list[Block | Event]:
        self._lines.begin_read(at_line_start=not self._unended)
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if end:
            lines = bytes(self._unended) + data[:end]
            self._unended.clear()
            self._split(lines)
        if not self._skipping:
            self._unended += data[end:]
            if len(self._unended) > MAX_LINE_BYTES:
                self._unended.clear()
                self._refuse_long_line()
                self._skipping = True
        return self._take()

    def nudge(self) -> list[Block | Event]:
        """The sensor is slow, so settle on fewer samples if that is safe."""
        self._lines.nudge()
        return self._take()

    def pause(self) -> list[Block | Event]:
        """The sensor has gone quiet, so hand over what was waiting for more to come."""
        self._lines.hurry()
        self._builder.flush()
        return self._take()

    def interrupt(self) -> list[Block | Event]:
        """Bytes are missing here, as the port was closed."""
        if self._unended.strip():
            self._builder.rejected += 1
        self._unended.clear()
        self._skipping = False
        self._lines.interrupt()
        if not self._framed:  # Sequence numbers show the gaps among frames.
            self._builder.gap()
        return self._take()

    def join_in_flow(self) -> None:
        """The next bytes may come from anywhere within a line or a sample, and each later `feed` is one timely read."""
        self._lines.in_flow = True

    def finish(self) -> list[Block | Event]:
        """The end of a recording."""
        if self._unended.strip():
            self._lines.take_unended(self._unended.decode("latin-1"))
        self._unended.clear()
        self._lines.hurry(_LEAST_IN_A_RECORDING)
        self._lines.abandon()
        self._frames.finish()
        self._builder.flush()
        return self._take()

    def _take(self) -> list[Block | Event]:
        self._frames.flush()
        return self._builder.take()

    def _split(self, data: bytes) -> None:
        at = 0
        while match := _LINE.match(data, at if self._skipping else self._lines.skim(data, at)):
            line, at = match[1], match.end()
            if self._skipping:
                self._skipping = False
                self._lines.take_empty()
            elif len(line) > MAX_LINE_BYTES:
                self._refuse_long_line()
            elif not line.strip(b" \t"):
                self._lines.take_empty()
            elif not (frames.MARK in line and self._take_frames(line)):
                self._take_text(line.decode("latin-1"), damaged=frames.MARK in line)

    def _take_frames(self, line: bytes) -> bool:
        """A line holds more than one frame if a line end was lost."""
        before, *bodies = line.split(frames.MARK)
        intact = [frame for body in bodies if (frame := frames.unpack(body))]
        if intact or self._framed:
            if not self._framed:
                self._lines.abandon()
                self._framed = True
            self._builder.rejected += bool(before) + len(bodies) - len(intact)
            for frame in intact:
                self._frames.take(frame)
        return self._framed

    def _take_text(self, text: str, *, damaged: bool) -> None:
        self._frames.flush()
        self._framed = False
        self._lines.take(text, damaged=damaged)

    def _refuse_long_line(self) -> None:
        self._builder.rejected += 1
        self._builder.damaged()
