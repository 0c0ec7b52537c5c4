"""Room to work on a full disk. Even deleting records needs some, for the write-ahead log."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from edgewise_shared.atomic import replacing
from edgewise_shared.store.budget import MIN_BUDGET_BYTES
from edgewise_shared.store.database import StoreError
from edgewise_shared.store.folder import IDENTITY, STORE, make_private
from edgewise_shared.store.spool import MEMORY, allot
from edgewise_shared.store.writer import StoreWriter

RESERVE = "reserve"
RESERVE_BYTES = 2_000_000
_LARGEST_IN_MEMORY = 64 << 20


def keep_reserve(folder: Path, budget_bytes: int) -> None:
    """Set room aside in an empty file, if there is enough to spare."""
    with contextlib.suppress(OSError):
        disk = shutil.disk_usage(folder)
        size = min(RESERVE_BYTES, disk.total // 12, budget_bytes // 4)
        if disk.free > 2 * size and not (folder / RESERVE).exists():
            with (folder / RESERVE).open("wb") as file:
                allot(file.fileno(), size)


def is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < RESERVE_BYTES // 4


def release_reserve(folder: Path) -> bool:
    """Tell whether that has made room."""
    with contextlib.suppress(OSError):
        if is_full(folder):
            (folder / RESERVE).unlink()
            return True
    return False


def shrink_in_memory(folder: Path, budget_bytes: int) -> bool:
    """The last resort: thin a copy of a small store in memory, and put it in the store's place. Close its writer first.

    For that moment the card has no copy, so it is for a store that has itself filled the disk or passed its budget.
    """
    with contextlib.suppress(OSError, StoreError):
        files = [path for suffix in ("", "-wal", "-shm") if (path := folder / (STORE + suffix)).exists()]
        size = sum(path.stat().st_size for path in files)
        target = min(budget_bytes, size * 2 // 3)
        if not MIN_BUDGET_BYTES <= target < size <= _LARGEST_IN_MEMORY:
            return False
        with tempfile.TemporaryDirectory(dir=MEMORY) as name:
            for path in (*files[:2], folder / IDENTITY):
                shutil.copy(path, name)
            StoreWriter(Path(name), budget_bytes=target).close()
            for path in files:
                path.unlink()
            for copied in (STORE, IDENTITY):
                with Path(name, copied).open("rb") as source, replacing(folder / copied) as file:
                    make_private(Path(file.name))
                    shutil.copyfileobj(source, file)
        return True
    return False
