"""Where the emulator's bytes go. A live outlet waits for its reader, and loses nothing."""

import contextlib
import os
import select
import socket
import string
import time
from pathlib import Path
from typing import BinaryIO, Protocol
from urllib.parse import urlsplit

from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.ports import Port

_POLL = 0.02
_LINGER = 0.5  # Seconds between the last byte being read and hanging up, which would abort a read under way.
_WRITE_SECONDS = 86_400.0
_OURS = "/./"  # Before the last part of a symlink's target, it changes nothing and marks the link as an emulator's.


class Outlet(Protocol):
    address: str
    """What a reader opens."""

    def plug(self, harmless: bytes) -> None:
        """Make the port exist. `harmless` is a byte that means nothing to the reader."""

    def wait(self) -> None:
        """Return once someone has opened the port, or has read all that was written."""

    def write(self, data: bytes) -> None: ...

    def unplug(self, gently: bool) -> None:
        """Make the port vanish; if `gently`, only once all has been read."""


def live_outlet(port: str | None) -> Outlet:
    """The serial port `port` if there is one, else a pty behind a symlink of that name.

    A socket if `port` is a socket:// URL or the system has no ptys.
    """
    if port is not None and "://" in port:
        return SocketOutlet(port)
    if port is not None and _is_serial_port(Path(port)):
        return SerialOutlet(port)
    if hasattr(os, "openpty"):
        return PtyOutlet(port)
    if port is not None:
        raise SettingError("This system has no pseudo-terminals. Leave out --port, or give socket://127.0.0.1:PORT.")
    return SocketOutlet("socket://127.0.0.1:0")


def _is_serial_port(path: Path) -> bool:
    """A killed emulator leaves its link behind, and its pty may since have gone to someone else."""
    with contextlib.suppress(OSError):
        return path.is_char_device() and not (path.is_symlink() and _OURS in os.readlink(path))  # noqa: PTH115
    return False


class SerialOutlet:
    """A port that exists already, such as a USB adapter. It cannot tell whether anyone reads its far end."""

    def __init__(self, name: str) -> None:
        self.address = name
        self._open = contextlib.ExitStack()

    def plug(self, harmless: bytes) -> None:
        self._port = self._open.enter_context(Port(self.address, write_seconds=_WRITE_SECONDS))

    def wait(self) -> None:
        pass

    def write(self, data: bytes) -> None:
        self._port.write(data)

    def unplug(self, gently: bool) -> None:
        self._open.close()


class FileOutlet:
    def __init__(self, file: BinaryIO) -> None:
        self.address = ""
        self._file = file

    def plug(self, harmless: bytes) -> None:
        pass

    def wait(self) -> None:
        pass

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def unplug(self, gently: bool) -> None:
        if gently:
            self._file.flush()


class PtyOutlet:
    """pyserial discards waiting input as it opens a port. So one harmless byte is sent ahead: once that has gone,
    discarded or read, a reader is there.
    """

    def __init__(self, link: str | None) -> None:
        self.address = link or ""
        self._link = None if link is None else Path(link)
        self._ends: tuple[int, ...] = ()

    def plug(self, harmless: bytes) -> None:
        import tty

        self._ends = os.openpty()
        tty.setraw(self._ends[1])
        self.write(harmless)
        name = os.ttyname(self._ends[1])
        if self._link is None:
            self.address = name
            return
        try:
            if self._link.is_symlink() and str(self._link.readlink()).startswith(name.rstrip(string.digits)):
                self._link.unlink()
            self._link.symlink_to(_OURS.join(os.path.split(name)))
        except OSError as error:
            raise EdgewiseError(f"Cannot make the port {self._link}: {error.strerror}. Choose a new path.") from error

    def wait(self) -> None:
        empty = 0
        while empty < 3:  # The kernel refills the reader's buffer a moment after it has run dry.
            time.sleep(_POLL)
            empty = 0 if select.select([self._ends[1]], [], [], 0)[0] else empty + 1

    def write(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            view = view[os.write(self._ends[0], view) :]

    def unplug(self, gently: bool) -> None:
        if not self._ends:
            return
        if gently:
            self.wait()
            time.sleep(_LINGER)
        if self._link and self._link.is_symlink() and str(self._link.readlink()) == os.ttyname(self._ends[1]):
            self._link.unlink()
        for end in self._ends:
            os.close(end)
        self._ends = ()


class SocketOutlet:
    """Listens on loopback only, for one reader at a time."""

    def __init__(self, url: str) -> None:
        self.address = url
        self._sockets: list[socket.socket] = []  # The listener, then the reader's connection.

    def plug(self, harmless: bytes) -> None:
        try:
            url = urlsplit(self.address)
            if url.scheme != "socket" or url.hostname not in ("127.0.0.1", "localhost") or url.port is None:
                raise ValueError
            self._sockets = [socket.create_server(("127.0.0.1", url.port))]
        except ValueError:
            raise SettingError(f"Cannot offer {self.address}. Give a path, or socket://127.0.0.1:PORT.") from None
        except OSError as error:
            raise EdgewiseError(f"Cannot offer {self.address}: {error.strerror}. Choose another port.") from error
        self.address = f"socket://127.0.0.1:{self._sockets[0].getsockname()[1]}"

    def wait(self) -> None:
        while len(self._sockets) == 1:
            if select.select(self._sockets, [], [], 0.2)[0]:  # A blocking accept ignores Ctrl-C on Windows.
                self._sockets.append(self._sockets[0].accept()[0])
                time.sleep(2 * _LINGER)  # pyserial discards input just after it connects, and a socket cannot see when.

    def write(self, data: bytes) -> None:
        while True:
            self.wait()
            try:
                return self._sockets[1].sendall(data)
            except OSError:
                self._sockets.pop().close()

    def unplug(self, gently: bool) -> None:
        if gently and len(self._sockets) == 2:
            self._sockets[0].close()
            time.sleep(_LINGER)
            with contextlib.suppress(OSError):  # The reader hangs up once it has come to the end.
                self._sockets[1].shutdown(socket.SHUT_WR)
                while self._sockets[1].recv(4096):
                    pass
        while self._sockets:
            self._sockets.pop().close()
