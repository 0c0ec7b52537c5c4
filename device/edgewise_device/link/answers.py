"""Answers a host's queries from a state folder, whether or not the service is running."""

import contextlib
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from edgewise_device.service.wear import COMMIT_SECONDS
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.graph import Evidence, Graph
from edgewise_shared.incidents import Incident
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
from edgewise_shared.packing import DamagedRecord, pack, unpack
from edgewise_shared.store.database import RECORDS_PER_START, DamagedStore, Record, Stream
from edgewise_shared.store.folder import CHECK_WANTED, IDENTITY, is_held, read_identity
from edgewise_shared.store.reader import History, open_store
from edgewise_shared.store.records import without_shapes, without_traces
from edgewise_shared.store.spool import Pending, ask, read_pending
from edgewise_shared.store.thinning import span_of

ANSWER_SECONDS = 1.5
STALE_SECONDS = 90.0
_DAMAGED = "The device's store is damaged. The service salvages it: start the service if it is down, and try again."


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
        return Refusal(_DAMAGED)
    except EdgewiseError as error:
        return Refusal(str(error))
    except OSError as error:
        return Refusal(f"Cannot read {folder}: {error.strerror}. Check its permissions.")


def _latest(folder: Path, query: GetLatest) -> Latest:
    """A glance, such as `watch` takes every second, makes the service write nothing to its card."""
    running = is_held(folder)
    fresh = running and ask(folder, query.pulling or ("commit" if query.whole else "look"), ANSWER_SECONDS)
    pending = read_pending(folder)
    try:
        latest = _stored(folder, query)
    except EdgewiseError:
        if not (pending and pending.status.store.problem):
            raise
        latest = Latest(pending.status, None, ())
    if pending and pending.follows(latest.status) and (running or not pending.bare):
        latest = _with_pending(latest, pending, query)
    status = replace(latest.status, running=running)
    if not running:
        status = replace(status, rate=0.0, sensor_connected=False, problems=())
    elif not fresh and (age := time.time() - status.time) > STALE_SECONDS + (0 if pending else COMMIT_SECONDS):
        stalled = f"The service has stored nothing for {age:.0f} s. Check its log and the disk's free space."
        status = replace(status, problems=(*status.problems, stalled))
    if (folder / CHECK_WANTED).exists():
        status = replace(status, problems=(*status.problems, _DAMAGED))
    if query.whole:
        return replace(latest, status=status)
    nothing = np.zeros((0, 0), np.float32)
    graph = latest.graph and without_shapes(latest.graph, Evidence(nothing, nothing))
    return Latest(status, graph, latest.events, tuple(map(without_traces, latest.incidents)))


def _stored(folder: Path, query: GetLatest) -> Latest:
    with open_store(folder) as store:
        store.run("BEGIN")  # So that all are of one commit.
        history = store.history()
        return Latest(
            history.status,
            history.latest_graph() if query.graph else None,
            tuple(history.events(last=query.events)),
            tuple(history.incidents(last=query.incidents)) if query.incidents else (),
        )


def _with_pending(stored: Latest, pending: Pending, query: GetLatest) -> Latest:
    events = [*stored.events, *(unpack(packed, Event) for (packed,) in pending.records.get("events", ()))]
    changed = [unpack(packed, Incident) for (packed,) in pending.records.get("incidents", ()) if query.incidents]
    incidents = {incident.sample: incident for incident in (*stored.incidents, *changed)}
    last = sorted(incidents)[-query.incidents :]
    return Latest(
        pending.status,
        unpack(pending.graph, Graph) if query.graph and pending.graph else stored.graph,
        tuple(events[-query.events :] if query.events else ()),
        tuple(each for sample, each in sorted(incidents.items()) if each.end is None or sample >= last[0]),
    )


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
    if query.after and query.time is None and records and _is_merged(query.stream, records[0]):
        return Refusal("The device has thinned its history, which this host would count twice. Upgrade edgewise here.")
    facts = history.status.store
    return Records(records, newest, facts.expired.get(query.stream, 0) if facts.format > 1 else None)


def _is_merged(stream: Stream, record: Record) -> bool:
    return stream == "snapshots" and record.is_sound and span_of(record).snapshots > 1


def _has_diverged(folder: Path, history: History, query: GetRecords, newest: int) -> bool:
    """The host's last record may have expired here, or been lost. It may not differ or lie ahead."""
    if query.after > newest:
        given = history.status.store.newest.get(query.stream, 0)
        return query.after > given and query.after // RECORDS_PER_START >= read_identity(folder).starts
    own = next(history.records(query.stream, query.after - 1), None)
    if own is None or own.sequence != query.after or not own.is_sound:
        return False
    if _is_merged(query.stream, own):
        return query.time not in (None, span_of(own).time)
    return fingerprint(own) != query.checksum
