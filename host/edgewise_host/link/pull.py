"""Copies what is new on a device into an archive. Each batch is committed, so a broken pull resumes."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from edgewise_host.link.client import Client, connect
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.link.messages import MAX_BATCH_BYTES, GetRecords, Records, fingerprint
from edgewise_shared.packing import unpack
from edgewise_shared.ports import DEFAULT_BAUD
from edgewise_shared.snapshot import Status
from edgewise_shared.store.archive import Archive, check_archive
from edgewise_shared.store.database import PARTS, Stream, counted, records_between
from edgewise_shared.store.reader import History
from edgewise_shared.store.thinning import span_of
from edgewise_shared.text import printable

Progress = Callable[[int, int], None]
"""Gets the records fetched and their total, as far as it is known."""

BATCH_SECONDS = 2.0
"""Long enough that the turn-round between batches costs little, short enough that a broken pull loses little."""
_FIRST_BATCH_BYTES = 16 << 10
_FAULTS_SHOWN = 3


@dataclass
class PullResult:
    """Counts of records, by stream."""

    status: Status
    added: Counter[Stream] = field(default_factory=Counter)
    expired: Counter[Stream] = field(default_factory=Counter)
    """Gone from the device before any pull fetched them."""
    damaged: Counter[Stream] = field(default_factory=Counter)
    lost: Counter[Stream] = field(default_factory=Counter)
    """Gone from the device through damage or a full disk."""
    faults: list[str] = field(default_factory=list)
    """What the new `storage_fault` events say."""

    def __bool__(self) -> bool:
        return bool(self.added + self.expired + self.damaged + self.lost)

    def __str__(self) -> str:
        text = f"{self.status.label}: "
        problem = self.status.store.problem
        text += f"pulled {counted(self.added)}." if +self.added else "pulled nothing." if problem else "nothing new."
        if problem:
            text += f" The device cannot store its newest records. {problem}"
        if +self.expired:
            text += f" {counted(self.expired)} expired on the device first. Pull more often, or raise its disk budget."
        if +self.damaged:
            text += f" Left out as damaged on the device: {counted(self.damaged)}. Check its card."
        if +self.lost:
            text += f" Lost on the device, to damage or a full disk: {counted(self.lost)}."
        for fault in self.faults[-_FAULTS_SHOWN:]:
            text += f" The device reports: {fault.removesuffix('.')}."
        return printable(text)


def pull(
    device: str | Path,
    archive: str | Path,
    *,
    raw: bool = False,
    baud: int = DEFAULT_BAUD,
    progress: Progress | None = None,
) -> PullResult:
    """Fetch incidents, events and snapshots, and with `raw` the raw samples. The archive is made if need be."""
    check_archive(Path(archive))
    with connect(device, baud) as client:
        return pull_from(client, Path(archive), raw=raw, progress=progress)


def pull_from(client: Client, path: Path, *, raw: bool = False, progress: Progress | None = None) -> PullResult:
    latest = client.before_pull(raw=raw)
    with Archive(path) as archive:
        history = archive.enrol(latest.status, latest.graph)
        transfer = _Transfer(client, archive, history, PullResult(latest.status), progress)
        try:
            for stream in PARTS:
                if {"raw": raw, "incidents": latest.status.store.format > 1}.get(stream, True):
                    transfer.fetch(stream)
        except EdgewiseError as error:
            if transfer.result:
                raise EdgewiseError(f"{error} The next pull goes on from here: {transfer.result}") from error
            raise
        archive.set_latest(history, latest.status, latest.graph)
    return transfer.result


@dataclass
class _Transfer:
    client: Client
    archive: Archive
    history: History
    result: PullResult
    progress: Progress | None
    batch_bytes: int = _FIRST_BATCH_BYTES
    fetched: int = 0

    def fetch(self, stream: Stream) -> None:
        """Up to the record that was the newest at first, so that it ends even if the device outruns the line."""
        last = self.history.last_record(stream)
        after, checksum = (last.sequence, fingerprint(last)) if last else (0, None)
        last_time = span_of(last).time if last and stream == "snapshots" else 0.0
        goal = None
        while goal is None or after < goal:
            began = time.monotonic()
            batch = self.client.records(
                GetRecords(self.result.status.device, stream, after, checksum, self.batch_bytes, last_time)
            )
            if not batch.records:
                return
            goal, checksum = goal or batch.newest, None
            self._take(stream, batch, after)
            after = batch.records[-1].sequence
            self.fetched += len(batch.records)
            if self.progress:
                self.progress(self.fetched, self.fetched + (records_between(after, goal) if after < goal else 0))
            if after < goal:
                growth = min(8.0, BATCH_SECONDS / max(time.monotonic() - began, 1e-3))
                self.batch_bytes = min(MAX_BATCH_BYTES, 1 + int(self.batch_bytes * growth))

    def _take(self, stream: Stream, batch: Records, after: int) -> None:
        result, sound = self.result, []
        for record in batch.records:
            if not after < record.sequence <= batch.newest or len(record.parts) != len(PARTS[stream]):
                raise EdgewiseError("The device sent records out of order. Check its card.")
            skipped = 0 if stream == "incidents" else records_between(after, record.sequence) - 1
            if not record.is_sound:
                result.damaged[stream] += 1
            else:
                sound.append(record)
                if skipped and stream == "snapshots":
                    skipped = max(0, skipped + 1 - span_of(record).snapshots)
                if stream == "events" and (event := unpack(record.parts[0], Event)).type == "storage_fault":
                    result.faults.append(event.detail)
            if skipped:
                expired = skipped if batch.expired is None else _expired(after, batch.expired, skipped)
                result.expired[stream] += expired
                result.lost[stream] += skipped - expired
            after = record.sequence
        result.added[stream] += self.archive.add(self.history, stream, sound)


def _expired(after: int, last_expired: int, skipped: int) -> int:
    return min(skipped, records_between(after, last_expired)) if last_expired > after else 0
