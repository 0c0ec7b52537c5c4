"""A device of version 0.1.0 on a pty. It shares no code with the product, and knows only that version's queries."""

import contextlib
import threading
import zlib
from typing import Literal

import msgspec
from cobs import cobs
from msgspec import msgpack

from support.ptys import Pty


class _Latest(msgspec.Struct, array_like=True, tag="latest"):
    graph: bool = False
    whole: bool = True
    events: int = 0


class _Records(msgspec.Struct, array_like=True, tag="records"):
    device: str
    stream: Literal["snapshots", "events", "raw"]
    after: int
    checksum: int | None
    batch_bytes: int


def _reply(recorded, encoded):
    try:
        query = msgpack.decode(encoded, type=_Latest | _Records)
    except msgspec.DecodeError:
        return ["refusal", "The device does not know this query. Upgrade edgewise on it."]
    if isinstance(query, _Latest):
        return recorded[f"latest {query.graph:d} {query.whole:d}"]
    tag, records, newest = recorded[query.stream]
    if any(number == query.after and query.checksum not in (None, zlib.crc32(b"".join(p))) for number, p in records):
        return ["refusal", "The archive has records that this device does not know."]
    return [tag, [record for record in records if record[0] > query.after], newest]


def _frames(recorded, frame):
    plain = cobs.decode(frame)
    assert (plain[0], plain[-4:]) == (1, zlib.crc32(plain[:-4]).to_bytes(4, "little"))
    _, exchange, turn, query, size, *_ = msgpack.decode(plain[1:-4])
    reply = msgpack.encode(_reply(recorded, query))
    for at in range(0, len(reply), size):
        piece = [1, exchange, turn * (at + size >= len(reply)), zlib.crc32(reply), len(reply), at, reply[at:][:size]]
        body = b"\1" + msgpack.encode(piece)
        yield b"\0%b\0" % cobs.encode(body + zlib.crc32(body).to_bytes(4, "little"))


@contextlib.contextmanager
def first_device(path, replies):
    """Gives the port. `replies` are those that the release gave to each kind of query."""
    recorded, stopping = msgpack.decode(replies), threading.Event()

    def serve():
        tail = b""
        while not stopping.is_set():
            *frames, tail = (tail + pty.read()).split(b"\0")
            for frame in filter(None, frames):
                pty.write(b"".join(_frames(recorded, frame)))

    with Pty(path) as pty:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield str(path)
        finally:
            stopping.set()
            thread.join(5)
