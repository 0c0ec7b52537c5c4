"""JSON in the shapes that programs save, and InfluxDB's line protocol."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from edgewise_shared.errors import EdgewiseError
from support.recordings import NAMES, START, TIMES, VALUES, read, readings

EXAMPLES = settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
FRAME = pd.DataFrame(VALUES, TIMES.tz_localize("UTC").rename("time"), NAMES)
STAMPS = [f"{time:%FT%T}Z" for time in TIMES]
UNIX = [int(time.timestamp()) for time in TIMES]
ROWS = [dict(zip(NAMES, row, strict=True)) for row in VALUES.tolist()]
RECORDS = [{"time": stamp} | row for stamp, row in zip(STAMPS, ROWS, strict=True)]
SERIES = {name: list(zip(UNIX, FRAME[name], strict=True)) for name in NAMES}


def lines(records, **style):
    return "".join(json.dumps(record, **style) + "\n" for record in records)


SAVED = {
    "lines": lines(RECORDS),
    "compact, with CRLF and a BOM": "\ufeff" + lines(RECORDS, separators=",:").replace("\n", "\r\n"),
    "newest first": lines(reversed(RECORDS)),
    "Unix milliseconds, newest first": lines({"ts": 1000 * t} | r for t, r in zip(UNIX[::-1], ROWS[::-1], strict=True)),
    "keys in any order": lines(dict(sorted(r.items(), reverse=n % 2)) if n else r for n, r in enumerate(RECORDS)),
    "numbers as text": lines({key: str(value) for key, value in record.items()} for record in RECORDS),
    "batches": lines({"device": "a", "batch": RECORDS[n : n + 5]} for n in range(0, len(RECORDS), 5)),
    "lists on lines": lines(RECORDS[n : n + 5] for n in range(0, len(RECORDS), 5)),
    "batches of columns": lines(
        {key: [record[key] for record in RECORDS[n : n + 20]] for key in RECORDS[0]} for n in range(0, len(ROWS), 20)
    ),
    "a reading a line": lines({"topic": r["name"], "tst": f"{r['t']:%FT%T}Z", "payload": r["v"]} for r in readings()),
    "named readings in each line": lines(
        {"time": stamp, "readings": [{"name": name, "value": value} for name, value in row.items()]}
        for stamp, row in zip(STAMPS, ROWS, strict=True)
    ),
    "after a time and an MQTT topic": "".join(
        f"{stamp} tele/rig/SENSOR {json.dumps(row)}\n" for stamp, row in zip(STAMPS, ROWS, strict=True)
    ),
    "rows below their names": json.dumps([[*RECORDS[0]], *([*r.values()] for r in RECORDS)]),
    "Firebase": json.dumps({f"-N{n}x": record for n, record in enumerate(RECORDS)}),
    "Netdata": json.dumps({"labels": [*RECORDS[0]], "data": [[*r.values()] for r in reversed(RECORDS)]}),
    "VictoriaMetrics": lines(
        {"metric": {"__name__": name}, "values": [*FRAME[name]], "timestamps": [1000 * t for t in UNIX]}
        for name in NAMES
    ),
    "a list": json.dumps(RECORDS),
    "an indented list": json.dumps(RECORDS, indent=2),
    "indented records": lines(RECORDS, indent=2),
    "ThingSpeak": json.dumps({"channel": {"id": 9, "name": "rig"}, "feeds": RECORDS}),
    "Open-Meteo": json.dumps({"elevation": 38.0, "hourly": {"time": STAMPS} | FRAME.to_dict("list")}),
    "Home Assistant": json.dumps(
        [
            [
                {"entity_id": name, "state": str(r[name]), "last_changed": r["time"], "attributes": {"icon": icon}}
                for r, icon in zip(RECORDS, itertools.cycle(["mdi:battery", "mdi:battery-low"]))
            ]
            for name in NAMES
        ]
    ),
    "Home Assistant, minimal": json.dumps(
        [
            [
                ({} if n else {"entity_id": name}) | {"state": str(r[name]), "last_changed": r["time"]}
                for n, r in enumerate(RECORDS)
            ]
            for name in NAMES
        ]
    ),
    "ThingsBoard": json.dumps({name: [{"ts": 1000 * t, "value": str(v)} for t, v in SERIES[name]] for name in NAMES}),
    "Prometheus": json.dumps(
        {
            "status": "success",
            "data": {
                "resultType": "matrix",
                "result": [
                    {"metric": {"__name__": name, "job": "rig"}, "values": [[t, str(v)] for t, v in SERIES[name]]}
                    for name in NAMES
                ],
            },
        }
    ),
    "Graphite": json.dumps([{"target": name, "datapoints": [[v, t] for t, v in SERIES[name]]} for name in NAMES]),
    "InfluxDB 1": json.dumps(
        {
            "results": [
                {
                    "statement_id": 0,
                    "series": [{"name": "rig", "columns": [*RECORDS[0]], "values": [[*r.values()] for r in RECORDS]}],
                }
            ]
        }
    ),
    **{
        f"pandas {orient}": FRAME.to_json(orient=orient, date_format="iso")
        for orient in ("columns", "index", "split", "table")
    },
    "line protocol": "".join(
        f"rig,host=pi {','.join(f'{name}={value}' for name, value in row.items())} {t}000000000\n"
        for t, row in zip(UNIX, ROWS, strict=True)
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_shape_gives_the_same_samples(tmp_path, form):
    recording = read(tmp_path / "log", SAVED[form])
    assert recording.channels == NAMES
    assert_array_equal(recording.values, VALUES)
    assert (recording.period_s, recording.cuts, recording.clock.text(0)) == (10, [], f"{START}+00:00")


@pytest.mark.parametrize("ascii_only", [True, False])
def test_keys_are_unescaped_and_nested_ones_joined(tmp_path, ascii_only):
    records = ({'pipe 2"': a, "air": {"temp °C": b}, "v": [c, c > 50]} for a, b, c in VALUES.tolist())
    recording = read(tmp_path / "log", lines(records, ensure_ascii=ascii_only))
    assert recording.channels == ('pipe 2"', "air.temp °C", "v[0]", "v[1]")
    assert_array_equal(recording.values, np.column_stack([VALUES, VALUES[:, 2] > 50]))


@pytest.mark.parametrize("word", ["null", "NaN", "nan", "ovf", '"unavailable"', '""', ""])
def test_a_key_with_no_value_costs_only_that_value(tmp_path, word):
    expected = VALUES.copy()
    expected[40, 1] = np.nan
    text = lines(RECORDS[:40]) + lines([RECORDS[40] | {"flow": "?"}]).replace('"?"', word) + lines(RECORDS[41:])
    assert_array_equal(read(tmp_path / "log", text).values, expected)


def test_a_cut_line_is_a_gap_and_a_message_is_none(tmp_path):
    text = lines(ROWS[:30]) + "WiFi connected\n" + lines(ROWS[30:60]) + '{"pump": 1.5, "fl\n' + lines(ROWS[60:])
    recording = read(tmp_path / "log", text)
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == [(60, 0)]
    assert "2 lines" in recording.summary()


def test_a_day_off_is_a_gap(tmp_path):
    records = ({"t": t + 86_400 * (n >= 70)} | row for n, (t, row) in enumerate(zip(UNIX, ROWS, strict=True)))
    assert read(tmp_path / "log", lines(records)).cuts == [(70, 8640)]


def test_devices_in_turn_are_refused(tmp_path):
    with pytest.raises(EdgewiseError, match="'device'"):
        read(tmp_path / "log", lines(record | {"device": name} for record in RECORDS for name in "ab"))


def test_a_series_a_line_is_not_taken_for_three_samples(tmp_path):
    with pytest.raises(EdgewiseError, match="only 3 rows"):
        read(tmp_path / "log", lines({"name": name, "data": [*FRAME[name]]} for name in NAMES))


def test_a_document_that_is_cut_short(tmp_path):
    with pytest.raises(EdgewiseError, match="cut short"):
        read(tmp_path / "log", SAVED["an indented list"][:-30])


def test_the_line_protocols_types_and_escapes(tmp_path):
    text = "".join(
        f'my\\ rig,room=a\\,b count={n * n % 7}i,on={"tF"[n % 2]},temp\\ C={n % 5}e-1,note="x=1, \\"y\\"" {t}\n'
        for n, t in enumerate(UNIX)
    )
    recording, n = read(tmp_path / "log", text), np.arange(len(UNIX))
    assert (recording.channels, recording.set_aside) == (("count", "on", "temp C"), {"note": "no numbers"})
    assert_array_equal(recording.values.T, [n * n % 7, 1 - n % 2, n % 5 / 10])


@EXAMPLES
@given(st.lists(st.tuples(st.floats(allow_infinity=False), st.integers(-(10**25), 10**25), st.text()), max_size=20))
def test_what_json_writes_is_read_exactly(tmp_path, extra):
    rows = [(a, b, "ok") for a, b, _ in VALUES.tolist()] + extra
    recording = read(tmp_path / "log", lines({"note": note, "a": a, "b": b} for a, b, note in rows), drop=("note",))
    assert_array_equal(recording.values, [(a, float(b)) for a, b, _ in rows])


@EXAMPLES
@given(
    st.sampled_from(["", SAVED["lines"], SAVED["line protocol"]]),
    st.lists(st.sampled_from([*'{}[]:,="\\ \n1.e\x01\x02é', '"time"', '"a":', "null", "true", "1772494200"])),
)
def test_any_text_is_read_or_refused(tmp_path, start, pieces):
    try:
        recording = read(tmp_path / "log", (start or '[{"') + "".join(pieces))
    except EdgewiseError as error:
        assert str(error).startswith(str(tmp_path))
    else:
        assert recording.values.shape == (recording.samples, len(recording.channels))


@EXAMPLES
@given(
    st.recursive(
        st.none() | st.integers() | st.floats() | st.sampled_from([*STAMPS[:3], "a", "\x010"]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from([*STAMPS[:3], "t", "columns", "data"]), inner),
    )
)
def test_any_json_is_read_or_refused(tmp_path, value):
    try:
        recording = read(tmp_path / "log", json.dumps({"a": value, "b": value}, indent=1))
    except EdgewiseError as error:
        assert str(error).startswith(str(tmp_path))
    else:
        assert recording.values.shape == (recording.samples, len(recording.channels))
