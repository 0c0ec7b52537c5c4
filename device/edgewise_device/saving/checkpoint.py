"""An estimator's state as a file: a ZIP of NPY arrays, which carries a CRC for each, and a JSON header."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.describe.graph import Former
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.incidents import Incident

VERSION = 2


class _Versioned(msgspec.Struct):
    version: int


class Header(_Versioned):
    channels: tuple[str, ...]
    settings: EstimatorSettings
    samples: int
    events: list[Event]
    incidents: list[Incident] = []
    former: list[Former] = []
    whole: bool = True
    """False if only the core of the pyramid is there."""


def write_checkpoint(file: IO[bytes], header: Header, buffers: Mapping[str, NDArray[Any]]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("header.json", msgspec.json.encode(header))
        for name, buffer in buffers.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, np.lib.format.header_data_from_array_1_0(buffer))
                for piece in _pieces(buffer):
                    member.write(piece)


@contextmanager
def open_checkpoint(file: IO[bytes]) -> Iterator[tuple[Header, zipfile.ZipFile]]:
    """Whatever goes wrong with the bytes while it is open becomes one clear error."""
    try:
        with zipfile.ZipFile(file) as archive:
            text = archive.read("header.json")
            version = msgspec.json.decode(text, type=_Versioned).version
            if version > VERSION:
                raise EdgewiseError(
                    f"The saved estimator has format {version}, from a newer edgewise. Upgrade to open it."
                )
            yield msgspec.json.decode(text, type=Header), archive
    except EdgewiseError:
        raise
    except Exception as error:  # Damaged bytes can fail in any way.
        raise EdgewiseError(f"The saved estimator is damaged ({error}). Start a new one.") from error


def read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        return np.lib.format.read_array(member)


def read_buffers(archive: zipfile.ZipFile, buffers: Mapping[str, NDArray[Any]]) -> None:
    """Fill the buffers in place, a piece at a time, so that restoring needs no second copy of the state."""
    for name, buffer in buffers.items():
        with archive.open(f"{name}.npy") as member:
            np.lib.format.read_magic(member)
            if np.lib.format.read_array_header_1_0(member) != (buffer.shape, False, buffer.dtype):
                raise ValueError(f"{name} has another layout")
            for piece in _pieces(buffer):
                piece[:] = member.read(len(piece))


def _pieces(buffer: NDArray[Any]) -> Iterator[memoryview]:
    whole = buffer.reshape(-1).view(np.uint8).data
    return (whole[start : start + 2**20] for start in range(0, len(whole), 2**20))
