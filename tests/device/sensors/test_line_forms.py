"""Every form of line gives the samples of clean CSV, with no setting."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.streams import decode, lines, readings, text

ROWS = readings()
NAMED, UNNAMED = ("temp", "rh", "p"), ("ch1", "ch2", "ch3")
BANNER = b"ets Jun  8 2016 00:22:57\r\n\xff\xc0\x00\xfe\n"
BANNER += b"rst:0x1 (POWERON_RESET)\nload:0x3fff0018,len:4\nmode:DIO, clock div:1\n"
FORMS = [
    ("", "{},{},{}\n", UNNAMED),
    ("temp,rh,p\r\n", "{:.2f},{:.2f},{:.2f}\r\n", NAMED),
    ("\ufefftemp, rh, p\r", "{}, {}, {}\r", NAMED),
    ("temp;rh;p;\n", "{};{};{};\n", NAMED),
    ("temp;rh;p\n", "{};{};{};\n", NAMED),
    ("", "{},{},{},\n", UNNAMED),
    ("# temp\trh\tp\n", "{}\t{}\t{}\n", NAMED),
    ("temp,rh,p\n", "{}\t{}\t{}\t\n\n", NAMED),
    ("   temp    rh     p\n", "{:8.2f}{:7.2f} {:6.2f} \n", NAMED),
    ("Starting up...\n", "{} {} {}\n", UNNAMED),
    ('"temp","rh","p"\n', '"{}","{}","{}"\n', NAMED),
    ("temp,rh,p\nC,%,Pa\n", "{:+.6e},{:.18e},{:E}\n", NAMED),
    ("", "{} | {} | {}\n", UNNAMED),
    ("", "{}, {}\t{}\n", UNNAMED),
    ("", "{}C,{} %,{}Pa\n", UNNAMED),
    ("", "DATA,{},{},{}\n", ("ch2", "ch3", "ch4")),
    ("", "({}, {}, {})\n", UNNAMED),
    ("", "[{}, {}, {}]\n", UNNAMED),
    ("", "<{},{},{}>\n", UNNAMED),
    ("", "temp:{} rh:{} p:{}\n", NAMED),
    ("", "temp:{},rh:{},p:{},\n", NAMED),
    ("", "temp = {}\trh = {}\tp = {}\n", NAMED),
    ("", "A0: {} A1: {} A2: {}\n", ("A0", "A1", "A2")),
    ("", "Level 1={} Level 2={}, Level 3={}\n", ("Level 1", "Level 2", "Level 3")),
    ("", "P(W):{},S:{}W,Q:{}var\n", ("P(W)", "S", "Q")),
    ("", "feed: {} m3/h, vent: {} Nm³/h, level: {}\n", ("feed", "vent", "level")),
    ("", "Température: {} °C Humidity: {}%  Wind: {} m/s\n", ("Température", "Humidity", "Wind")),
    ("", "temp {} rh {} p {}\n", NAMED),
    ("", "X{} Y{} Z{}\n", ("X", "Y", "Z")),
    ("", "acc: {}, {}, {}\n", ("acc[0]", "acc[1]", "acc[2]")),
    ("", "temp: {}\nrh: {}\np: {}\n-----\n", NAMED),
    ("", "temp: {} rh: {}\np: {}\n", NAMED),
    ("", ">temp:{}\n>rh:{}\n>p:{}\n", NAMED),
    ("", ">temp:{}\nloop {i} done\n>rh:{}\nheap: 1234\n>p:{}\n", NAMED),
    ("", ">temp:{ms}:{}§°C\n>rh:{ms}:{}|g\n>p:{ms}:{}\n", NAMED),
    ("", '{{"temp": {}, "rh": {}, "p": {}}}\n', NAMED),
    ("", "{{'temp': {}, 'rh': {}, 'p': {}}}\n", NAMED),
    ("", '{{"id":"node 1","ms":{ms},"air":{{"t":{},"v":[{},{}]}}}}\n', ("air.t", "air.v[0]", "air.v[1]")),
    ("", "2026-03-01 {time};{};{};{}\n", ("ch2", "ch3", "ch4")),
    ("time temp rh p\n", "2026-03-01T{time}.250Z {} {} {}\n", NAMED),
    ("date,time,temp,rh,p\n", "01.03.2026,{time},{},{},{}\n", NAMED),
    ("", "{ms},{},{},{}\n", ("ch2", "ch3", "ch4")),
    ("temp,rh,p,n\n", "{},{},{},{i}\n", NAMED),
    ("", "{ms} temp:{} rh:{} p:{}\n", NAMED),
    ("", "{time} temp:{} rh:{} p:{}\n", NAMED),
    ("09:59:59.123 -> temp,rh,p\n", "{time}.123 -> {},{},{}\n", NAMED),
    ("", ">millis:{ms}\n>temp:{}\n>rh:{}\n>p:{}\n", NAMED),
]


@pytest.mark.parametrize(("header", "form", "channels"), FORMS, ids=[repr(header + form) for header, form, _ in FORMS])
def test_form(header, form, channels):
    data = (header + text(form, ROWS)).encode()
    for decoded in (decode(data), decode(data, chunk=7), decode(BANNER + data, chunk=1000)):
        assert decoded.decoder.channels == channels
        assert_array_equal(decoded.samples, ROWS)
        assert (decoded.gaps, decoded.events) == ({}, [])


@pytest.mark.parametrize("form", ["{};{};{}\n", "{}\t{}\t{}\n", "{} {} {}\n", "temp={}; rh={}; p={}\n"])
def test_decimal_commas(form):
    assert_array_equal(decode(text(form, ROWS).replace(".", ",")).samples, ROWS)


@pytest.mark.parametrize("word", ["nan", "NaN", "-nan", "inf", "-inf", "ovf", "-", "", "null", "None"])
@pytest.mark.parametrize(
    "form", ["{},{},{}\n", "({}, {}, {})\n", "temp:{} rh:{} p:{}\n", '{{"a": {}, "b": {}, "c": {}}}\n']
)
def test_no_value(form, word):
    rows, expected = ROWS.astype(object), ROWS.copy()
    for place in [(3, 0), (9, 2), (100, 1), (150, 2), (151, 0)]:
        rows[place], expected[place] = word, np.nan
    decoded = decode(text(form, rows))
    assert_array_equal(decoded.samples, expected)
    assert decoded.decoder.rejected == 0


def test_a_sensor_that_has_no_value_at_first_is_still_a_channel():
    rows = ROWS.copy()
    rows[:120, 1] = np.nan
    assert_array_equal(decode(text("{},{},{}\n", rows)).samples, rows)


@pytest.mark.parametrize("joint", [" ", "\n>"])
def test_labels_that_are_reordered_or_missing(joint):
    rng, expected, samples = np.random.default_rng(1), ROWS.copy(), []
    for index, row in enumerate(ROWS):
        columns = list(rng.permutation(3)) if index and joint == " " else [0, 1, 2]
        if index % 11 == 10:
            expected[index, columns.pop(index % 3)] = np.nan
        samples.append(joint[1:] + joint.join(f"{NAMED[column]}:{row[column]}" for column in columns) + "\n")
    decoded = decode("".join(samples))
    assert decoded.decoder.channels == NAMED
    assert_array_equal(decoded.samples, expected)


def test_one_channel_to_a_line_in_any_order():
    rng = np.random.default_rng(2)
    decoded = decode("".join(f">{NAMED[c]}:{row[c]}\n" for row in ROWS for c in rng.permutation(3)), known=NAMED)
    assert_array_equal(decoded.samples, ROWS)


def test_switch_states_are_numbers():
    states = (ROWS[:, 2] > 0).tolist()
    decoded = decode("".join(f"t:{t} pump:{'ON' if on else 'OFF'}\n" for t, on in zip(ROWS[:, 0], states, strict=True)))
    assert decoded.samples[:, 1].tolist() == states


@pytest.mark.parametrize("mask", [0xFFFF, 0xFFFFFFFF])
def test_signed_hexadecimal(mask):
    rows = (ROWS * 100).astype(int)
    assert_array_equal(decode(text("{:04X},{:04X},{:04X} \r", rows & mask)).samples, rows)


def test_whole_numbers_with_units_are_not_hexadecimal():
    rows = ROWS[:, :2].astype(int)
    assert_array_equal(decode(text("{}C,{}A\n", rows)).samples, rows)


def test_a_header_that_is_short_or_repeats_a_name():
    rows = np.hstack([ROWS, ROWS, ROWS[:, :2]])
    decoded = decode("a\tb\ta\tc\td\tProbe\n" + text("\t".join(["{}"] * 8) + "\n", rows))
    assert decoded.decoder.channels == ("a", "b", "a 2", "c", "d", "Probe 1", "Probe 2", "Probe 3")


def test_names_pick_drop_and_failure_codes():
    rows = ROWS.copy()
    rows[[5, 150], 0] = -127
    data = "".join(line.replace("-127.00", "-127") for line in lines("{ms},{:.2f},{:.2f},{:.2f}\n", rows))
    assert_array_equal(decode(data).samples, rows)
    rows[[5, 150], 0] = np.nan
    for names in (NAMED, ("ms", *NAMED)):
        decoded = decode(data, names=names, drop=("rh",), failure_codes=(-127.0,))
        assert decoded.decoder.channels == ("temp", "p")
        assert_array_equal(decoded.samples, rows[:, [0, 2]])
    picked = decode(data, pick=("ch1", "ch3"))
    assert picked.decoder.set_aside == {"ch2": "not picked", "ch4": "not picked"}
    assert picked.samples[1].tolist() == [183224, ROWS[1, 1]]


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"pick": ("tmep",)}, "no column 'tmep'"), ({"names": ("a", "b")}, "2 names"), ({"drop": NAMED}, "No channel")],
)
def test_settings_that_do_not_fit_the_stream_are_reported(settings, words):
    assert words in decode("temp,rh,p\n" + text("{},{},{}\n", ROWS), **settings).decoder.problem


def test_too_many_channels_can_be_picked_from():
    data = text(",".join(["{}"] * 600) + "\n", np.random.default_rng(0).normal(size=(5, 600)).round(2))
    assert "limit is 512" in decode(data).decoder.problem
    assert decode(data, pick=("ch1", "ch600")).samples.shape == (5, 2)
