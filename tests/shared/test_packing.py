import zlib

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from edgewise_shared.arrays import Floats
from edgewise_shared.packing import MAX_UNPACKED_BYTES, DamagedRecord, pack, unpack
from edgewise_shared.snapshot import RawSamples, Status
from edgewise_shared.store.records import pack_raw, unpack_raw

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)
decimals = st.builds(round, st.floats(-2e9, 2e9) | st.floats(-50, 50), st.integers(0, 4)) | st.just(np.nan)
shapes = st.tuples(st.integers(1, 40), st.integers(1, 3))


@quick
@given(arrays.arrays(st.sampled_from(["?", "i8", "u2", "f4", "f8"]), arrays.array_shapes(min_side=0)))
def test_arrays_keep_type_shape_and_bits(array):
    back = unpack(pack(array.T), Floats)
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


@quick
@given(
    st.sampled_from([decimals, st.floats(), st.floats(width=32)]).flatmap(
        lambda values: arrays.arrays(np.float64, shapes, elements=values)
    )
)
def test_raw_samples_come_back_equal(samples):
    raw = RawSamples(tuple("abc"[: samples.shape[1]]), 7, samples, gap=True)
    back = unpack_raw(pack_raw(raw))
    np.testing.assert_array_equal(back.samples, samples, strict=True)
    assert (back.channels, back.first_sample, back.gap) == (raw.channels, 7, True)


def test_decimal_readings_take_under_two_bytes_each():
    samples = (20 + np.random.default_rng(0).normal(size=(2000, 8))).round(2)
    samples[5, 3] = np.nan
    assert len(pack_raw(RawSamples(tuple("abcdefgh"), 0, samples))) < 2 * samples.size


def test_no_changed_or_cut_record_gives_another_value():
    status = Status(channels=("a", "b"), samples=12345)
    packed = pack(status)
    for place in range(len(packed)):
        with pytest.raises(DamagedRecord):
            unpack(packed[:place], Status)
        with pytest.raises(DamagedRecord):
            unpack(packed[:place] + bytes([packed[place] ^ 1]) + packed[place + 1 :], Status)


@pytest.mark.parametrize("plain", [("|O", (1,), b"12345678"), ("<f8", (10**12,), b"12345678"), 3, ([], 1, 2)])
def test_a_malformed_array_is_refused(plain):
    with pytest.raises(DamagedRecord):
        unpack(zlib.compress(msgspec.msgpack.encode(plain)), Floats)


def test_a_record_that_would_swell_is_refused():
    with pytest.raises(DamagedRecord, match="too large"):
        unpack(zlib.compress(bytes(MAX_UNPACKED_BYTES + 1), 1), bytes)
