"""From intact frames to rows."""

from collections import deque

import msgspec
import numpy as np

from edgewise_device.readings.names import column_names
from edgewise_device.sensors import frames
from edgewise_device.sensors.blocks import BlockBuilder

_MAX_UNDESCRIBED_BYTES = 1 << 21


class FrameStream:
    """Follows a sensor's boots and sequence numbers. Samples that come before their description wait for it."""

    def __init__(self, builder: BlockBuilder) -> None:
        self.form = ""
        self._builder = builder
        self.problem: str | None = None
        self._boot: int | None = None
        self._description: frames.Description | None = None
        self._columns: tuple[str, ...] = ()
        self._sample_bytes = 0
        self._expected: int | None = None
        self._payloads: list[bytes] = []
        self._undescribed: deque[frames.Frame] = deque()
        self._undescribed_bytes = 0

    def take(self, frame: frames.Frame) -> None:
        if frame.version != frames.VERSION:
            self._refuse(f"The sensor sends frames of version {frame.version}, not {frames.VERSION}. Update edgewise.")
            return
        if frame.boot != self._boot:
            self.finish()
            if self._boot is not None:
                self._builder.reboot("it has a new boot identity")
            self._boot, self._description, self._expected = frame.boot, None, None
        if frame.kind == frames.DESCRIPTION:
            self._describe(frame.payload)
        elif frame.kind != frames.SAMPLES:
            self._builder.rejected += 1
        elif self._description:
            self._add(frame)
        else:
            self._undescribed.append(frame)
            self._undescribed_bytes += len(frame.payload) + 200
            while self._undescribed_bytes > _MAX_UNDESCRIBED_BYTES:
                self._undescribed_bytes -= len(self._undescribed.popleft().payload) + 200
                self._refuse("The sensor's frames never describe their channels. Have it send that every second.")

    def flush(self) -> None:
        if self._payloads and self._description:
            values = np.frombuffer(b"".join(self._payloads), frames.DTYPES[self._description.type])
            rows = np.where(np.isfinite(values), values, np.nan).astype(np.float64).reshape(-1, len(self._columns))
            self._builder.start(self._columns, rows[:0], {})  # No rows, as a frame holds no clock.
            self._builder.add(rows)
            self._payloads.clear()

    def finish(self) -> None:
        self.flush()
        self._builder.rejected += len(self._undescribed)
        self._undescribed.clear()
        self._undescribed_bytes = 0

    def _describe(self, payload: bytes) -> None:
        try:
            description = msgspec.json.decode(payload, type=frames.Description)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            self._refuse(f"The sensor's description of its channels is wrong: {error}. Correct its firmware.")
            return
        if description != self._description:
            self.flush()
            self._description = description
            self._columns = column_names(description.channels, len(description.channels))
            self._sample_bytes = len(self._columns) * np.dtype(frames.DTYPES[description.type]).itemsize
            self.form = f"binary frames of {description.type} values"
        self._undescribed_bytes = 0
        while self._undescribed:
            self._add(self._undescribed.popleft())

    def _add(self, frame: frames.Frame) -> None:
        count, odd = divmod(len(frame.payload), self._sample_bytes)
        skipped = 0 if self._expected is None else (frame.sequence - self._expected) % frames.SEQUENCE_WRAP
        if odd or not count or skipped == frames.SEQUENCE_WRAP - count:  # The last of these is a frame sent twice.
            self._builder.rejected += 1
            return
        if skipped:
            self.flush()
            if skipped < frames.SEQUENCE_WRAP // 2:
                self._builder.gap(skipped)
            else:
                self._builder.reboot("its sequence number started again")
        self._expected = frame.sequence + count
        self._payloads.append(frame.payload)
        self.problem = None

    def _refuse(self, problem: str) -> None:
        self._builder.rejected += 1
        self.problem = problem
