"""The state folder: the files in it, the service's lock on it, and the device's identity."""

import contextlib
import itertools
import os
import secrets
import sqlite3
import stat
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.store.database import StoreError, sqlite_uri

STORE = "store.db"
IDENTITY = "identity.json"
LOCK = "lock"
CHECK_WANTED = "check-wanted"
"""A reader that met damage makes this empty file, and the service then checks the whole store."""

_BOARD_SERIAL = Path("/sys/firmware/devicetree/base/serial-number")


@contextlib.contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Make the folder and keep other services out of it. The lock is SQLite's: portable, and gone with the process."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise EdgewiseError(f"The state folder {folder} is read-only. Make it writable, or use another --state.")
        if _is_the_services_alone(folder):
            make_private(folder)
        lock = _take_lock(folder / LOCK)
    except (OSError, sqlite3.Error) as error:
        if _is_busy(error):
            raise EdgewiseError(
                f"A service is already running on {folder}. Stop it, or use another --state."
            ) from error
        cause = getattr(error, "strerror", error)
        raise EdgewiseError(f"Cannot use {folder} as the state folder: {cause}. Choose another --state.") from error
    with contextlib.closing(lock):
        yield


def _take_lock(path: Path) -> sqlite3.Connection:
    """Only the lock on the file matters, so whatever was written into it goes."""
    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_size:
            os.truncate(path, 0)
    lock = sqlite3.connect(path, timeout=1, isolation_level=None)
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except BaseException:
        lock.close()
        raise
    return lock


def _is_the_services_alone(folder: Path) -> bool:
    """Not a folder such as /tmp, whose permissions are for others to choose."""
    shared = folder.stat().st_mode & stat.S_ISVTX
    return not shared and ((folder / IDENTITY).exists() or not any(folder.iterdir()))


def make_private(path: Path) -> None:
    """Shut out all but the owner and the group. Some file systems have no permissions."""
    with contextlib.suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & stat.S_IRWXO:
            path.chmod(mode & ~stat.S_IRWXO)


def is_damaged_json(path: Path) -> bool:
    try:
        return not isinstance(msgspec.json.decode(path.read_bytes()), dict)
    except OSError:
        return False
    except ValueError, msgspec.DecodeError:
        return True


def is_held(folder: Path) -> bool:
    try:
        address = sqlite_uri((folder / LOCK).resolve(), "ro")
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0)) as lock:
            lock.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return _is_busy(error)
    return False


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def set_store_aside(folder: Path) -> Path:
    """Rename a damaged store, with its log, and return the new path. Close its writer first."""
    aside = next(path for n in itertools.count(1) if not (path := folder / f"store.damaged-{n}.db").exists())
    for suffix in ("-wal", "-shm", "-journal", ""):
        with contextlib.suppress(FileNotFoundError):
            (folder / (STORE + suffix)).rename(f"{aside}{suffix}")
    return aside


class Identity(msgspec.Struct, frozen=True):
    """Kept outside the store, so that it outlives the store's loss."""

    device: str
    board: str
    """The board's serial number, where it has one. A card cloned for another board becomes another device."""
    starts: int
    version: int = 1


def read_identity(folder: Path) -> Identity:
    """The folder's identity. A new one replaces any that is lost, since its sequence numbers are then unknown."""
    board = ""
    with contextlib.suppress(OSError):
        board = _BOARD_SERIAL.read_text().strip("\0\n")
    new = Identity(secrets.token_hex(8), board, starts=0)
    try:
        identity = msgspec.json.decode((folder / IDENTITY).read_bytes(), type=Identity)
    except FileNotFoundError, ValueError, msgspec.DecodeError:
        return new
    except OSError as error:
        raise StoreError(f"Cannot read {folder / IDENTITY}: {error.strerror}. Check its permissions.") from error
    return identity if identity.board == board else new


def write_identity(folder: Path, identity: Identity) -> None:
    """Return only once it would survive a power cut."""
    try:
        with replacing(folder / IDENTITY) as file:
            file.write(msgspec.json.encode(identity))
    except OSError as error:
        raise StoreError(f"Cannot write in {folder}: {error.strerror}. Check the disk and its free space.") from error
