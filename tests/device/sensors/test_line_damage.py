"""Cut and garbled lines, reboots, and channels that change."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edgewise_device.sensors.decoder import MAX_LINE_BYTES, StreamDecoder
from support.streams import Decoded, decode, lines, readings, text

ROWS = readings()
CSV, LABELS, JSON = "{:.2f},{:.2f},{:.2f}\n", "temp:{:.2f} rh:{:.2f} p:{:.2f}\n", '{{"a": {}, "b": {}, "c": {}}}\n'


@pytest.mark.parametrize("form", [CSV, "{},{},{}\n", "{ms};{};{};{};\n", "({}, {}, {})\n", LABELS, JSON])
def test_a_first_line_cut_anywhere_is_dropped(form):
    first, *rest = lines(form, ROWS[:70])
    for cut in range(1, len(first)):
        assert_array_equal(decode(first[cut:] + "".join(rest)).samples, ROWS[1:70], first[cut:])


@pytest.mark.parametrize("form", ["{},{},{}\n", "{:g},{:g},{:g}\n", "{:.4f} {:.4f} {:.4f}\n"])
def test_a_whole_first_line_is_kept(form):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        rows = rng.normal(size=(66, 3)) * 10.0 ** rng.integers(-2, 4)
        assert decode(text(form, rows.cumsum(axis=0) if seed % 2 else rows)).count == 66


@pytest.mark.parametrize("form", [CSV, "{ms},{},{},{}\n", LABELS, JSON])
def test_lines_cut_by_an_interruption_are_dropped(form):
    all_lines = lines(form, ROWS)
    before, after = "".join(all_lines[:100]) + all_lines[100][:-2], "".join(all_lines[104:])
    for head, kept in [(all_lines[103], 103), (all_lines[103][1:], 104)]:
        decoder = StreamDecoder()
        items = decoder.feed(before.encode()) + decoder.interrupt() + decoder.feed((head + after).encode())
        decoded = Decoded(items + decoder.finish())
        assert_array_equal(decoded.samples, np.vstack([ROWS[:100], ROWS[kept:]]))
        assert decoded.gaps == {100: kept - 100 if "ms" in form else 0}


@pytest.mark.parametrize("at", [20, 150])
@pytest.mark.parametrize(
    ("form", "garbled"),
    [
        *(
            (CSV, line)
            for line in ["21.50,48", "21.50,48.00,1.2", "21.50,48.00,1", "2150,48.00,1.20", "21.5,48.00,1.20"]
        ),
        *((CSV, line) for line in ["21.50,4821.50,48.00,1.20", "21.50,\xff8.00,1.20", "21.50,4\x008.00,1.20"]),
        *(
            ("{},{},{}\n", line)
            for line in ["1_0,2,3", "1e999,2,3", "1.2.3,4,5", "1,2x,3", "1,2,3.", "1,2 2,3", "1,٢,3"]
        ),
        *((LABELS, line) for line in ["temp:21.50 rh:4temp:21.50 rh:48.00 p:1.00", "tmp:21.50 rh:48.00 p:1.00"]),
        *((LABELS, line) for line in ["temp:21.50 rh", "temp:21.50 rh:48.00 p:1.00 temp:21.50 rh:48.00 p:1.00"]),
        *((JSON, line) for line in ['{"a": 21.5, "b": 4', '"b": 48.1, "c": 2}', '{"a": 21.5, "b": 4{"a": 1, "c": 3}']),
    ],
)
def test_a_garbled_line_is_a_gap_and_no_sample(form, garbled, at):
    decoded = decode(text(form, ROWS[:at]) + garbled + "\n" + text(form, ROWS[at:]))
    assert_array_equal(decoded.samples, ROWS)
    assert (decoded.gaps, decoded.decoder.rejected) == ({at: 0}, 1)


@pytest.mark.parametrize("chunk", [1, 10_000])
@pytest.mark.parametrize("clock", ["18620", "186186204"])
def test_a_garbled_clock_is_neither_a_reboot_nor_a_long_gap(chunk, clock):
    decoded = decode(text("{ms}," + CSV, ROWS).replace("186204,", clock + ","), chunk)
    assert_array_equal(decoded.samples, np.delete(ROWS, 150, axis=0))
    assert (decoded.gaps, decoded.events) == ({150: 1}, [])


@pytest.mark.parametrize("message", ["Opening relay", "Warning, low battery, 3 V", "heap: 20480", "-------"])
def test_a_message_is_no_gap(message):
    decoded = decode("temp,rh,p\n" + (message + "\n").join(text(CSV, part) for part in np.split(ROWS, 10)))
    assert_array_equal(decoded.samples, ROWS)
    assert (decoded.gaps, decoded.events, decoded.decoder.channels) == ({}, [], ("temp", "rh", "p"))


def test_the_unended_last_line_of_a_recording_counts_only_if_provably_whole():
    assert [decode(text(CSV, ROWS)[:-cut]).count for cut in (1, 2, 5)] == [200, 199, 199]
    assert decode(text("{},{},{}\n", ROWS)[:-1]).count == 199


@pytest.mark.parametrize("chunk", [1000, 1 << 30])
def test_a_line_past_the_limit_is_refused(chunk):
    decoded = decode(text(CSV, ROWS) + "0" * MAX_LINE_BYTES + text(CSV, ROWS), chunk)
    assert (decoded.count, decoded.decoder.rejected) == (399, 1)


def test_a_line_past_the_limit_is_refused_before_it_ends():
    decoder = StreamDecoder()
    decoder.feed(b"1" * (MAX_LINE_BYTES + 1))
    assert decoder.rejected == 1


@pytest.mark.parametrize(
    ("start", "form"),
    [("temp,rh,p\n", CSV), ("", "{ms}," + CSV), ("rst:0x1 (POWERON_RESET)\nms,t,rh,p\n", "{ms}," + CSV)],
)
@pytest.mark.parametrize("at", [30, 100])
def test_a_reboot_is_one_event_and_a_gap(start, form, at):
    decoded = decode(start + text(form, ROWS[:at]) + start + text(form, ROWS[at:]))
    assert_array_equal(decoded.samples, ROWS)
    assert (decoded.gaps, decoded.events) == ({at: 0}, ["sensor_rebooted"])
    assert len({block.channels for block in decoded.blocks}) == 1


@pytest.mark.parametrize(
    ("before", "header", "after", "channels"),
    [
        ("{},{}\n", "", CSV, ("ch1", "ch2", "ch3")),
        ("{},{}\n", "a,b,c\n", CSV, ("a", "b", "c")),
        ("{0},{1},{2},{2}\n", "", LABELS, ("temp", "rh", "p")),
        ("temp:{:.2f} rh:{:.2f}\n", "", LABELS, ("temp", "rh", "p")),
        (">a:{}\n>b:{}\n", "", ">a:{}\n>b:{}\n>c:{}\n", ("a", "b", "c")),
        ("x:{} y:{}\n", "", LABELS, ("temp", "rh", "p")),
    ],
)
def test_a_lasting_change_of_channels_loses_no_sample(before, header, after, channels):
    rows = readings(400)
    decoded = decode(text(before, ROWS) + header + text(after, rows))
    assert decoded.count == 600
    assert len({block.channels for block in decoded.blocks}) == 2
    assert decoded.blocks[-1].channels == channels
    assert_array_equal(decoded.blocks[-1].samples[-150:], rows[-150:])


def test_a_new_header_renames_and_a_damaged_one_does_not():
    decoded = decode("".join(header + text(CSV, ROWS) for header in ["temp,rh,p\n", "mp,rh,p\n", "x,y,z\n"]))
    assert [(block.channels[0], len(block.samples)) for block in decoded.blocks] == [("temp", 200)] * 2 + [("x", 200)]


def test_a_passing_change_is_rejected():
    decoded = decode(text(CSV, ROWS) + text("{},{}\n", ROWS[:40]) + text(CSV, ROWS))
    assert (decoded.samples.shape, decoded.decoder.rejected) == ((400, 3), 40)


def test_another_number_format_keeps_the_channels_and_the_samples():
    decoded = decode("temp,rh,p\n" + text(CSV, ROWS) + text("{:.4f},{:.4f},{:.4f}\n", ROWS))
    assert_array_equal(decoded.samples, np.vstack([ROWS, ROWS]))
    assert {block.channels for block in decoded.blocks} == {("temp", "rh", "p")}


def test_known_labels_align_a_stream_joined_within_a_sample():
    data = text(">temp:{}\n>rh:{}\n>p:{}\n", ROWS).split("\n", 1)[1]
    assert_array_equal(decode(data, known=("temp", "rh", "p")).samples, ROWS[1:])


def test_a_boot_loop_gives_no_samples():
    assert decode("rst:0x3 (SW_RESET)\nmode:DIO, clock div:1\nload:0x3fff0018,len:4\n" * 200).count == 0


@pytest.mark.parametrize("cut", ["temp:21.53 rh:4", "temp:21.53 rh:48", "temp:2", "temp:21.53"])
def test_a_labelled_line_cut_within_a_number_is_told_from_one_that_lacks_a_label(cut):
    form = "temp:{} rh:{} p:{}\n"
    decoded = decode(text(form, ROWS) + cut + "\n" + text(form, ROWS) + "temp:21.53 rh:48.25\n")
    assert_array_equal(decoded.samples, np.vstack([ROWS, ROWS, [21.53, 48.25, np.nan]]))


@pytest.mark.parametrize(("form", "wait"), [(CSV, 8), ("{time}," + CSV, 8), ("{i}," + CSV, 8), ("{ms}," + CSV, 32)])
def test_a_slow_sensor_is_settled_early_and_its_number_format_learned_later(form, wait):
    decoder, items, counts = StreamDecoder(), [], []
    for line in lines(form, ROWS):
        items += decoder.feed(line.encode()) + decoder.nudge()
        counts.append(decoder.samples)
    items += decoder.feed(line[:-2].encode() + b"\n") + decoder.finish()
    assert counts[wait - 2 : wait] == [0, wait]
    assert_array_equal(Decoded(items).samples, ROWS)


def test_a_first_line_after_a_line_end_is_whole_however_it_looks():
    decoded = decode("\r\n1.53,48.0,0.5\n" + text("{},{},{}\n", ROWS))
    assert (decoded.count, decoded.decoder.rejected) == (201, 0)


def joined_in_flow(reads):
    decoder = StreamDecoder()
    decoder.join_in_flow()
    return Decoded([item for read in reads for item in decoder.feed(read.encode())] + decoder.finish(), decoder)


def test_a_header_sent_the_moment_the_port_opens_is_kept():
    decoded = joined_in_flow(["temp,rh,p\n", *lines(CSV, ROWS)])
    assert (decoded.decoder.channels, decoded.count) == (("temp", "rh", "p"), 200)


def test_the_rests_between_reads_show_where_a_sample_of_several_lines_begins():
    first, *rest = lines(">temp:{}\n>rh:{}\n>p:{}\n", ROWS)
    assert_array_equal(joined_in_flow([first[4:], *rest]).samples, ROWS[1:])
