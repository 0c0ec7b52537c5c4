"""`sensor.json`: what the sensors may not say again, such as a header, kept from one run to the next."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from edgewise_shared.atomic import copy_of, replacing


class Remembered(msgspec.Struct, frozen=True, omit_defaults=True):
    """Of one sensor. `known` and `seldom` are its decoder's."""

    known: tuple[str, ...] = ()
    seldom: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()


class Memory(msgspec.Struct, frozen=True):
    version: int = 1
    known: tuple[str, ...] = ()
    """The first sensor's. Release 0.1.0 writes and reads nothing else."""
    ports: dict[str, Remembered] = {}
    period: float | None = None
    """Seconds from one of the model's samples to the next."""

    def recall(self, ports: Sequence[str]) -> list[Remembered]:
        """A new port takes over from one that is no longer used, as a board may come back under another name."""
        unused = (one for port, one in (self.ports or {"": Remembered(self.known)}).items() if port not in ports)
        return [self.ports.get(port) or next(unused, Remembered()) for port in ports]


def read_memory(file: Path) -> Memory:
    """Without a sound file, the next header will tell."""
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        if (memory := msgspec.json.decode(file.read_bytes(), type=Memory)).version == 1:
            return memory
    return Memory()


def write_memory(file: Path, memory: Memory) -> None:
    for path in (file, copy_of(file)):
        with contextlib.suppress(OSError), replacing(path) as output:  # A full disk must not stop samples.
            output.write(msgspec.json.encode(memory))
