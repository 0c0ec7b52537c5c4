"""What the last run left behind: where to go on from, and what was lost or damaged since."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edgewise_shared.atomic import copy_of, replacing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import EventType
from edgewise_shared.packing import DamagedRecord
from edgewise_shared.snapshot import Status
from edgewise_shared.store.database import StoreError
from edgewise_shared.store.folder import IDENTITY, STORE, is_damaged_json, make_private, read_identity, write_identity
from edgewise_shared.store.reader import Store
from edgewise_shared.store.salvage import finish_salvage
from edgewise_shared.store.spool import Pending, read_pending

TOTALS = "totals.json"
"""A copy of the last committed status. Its `running` stays set until the service stops in order."""
_COPIED = ("sensor.json", "mqtt*.json")


@dataclass
class Recovery:
    status: Status = field(default_factory=Status)
    pending: Pending | None = None
    """What a killed service had not committed."""
    emptied: bool = False
    """The store's file has no bytes left."""
    notices: list[tuple[EventType, str]] = field(default_factory=list)

    def fault(self, detail: str) -> None:
        self.notices.append(("storage_fault", detail))


def recover(folder: Path) -> Recovery:
    """The store, the totals and the spool each hold a status. The furthest counts, and tells what the rest lack."""
    finish_salvage(folder)
    found, totals = Recovery(), _read_totals(folder)
    path = folder / STORE
    found.emptied = totals is not None and path.exists() and not path.stat().st_size
    stored = None if found.emptied else _read_stored(path)
    found.status = max(stored or Status(), totals or Status(), key=lambda status: status.progress)
    if is_damaged_json(folder / TOTALS):
        found.fault(f"{TOTALS} was damaged, and is made again from the store")
    if totals and not path.exists():
        found.fault(f"{STORE} is gone, with all that was not pulled. A new store has begun")
    elif totals and stored and totals.progress > stored.progress:
        found.fault(
            f"the store lacks its newest records, of {totals.samples - stored.samples:,} samples:"
            " its write-ahead log was damaged, or an older copy was put back"
        )
    _mend_identity(folder, found)
    _mend_from_copies(folder, found)
    if (pending := read_pending(folder)) and pending.follows(found.status):
        _go_on_from(pending, found)
    elif totals and totals.running:
        detail = "the power failed, or the service was killed as it wrote. Samples since the last commit are lost"
        found.notices.append(("service_interrupted", detail))
    return found


def _go_on_from(pending: Pending, found: Recovery) -> None:
    lost = pending.queued
    if pending.bare:
        lost += pending.status.samples - found.status.samples
    else:
        found.pending, found.status = pending, pending.status
    found.status = replace(found.status, lost_samples=pending.status.lost_samples + lost)
    cause = "stopped while it could not write" if pending.status.store.problem else "was killed or crashed"
    detail = f"the service {cause}. {lost:,} samples count as lost, and any of its last second are gone too"
    found.notices.append(("service_interrupted", detail))


def _read_totals(folder: Path) -> Status | None:
    with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode((folder / TOTALS).read_bytes(), type=Status)
    return None


def _read_stored(path: Path) -> Status | None:
    """A store that cannot be read is the writer's to report."""
    with contextlib.suppress(StoreError, DamagedRecord), Store(path, patience=1.0) as store:
        return next((history.status for history in store.histories()), Status())
    return None


def _mend_identity(folder: Path, found: Recovery) -> None:
    """Deleting the file makes a new device, on purpose. Damage does not. The writer finds the count of starts again."""
    if is_damaged_json(folder / IDENTITY):
        if found.status.device:
            with contextlib.suppress(EdgewiseError):
                write_identity(folder, replace(read_identity(folder), device=found.status.device))
        mended = read_identity(folder).device == found.status.device
        found.fault(f"{IDENTITY} was damaged, " + ("and is made again" if mended else "so this is a new device"))


def _mend_from_copies(folder: Path, found: Recovery) -> None:
    for path in _copied_files(folder):
        if is_damaged_json(path):
            with contextlib.suppress(OSError):
                _write(path, copy_of(path).read_bytes())
            outcome = "there is no sound copy of it" if is_damaged_json(path) else "is put back from its copy"
            found.fault(f"{path.name} was damaged, and {outcome}")


def keep_copies(folder: Path, totals: Status) -> None:
    """Call it after each commit."""
    with contextlib.suppress(OSError):
        _write(folder / TOTALS, msgspec.json.encode(totals))
        for path in _copied_files(folder):
            copy, content = copy_of(path), path.read_bytes()
            if not (copy.exists() and copy.read_bytes() == content) and not is_damaged_json(path):
                _write(copy, content)


def _copied_files(folder: Path) -> list[Path]:
    return [path for pattern in _COPIED for path in folder.glob(pattern)]


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        make_private(Path(file.name))
        file.write(content)
