"""Serves a state folder on a serial port, or on the standard streams for SSH."""

import contextlib
import logging
import os
import select
import sys
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edgewise_device.link.answers import answer
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.link.frames import MAX_REPLY_BYTES, Ask, FrameParser, Line, OtherVersion, Piece, encode_frame
from edgewise_shared.link.messages import Query, Refusal
from edgewise_shared.ports import DEFAULT_BAUD, Port, PortError

IDLE_SECONDS = 0.5
REOPEN_SECONDS = (0.1, 2.0)
_TTY_BUFFER_BITS = 10 * 4096
_log = logging.getLogger("edgewise.link")


class Responder:
    """Turns the host's bytes into frames to send. It keeps the last reply, of which the host may want parts again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parser = FrameParser()
        self._exchange: int | None = None
        self._reply = b""
        self._checksum = 0
        self._frames: Iterator[bytes] = iter(())

    def hear(self, data: bytes) -> None:
        """The newest ask replaces all before it, also one that is partly answered."""
        for frame in self._parser.feed(data):
            if isinstance(frame, Ask):
                self._frames = self._pieces(frame)
            elif isinstance(frame, OtherVersion):  # Any frame tells the host which version this end speaks.
                self._frames = iter([encode_frame(Piece(0, 0, 0, 0, 0, b""))])

    def next_frame(self) -> bytes:
        """Empty when all is sent."""
        return next(self._frames, b"")

    def _pieces(self, ask: Ask) -> Iterator[bytes]:
        if ask.exchange != self._exchange:
            self._exchange, self._reply = ask.exchange, self._answer(ask.query)
            self._checksum = zlib.crc32(self._reply)
            yield b"\0"  # That took a while. An empty frame lets a repeated ask be heard before any piece goes.
        total = len(self._reply)
        ranges = [(start, min(end, total)) for start, end in ask.ranges if start < min(end, total)] or [(0, total)]
        for start, end in ranges:
            for offset in range(start, end, ask.piece_bytes):
                stop = min(offset + ask.piece_bytes, end)
                ends_turn = ask.turn if stop == ranges[-1][1] else 0
                data = self._reply[offset:stop]
                yield encode_frame(Piece(ask.exchange, ends_turn, self._checksum, total, offset, data))

    def _answer(self, encoded: bytes) -> bytes:
        try:
            query = msgspec.msgpack.decode(encoded, type=Query)
        except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
            return msgspec.msgpack.encode(Refusal("The device does not know this query. Upgrade edgewise on it."))
        reply = msgspec.msgpack.encode(answer(self._folder, query))
        return reply if len(reply) <= MAX_REPLY_BYTES else msgspec.msgpack.encode(Refusal("The reply is too large."))


def serve(line: Line, folder: Path, stopping: threading.Event) -> None:
    """Until `stopping` is set, or the line fails with `PortError`."""
    responder = Responder(folder)
    while not stopping.is_set():
        if frame := responder.next_frame():
            line.write(frame)
        responder.hear(line.read(0 if frame else IDLE_SECONDS))


class LinkServer:
    """Serves a serial port from its own thread, and reopens the port for ever."""

    def __init__(self, port: str, folder: Path, baud: int = DEFAULT_BAUD) -> None:
        self._name, self._folder, self._baud = port, folder, baud
        self._stopping = threading.Event()
        self._opened = threading.Event()
        self._failure: EdgewiseError | None = None
        self._thread = threading.Thread(target=self._run, name="link", daemon=True)

    def start(self) -> None:
        """A port that is absent is waited for. A name that can never work raises `SettingError`."""
        self._thread.start()
        self._opened.wait(IDLE_SECONDS)
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        """Does not wait for a write that a host is not reading."""
        self._stopping.set()
        self._thread.join(2 * IDLE_SECONDS)

    def _run(self) -> None:
        pause, reported = REOPEN_SECONDS[0], ""
        while not self._stopping.is_set():
            try:
                with Port(self._name, self._baud, write_seconds=5 + _TTY_BUFFER_BITS / self._baud) as port:
                    self._opened.set()
                    serve(port, self._folder, self._stopping)
            except PortError as error:
                if str(error) != reported:
                    _log.warning("Host link: %s Trying again until it works.", error)
                    pause, reported = REOPEN_SECONDS[0], str(error)
            except EdgewiseError as error:
                self._failure = error
                self._stopping.set()
            self._opened.set()
            self._stopping.wait(pause)
            pause = min(2 * pause, REOPEN_SECONDS[1])


class _StandardStreams:
    def read(self, seconds: float) -> bytes:
        if not select.select([sys.stdin], [], [], seconds)[0]:
            return b""
        if data := os.read(sys.stdin.fileno(), 1 << 16):
            return data
        raise EOFError

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(sys.stdout.fileno(), data) :]


def serve_standard_streams(folder: Path) -> None:
    """Until the host hangs up."""
    with contextlib.suppress(EOFError, ConnectionError):
        serve(_StandardStreams(), folder, threading.Event())
