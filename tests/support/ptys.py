"""Pseudo-terminals that stand in for serial ports."""

import contextlib
import os
import select
import threading
import tty
from pathlib import Path

from support.programs import wait_for


class Pty:
    """A port at the symlink `path`, whose far end the test holds. It can be unplugged and plugged in again."""

    def __init__(self, path):
        self.path = Path(path)
        self.plug()

    def plug(self):
        self.fd, self._port = os.openpty()
        tty.setraw(self._port)
        self.path.symlink_to(os.ttyname(self._port))

    def unplug(self):
        """Unread bytes are lost, as on a real port: call `drain` first to keep them."""
        if self.fd is not None:
            self.path.unlink()
            os.close(self.fd)
            os.close(self._port)
            self.fd = None

    def write(self, data):
        view = memoryview(data)
        while view:
            view = view[os.write(self.fd, view) :]

    def read(self, seconds=0.1):
        """What the program has written to the port, or nothing after `seconds`."""
        return os.read(self.fd, 1 << 16) if select.select([self.fd], [], [], seconds)[0] else b""

    def drain(self):
        """Wait until all that was written has been read."""
        wait_for(lambda: not any(select.select([self._port], [], [], 0.01)[0] for _ in range(3)))

    def wait_for_reader(self, harmless=b"\n"):
        """pyserial discards waiting input when it opens a port, so call this before the first `write`."""
        self.write(harmless)
        self.drain()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()


@contextlib.contextmanager
def cable(folder, alter=lambda data: data):
    """A null-modem cable: gives the paths of two ports. Each piece of traffic passes through `alter`."""
    stopping = threading.Event()

    def carry(source, target):
        pending = b""
        while not stopping.is_set():
            if not pending:
                pending = (data := source.read()) and alter(data)
            elif select.select([], [target.fd], [], 0.1)[1]:
                with contextlib.suppress(BlockingIOError):
                    pending = pending[os.write(target.fd, pending) :]

    with Pty(Path(folder, "device-end")) as device, Pty(Path(folder, "host-end")) as host:
        threads = [threading.Thread(target=carry, args=ends) for ends in ((device, host), (host, device))]
        for end in (device, host):
            os.set_blocking(end.fd, False)
        for thread in threads:
            thread.start()
        try:
            yield str(device.path), str(host.path)
        finally:
            stopping.set()
            for thread in threads:
                thread.join()
