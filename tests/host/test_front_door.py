"""`import edgewise`"""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import serial

import edgewise


def test_every_name_leads_somewhere_and_the_import_loads_nothing():
    assert [getattr(edgewise, name).__name__ for name in dir(edgewise)] == edgewise.__all__
    program = "import sys, edgewise; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_emulated_sensor_sends_its_scenario_and_is_gone_afterwards():
    with (
        edgewise.emulate("plant", seed=3, rate=0, form="json") as sensor,
        serial.Serial(sensor.port, timeout=180) as port,
    ):
        first = next(json.loads(line) for line in port if line.strip())
    assert tuple(first) == sensor.channels
    assert list(first.values()) == pytest.approx(edgewise.scenario("plant", seed=3).samples(1)[0])
    assert not Path(sensor.port).is_symlink()


@pytest.mark.parametrize(
    ("options", "cause"), [({"speed": 1}, "rate"), ({"faults": {"fire": 100}}, "No fault is named")]
)
def test_a_wrong_option_of_the_sensor_is_named(options, cause):
    with pytest.raises(edgewise.SettingError, match=cause), edgewise.emulate("room", **options):
        pass
