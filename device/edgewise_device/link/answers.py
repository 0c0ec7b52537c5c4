"""Answers a host's queries from a state folder, whether or not the service is running."""

import contextlib
import time
from pathlib import Path

import msgspec
import numpy as np

from edgewise_shared.errors import EdgewiseError
from edgewise_shared.graph import Evidence
from edgewise_shared.link.messages import (
    GetLatest,
    GetRecords,
    Latest,
    PackedLatest,
    Query,
    Records,
    Refusal,
    Reply,
    fingerprint,
)
from edgewise_shared.packing import DamagedRecord, pack
from edgewise_shared.store.database import RECORDS_PER_START, DamagedStore
from edgewise_shared.store.folder import CHECK_WANTED, COMMIT_WANTED, IDENTITY, is_held, read_identity
from edgewise_shared.store.reader import History, open_store
from edgewise_shared.store.records import without_shapes, without_traces
from edgewise_shared.store.writer import COMMIT_SECONDS

COMMIT_WAIT_SECONDS = 1.5
STALE_SECONDS = 3 * COMMIT_SECONDS


def answer(folder: Path, query: Query) -> Reply:
    """The store is opened anew each time: no read lasts, and one that was set aside is let go."""
    try:
        if not folder.is_dir():
            return Refusal(f"{folder} is not a folder. Name the --state folder of 'edgewise-device run'.")
        if isinstance(query, GetLatest):
            return PackedLatest(pack(_latest(folder, query)))
        with open_store(folder) as store:
            store.run("BEGIN")
            return _records(folder, store.history(), query)
    except DamagedStore, DamagedRecord:
        with contextlib.suppress(OSError):
            (folder / CHECK_WANTED).touch()
        return Refusal(f"The store in {folder} is damaged. Restart the service, which will set it aside.")
    except EdgewiseError as error:
        return Refusal(str(error))
    except OSError as error:
        return Refusal(f"Cannot read {folder}: {error.strerror}. Check its permissions.")


def _latest(folder: Path, query: GetLatest) -> Latest:
    running = is_held(folder)
    fresh = running and _wait_for_commit(folder)
    with open_store(folder) as store:
        store.run("BEGIN")  # So that all three are of one commit.
        history = store.history()
        graph = history.latest_graph() if query.graph else None
        events = tuple(history.events(last=query.events))
        incidents = tuple(history.incidents(last=query.incidents)) if query.incidents else ()
    status = msgspec.structs.replace(history.status, running=running)
    if not running:
        status = msgspec.structs.replace(status, rate=0.0, sensor_connected=False, problems=())
    elif not fresh and (age := time.time() - status.time) > STALE_SECONDS:
        stalled = f"The service has stored nothing for {age:.0f} s. Check its log and the disk's free space."
        status = msgspec.structs.replace(status, problems=(*status.problems, stalled))
    if graph and not query.whole:
        nothing = np.zeros((0, 0), np.float32)
        graph = without_shapes(graph, Evidence(nothing, nothing))
    return Latest(status, graph, events, incidents if query.whole else tuple(map(without_traces, incidents)))


def _wait_for_commit(folder: Path) -> bool:
    """The service commits rarely, to spare the card, unless it is asked."""
    wanted = folder / COMMIT_WANTED
    try:
        wanted.touch()
    except OSError:
        return False
    deadline = time.monotonic() + COMMIT_WAIT_SECONDS
    while wanted.exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def _records(folder: Path, history: History, query: GetRecords) -> Reply:
    if query.device != history.status.device:
        return Refusal("Another device answers now. Pull again.")
    newest = history.newest(query.stream)
    if query.checksum is not None and _has_diverged(folder, history, query, newest):
        return Refusal(
            "The archive has records that this device does not know: its state folder is a copy or was restored. "
            f"Pull into a new archive, or delete {folder / IDENTITY} and restart the service to make it a new device."
        )
    records, size = [], 0
    for record in history.records(query.stream, query.after):
        records.append(record)
        size += record.size
        if size >= query.batch_bytes:
            break
    return Records(records, newest)


def _has_diverged(folder: Path, history: History, query: GetRecords, newest: int) -> bool:
    """The host's last record may have expired here, or been undone by a power cut. It may not differ or lie ahead."""
    if query.after > newest:
        return query.after // RECORDS_PER_START >= read_identity(folder).starts
    own = next(history.records(query.stream, query.after - 1), None)
    return own is not None and own.sequence == query.after and own.is_sound and fingerprint(own) != query.checksum
