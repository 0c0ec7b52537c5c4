"""The state folder: the files in it, the service's lock on it, and the device's identity."""

import contextlib
import itertools
import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec

from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.store.database import StoreError, sqlite_uri

STORE = "store.db"
IDENTITY = "identity.json"
LOCK = "lock"
COMMIT_WANTED = "commit-wanted"
"""A reader makes this empty file, and the service removes it once it has committed all that it holds."""
CHECK_WANTED = "check-wanted"
"""A reader that met damage makes this empty file, and the service checks the whole store at its next start."""

_BOARD_SERIAL = Path("/sys/firmware/devicetree/base/serial-number")


@contextlib.contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Make the folder and keep other services out of it. The lock is SQLite's: portable, and gone with the process."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = sqlite3.connect(folder / LOCK, timeout=1, isolation_level=None)
            stack.callback(lock.close)
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except (OSError, sqlite3.Error) as error:
            if _is_busy(error):
                raise EdgewiseError(
                    f"A service is already running on {folder}. Stop it, or use another --state."
                ) from error
            raise EdgewiseError(f"Cannot use {folder} as the state folder: {error}. Choose another --state.") from error
        yield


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
