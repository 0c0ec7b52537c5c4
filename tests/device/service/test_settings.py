import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from edgewise_device.cli import main
from edgewise_device.service.settings_file import load_settings

BASE = '[service]\nsensor = "/dev/ttyACM0"\nstate = "state"\n'


def test_options_lie_over_the_file_and_paths_count_from_its_folder(tmp_path):
    file = tmp_path / "edgewise.toml"
    text = BASE + 'prometheus = "~/a.prom"\n[estimator]\nmax_lag = 3\nmemory = 500\nforbid = [["a", "b"]]\n'
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    settings = load_settings(file, service={"sensor": "COM3"}, estimator={"max_lag": 4})
    assert (settings.service.sensor, settings.service.state) == ("COM3", tmp_path / "state")
    assert settings.service.prometheus == Path.home() / "a.prom"
    assert (settings.estimator.max_lag, settings.estimator.memory) == (4, 500)
    assert settings.estimator.forbid == (("a", "b"),)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (BASE + "windw = 100", "windw"),
        ('[service]\nsensr = "x"\nstate = "state"', "Did you mean 'sensor'?"),
        ('[Service]\nsensor = "x"\nstate = "state"', "no table [Service]"),
        (BASE + "baud = 9600", "under [sensor]"),
        (BASE + "[estimator]\nmax-lag = 3", "Did you mean 'max_lag'?"),
        (BASE + "[sensor]\nzzz = 3", "Choose from: baud"),
        (BASE + 'window = "100"', "service.window"),
        (BASE + "window = 1", "window is 1"),
        (BASE + "checkpoint_minutes = nan", "checkpoint_minutes"),
        (BASE + "prometheus = 3", "prometheus"),
        (BASE + 'prometheus = "store.db"', ".prom"),
        (BASE + 'link = "/dev/ttyACM0"', "other than the sensor's"),
        (BASE + "[estimater]\nmax_lag = 3", "estimater"),
        (BASE + "[estimator]\nmax_lag = 0", "max_lag is 0"),
        (BASE + "[sensor]\nbaud = true", "sensor.baud"),
        (BASE + "[mqtt]\nport = 1883", "host"),
        (BASE + '[mqtt]\nhost = "mqtt://localhost"', "without mqtt://"),
        (BASE + '[mqtt]\nhost = "localhost"\ntopic = "plant/#"', "topic"),
        (BASE + '[mqtt]\nhost = "localhost"\npassword_file = "secret"', "username"),
        (BASE + "window = ten", "line 4"),
        ('sensor = "/dev/ttyACM0"', "outside any table"),
        ('[service]\nsensor = "/dev/ttyACM0"', "--state"),
        ("", "--sensor"),
        (None, "Cannot read"),
    ],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(tmp_path, text, named):
    file = tmp_path / "edgewise.toml"
    if text is not None:
        file.write_text(text)
    result = CliRunner().invoke(main, ["run", "--config", str(file)])
    assert result.exit_code == 2
    assert named in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("command", ["run --sensor sensor --state state", "bench", "deploy out --sensor sensor"])
def test_a_32_bit_system_is_told_what_to_install(monkeypatch, tmp_path, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "maxsize", 2**31 - 1)
    result = CliRunner().invoke(main, command.split())
    assert result.exit_code == 1
    assert "64-bit Raspberry Pi OS" in result.stderr
