"""Fuzz both ends of the link with atheris (pip install atheris). Example: python tools/fuzz_link.py -max_total_time=60

Each input is tried as it is, sealed as a frame, and as the query of an ask, since no fuzzer finds a CRC.
"""

import sys
import tempfile
import zlib
from pathlib import Path

import atheris
import msgspec
from cobs import cobs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
with atheris.instrument_imports(include=["edgewise_shared", "edgewise_device"]):
    from edgewise_device.link.server import Responder
    from edgewise_shared.link.frames import MAX_FRAME_BYTES, Ask, FrameParser, Piece, encode_frame
    from edgewise_shared.link.messages import GetLatest, GetRecords
    from edgewise_shared.store.reader import open_store
    from support.stores import write_store

GOOD = Piece(1, 1, 1, 4, 0, b"data")


def check(folder, data):
    sealed = b"\0" + cobs.encode(data + zlib.crc32(data).to_bytes(4, "little")) + b"\0"
    stream = data + sealed + encode_frame(GOOD)
    parser, cut = FrameParser(), sum(data) % len(stream)
    frames = parser.feed(stream[:cut]) + parser.feed(stream[cut:])
    assert frames == FrameParser().feed(stream) and frames[-1] == GOOD
    for heard in (stream, encode_frame(Ask(1, 1, data, 4096, ()))):
        responder = Responder(folder)
        responder.hear(heard)
        assert all(len(frame) <= MAX_FRAME_BYTES for frame in iter(responder.next_frame, b""))


with tempfile.TemporaryDirectory() as name:
    state, corpus = Path(name, "state"), Path(name, "corpus")
    write_store(state, 3)
    corpus.mkdir()
    with open_store(state) as store:
        queries = [GetLatest(True, False, 2), GetRecords(store.history().status.device, "raw", 10**10 + 1, 5, 99)]
    seeds = [msgspec.msgpack.encode(query) for query in queries]
    seeds += [b"\1" + msgspec.msgpack.encode(frame) for frame in (GOOD, Ask(1, 1, seeds[0], 48, ((0, 9), (20, 99))))]
    for index, seed in enumerate(seeds):
        (corpus / str(index)).write_bytes(seed)
    atheris.Setup([*sys.argv, str(corpus)], lambda data: check(state, data))
    atheris.Fuzz()
