"""Copies what is new on a device into an archive. Each batch is committed, so a broken pull resumes."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from edgewise_host.link.client import Client, connect
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.link.messages import MAX_BATCH_BYTES, GetRecords, fingerprint
from edgewise_shared.ports import DEFAULT_BAUD
from edgewise_shared.snapshot import Status
from edgewise_shared.store.archive import Archive, check_archive
from edgewise_shared.store.database import PARTS, RECORDS_PER_START, Stream
from edgewise_shared.store.reader import History
from edgewise_shared.text import printable

Progress = Callable[[int, int], None]
"""Gets the records fetched and their total, as far as it is known."""

BATCH_SECONDS = 2.0
"""Long enough that the turn-round between batches costs little, short enough that a broken pull loses little."""
_FIRST_BATCH_BYTES = 16 << 10
_NOUNS: dict[Stream, str] = {"incidents": "incident", "snapshots": "snapshot", "events": "event", "raw": "raw block"}


@dataclass
class PullResult:
    """Counts of records, by stream."""

    status: Status
    added: Counter[Stream] = field(default_factory=Counter)
    expired: Counter[Stream] = field(default_factory=Counter)
    """Gone from the device before any pull fetched them."""
    damaged: Counter[Stream] = field(default_factory=Counter)

    def __bool__(self) -> bool:
        return bool(self.added + self.expired + self.damaged)

    def __str__(self) -> str:
        text = f"{self.status.label}: "
        text += f"pulled {_listed(self.added)}." if +self.added else "nothing new."
        if +self.expired:
            text += f" {_listed(self.expired)} expired on the device first. Pull more often, or raise its disk budget."
        if +self.damaged:
            text += f" Left out as damaged on the device: {_listed(self.damaged)}. Check its card."
        return printable(text)


def _listed(counts: Counter[Stream]) -> str:
    return ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for stream, noun in _NOUNS.items() if (n := counts[stream]))


def pull(
    device: str, archive: Path, *, raw: bool = False, baud: int = DEFAULT_BAUD, progress: Progress | None = None
) -> PullResult:
    """Fetch incidents, events and snapshots, and with `raw` the raw samples. The archive is made if need be."""
    check_archive(archive)
    with connect(device, baud) as client:
        return pull_from(client, archive, raw=raw, progress=progress)


def pull_from(client: Client, path: Path, *, raw: bool = False, progress: Progress | None = None) -> PullResult:
    latest = client.latest(events=0, incidents=0)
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
        goal = None
        while goal is None or after < goal:
            began = time.monotonic()
            batch = self.client.records(
                GetRecords(self.result.status.device, stream, after, checksum, self.batch_bytes)
            )
            if not batch.records:
                return
            goal, checksum = goal or batch.newest, None
            for record in batch.records:
                if (
                    record.sequence <= after
                    or record.sequence > batch.newest
                    or len(record.parts) != len(PARTS[stream])
                ):
                    raise EdgewiseError("The device sent records out of order. Check its card.")
                if stream != "incidents":  # Their numbers skip the copies that were replaced.
                    self.result.expired[stream] += _distance(after, record.sequence) - 1
                after = record.sequence
            sound = [record for record in batch.records if record.is_sound]
            self.result.damaged[stream] += len(batch.records) - len(sound)
            self.result.added[stream] += self.archive.add(self.history, stream, sound)
            self.fetched += len(batch.records)
            if self.progress:
                self.progress(self.fetched, self.fetched + (_distance(after, goal) if after < goal else 0))
            if after < goal:
                growth = min(8.0, BATCH_SECONDS / max(time.monotonic() - began, 1e-3))
                self.batch_bytes = min(MAX_BATCH_BYTES, 1 + int(self.batch_bytes * growth))


def _distance(earlier: int, later: int) -> int:
    """In records. The count runs on over restarts, and begins again in a store that replaces a damaged one."""
    before, count = earlier % RECORDS_PER_START, later % RECORDS_PER_START
    return count - before if count > before else count
