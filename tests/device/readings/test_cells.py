import re

import numpy as np
import pytest

from edgewise_device.readings.cells import STAMP, Kind, in_unit, read_cell, seconds_of


@pytest.mark.parametrize(
    ("text", "value", "unit", "digits"),
    [
        ("-1.50", -1.5, "", "-1.50"),
        ("21,5 °C", 21.5, "°C", "21,5"),
        ("24.1*C", 24.1, "*C", "24.1"),
        ("20.5 m³/h", 20.5, "m3/h", "20.5"),
        ("9.8 m/s^2", 9.8, "m/s^2", "9.8"),
        ("- 1.5", -1.5, "", "- 1.5"),
        ("Open", 1, "", ""),
        ("closed", 0, "", ""),
        ("0x1F", 31, "", ""),
    ],
)
def test_numbers(text, value, unit, digits):
    assert read_cell(text) == (Kind.NUMBER, value, unit, digits)


def test_no_value_and_words():
    assert {read_cell(text).kind for text in ("", "-nan", "unavailable", "nan °C", "nanC", "--")} == {Kind.BLANK}
    assert {read_cell(text).kind for text in ("info", "nano", "name")} == {Kind.WORD}


def test_units_are_scaled_only_within_their_kind():
    assert in_unit(read_cell("1.003 kW"), "W") == 1003
    assert in_unit(read_cell("950 mV"), "V") == 0.95
    assert np.isnan(in_unit(read_cell("3 kWh"), "W"))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2026-05-04-10:00:07", 1777888807),
        ("2026-05-04T12:00:07.5+02:00", 1777888807.5),
        ("2026-05-04 10:00:07,250", 1777888807.25),
        ("05/04/2026 01:00:07 PM", 46807),
        ("10:00:07.125", 36007.125),
    ],
)
def test_stamps(text, seconds):
    assert (read_cell(text).kind, seconds_of(text)) == (Kind.DATE, seconds)
    assert re.match(STAMP, f"{text} pump=1")[0] == text
