"""Frames on a line that may drop, change or add bytes.

The host sends an `Ask`. The device answers with the parts of its reply that were asked for, in `Piece`s. The host asks
again for whatever did not arrive, so damage costs a piece and not the reply, and the device needs no timers.
"""

import zlib
from typing import Annotated, Protocol

import msgspec
from cobs import cobs

PROTOCOL_VERSION = 1
MAX_FRAME_BYTES = 4200
MIN_PIECE_BYTES = 48
MAX_PIECE_BYTES = 4096
MAX_REPLY_BYTES = 32 << 20
MAX_RANGES = 16

_Offset = Annotated[int, msgspec.Meta(ge=0, le=MAX_REPLY_BYTES)]


class Line(Protocol):
    """A two-way byte stream, such as a `Port`. It fails with `PortError`."""

    def read(self, seconds: float) -> bytes: ...
    def write(self, data: bytes) -> None: ...


class Ask(msgspec.Struct, frozen=True, array_like=True, tag=0):
    exchange: int
    """Chosen at random for each query, and the same in each ask for it."""
    turn: int
    query: bytes
    piece_bytes: Annotated[int, msgspec.Meta(ge=MIN_PIECE_BYTES, le=MAX_PIECE_BYTES)]
    ranges: Annotated[tuple[tuple[_Offset, _Offset], ...], msgspec.Meta(max_length=MAX_RANGES)]
    """The wanted bytes of the reply, each as start and end."""


class Piece(msgspec.Struct, frozen=True, array_like=True, tag=1):
    exchange: int
    ends_turn: int
    """In the last piece for an ask, its `turn`. Otherwise 0."""
    checksum: int
    """Of the whole reply, so that pieces from before and after a restart of the device are never joined."""
    total: _Offset
    offset: _Offset
    data: bytes


class OtherVersion(msgspec.Struct, frozen=True):
    """A sound frame of another version of the protocol. All versions share the delimiter, version byte and CRC."""

    version: int


Frame = Ask | Piece | OtherVersion
_DECODER: msgspec.msgpack.Decoder[Ask | Piece] = msgspec.msgpack.Decoder(Ask | Piece)


def encode_frame(frame: Ask | Piece) -> bytes:
    """A zero byte goes first too, so that foreign bytes between frames spoil neither."""
    body = bytes([PROTOCOL_VERSION]) + msgspec.msgpack.encode(frame)
    return b"\0%b\0" % cobs.encode(body + zlib.crc32(body).to_bytes(4, "little"))


class FrameParser:
    """Finds the sound frames in any bytes, and never holds more than one frame's worth."""

    def __init__(self) -> None:
        self._tail = b""

    def feed(self, data: bytes) -> list[Frame]:
        *chunks, tail = (self._tail + data).split(b"\0")
        self._tail = tail[: MAX_FRAME_BYTES + 1]  # One byte too many is enough to refuse it when it ends.
        return [frame for chunk in chunks if 5 < len(chunk) <= MAX_FRAME_BYTES and (frame := _decode(chunk))]


def _decode(chunk: bytes) -> Frame | None:
    try:
        plain = cobs.decode(chunk)
        if zlib.crc32(plain[:-4]).to_bytes(4, "little") != plain[-4:]:
            return None
        return _DECODER.decode(plain[1:-4]) if plain[0] == PROTOCOL_VERSION else OtherVersion(plain[0])
    except cobs.DecodeError, msgspec.DecodeError, RecursionError:
        return None
