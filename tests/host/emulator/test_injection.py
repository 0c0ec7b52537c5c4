"""Injected faults, each against the healthy run of the same seed."""

import csv
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from edgewise_host.emulator.scenarios import scenario
from edgewise_shared.errors import SettingError
from support.programs import edgewise


def changes(name, fault, length=5000):
    """By channel, for those that differ from the healthy run."""
    system = scenario(name, inject=fault)
    difference = system.samples(length) - scenario(name).samples(length)
    return {channel: column for channel, column in zip(system.channels, difference.T, strict=True) if column.any()}


def test_a_load_moves_its_channel_by_its_size_and_spreads_downstream():
    moved = changes("plant", "load:flow=-8@1990..3100")
    assert moved.keys() == {"flow", "temperature"}
    assert np.flatnonzero(moved["flow"])[0] == 1990
    assert_allclose(moved["flow"][2020:3100], -8, atol=1e-4)
    assert_allclose(moved["flow"][3130:], 0, atol=1e-4)


def test_an_offset_moves_only_the_readings():
    moved = changes("room", "offset:radiator_C=2.5@1h..90min")
    assert moved.keys() == {"radiator_C"}
    assert_allclose(moved["radiator_C"], np.repeat([0, 2.5, 0], [720, 360, 3920]), atol=0.011)


def test_a_frozen_sensor_repeats_one_reading_while_the_plant_goes_on():
    assert changes("plant", "frozen:pump@950..2100").keys() == {"pump"}
    pump = scenario("plant", inject="frozen:pump@950..2100").samples(3000)[:, 0]
    assert np.flatnonzero(np.diff(pump) == 0).tolist() == list(range(950, 2099))


def test_a_cut_takes_away_one_link():
    system = scenario("plant", inject=["cut:pump:flow@3000"])
    assert changes("plant", "cut:pump:flow@3000").keys() == {"flow", "temperature"}
    (gone,) = set(system.links_at(2999)) - set(system.links_at(3000))
    assert (gone.source, gone.target) == ("pump", "flow")
    before, after = (np.corrcoef(x[:-2, :2].T, x[2:, 3])[2] for x in np.split(system.samples(6000), 2))
    assert before[0] > 0.4 and abs(after[0]) < 0.1 and after[1] > 0.3


def test_a_fault_without_a_size_is_three_standard_deviations():
    (fault,) = scenario("room", inject="offset:air_C@100").injections
    assert fault.size == pytest.approx(3 * scenario("room").samples(34_560)[:, 6].std(), rel=0.05)


@pytest.mark.parametrize(
    ("name", "fault", "advice"),
    [
        ("plant", "load flow", "write it like"),
        ("plant", "leak:flow@5", "load, cut, offset, frozen"),
        ("plant", "load:flux@5", "pump, valve"),
        ("plant", "cut:flow@5", "two channels"),
        ("plant", "cut:heater:flow@5", "flow follows pump, valve"),
        ("plant", "frozen:flow=2@5", "only a load"),
        ("plant", "load:flow=nan@5", "plain number"),
        ("plant", "load:flow@5..5", "end after"),
        ("plant", "load:flow@2h", "no clock"),
        ("room", "load:air_C@noon", "units s, min"),
        ("room", "load:lamp_on@5", "only an offset"),
        ("lorenz", "cut:x:y@5", "only an offset"),
    ],
)
def test_a_bad_fault_gets_advice(name, fault, advice):
    with pytest.raises(SettingError, match=advice):
        scenario(name, inject=fault)


def test_the_command_writes_the_room_with_its_clock_and_its_faults(tmp_path):
    fault = "cut:heater_on:radiator_C@30h"
    edgewise("emulate", "room", "--inject", fault, "--out", "room.csv", "--truth", "truth.json", cwd=tmp_path)
    rows = list(csv.DictReader((tmp_path / "room.csv").read_text().splitlines()))
    assert [row["time"][:19] for row in (rows[1], rows[-1])] == ["2026-03-01 10:00:05", "2026-03-03 09:59:55"]
    radiator = np.array([float(row["radiator_C"]) for row in rows])
    assert radiator[:21_600].max() > 40 and radiator[22_000:].max() < 24
    truth = json.loads((tmp_path / "truth.json").read_text())
    assert truth["faults"] == [{"kind": "cut", "channel": "radiator_C", "start": 21_600, "source": "heater_on"}]
    late = edgewise("emulate", "--inject", "load:flow@3000", "--out", "late.csv", cwd=tmp_path, status=2)
    assert "--samples" in late.stderr
