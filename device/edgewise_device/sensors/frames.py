"""The binary format, as docs/sensors.md gives it.

A frame is a line: a mark that UTF-8 never uses, escaped bytes, and a line feed. So frames and text can share a port,
and any damage ends at the next mark. Ctrl-C is escaped too, as a port that echoes would otherwise stop a MicroPython
board with its own output.
"""

import secrets
import struct
import zlib
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from edgewise_device.readings.names import MAX_NAME
from edgewise_shared.arrays import Floats
from edgewise_shared.samples import MAX_CHANNELS

VERSION = 1
DESCRIPTION, SAMPLES = 0, 1
MARK = b"\xc0"
SEQUENCE_WRAP = 1 << 24

ValueType = Literal["u16", "i16", "i32", "f32", "f64"]
DTYPES = {"u16": "<u2", "i16": "<i2", "i32": "<i4", "f32": "<f4", "f64": "<f8"}

_ESCAPE = b"\xc1"
_ESCAPES = [(bytes([byte]), _ESCAPE + bytes([byte ^ 0x20])) for byte in _ESCAPE + MARK + b"\n\r\x03"]
_HEAD = struct.Struct("<II")  # Version and kind in the low byte with the sequence number above it; boot identity.
_CRC_RESIDUE = 0x2144DF1C  # The CRC-32 of any bytes followed by their own.
_DESCRIBE_EVERY = 256


class Description(msgspec.Struct, frozen=True):
    channels: Annotated[
        tuple[Annotated[str, msgspec.Meta(max_length=MAX_NAME)], ...],
        msgspec.Meta(min_length=1, max_length=MAX_CHANNELS),
    ]
    type: ValueType


class Frame(NamedTuple):
    version: int
    kind: int
    sequence: int
    """The number of the frame's first sample, or of the next one to come."""
    boot: int
    payload: bytes

    def pack(self) -> bytes:
        body = _HEAD.pack(self.sequence << 8 | self.version << 4 | self.kind, self.boot) + self.payload
        body += zlib.crc32(body).to_bytes(4, "little")
        for plain, escaped in _ESCAPES:
            body = body.replace(plain, escaped)
        return MARK + body + b"\n"


def unpack(body: bytes) -> Frame | None:
    """The frame in the bytes between a mark and the line's end, or None if they are damaged."""
    if _ESCAPE in body:
        for plain, escaped in reversed(_ESCAPES):
            body = body.replace(escaped, plain)
    if len(body) < _HEAD.size + 4 or zlib.crc32(body) != _CRC_RESIDUE:
        return None
    head, boot = _HEAD.unpack_from(body)
    return Frame(head >> 4 & 15, head & 15, head >> 8, boot, body[_HEAD.size : -4])


class FrameEncoder:
    """What a sensor sends from one boot to the next."""

    def __init__(self, channels: Sequence[str], boot: int | None = None, kind: ValueType = "f64") -> None:
        self._description = Description(tuple(channels), kind)
        self._boot = secrets.randbits(32) if boot is None else boot
        self._sequence = 0
        self._until_description = 0

    def describe(self) -> bytes:
        self._until_description = _DESCRIBE_EVERY
        return self._frame(DESCRIPTION, msgspec.json.encode(self._description))

    def encode(self, samples: Floats) -> bytes:
        """A frame for each row, with the description first and again at intervals."""
        frames = []
        for row in np.asarray(samples).astype(DTYPES[self._description.type]):
            if not self._until_description:
                frames.append(self.describe())
            frames.append(self._frame(SAMPLES, row.tobytes()))
            self._until_description -= 1
            self._sequence += 1
        return b"".join(frames)

    def skip(self, count: int) -> None:
        """Count samples that were taken and not sent."""
        self._sequence += count

    def _frame(self, kind: int, payload: bytes) -> bytes:
        return Frame(VERSION, kind, self._sequence % SEQUENCE_WRAP, self._boot, payload).pack()
