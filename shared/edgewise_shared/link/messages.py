"""What a host may ask a device, and the replies. No query changes what the device has recorded."""

import zlib
from typing import Annotated, Literal

import msgspec

from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.snapshot import Status
from edgewise_shared.store.database import Record, Stream

MAX_BATCH_BYTES = 4 << 20
MAX_EVENTS = 100_000
MAX_INCIDENTS = 1000

_Sequence = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class GetLatest(msgspec.Struct, frozen=True, array_like=True, tag="latest"):
    graph: bool = False
    whole: bool = True
    """Otherwise the evidence, the links' shapes and the incidents' traces are left out. They are most of the bytes."""
    events: Annotated[int, msgspec.Meta(ge=0, le=MAX_EVENTS)] = 0
    incidents: Annotated[int, msgspec.Meta(ge=0, le=MAX_INCIDENTS)] = 0
    pulling: Literal["pull", "raw"] | None = None
    """Records will be asked for next, so the service should commit them. With "raw", also its recent samples."""


class Latest(msgspec.Struct, frozen=True):
    status: Status
    graph: Graph | None
    """None if not asked for, or before the first sample."""
    events: tuple[Event, ...]
    incidents: tuple[Incident, ...] = ()
    """The last ones and all that are open, oldest first."""


class GetRecords(msgspec.Struct, frozen=True, array_like=True, tag="records"):
    device: str
    stream: Stream
    after: _Sequence
    """The last sequence number that the host has, or 0."""
    checksum: int | None
    """The `fingerprint` of that record, by which a device that was put back to a backup is found out."""
    batch_bytes: Annotated[int, msgspec.Meta(ge=1, le=MAX_BATCH_BYTES)]
    """The reply ends with the record that reaches this size."""
    time: float | None = None
    """That of the host's last snapshot. It stands in for `checksum` once the device has merged others into it."""


class Records(msgspec.Struct, frozen=True, array_like=True, tag="records"):
    records: list[Record]
    newest: _Sequence
    expired: _Sequence | None = None
    """The last sequence number that was deleted to make room. Later ones that are missing were lost."""


class PackedLatest(msgspec.Struct, frozen=True, array_like=True, tag="latest"):
    packed: bytes


class Refusal(msgspec.Struct, frozen=True, array_like=True, tag="refusal"):
    reason: str


Query = GetLatest | GetRecords
Reply = PackedLatest | Records | Refusal


def fingerprint(record: Record) -> int:
    return zlib.crc32(b"".join(record.parts))
