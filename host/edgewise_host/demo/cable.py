"""A null-modem cable made of software: two ports, each of which hears what is written to the other."""

import contextlib
import os
import select
import socket
import threading
from collections.abc import Iterator

_POLL_SECONDS = 0.05
_READ_BYTES = 1 << 16


def has_ptys() -> bool:
    return hasattr(os, "openpty")


class _PtyEnd:
    def __init__(self) -> None:
        import tty

        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.address = os.ttyname(self._theirs)

    def read(self) -> bytes:
        return os.read(self._ours, _READ_BYTES) if select.select([self._ours], [], [], _POLL_SECONDS)[0] else b""

    def write(self, data: bytes) -> int:
        return os.write(self._ours, data) if select.select([], [self._ours], [], _POLL_SECONDS)[1] else 0

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)


class SocketEnd:
    """Listens on loopback. As on a real line, what is sent while nobody is there is lost."""

    def __init__(self) -> None:
        self._sockets = [socket.create_server(("127.0.0.1", 0))]  # The listener, then whoever is connected.
        self.address = f"socket://127.0.0.1:{self._sockets[0].getsockname()[1]}"

    def read(self) -> bytes:
        if not select.select(self._sockets[-1:], [], [], _POLL_SECONDS)[0]:
            return b""
        if len(self._sockets) == 1:
            self._sockets.append(self._sockets[0].accept()[0])
            return b""
        with contextlib.suppress(OSError):
            if data := self._sockets[1].recv(_READ_BYTES):
                return data
        self._sockets.pop().close()
        return b""

    def write(self, data: bytes) -> int:
        with contextlib.suppress(OSError, IndexError):
            return self._sockets[1].send(data)
        return len(data)

    def close(self) -> None:
        for end in self._sockets:
            end.close()


@contextlib.contextmanager
def cable() -> Iterator[tuple[str, str]]:
    """Gives the two ports' names: ptys, or socket:// URLs on a system that has none."""
    stopping = threading.Event()

    def carry(source: _PtyEnd | SocketEnd, target: _PtyEnd | SocketEnd) -> None:
        pending = b""
        while not stopping.is_set():
            pending = pending[target.write(pending) :] if pending else source.read()

    with contextlib.ExitStack() as stack:
        ends = [_PtyEnd() if has_ptys() else SocketEnd() for _ in range(2)]
        for end in ends:
            stack.callback(end.close)
        for direction in (ends, ends[::-1]):
            thread = threading.Thread(target=carry, args=direction, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(stopping.set)
        yield ends[0].address, ends[1].address
