"""Exports with a row for each reading give the samples of the wide table that they stand for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from edgewise_host.recordings.rows import MOST_LABELS
from edgewise_shared.errors import EdgewiseError
from support.recordings import NAMES, START, TIMES, VALUES, read, readings


def stack(header, line, by_time=False):
    return header + "\n" * bool(header) + "".join(line.format_map(one) + "\n" for one in readings(by_time))


ANNOTATIONS = """\
#group,false,false,true,true,false,false,true,true,true
#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string
#default,_result,,,,,,,,
,result,table,_start,_stop,_time,_value,_field,_measurement,host"""
FLUX = ",,{k},2026-03-01T00:00:00Z,2026-04-01T00:00:00Z,{t:%FT%T}Z,{v},{name},plant,pi4"
EXPORTS = {
    "InfluxDB 2": (ANNOTATIONS, FLUX),
    "InfluxDB 2 without annotations": (ANNOTATIONS.splitlines()[-1], FLUX),
    "InfluxDB 1": ("name,tags,time,value", "{name},,{unix}000000000,{v}"),
    "Grafana": ("sep=;\nSeries;Time;Value", '"{name}";"{t:%FT%T}+00:00";{v}'),
    "Home Assistant": ("entity_id,state,last_changed", "{name},{v},{t:%FT%T}.000Z"),
    "its database": (
        "state_id,entity_id,state,last_updated_ts,old_state_id",
        "{row},{name},{v},{unix}.0,{before}",
    ),
    "PI": ("Tag,Timestamp,Value,UOM,Status", "{name},{t:%d-%b-%y %T},{v},{unit},Good"),
    "Wonderware": ("DateTime,TagName,Value,vValue,Quality,QualityDetail", "{t:%F %T}.000,{name},{v},{v},0,192"),
    "Ignition": ("tagpath,intvalue,floatvalue,stringvalue,dataintegrity,t_stamp", "{name},,{v},,192,{unix}000"),
    "WinCC": (
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"',
        '"{name}";"{t:%d.%m.%Y %T}";{comma};1;{days}',
    ),
    "FactoryTalk": (";Date,Time,Millitm,Tagname,Value,Status,Marker", "{t:%m/%d/%Y,%T},000,{name},{v},,"),
    "Kepware": ("id,_NAME,_NUMERICID,_VALUE,_TIMESTAMP,_QUALITY", "{row},{name},0,{v},{t:%F %T},192"),
    "Timestream": ("region,measure_name,time,measure_value::double", "north,{name},{t:%F %T}.000000000,{v}"),
    "Zabbix": ("key,clock,value,ns", "{name},{unix},{v},{noise}"),
    "OpenAQ": (
        "location_id,sensors_id,location,datetime,lat,lon,parameter,units,value",
        "2178,{k},Del Norte,{t:%FT%T}+00:00,35.1353,-106.5847,{name},{unit},{v}",
    ),
    "pandas melt": (",time,variable,value", "{row},{t:%F %T},{name},{v}"),
    "German": ("Zeitstempel;Messstelle;Wert;Einheit", "{t:%d.%m.%Y %T};{name};{comma};{unit}"),
    "French": ("Horodatage;Capteur;Valeur;Qualité", "{t:%d/%m/%Y %T};{name};{comma};192"),
    "Home Assistant with attributes": ("entity_id,state,last_changed,temperature,hvac_action", "{name},{v},{t:%FT%T}Z"),
    "statistics": ("Tag,Time,Min,Avg,Max", "{name},{t:%F %T},-{noise},{v},{noise}"),
    "a laboratory's": ("Time,Parameter,Result", "{t:%F %T},{name},{v}"),
    "Graphite": ("", "{name} {v} {unix}"),
    "other names": ("when,what,how much", "{t:%F %T},{name},{v}"),
    "no header": ("", "{t:%FT%T}Z,{name},{v}"),
    "MQTT topics": ("", "{t:%FT%T}+0000 {name} {v}"),
    "units in cells": ("time,sensor,value", "{t:%F %T},{name},{v} {unit}"),
    "line protocol": ("", "plant,host=pi\\ 4 {name}={v} {unix}000000000"),
    "line protocol by measurement": ("# DML\n# CONTEXT-DATABASE: plant", "{name},site=a value={v} {unix}"),
    "line protocol by tag": ("", 'W,domain=sensor,entity_id={name} value={v},icon_str="a b" {unix}000'),
}


@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize("export", EXPORTS)
def test_each_vendors_export(tmp_path, export, by_time):
    recording = read(tmp_path / "export", stack(*EXPORTS[export], by_time))
    assert recording.channels == NAMES
    assert_array_equal(recording.values, VALUES)
    assert (recording.period_s, recording.cuts) == (10, [])
    assert recording.clock.text(0).startswith(START)


@pytest.mark.parametrize("by_time", [False, True])
@pytest.mark.parametrize(
    ("header", "line", "names"),
    [
        ("ts,addr,raw", "{unix},4000{k},{v}", ("40000", "40001", "40002")),
        ("id,value,feed_id,created_at", "0F{row}X,{v},{k},{t} UTC", ("0", "1", "2")),
        ("time,tag,value", "{t},AD{k},{v}", ("AD0", "AD1", "AD2")),
        ("time,tag,value", "{t},10{k}A,{v}", ("100A", "101A", "102A")),
        ("time,rom,celsius", "{t},28FF0A0{k},{v}", ("28FF0A00", "28FF0A01", "28FF0A02")),
        ("step,tag,value", "{n},{name},{v}", NAMES),
        ("t,channel,value", "{n}.0,{name},{v}", NAMES),
    ],
)
def test_names_and_times_that_look_like_other_things(tmp_path, header, line, names, by_time):
    recording = read(tmp_path / "export", stack(header, line, by_time))
    assert recording.channels == names
    assert_array_equal(recording.values, VALUES)


def test_a_column_of_endless_remarks_does_not_hide_a_late_series(tmp_path):
    count = MOST_LABELS + 9000
    rows = {"tag": np.repeat(NAMES, count), "time": np.tile(np.arange(count), 3) + 1_772_494_200}
    frame = pd.DataFrame(rows | {"value": np.resize(VALUES, 3 * count), "uid": [f"x{n}" for n in range(3 * count)]})
    for recording in read(frame), read(tmp_path / "export", frame.to_csv(index=False)):
        assert (recording.channels, recording.samples) == (NAMES, count)


def test_influx_tables_with_other_tags(tmp_path):
    header, lines = ANNOTATIONS.splitlines()[-1], np.reshape(stack("", FLUX).splitlines(), (3, -1))
    tables = ["\n".join(line + ",room" * k for line in [header, *lines[k]]) for k in range(3)]
    recording = read(tmp_path / "export", "\n\n".join(tables))
    assert recording.channels == NAMES
    assert_array_equal(recording.values, VALUES)


@pytest.mark.parametrize("times", [TIMES, 10.0 * np.arange(len(TIMES))])
def test_series_side_by_side_each_with_its_own_clock(tmp_path, times):
    series = [pd.DataFrame({"Time": times, name: VALUES[:, k]})[5 * k :] for k, name in enumerate(NAMES)]
    text = pd.concat([one.reset_index(drop=True) for one in series], axis=1).to_csv(index=False)
    recording = read(tmp_path / "export", text)
    assert recording.channels == NAMES
    assert_array_equal(recording.values, np.where(np.arange(len(TIMES))[:, None] < (0, 5, 10), np.nan, VALUES))


def test_the_hour_that_a_wall_clock_repeats_is_not_mixed_with_the_next():
    times = pd.date_range("2026-10-25 01:00", periods=len(VALUES), freq="min", tz="Europe/Berlin").tz_localize(None)
    recording = read(pd.DataFrame(VALUES, times.rename("time"), NAMES).reset_index().melt("time"))
    assert_array_equal(recording.values, np.delete(VALUES, np.s_[120:180], axis=0))


def test_a_databases_own_numbers_are_no_channels(tmp_path):
    lines = (f",_result,0,{t},{a},192,{b},{c}\n" for t, (a, b, c) in zip(TIMES, VALUES, strict=True))
    assert (
        read(tmp_path / "export", ",result,table,_time,pump,pump Quality,flow,level\n" + "".join(lines)).channels
        == NAMES
    )


def test_newest_first(tmp_path):
    header, *lines = stack(*EXPORTS["PI"]).splitlines(keepends=True)
    recording = read(tmp_path / "export", header + "".join(reversed(lines)))
    assert_array_equal(recording.values, VALUES[:, ::-1])


def test_influx_repeats_its_annotations_for_each_table(tmp_path):
    lines = stack("", FLUX).splitlines()
    tables = ["\r\n".join([ANNOTATIONS, *lines[k * len(VALUES) :][: len(VALUES)]]) for k in range(3)]
    recording = read(tmp_path / "export", "\r\n\r\n".join(tables))
    assert_array_equal(recording.values, VALUES)
    assert recording.cuts == []


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("tag,time,value", "{v}", "I/O Timeout"),
        ("tag,time,value", "{v}", "unavailable"),
        ("tag,time,value,quality", "{v},Good", "0,Bad_CommFailure"),
        ("tag,time,value,quality", "{v},192", "0,24"),
    ],
)
def test_a_bad_reading_is_a_missing_value(tmp_path, header, good, bad):
    lines = [("{name},{t}," + (bad if one["row"] == 50 else good)).format_map(one) for one in readings()]
    expected = VALUES.copy()
    expected[50, 0] = np.nan
    assert_array_equal(read(tmp_path / "export", "\n".join([header, *lines])).values, expected)


def test_series_of_switches_and_of_text_beside_numbers(tmp_path):
    text = stack("entity_id,state,last_changed", "{name},{v},{t}")
    text += "".join(f"door,{('off', 'on')[n // 7 % 2]},{TIMES[n]}\n" for n in range(0, len(TIMES), 7))
    text += "".join(f"weather,{('sunny', 'partly-cloudy')[n % 2]},{TIMES[n]}\n" for n in range(len(TIMES)))
    recording = read(tmp_path / "export", text)
    assert (recording.channels, recording.set_aside) == ((*NAMES, "door"), {"weather": "no numbers"})
    assert_array_equal(recording.values, np.column_stack([VALUES, np.arange(len(VALUES)) // 7 % 2]))


def test_whole_numbers_and_fractions_in_columns_of_their_own(tmp_path):
    text = stack("tagid,intvalue,floatvalue,t_stamp", "{k},,{v},{unix}000")
    text += "".join(f"7,{n * n % 5},,{int(time.timestamp())}000\n" for n, time in enumerate(TIMES))
    recording = read(tmp_path / "export", text)
    assert recording.channels == ("0", "1", "2", "7")
    assert_array_equal(recording.values, np.column_stack([VALUES, np.arange(len(VALUES)) ** 2 % 5]))


def test_series_are_named_by_the_fewest_columns_and_can_be_picked(tmp_path):
    text = stack("time,site,device,field,value", "{t},x,north,{name},{v}") + stack("", "{t},x,south,{name},1{noise}")
    recording = read(tmp_path / "export", text, pick=("north.pump", "north.level"))
    assert_array_equal(recording.values, VALUES[:, [0, 2]])
    assert recording.set_aside["south.flow"] == "not picked"


@pytest.mark.parametrize(("key", "n", "s", "second"), [("device", "n", "s", "b"), ("unit", 4, 7, "valve state")])
def test_devices_in_turn_are_refused_until_they_are_split(tmp_path, key, n, s, second):
    rows = zip(TIMES, VALUES, strict=True)
    text = f"time,{key},a,{second}\n" + "".join(f"{t},{n},{a},{b}\n{t},{s},{c},{-c}\n" for t, (a, b, c) in rows)
    with pytest.raises(EdgewiseError, match=rf"'{key}'.*--split-by"):
        read(tmp_path / "export", text)
    recording = read(tmp_path / "export", split_by=(key,))
    assert recording.channels == (f"{n}.a", f"{n}.{second}", f"{s}.a", f"{s}.{second}")
    assert_array_equal(recording.values[:, :3], VALUES)


@pytest.mark.parametrize(("key", "ids"), [("room", ("hall", "attic", "shed")), ("unit", (17, 4, 9))])
def test_devices_that_report_a_moment_apart_are_not_one_series(tmp_path, key, ids):
    seconds = (10.0 * np.arange(200)[:, None] + np.random.default_rng(0).uniform(0, 1, (200, 3))).ravel().round(3)
    frame = pd.DataFrame({"time": 1_772_494_200 + seconds, key: ids * 200, "a": VALUES.ravel()}).sort_values("time")
    recording = read(tmp_path / "export", frame.to_csv(index=False))
    assert_array_equal(recording.values[:, [recording.channels.index(str(one)) for one in ids]], VALUES)
    with pytest.raises(EdgewiseError, match=rf"'{key}'.*--split-by"):
        read(frame.assign(b=-frame.a))


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("names", [("target", "value"), ("sensor", "state"), ("signal", "flow", "level")])
@pytest.mark.parametrize("readings", [np.round(VALUES[:, 0]), 20 + np.arange(200) // 50 % 2])
def test_a_channel_with_a_name_like_a_key_stays_a_channel(tmp_path, readings, names, timed):
    frame = pd.DataFrame(np.column_stack([readings, VALUES[:, 1 : len(names)]]), TIMES.rename("time"), names)
    assert_array_equal(read(tmp_path / "table", frame.to_csv(index=timed)).values, frame)


@pytest.mark.parametrize("step", ["D", "B"])
def test_weekdays_are_no_devices(step):
    days = pd.date_range("2026-01-05", periods=208, freq=step).delete(range(20, 200, 23) if step == "B" else [])[:200]
    assert_array_equal(read(pd.DataFrame(VALUES, days, NAMES).assign(weekday=days.day_name())).values, VALUES)


def test_a_stacked_frame_and_parquet(tmp_path):
    frame = pd.DataFrame(VALUES, TIMES.rename("time"), NAMES).reset_index().melt("time")
    frame.astype({"variable": "category"}).to_parquet(tmp_path / "export")
    for source in (frame, frame.set_index(["variable", "time"]), tmp_path / "export"):
        recording = read(source)
        assert recording.channels == NAMES
        assert_array_equal(recording.values, VALUES)


def test_series_without_times_cannot_be_lined_up(tmp_path):
    with pytest.raises(EdgewiseError, match="only their times"):
        read(tmp_path / "export", stack("tag,value", "{name},{v}"))


def test_devices_one_after_the_other_are_refused_too(tmp_path):
    rows = list(zip(TIMES, VALUES, strict=True))
    text = "time,device,a,b\n" + "".join(f"{t},{name},{a},{b}\n" for name in "ns" for t, (a, b, _) in rows)
    with pytest.raises(EdgewiseError, match=r"'device'.*--split-by"):
        read(tmp_path / "export", text)


@pytest.mark.parametrize(
    ("header", "line"),
    [("time,device,value,flow", "{t},north,{a},{b}"), ("time,mode,setpoint,flow", "{t},{mode},{setpoint},{b}")],
)
def test_a_wide_table_with_a_column_of_text_stays_wide(tmp_path, header, line):
    cells = [{"t": TIMES[n], "a": a, "b": b, "setpoint": n // 50 % 2} for n, (a, b, _) in enumerate(VALUES)]
    lines = [line.format(**row, mode=("heat", "cool")[row["setpoint"]]) for row in cells]
    assert read(tmp_path / "table", "\n".join([header, *lines])).channels == tuple(header.split(",")[2:])
