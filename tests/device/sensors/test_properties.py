"""What holds for any bytes, in both parsers."""

import math
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise_device.readings.numbers import number
from edgewise_device.sensors.assembly import Assembly
from edgewise_device.sensors.frames import FrameEncoder
from edgewise_device.sensors.lines import parse_line
from support.streams import decode, lines, readings

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
ROWS = readings(120)
FORMS = [
    "{:.2f},{:.2f},{:.2f}\r\n",
    "{i};{};{};{};\n",
    "{:7.2f} {:7.2f} {:7.2f}\n",
    "2026-03-01 {time},{},{},{}\n",
    "({}, {}, {})\n",
    "{}C\t{}%\t{}\n",
    "a: {} b 2={}V c:{}\n",
    "X{} Y{} Z{}\n",
    '{{"ms": {ms}, "v": [{}, {}], "w": {}}}\n',
    ">a:{}\n>b:{ms}:{}\n>c:{}\n",
]
RNG = np.random.default_rng(0)
SHUFFLED = [" ".join(RNG.permutation(line.split())) + "\n" for line in lines("a:{} ab:{}V c={}", ROWS)]
pieces = st.one_of(st.binary(max_size=6), st.text(' ,;:=.-+e0159\t\r\n>()[]{}"an', max_size=4).map(str.encode))
edits = st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from([0, 0, 1, 1, 2, 5, 40]), pieces), max_size=12)


def damaged(data, changes):
    data = bytearray(data)
    for place, removed, inserted in changes:
        at = place * 7919 % (len(data) + 1)
        data[at : at + removed] = inserted
    return bytes(data)


def scanned(text):
    return number(np.frombuffer(text.encode() + b"\n", np.uint8), 0, ord("."))[:2]


@quick
@given(st.from_regex(r"[-+]?[0-9]{0,20}(\.[0-9]{1,20})?([eE][-+]?[0-9]{1,3})?", fullmatch=True))
def test_the_compiled_reader_gives_the_value_of_float_or_declines(text):
    value, end = scanned(text)
    assert math.isnan(value) if end == 0 else (repr(value), end) == (repr(float(text)), len(text))


def test_the_compiled_reader_is_exact_and_rarely_declines():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=10_000) * 10.0 ** rng.integers(-90, 90, 10_000)).tolist()
    texts = [form.format(value) for value in values for form in ("{!r}", "{:.18e}", "{:.5g}")]
    read = [(scanned(text)[0], float(text)) for text in texts]
    assert all(ours == theirs or math.isnan(ours) for ours, theirs in read)
    assert sum(math.isnan(ours) for ours, _ in read) < 0.01 * len(read)


@quick
@given(st.sampled_from([*FORMS, "shuffled"]), edits, st.integers(1, 300))
def test_lines_are_read_the_same_in_any_chunks_and_without_the_fast_path(form, changes, chunk):
    data = damaged("".join(SHUFFLED if form == "shuffled" else lines(form, ROWS)).encode(), changes)
    with mock.patch.object(Assembly, "skim", lambda self, data, start: start):
        plain = decode(data)
    assert decode(data, chunk).summary() == decode(data).summary() == plain.summary()
    assert plain.count >= len(ROWS) - 5 * len(changes)


@quick
@given(edits, st.integers(1, 300))
def test_damage_to_frames_costs_only_the_frames_that_it_touches(changes, chunk):
    encoder = FrameEncoder("abc", boot=7)
    encoder.describe()
    packed = [encoder.encode([row]) for row in ROWS]
    body = damaged(b"".join(packed), changes)
    decoded = decode(body + b"\n" + encoder.describe(), chunk)
    index = {tuple(row): number for number, row in enumerate(ROWS.tolist())}
    numbers = [index[tuple(row)] for row in decoded.samples.tolist()]
    assert set(numbers) >= {number for number, frame in enumerate(packed) if frame in body}
    assert decoded.gaps == {at + 1: step - 1 for at, step in enumerate(np.diff(numbers).tolist()) if step != 1}


@quick
@given(st.lists(pieces, max_size=30), st.integers(1, 80), st.integers(1, 50))
def test_any_bytes_give_only_well_formed_blocks(parts, repeats, chunk):
    data = (b"".join(parts) + b"\n") * repeats
    decoded = decode(data, chunk)
    assert decoded.summary() == decode(data).summary()
    for block in decoded.blocks:
        assert block.samples.shape[1] == len(set(block.channels))
        assert not np.isinf(block.samples).any()


@pytest.mark.parametrize("form", [*FORMS, "shuffled"])
def test_clean_lines_take_the_fast_path(form):
    data = "".join(SHUFFLED if form == "shuffled" else lines(form, ROWS))
    with mock.patch("edgewise_device.sensors.line_stream.parse_line", wraps=parse_line) as slow_path:
        assert decode(data).count == len(ROWS)
    assert slow_path.call_count <= 0.6 * data.count("\n")
