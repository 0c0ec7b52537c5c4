"""Serial ports and pyserial URLs: open one, read it in bulk, and get one kind of error whatever goes wrong."""

import contextlib
import errno
import io
import re
import select
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import serial

from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.port_users import other_readers

DEFAULT_BAUD = 115200
_READ_BYTES = 1 << 16
_POLL_SECONDS = 0.05
_LIST_THEM = "Check the cable and the name; 'edgewise-device probe' lists the ports."
_OPEN_FAILURES = {
    errno.ENOENT: f"there is no such port. {_LIST_THEM}",
    errno.EACCES: "permission denied. Join the group that owns it (often 'dialout') and log in again.",
}
# There pyserial gives the cause only as text, and a port that is in use is called forbidden.
_WINDOWS_FAILURES = {": PermissionError(": errno.EBUSY, ": FileNotFoundError(": errno.ENOENT}


class PortError(EdgewiseError):
    """A port could not be opened or has stopped working. Close it and open it again."""


class PortShared(PortError):
    """Another program has taken bytes that had arrived. The port still works."""


def unopened(name: str, baud: int) -> serial.Serial | None:
    """Touches nothing, and fails only for a name that can never be a port. None while hwgrep:// matches no port."""
    try:
        return serial.serial_for_url(name, baudrate=baud, do_not_open=True, exclusive=True)
    except (ValueError, TypeError, re.PatternError, serial.SerialException) as error:
        if isinstance(error, serial.SerialException) and name.lower().startswith("hwgrep://"):
            return None
        raise SettingError(f"Cannot use {name} as a port: {error}. Give a device or a pyserial URL.") from error


class Port:
    """An open port, locked against other programs where the system allows. One thread may read while another writes."""

    def __init__(self, name: str, baud: int = DEFAULT_BAUD, *, write_seconds: float = 5.0) -> None:
        self.name = name
        if (found := unopened(name, baud)) is None:
            raise PortError(f"Cannot open {name}: {_OPEN_FAILURES[errno.ENOENT]}")
        self._serial = found
        self.device = None if "://" in (found.port or "") else found.port
        """The system's name for it, unless it is a connection."""
        if not name.startswith("rfc2217://"):
            self._serial.write_timeout = write_seconds
        self._selectable = type(self._serial).fileno is not io.RawIOBase.fileno
        self._serial.timeout = 0 if self._selectable else _POLL_SECONDS
        # Opening would discard what a pty or socket has been sent already, which is the start of the stream.
        vars(self._serial).update(reset_input_buffer=lambda: None, _reset_input_buffer=lambda: None)
        try:
            self._serial.open()
        except Exception as error:  # pyserial lets OSError, ValueError and termios.error through.
            numbers = (number for words, number in _WINDOWS_FAILURES.items() if words in str(error))
            number = getattr(error, "errno", None) or next(numbers, 0)
            cause = _OPEN_FAILURES.get(number, f"{error}. {_LIST_THEM}")
            if number in (errno.EAGAIN, errno.EBUSY):
                others = " and ".join(other_readers(self.device or name))
                cause = f"another program is using it{others and f': {others}'}. Close that one first."
            raise PortError(f"Cannot open {name}: {cause}") from error
        self._keep_others_out(True)

    @property
    def is_wire(self) -> bool:
        """Whether it is hardware, where whatever was sent before the opening is gone. A pty or socket keeps that."""
        return self.device is not None and not Path(self.device).resolve().is_relative_to("/dev/pts")

    def read(self, seconds: float) -> bytes:
        """All that has arrived, after waiting at most `seconds` for the first byte. Empty if none came."""
        if self._selectable:
            with self._failing():
                if not select.select([self._serial], [], [], seconds)[0]:
                    return b""
                with contextlib.suppress(serial.SerialException) if self.device else contextlib.nullcontext():
                    if (data := self._serial.read(_READ_BYTES)) or not self.device:
                        return data
                self._serial.in_waiting  # noqa: B018 - it fails if the port has gone
            raise PortShared(f"Another program reads {self.name} too. Close it.")
        with self._failing():
            deadline = time.monotonic() + seconds
            while not (data := self._serial.read(max(1, self._serial.in_waiting))) and time.monotonic() < deadline:
                pass  # Each read waits for _POLL_SECONDS.
            return data

    def write(self, data: bytes) -> None:
        """Send it all, or fail if the other end has not taken it within `write_seconds`."""
        with self._failing():
            self._serial.write(data)

    def set_baud(self, baud: int) -> None:
        """Change the rate without reopening, which would reset many boards."""
        with self._failing():
            self._serial.baudrate = baud

    def close(self) -> None:
        self._keep_others_out(False)
        with contextlib.suppress(PortError), self._failing():
            self._serial.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_others_out(self, on: bool) -> None:
        """Of all but root. Not of a pty, which would stay closed to us too after a crash."""
        if sys.platform != "win32" and self.is_wire:
            import fcntl
            import termios

            with contextlib.suppress(OSError):
                fcntl.ioctl(self._serial.fileno(), termios.TIOCEXCL if on else termios.TIOCNXCL)

    @contextlib.contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException as error:
            raise PortError(f"Nothing is reading the other end of {self.name}. Check what is connected.") from error
        except Exception as error:  # After an unplug, each call fails in its own way.
            raise PortError(f"{self.name} was disconnected. Check the cable and the power.") from error
