import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edgewise_device.sensors import frames
from edgewise_device.sensors.frames import Frame, FrameEncoder
from support.streams import decode, readings, text

ROWS = readings(300)
NAMES = ("temp", "Feuchte é", "p")


@pytest.mark.parametrize("kind", frames.DTYPES)
def test_each_value_type(kind):
    rows = np.abs(ROWS * 100).astype(frames.DTYPES[kind])
    data = FrameEncoder(NAMES, boot=3, kind=kind).encode(rows)
    decoded = decode(data, chunk=100)
    assert_array_equal(decoded.samples, rows)
    assert (decoded.decoder.channels, decoded.decoder.rejected, decoded.gaps) == (NAMES, 0, {})
    assert b"\x03" not in data


def test_the_bytes_are_those_in_the_manual():
    encoder = FrameEncoder(["a"], boot=0x04030201, kind="u16")
    encoder.describe()
    encoder.skip(5)
    assert encoder.encode([[0xC00A]]).hex(" ") == "c0 11 05 00 00 01 02 c1 23 04 c1 2a c1 e0 22 6a da a4 0a"


def test_frames_before_the_description_wait_for_it():
    data = FrameEncoder(NAMES).encode(ROWS).split(b"\n", 1)[1]
    assert_array_equal(decode(data[5:]).samples, ROWS[1:])


def test_losses_are_counted_across_the_wrap():
    encoder = FrameEncoder(NAMES)
    encoder.skip(frames.SEQUENCE_WRAP - 102)
    data = encoder.encode(ROWS[:100])
    encoder.skip(7)
    decoded = decode(data + encoder.encode(ROWS[100:]))
    assert (decoded.gaps, decoded.events) == ({100: 7}, [])


def test_a_reboot_with_other_channels():
    decoded = decode(
        FrameEncoder(NAMES, 1).encode(ROWS) + b"MPY: soft reboot\r\n" + FrameEncoder("xy", 2).encode(ROWS[:, :2])
    )
    assert [(block.channels, len(block.samples)) for block in decoded.blocks] == [(NAMES, 300), (("x", "y"), 300)]
    assert decoded.events == ["sensor_rebooted"]


def test_several_samples_in_a_frame():
    packed = (Frame(1, frames.SAMPLES, at, 9, ROWS[at : at + 10].tobytes()).pack() for at in (0, 10, 10, 30))
    decoded = decode(FrameEncoder(NAMES, 9).describe() + b"".join(packed))
    assert_array_equal(decoded.samples, np.vstack([ROWS[:20], ROWS[30:40]]))
    assert decoded.gaps == {20: 10}


def test_lines_and_frames_may_follow_each_other():
    written = text("{},{},{}\n", ROWS).encode()
    decoded = decode(written + FrameEncoder(NAMES).encode(ROWS) + written)
    assert_array_equal(decoded.samples, np.vstack([ROWS] * 3))
    assert [block.channels[0] for block in decoded.blocks] == ["ch1", "temp", "ch1"]


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (Frame(2, frames.SAMPLES, 0, 1, b"12"), "version 2"),
        (Frame(1, frames.DESCRIPTION, 0, 1, b'{"channels": [], "type": "u16"}'), "description"),
        (Frame(1, frames.DESCRIPTION, 0, 1, b'{"channels": ["\xff"], "type": "u16"}'), "description"),
    ],
)
def test_frames_that_cannot_be_used_are_explained(frame, words):
    assert words in decode(frame.pack()).decoder.problem


def test_a_frame_past_the_limit_is_refused():
    encoder = FrameEncoder(NAMES, 9)
    decoded = decode(Frame(1, frames.SAMPLES, 0, 9, bytes(24 * 3000)).pack() + encoder.encode(ROWS), chunk=4096)
    assert (decoded.count, decoded.decoder.rejected) == (300, 1)


def test_a_problem_ends_when_good_frames_are_back():
    boots = [FrameEncoder(("a", "b"), boot=boot) for boot in (1, 3)]
    first, second = (boot.describe() + boot.encode(np.ones((5, 2))) for boot in boots)
    bad = Frame(1, frames.DESCRIPTION, 0, 2, b'{"channels": [], "type": "u16"}').pack()
    assert decode(first + bad).decoder.problem
    assert decode(first + bad + second).decoder.problem is None
