"""Asking a device, wherever it is."""

import contextlib
import functools
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from edgewise_device.link.answers import answer
from edgewise_host.link.exchange import SSH_TIMING, Exchanger, Timing
from edgewise_host.link.ssh import SshLine
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.link.messages import GetLatest, GetRecords, Latest, PackedLatest, Query, Records, Refusal, Reply
from edgewise_shared.packing import unpack
from edgewise_shared.ports import DEFAULT_BAUD, Port
from edgewise_shared.snapshot import Status


class Client:
    """Every failure is an `EdgewiseError`, after which the way on is to connect again."""

    def __init__(self, exchange: Callable[[Query], Reply]) -> None:
        self._exchange = exchange

    def status(self) -> Status:
        return unpack(self._ask(GetLatest(), PackedLatest).packed, Latest).status

    def latest(self, events: int = 50, *, incidents: int = 20, whole: bool = True) -> Latest:
        """Status, graph, last events and incidents. Without `whole` evidence, shapes and traces, it is far quicker."""
        return unpack(self._ask(GetLatest(True, whole, events, incidents), PackedLatest).packed, Latest)

    def before_pull(self, *, raw: bool) -> Latest:
        """Status and graph, once the service has committed what it holds."""
        return unpack(self._ask(GetLatest(graph=True, pulling="raw" if raw else "pull"), PackedLatest).packed, Latest)

    def records(self, query: GetRecords) -> Records:
        return self._ask(query, Records)

    def _ask[Expected: (PackedLatest, Records)](self, query: Query, expected: type[Expected]) -> Expected:
        reply = self._exchange(query)
        if isinstance(reply, expected):
            return reply
        raise EdgewiseError(reply.reason if isinstance(reply, Refusal) else "The device answered another question.")


@contextlib.contextmanager
def connect(device: str | Path, baud: int = DEFAULT_BAUD) -> Iterator[Client]:
    """`device` is a serial port, a pyserial URL, `ssh://[user@]host[:port]/state-folder` or a local state folder."""
    device = str(device)
    if device.startswith("ssh://"):
        with contextlib.closing(SshLine(device)) as line:
            yield Client(Exchanger(line, device, SSH_TIMING))
    elif "://" not in device and _is_folder(device):
        yield Client(functools.partial(answer, Path(device)))
    else:
        with Port(device, baud) as port:
            yield Client(Exchanger(port, device, Timing.serial(baud)))


def _is_folder(device: str) -> bool:
    """Otherwise it is a port."""
    try:
        mode = Path(device).stat().st_mode
    except OSError as error:
        if os.name != "posix":  # COM3 is not a path.
            return False
        raise EdgewiseError(f"Cannot open {device}: {error.strerror}. Name a serial port or a state folder.") from error
    if stat.S_ISREG(mode):
        raise EdgewiseError(f"{device} is a file. Name a serial port, an ssh:// address or a state folder.")
    return stat.S_ISDIR(mode)
