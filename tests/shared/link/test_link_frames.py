import tracemalloc
import zlib

from cobs import cobs
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise_shared.link.frames import (
    MAX_FRAME_BYTES,
    MAX_PIECE_BYTES,
    MAX_REPLY_BYTES,
    Ask,
    FrameParser,
    OtherVersion,
    Piece,
    encode_frame,
)

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)
words = st.integers(0, 2**32 - 1)
offsets = st.integers(0, MAX_REPLY_BYTES)
ranges = st.lists(st.tuples(offsets, offsets), max_size=16).map(tuple)
frames = st.builds(Piece, words, words, words, offsets, offsets, st.binary(max_size=600)) | st.builds(
    Ask, words, words, st.binary(), st.integers(48, MAX_PIECE_BYTES), ranges
)
GOOD = Piece(1, 1, 1, 4, 0, b"data")


def sealed(body):
    return b"\0" + cobs.encode(body + zlib.crc32(body).to_bytes(4, "little")) + b"\0"


def parse(data, step):
    parser = FrameParser()
    return [frame for start in range(0, len(data), step) for frame in parser.feed(data[start : start + step])]


@quick
@given(st.lists(st.tuples(st.binary(), frames), max_size=5), st.integers(1, 300))
def test_frames_survive_foreign_bytes_between_them_however_they_are_cut(stream, step):
    data = b"".join(noise + encode_frame(frame) for noise, frame in stream)
    assert parse(data, step) == [frame for _, frame in stream]


@quick
@given(frames, st.integers(0, 5000), st.integers(0, 3), st.binary(max_size=3))
def test_a_damaged_frame_never_becomes_another_and_spares_the_next(frame, place, removed, added):
    data = encode_frame(frame)
    place %= len(data)
    found = parse(data[:place] + added + data[place + removed :] + encode_frame(GOOD), 64)
    assert found in ([GOOD], [frame, GOOD])


@quick
@given(st.binary())
def test_nonsense_with_a_right_checksum_is_dropped(body):
    assert parse(sealed(b"\1\xc1" + body) + encode_frame(GOOD), 64) == [GOOD]


def test_the_largest_piece_fits_and_a_larger_frame_is_refused():
    most = 2**32 - 1
    largest = Piece(most, most, most, MAX_REPLY_BYTES, MAX_REPLY_BYTES, b"x" * MAX_PIECE_BYTES)
    oversize = Piece(1, 1, 1, 1, 0, b"x" * MAX_FRAME_BYTES)
    too_long_a_reply = Piece(1, 1, 1, MAX_REPLY_BYTES + 1, 0, b"x")
    data = b"".join(map(encode_frame, (oversize, too_long_a_reply, largest)))
    assert parse(data, 100) == parse(data, len(data)) == [largest]


def test_an_endless_frame_is_not_kept():
    parser, block = FrameParser(), b"x" * 10_000
    tracemalloc.start()
    for _ in range(1000):
        parser.feed(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    assert parser.feed(encode_frame(GOOD)) == [GOOD]


def test_another_version_is_told_from_noise():
    assert FrameParser().feed(sealed(b"\2anything")) == [OtherVersion(2)]
