"""Labels that are seldom, absent or new, headers that come late, and cells that mean what they do in a file."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edgewise_device.readings.cells import read_cell
from edgewise_device.sensors.decoder import StreamDecoder
from support.streams import decode, lines, readings, text

ROWS = readings(2000)
NAMES = ("pump", "flow", "ambient")
FORMS = [
    ("pump:{} flow:{}\r\n", "ambient:{2}\r\n"),
    ("pump={}, flow={}\n", "ambient={2} C\n"),
    (">pump:{}\n>flow:{}\n", ">ambient:{2}\n"),
    ('{{"pump": {}, "flow": {}}}\n', '{{"ambient": {2}}}\n'),
    ("pump {} flow {}\n", "ambient {2}\n"),
]


def with_seldom(form, seldom, after):
    return "".join(line + seldom.format(*ROWS[at]) * (at in after) for at, line in enumerate(lines(form, ROWS)))


def column(decoded, name):
    parts = (
        block.samples[:, block.channels.index(name)] if name in block.channels else np.nan * block.samples[:, 0]
        for block in decoded.blocks
    )
    return np.concatenate(list(parts))


@pytest.mark.parametrize("every", [5, 20, 150])
@pytest.mark.parametrize(("form", "seldom"), FORMS)
def test_a_seldom_label_is_a_channel_that_holds_its_last_reading(form, seldom, every):
    data = with_seldom(form, seldom, range(every - 1, 2000, every))
    decoded = decode(data)
    assert decoded.decoder.channels == NAMES
    assert_array_equal(column(decoded, "flow"), ROWS[:, 1])
    later = np.arange(4 * every, 2000)
    assert_array_equal(column(decoded, "ambient")[later], ROWS[later // every * every - 1, 2])
    assert decode(data, 7).summary() == decoded.summary()


def test_a_seldom_label_that_stops_is_missing():
    ambient = column(decode(with_seldom(*FORMS[0], range(19, 1000, 20))), "ambient")
    assert np.isfinite(ambient[40:1020]).all() and np.isnan(ambient[1030:]).all()


def test_a_label_that_comes_on_change_is_a_channel():
    after = set(np.random.default_rng(0).choice(2000, 60).tolist())
    assert decode(with_seldom(*FORMS[0], after)).decoder.channels == NAMES


@pytest.mark.parametrize(
    ("message", "after"),
    [
        ("Warning:{2}\n", range(19, 2000, 20)),
        ("retry:{2}\n", range(700, 708)),
        ("fxow:{2}\n", set(np.random.default_rng(0).choice(2000, 60).tolist())),
        ("state:busy\n", range(19, 2000, 20)),
    ],
)
def test_messages_and_garbled_labels_are_no_channels(message, after):
    assert_array_equal(decode(with_seldom(FORMS[0][0], message, after)).samples, ROWS[:, :2])


def test_a_seldom_clock_is_no_channel():
    sent = lines(FORMS[0][0], ROWS)
    data = "".join(line + f"uptime:{at}\n" * (at % 50 == 0) for at, line in enumerate(sent))
    assert_array_equal(decode(data).samples, ROWS[:, :2])


def test_a_seldom_label_keeps_its_place_over_a_restart_until_it_has_stayed_away_for_a_whole_run():
    decoder = decode(with_seldom(*FORMS[0], range(149, 2000, 150))).decoder
    for channels in (NAMES, NAMES[:2]):
        decoder = StreamDecoder(None, decoder.known, decoder.seldom)
        decoder.feed(text(FORMS[0][0], ROWS[:100]).encode())
        assert decoder.channels == channels


@pytest.mark.parametrize("absent", [0, 1, 2])
@pytest.mark.parametrize("joint", [" ", "\n>"])
def test_a_label_that_is_absent_for_long_gives_missing_values(joint, absent):
    expected = ROWS.copy()
    expected[500:1200, absent] = np.nan
    pairs = ([f"{name}:{value}" for name, value in zip(NAMES, row, strict=True) if value == value] for row in expected)
    decoded = decode("".join(joint[1:] + joint.join(row) + "\n" for row in pairs))
    assert {block.channels for block in decoded.blocks} == {NAMES}
    returning = np.arange(1200, 1220)  # Until it is taken for regular again, a line of its own joins the next sample.
    keep = np.delete(np.arange(2000), returning if joint != " " else [])
    assert_array_equal(decoded.samples[keep], expected[keep])


@pytest.mark.parametrize(
    ("header", "between"),
    [
        ("pump,flow,ambient", ","),
        ("pump flow ambient", " "),
        ("pump\tflow\tambient", "\t"),
        ("Pump (%);Flow rate;T", ";"),
    ],
)
def test_a_late_header_names_unnamed_columns(header, between):
    form = between.join(["{}"] * 3) + "\r\n"
    decoded = decode(text(form, ROWS[:600]) + header + "\r\n" + text(form, ROWS[600:]))
    assert [block.channels for block in decoded.blocks] == [("ch1", "ch2", "ch3"), tuple(header.split(between))]
    assert_array_equal(decoded.samples, ROWS)
    assert decoded.events == ["sensor_rebooted"]


@pytest.mark.parametrize(
    ("message", "between"),
    [("Opening the relay", " "), ("sensor read timeout", " "), ("Bus is busy, waiting, again", ",")],
)
def test_a_message_does_not_name_them(message, between):
    form = between.join(["{}"] * 3) + "\n"
    assert decode(text(form, ROWS[:100]) + message + "\n" + text(form, ROWS[:100])).decoder.channels[0] == "ch1"


@pytest.mark.parametrize(
    "stamp",
    ["2026-05-04-{time}", "04.05.2026 {time}", "2026/05/04 {time}.125", "4 May 2026 {time}", "2026-05-04T{time}+02:00"],
)
def test_dates_are_clocks_that_count_losses(stamp):
    sent = lines(stamp + ";{};{};{}\r\n", ROWS[:300])
    decoded = decode("".join(sent[:200] + sent[205:]))
    assert_array_equal(decoded.samples, np.delete(ROWS[:300], range(200, 205), axis=0))
    assert decoded.gaps == {200: 5}


@pytest.mark.parametrize("form", ["{};{}\n", "a={}; b={}\n", ">a:{}\n>b:{}\n"])
@pytest.mark.parametrize(
    "cells",
    [("open", "closed"), ("Yes", "no"), ("1,234.5", "987.5"), ("0x1F", "0x20"), ("21.5", "unavailable", "22.5")],
)
def test_a_cell_means_what_it_does_in_a_file(form, cells):
    if "=" in form and "," in cells[0]:
        cells = ("1234.", "987.5")  # Among labels, a comma ends a value.
    sent = [cells[at % len(cells)] for at in range(100)]
    decoded = decode("".join(form.format(row[0], cell) for row, cell in zip(ROWS, sent, strict=False)))
    assert_array_equal(decoded.samples[:, 1], [read_cell(cell).value for cell in sent])


def test_a_meter_may_change_its_range():
    decoded = decode(text("a:{} p:950W\n", ROWS[:100]) + text("a:{} p:1.25kW\n", ROWS[:5]))
    assert decoded.samples[98:102, 1].tolist() == [950, 950, 1250, 1250]


@pytest.mark.parametrize("chunk", [50, 1 << 20])
@pytest.mark.parametrize("apart", [2, 300, 1500])
@pytest.mark.parametrize("header", ["", "micros,a,b,c\n", "t,a,b,c\n"])
def test_bursts_stamped_in_microseconds_lose_nothing(header, apart, chunk):
    stamps = 5_000_000 + 480_000 * (np.arange(1200) // 120) + apart * (np.arange(1200) % 120)
    data = header + "".join(f"{stamp},{line}" for stamp, line in zip(stamps, lines("{},{},{}\n", ROWS), strict=False))
    decoded = decode(data, chunk)
    assert (decoded.samples.shape, decoded.decoder.lost) == ((1200, 3), 0)


def test_an_outage_that_looked_like_the_end_of_a_burst_is_counted_once_the_clock_runs_on():
    stamps = 5_000_000 + 1000 * np.delete(np.arange(2300), range(100, 400))
    decoded = decode("".join(f"{at},{line}" for at, line in zip(stamps, lines("{},{},{}\n", ROWS), strict=True)), 500)
    assert (list(decoded.gaps), decoded.decoder.lost, sum(block.lost for block in decoded.blocks)) == ([100], 300, 300)
