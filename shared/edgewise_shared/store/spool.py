"""What the service has not committed yet, kept in a folder in memory.

Readers get the state of this moment from it, and a service that was killed takes it up again, with no write to the
card. Where the system has no such folder, the state folder stands in.
"""

import contextlib
import mmap
import os
import shutil
import stat
import time
from pathlib import Path
from typing import Literal, get_args

import msgspec

from edgewise_shared.packing import DamagedRecord, pack, unpack
from edgewise_shared.snapshot import RawSamples, Status
from edgewise_shared.store.database import Parts, Stream
from edgewise_shared.store.folder import LOCK, make_private

Wish = Literal["look", "commit", "pull", "raw"]
"""What a reader may ask for, by making an empty file that the service removes when it has answered."""

MEMORY = Path("/dev/shm")
_PENDING = "pending"


class Pending(msgspec.Struct, frozen=True):
    status: Status
    """Its count of commits tells whether the store has these records by now."""
    graph: bytes | None = None
    records: dict[Stream, list[Parts]] = {}
    dropped: dict[Stream, int] = {}
    window: Parts | None = None
    """The snapshot that the open window would give."""
    raw: tuple[RawSamples, ...] = ()
    queued: int = 0
    """Samples that the estimator has not taken yet."""
    bare: bool = False
    """There was room for the status alone."""

    def follows(self, stored: Status) -> bool:
        return self.status.device == stored.device and self.status.progress >= stored.progress


def find_spool(folder: Path) -> Path:
    """Anyone may make a folder in memory, so it counts only if the service's own account did."""
    with contextlib.suppress(OSError):
        found = (spool := _place_in_memory(folder)).lstat()
        if stat.S_ISDIR(found.st_mode) and found.st_uid == (folder / LOCK).stat().st_uid:
            return spool
    return folder


def _place_in_memory(folder: Path) -> Path:
    facts = folder.stat()
    return MEMORY / f"edgewise-{facts.st_dev}-{facts.st_ino}"


def make_spool(folder: Path) -> Path:
    """It is open to those who may use the state folder, which the caller holds."""
    with contextlib.suppress(OSError):
        (spool := _place_in_memory(folder)).mkdir(0o700)
        if find_spool(folder) != spool:
            spool.rmdir()
        facts = folder.stat()
        os.chown(spool, -1, facts.st_gid)
        spool.chmod(facts.st_mode & 0o770 | stat.S_ISGID)
    return find_spool(folder)


def remove_spool(folder: Path) -> None:
    if (spool := find_spool(folder)) != folder:
        shutil.rmtree(spool, ignore_errors=True)
    with contextlib.suppress(OSError):
        (folder / _PENDING).unlink()


def write_pending(folder: Path, pending: Pending) -> None:
    """Through a mapping, so that the system's count of the service's writes stays a count of those to the card."""
    packed, draft = pack(pending, compress=False), make_spool(folder) / f"{_PENDING}.part"
    with draft.open("w+b") as file:
        make_private(draft)
        allot(file.fileno(), len(packed))
        with mmap.mmap(file.fileno(), len(packed)) as memory:
            memory.write(packed)
    draft.replace(draft.with_name(_PENDING))


def allot(descriptor: int, size: int) -> None:
    """Give a file its room now, or raise `OSError`."""
    if hasattr(os, "posix_fallocate"):
        os.posix_fallocate(descriptor, 0, size)
    else:
        os.write(descriptor, bytes(size))


def read_pending(folder: Path) -> Pending | None:
    with contextlib.suppress(OSError, DamagedRecord):
        return unpack((find_spool(folder) / _PENDING).read_bytes(), Pending)
    return None


def ask(folder: Path, wish: Wish, seconds: float) -> bool:
    """Tell whether the service has answered in that time."""
    wanted = find_spool(folder) / f"{wish}-wanted"
    try:
        wanted.touch()
    except OSError:
        return False
    deadline = time.monotonic() + seconds
    while wanted.exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def wishes(folder: Path) -> dict[Path, Wish]:
    """A reader outside the service's container sees only the state folder, and asks there."""
    names: dict[str, Wish] = {f"{wish}-wanted": wish for wish in get_args(Wish)}
    found: dict[Path, Wish] = {}
    for place in {find_spool(folder), folder}:
        with contextlib.suppress(OSError):
            found |= {place / name: names[name] for name in os.listdir(place) if name in names}  # noqa: PTH208
    return found
