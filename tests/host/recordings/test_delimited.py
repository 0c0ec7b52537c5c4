"""However a table was saved, it gives the values that went into it, or a refusal that names the cause."""

import gzip
import io
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from edgewise_shared.errors import EdgewiseError
from support.recordings import read

NAMES = ("pump", "flow", "level")
VALUES = (np.random.default_rng(0).normal(size=(90, 3)) * (300, 2, 40) + (1100, 0, 50)).round(2)
SWAP = str.maketrans(",.", ".,")
EXAMPLES = settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))


def rows(separator=",", cell="{:.2f}".format, start="", end="\n", values=VALUES):
    return "".join(start.format(n) + separator.join(map(cell, row)) + end for n, row in enumerate(values))


def inserted(text, at, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


def german(value):
    return f"{value:,.2f}".translate(SWAP)


HEADER = "pump,flow,level\n"
CLEAN = HEADER + rows()
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "bom": "\ufeff" + CLEAN,
    "a title like a signature": "MATLAB export\n" + CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "names with another separator": HEADER + rows("\t", end="\t\n"),
    "mixed separators": HEADER + "".join(f"{a:.2f}, {b:.2f}\t{c:.2f}\n" for a, b, c in VALUES),
    "stamped on arrival": "10:00:00.000 -> " + HEADER + rows(start="10:00:01.{:03} -> "),
    "padded": "  pump  flow  level\n" + rows(" ", "{:10.2f}".format),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": HEADER + rows(end=",\n"),
    "quoted": '"pump","flow","level"\n' + rows(cell='"{:.2f}"'.format),
    "exponents": HEADER + rows(cell="{:.18e}".format),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": HEADER + rows(cell=lambda value: f'"{value:.2f}"'.replace(".", ",")),
    "thousands points": "pump;flow;level\n" + rows(";", german),
    "thousands commas": HEADER + rows(cell='"{:,.2f}"'.format),
    "thousands spaces": "pump;flow;level\n" + rows(";", lambda value: german(value).replace(".", "\u202f")),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", CLEAN),
    "units in cells": HEADER + rows(cell="{:.2f} °C".format),
    "title": "Boiler 2, night run, draft\n\n" + CLEAN,
    "padded details": "Boiler 2,,\nRate,250,\nGain,1,2\n,,\n" + CLEAN,
    "details that are numbers": "1,2,3\n" + CLEAN,
    "details in the columns": "Unit,V,V,V\nStart,0,0,0\nStep,0.1,0.1,0.1\nX," + HEADER + rows(start="{},"),
    "long preamble": "".join(f"# setting {n} = {n}\n" for n in range(400)) + CLEAN,
    "units row": HEADER + "rpm,l/s,cm\n" + rows(),
    "units row with digits": HEADER + "1/min,m3/s,%\n" + rows(),
    "group row": "Inlet,,Tank\n" + CLEAN,
    "commented header": "# made by a script\n# " + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "name over two lines": CLEAN.replace("flow", '"flow\n"'),
    "empty rows": inserted(inserted(CLEAN, 9, ",,\n"), 1, "\n  \n") + ",,\n\n",
    "comment among rows": inserted(CLEAN, 9, "# valve 3, 4 checked\n"),
    "log line among rows": inserted(CLEAN, 9, "Relay open\n"),
    "padding after a power cut": CLEAN + "\0" * 300,
    "totals": "label," + HEADER + rows(start="run A,") + "\nTotal,1,2,3\nMean,4,5,6",
    "row numbers": "," + HEADER + rows(start="{},"),
    "shuffled row numbers": ","
    + HEADER
    + "".join(f"{n * 37 % 90},{row}" for n, row in enumerate(rows().splitlines(True))),
    "row labels with no name": HEADER + rows(start='"r{}",'),
    "remarks left off": "pump,flow,level,remark\n" + rows(),
    "remarks in quotes": "remark," + HEADER + rows(start='"one, ""two""\nthree",'),
    "a text column like labels": "pump,flow,level,state\n" + rows(end=",mode=3\n"),
    "a column of modes": "pump,flow,level,mode\n" + rows(end=",off\n").replace("off", "heat", 30),
    "a hexadecimal column": "pump,flow,level,crc\n" + rows(end=",3FA2\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_samples(tmp_path, form):
    recording = read(tmp_path / "table", SAVED[form])
    assert recording.channels == NAMES
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == []


@pytest.mark.parametrize(
    ("written", "name"),
    [("%RH", "%RH"), ("%CO2", "%CO2"), ("%O2 dry", "%O2 dry"), ("%", "%"), ("% pump", "pump"), ("%pump", "pump")],
)
def test_a_percent_sign_is_part_of_a_unit_or_else_starts_a_comment(tmp_path, written, name):
    recording = read(tmp_path / "table", CLEAN.replace("pump", written))
    assert recording.channels == (name, *NAMES[1:])
    assert_array_equal(recording.values, VALUES)


@pytest.mark.parametrize(
    "word", ["", "nan", "NAN", '"NAN"', "-inf", "ovf", "-", "#N/A", "#DIV/0!", "n/a", "1e999", "OFFLINE"]
)
def test_a_cell_with_no_value_costs_only_that_value(tmp_path, word):
    expected = VALUES.copy()
    expected[[0, 40], [1, 0]] = np.nan
    recording = read(tmp_path / "table", HEADER + rows(values=expected).replace("nan", word))
    assert recording.channels == NAMES
    assert_array_equal(recording.values, expected)
    assert ("OFFLINE" in recording.summary()) == (word == "OFFLINE")


@pytest.mark.parametrize(
    "line", ["1.5,2", "1,2,3,4", "1.5.2,3,4", "1,2_0,3", "1,2 kV,3", "1,\x002,3", '"1,2,3', "12.5"]
)
def test_a_damaged_line_is_a_gap_and_is_reported(tmp_path, line):
    recording = read(tmp_path / "table", inserted(CLEAN, 11, line + "\n"))
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == [(10, 0)]
    assert "line 12" in recording.summary()


def test_a_repeated_header_is_a_gap(tmp_path):
    recording = read(tmp_path / "table", CLEAN + CLEAN.upper())
    assert_array_equal(recording.values, np.tile(VALUES, (2, 1)))
    assert recording.cuts == [(90, 0)]


REFUSED = {
    "is empty": "\n \n",
    "no rows of numbers": HEADER,
    "only one channel": "level\n" + rows(values=VALUES[:, :1]),
    "--decimal": "a;b\n" + "987;12\n1,234;15\n1,102;11\n" * 9,
    "semicolons": CLEAN.replace(".", ","),
    "other columns from line 92": CLEAN + "flow,pump,level\n" + rows(),
    "changes its layout at line 902": HEADER + rows() * 10 + rows(values=np.tile(VALUES, 2)),
    "many lines that do not fit.*<0.5": HEADER + "1.5,2.5,<0.5\n1.2,2.7,3.5\n1.1,2.2,3.6\n" * 30,
    "several series.*'where'": "time,where,a,b\n"
    + "".join(f"10:00:{n // 2:02},{'NS'[n % 2]},{a},{b}\n" for n, (a, b, _) in enumerate(VALUES)),
    "several series.*'Node ID'": "Node ID,a,b\n" + "7,1.5,2\n9,8.5,3\n" * 20,
    "limit is 10,000": "1.5," * 500_000,
    "line of over 4 MB": "1" * 6_000_000,
    "holds no rows": np.random.default_rng(0).bytes(200_000),
    "several series.*'ch1'": "ACC,1.5,2\nGYR,8.5,3\n" * 20,
    "90 columns but only 3 rows": rows(values=VALUES.T),
    "many lines that do not fit.*2.5k": "a,b\n" + "2.5k,1.5\n900,2.5\n1.1k,0.5\n" * 20,
    "mark in '21.921'": "a;b\n" + "21.921;1,5\n20.113;2,25\n" * 20,
    "workbook": b"PK\x03\x04" + bytes(50),
    "Cannot read": gzip.compress(CLEAN.encode())[:-30],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_cause(tmp_path, cause):
    with pytest.raises(EdgewiseError, match=cause):
        read(tmp_path / "table", REFUSED[cause])


def test_the_decimal_option_settles_the_doubt(tmp_path):
    assert read(tmp_path / "table", REFUSED["--decimal"], decimal="comma").values[1, 0] == 1.234
    assert read(tmp_path / "table", decimal="point").values[1, 0] == 1234


def test_a_doubt_far_down_the_file_is_no_guess(tmp_path):
    with pytest.raises(EdgewiseError, match="'1,234'"):
        read(tmp_path / "table", "a\tb\n" + "987\t12\n5\t7\n" * 100_000 + "1,234\t15\n")


def test_dropping_a_column_forgives_what_is_in_it(tmp_path):
    recording = read(tmp_path / "table", REFUSED["many lines that do not fit.*<0.5"], drop=("level",))
    assert recording.values.shape == (90, 2)


def test_picking_naming_and_failure_codes(tmp_path):
    code = VALUES[3, 2]
    recording = read(tmp_path / "table", rows(), names=("a", "b", "c"), pick=("a", "c"), failure_codes=(code,))
    assert (recording.channels, recording.set_aside) == (("a", "c"), {"b": "not picked"})
    assert_array_equal(recording.values, np.where(code == VALUES, np.nan, VALUES)[:, [0, 2]])
    with pytest.raises(EdgewiseError, match=r"no column 'pmp'.*pump, flow, level"):
        read(tmp_path / "table", CLEAN, pick=("pmp", "flow"))


def test_numbers_as_names(tmp_path):
    recording = read(tmp_path / "table", pd.DataFrame(VALUES).to_csv())
    assert recording.channels == ("0", "1", "2")
    assert_array_equal(recording.values, VALUES)
    assert len(read(tmp_path / "table", "101,102,103\n" + rows()).values) == 90
    assert len(read(tmp_path / "table", header_line=0).values) == 91


def test_the_header_line_can_be_given(tmp_path):
    assert read(tmp_path / "table", SAVED["units row"], header_line=2).channels == ("rpm", "l/s", "cm")
    assert_array_equal(read(tmp_path / "table", header_line=1).values, VALUES)


def test_other_encodings(tmp_path):
    assert "--encoding" in read(tmp_path / "table", CLEAN.replace("flow", "°C").encode("cp1252")).summary()
    assert read(tmp_path / "table", encoding="cp1252").channels == ("pump", "°C", "level")
    with pytest.raises(EdgewiseError, match="No text encoding"):
        read(tmp_path / "table", encoding="zip")


def test_a_capture_in_hexadecimal_is_not_taken_for_decimal(tmp_path):
    values = np.column_stack([np.resize([0x312, 0x313, 0x309], 90), VALUES[:, 0].astype(int), VALUES[:, 1].astype(int)])
    recording = read(tmp_path / "table", HEADER + rows(cell=lambda value: f"{value % 2**32:04X}", values=values))
    assert_array_equal(recording.values, values)


def test_switches_are_channels(tmp_path):
    recording = read(tmp_path / "table", "a,pump\n" + "1.5,ON\n2.5,off\n0.5,OFF\n" * 9)
    assert recording.values[:3, 1].tolist() == [1, 0, 0]


def test_odd_measurements_stay_channels(tmp_path):
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(500, 3))
    columns = [
        noise[:, 0].cumsum(),
        np.arange(500) + 2 * noise[:, 1],
        np.full(500, 7),
        np.full(500, np.nan),
        noise[:, 2],
    ]
    recording = read(tmp_path / "table", "c0,c1,c2,c3,c4\n" + rows(cell=str, values=np.transpose(columns)))
    assert_array_equal(recording.values.T, columns)


def test_a_long_file_streams_exactly(tmp_path):
    values = np.random.default_rng(2).normal(size=(60_000, 3))
    text = "note," + HEADER + rows(cell=str, start='"a\nb",', end="\r\n", values=values)
    recording = read(tmp_path / "table", inserted(text, 100_001, "x,1\n"))
    assert_array_equal(recording.values, values)
    assert recording.cuts == [(50_000, 0)]
    assert "line 100,002" in recording.summary()


def test_thousands_of_columns(tmp_path):
    values = np.random.default_rng(3).normal(size=(70, 3000)).round(3)
    assert_array_equal(read(tmp_path / "table", rows(cell=str, values=values)).values, values)


@EXAMPLES
@given(
    st.lists(st.tuples(*[st.floats(allow_infinity=False)] * 2), min_size=1, max_size=30),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    st.sampled_from([0, 1, 2]),
)
def test_what_pandas_writes_is_read_exactly(tmp_path, extra, marks, quoting):
    frame = pd.DataFrame(np.vstack([VALUES, np.insert(extra, 0, 0.5, axis=1)]), columns=NAMES)
    text = io.StringIO()
    frame.to_csv(text, sep=marks[0], decimal=marks[1], quoting=quoting)
    assert_array_equal(read(tmp_path / "table", text.getvalue()).values, frame)


@EXAMPLES
@given(st.lists(st.integers(-(10**17), 10**17) | st.integers(-2000, 2000), min_size=1), st.integers(0, 4))
def test_numbers_with_thousands_marks_and_units_are_exact(tmp_path, wholes, places):
    numbers = [Decimal(whole).scaleb(-places) for whole in wholes]
    text = (
        "a;b;c\n"
        + rows(";", lambda value: german(value) + " m")
        + "".join(f"{n:,f} m;1 m;1 m\n" for n in numbers).translate(SWAP)
    )
    assert read(tmp_path / "table", text).values[90:, 0].tolist() == list(map(float, numbers))


@settings(EXAMPLES, max_examples=200)
@given(st.sampled_from(["", HEADER, CLEAN]), st.lists(st.sampled_from([*'019.,;:-e"# \t\n\n\0é', "2026-01-02", "nan"])))
def test_any_text_is_read_or_refused(tmp_path, start, pieces):
    try:
        recording = read(tmp_path / "table", start + "".join(pieces))
    except EdgewiseError as error:
        assert str(error).startswith(str(tmp_path))
    else:
        assert recording.values.shape == (recording.samples, len(recording.channels))
        assert not np.isinf(recording.values).any()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_unicode_text_names_the_option_that_reads_it(tmp_path, end):
    with pytest.raises(EdgewiseError, match="--encoding utf-16"):
        read(tmp_path / "table", CLEAN.replace(",", "\t").replace("\n", end).encode("utf-16"))
    assert_array_equal(read(tmp_path / "table", encoding="utf-16").values, VALUES)


def test_a_first_name_like_a_signature(tmp_path):
    assert read(tmp_path / "table", CLEAN.replace("pump", "PAR1")).channels == ("PAR1", "flow", "level")


@pytest.mark.parametrize("march", ["Mar", "Mär", "Mrz"])
def test_each_spelling_of_march_is_a_date(tmp_path, march):
    minutes = [n + 30 * (n >= 80) for n in range(90)]
    lines = (
        f"05-{march}-2024 {10 + m // 60}:{m % 60:02},{row}"
        for m, row in zip(minutes, rows().splitlines(True), strict=True)
    )
    recording = read(tmp_path / "table", "when," + HEADER + "".join(lines))
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == [(80, 30)]


def test_a_renamed_column_can_be_dropped(tmp_path):
    text = "id," + HEADER + "".join(f"{n % 3},{row}" for n, row in enumerate(rows().splitlines(True)))
    assert_array_equal(read(tmp_path / "table", text, names=("k", *NAMES), drop=("k",)).values, VALUES)


def test_rows_that_lack_their_last_cells_keep_the_others(tmp_path):
    recording = read(tmp_path / "table", HEADER + rows(values=VALUES[:27, :2]) + rows(values=VALUES[27:]))
    assert_array_equal(recording.values[:, :2], VALUES[:, :2])
    assert_array_equal(recording.values[:, 2], [np.nan] * 27 + [*VALUES[27:, 2]])
    assert "end early" in recording.summary()


@pytest.mark.parametrize("marks", ["/*{}*/", "${};", "<{}>", "!{}#"])
def test_marks_round_each_row(tmp_path, marks):
    recording = read(tmp_path / "table", HEADER + "".join(marks.format(row) + "\n" for row in rows().split()))
    assert recording.channels == NAMES
    assert_array_equal(recording.values, VALUES)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["950 W", "1.25 kW", "20 W"], [950, 1250, 20]),
        (["0.5V", "250mV", "1.5V"], [0.5, 0.25, 1.5]),
        (["Open", "Closed", "Open"], [1, 0, 1]),
        (["RUNNING", "STOPPED", "STOPPED"], [1, 0, 0]),
    ],
)
def test_prefixes_and_pairs_of_states(tmp_path, cells, values):
    text = "a,b\n" + "".join(f"{a},{cells[n % 3]}\n" for n, a in enumerate(VALUES[:, 0]))
    assert read(tmp_path / "table", text).values[:, 1].tolist() == values * 30


def test_nmea_of_several_kinds_is_refused(tmp_path):
    with pytest.raises(EdgewiseError, match="NMEA"):
        read(tmp_path / "log", "$WIMWV,214.8,R,0.1,K,A*28\n$IIVHW,,T,,M,5.2,N,,K*7C\n" * 50)
