"""One query and its reply, over a line that may damage either."""

import itertools
import re
import secrets
import time
from typing import NamedTuple

import msgspec

from edgewise_shared.errors import EdgewiseError
from edgewise_shared.link.frames import (
    MAX_PIECE_BYTES,
    MAX_RANGES,
    MAX_REPLY_BYTES,
    MIN_PIECE_BYTES,
    PROTOCOL_VERSION,
    Ask,
    FrameParser,
    Line,
    OtherVersion,
    Piece,
    encode_frame,
)
from edgewise_shared.link.messages import Query, Reply

_SERIAL_PIECE_BYTES = 1024


class Timing(NamedTuple):
    piece_bytes: int
    """The largest to ask for."""
    retry_seconds: float
    """Ask again after so long without a sound frame."""
    patience_seconds: float
    """Give up after so long without a new piece."""

    @classmethod
    def serial(cls, baud: int) -> Timing:
        piece_seconds = 10 * _SERIAL_PIECE_BYTES / baud
        return cls(_SERIAL_PIECE_BYTES, 0.25 + 2 * piece_seconds, 10 + 10 * piece_seconds)


SSH_TIMING = Timing(MAX_PIECE_BYTES, retry_seconds=10.0, patience_seconds=120.0)
"""SSH loses nothing, but someone may be typing a password."""


class _Assembly:
    """A reply, as far as it has come."""

    def __init__(self, checksum: int = -1, total: int = 0) -> None:
        self.checksum = checksum
        self.data = bytearray(total)
        self._arrived = bytearray(total)
        self.lacking = total

    def add(self, piece: Piece) -> bool:
        """Whether it brought anything new."""
        start, end = piece.offset, piece.offset + len(piece.data)
        if end > len(self.data):
            return False
        new = self._arrived.count(0, start, end)
        self.data[start:end], self._arrived[start:end] = piece.data, b"\1" * (end - start)
        self.lacking -= new
        return new > 0

    def wanted(self) -> tuple[tuple[int, int], ...]:
        holes = itertools.islice(re.finditer(b"\0+", self._arrived), MAX_RANGES)
        return tuple(hole.span() for hole in holes) or ((0, MAX_REPLY_BYTES),)


class Exchanger:
    """Fits itself to the line.

    Pieces shrink while many are damaged, and grow back when it is clean. A piece that comes twice shows that the line
    is slower than its baud rate suggests, as through a network bridge, and the wait before asking again grows.
    """

    def __init__(self, line: Line, name: str, timing: Timing) -> None:
        self._line, self._name, self._timing = line, name, timing
        self._parser = FrameParser()
        self._piece_bytes = timing.piece_bytes
        self._retry_seconds = timing.retry_seconds
        self._reply, self._progressed, self._bytes_heard = _Assembly(), 0.0, 0

    def __call__(self, query: Query) -> Reply:
        exchange, encoded = 1 + secrets.randbelow(2**32 - 1), msgspec.msgpack.encode(query)
        self._reply, self._progressed, self._bytes_heard = _Assembly(), time.monotonic(), 0
        for turn in itertools.count(1):
            ranges = self._reply.wanted()
            self._line.write(encode_frame(Ask(exchange, turn, encoded, self._piece_bytes, ranges)))
            heard = self._bytes_heard
            gained = self._listen(exchange, turn)
            if self._bytes_heard > heard:
                self._adapt(gained, sum(min(end, len(self._reply.data) or end) - start for start, end in ranges))
            if self._reply.data and not self._reply.lacking:
                break
            if time.monotonic() - self._progressed > self._timing.patience_seconds:
                raise EdgewiseError(self._failure())
        try:
            reply: Reply = msgspec.msgpack.decode(self._reply.data, type=Reply)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise EdgewiseError(f"{self._name} sent a reply that makes no sense here. Upgrade edgewise.") from error
        return reply

    def _listen(self, exchange: int, turn: int) -> int:
        """Take pieces until the turn's last one or a lull. Returns the bytes that they held."""
        gained, deadline = 0, time.monotonic() + self._retry_seconds
        while (left := deadline - time.monotonic()) > 0:
            data = self._line.read(left)
            self._bytes_heard += len(data)
            for frame in self._parser.feed(data):
                if isinstance(frame, OtherVersion):
                    raise EdgewiseError(
                        f"{self._name} speaks version {frame.version} of the link, and this host version "
                        f"{PROTOCOL_VERSION}. Install the same edgewise on both."
                    )
                if not isinstance(frame, Piece) or frame.exchange != exchange:
                    continue
                if (frame.checksum, frame.total) != (self._reply.checksum, len(self._reply.data)):
                    self._reply = _Assembly(frame.checksum, frame.total)
                gained += len(frame.data)
                if self._reply.add(frame):
                    self._progressed = time.monotonic()
                else:
                    self._retry_seconds = min(1.2 * self._retry_seconds, self._timing.patience_seconds / 4)
                if frame.ends_turn == turn or not self._reply.lacking:
                    return gained
                deadline = min(time.monotonic() + self._retry_seconds, self._progressed + self._timing.patience_seconds)
        return gained

    def _adapt(self, gained: int, asked: int) -> None:
        if gained < 0.75 * asked:
            self._piece_bytes = max(MIN_PIECE_BYTES, self._piece_bytes // 2)
        elif gained > 0.95 * asked and asked > 8 * self._piece_bytes:
            self._piece_bytes = min(self._timing.piece_bytes, self._piece_bytes * 2)

    def _failure(self) -> str:
        if self._reply.data:
            return f"{self._name} broke off in the middle of a reply. Check the cable and the power."
        if self._bytes_heard:
            return f"{self._name} sends bytes, but no answer. Check --baud, and that this is the device's --link port."
        return f"{self._name} does not answer. Check the cable, and that 'edgewise-device run' has --link set."
