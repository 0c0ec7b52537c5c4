import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from edgewise_device.service.deploy import write_deploy_files
from edgewise_device.service.settings_file import load_settings
from edgewise_shared.errors import EdgewiseError
from support.programs import EDGEWISE_DEVICE, edgewise, needs

SENSOR = '/dev/serial/by-id/usb-Zoë\'s_"board"_$1'


def write(folder, **changes):
    return write_deploy_files(folder, **{"ports": [SENSOR], "bauds": [9600], "link": None, "user": "pi"} | changes)


def test_the_command_writes_settings_that_load_and_says_how_to_install_them(tmp_path):
    done = edgewise("deploy", tmp_path / "out", "--sensor", SENSOR, "--link", "/dev/serial0", program=EDGEWISE_DEVICE)
    settings = load_settings(tmp_path / "out" / "edgewise.toml")
    assert (settings.service.sensor, settings.service.link) == (SENSOR, "/dev/serial0")
    assert [str(file) in done.stdout for file in (tmp_path / "out").iterdir()] == [True] * 4


def test_each_of_several_sensors_gets_a_table_and_shares_what_that_leaves_out(tmp_path):
    options = ("--sensor", f"küche={SENSOR}", "--sensor", "/dev/ttyUSB0", "--baud", 9600, "--baud", 57600)
    edgewise("deploy", tmp_path, *options, program=EDGEWISE_DEVICE)
    file = tmp_path / "edgewise.toml"
    file.write_text(re.sub(r"^# (?=\w+ = |\[)", "", file.read_text(), flags=re.MULTILINE))
    rig = load_settings(file).rig()
    assert [(name, port, own.baud, own.failure_codes) for name, port, own in rig.sensors] == [
        ("küche", SENSOR, 9600, (-127,)),
        ("ttyUSB0", "/dev/ttyUSB0", 57600, (-127,)),
    ]
    assert (rig.period, rig.drop) == (0.1, ("battery",))


def test_every_example_in_the_settings_file_is_a_real_setting(tmp_path):
    write(tmp_path)
    file = tmp_path / "edgewise.toml"
    file.write_text(re.sub(r"^# (?=\w+ = |\[)", "", file.read_text(), flags=re.MULTILINE))
    settings = load_settings(file)
    assert settings.mqtt.username and settings.service.prometheus and settings.estimator.forbid


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path, monkeypatch):
    (python := tmp_path / "100% of a path" / "python").parent.mkdir()
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    write(tmp_path)
    analyze, unit = needs("systemd-analyze"), tmp_path / "edgewise.service"
    verified = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0 and "edgewise.service" not in verified.stderr, verified.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=30", unit], capture_output=True, check=True)


def test_an_edited_file_is_not_overwritten(tmp_path):
    assert write(tmp_path) == write(tmp_path)
    (tmp_path / "edgewise.toml").write_text("mine")
    with pytest.raises(EdgewiseError, match="exists and differs"):
        write(tmp_path)
    assert (tmp_path / "edgewise.toml").read_text() == "mine"


def test_an_account_name_cannot_add_lines_to_the_unit(tmp_path):
    with pytest.raises(EdgewiseError, match="--user"):
        write(tmp_path, user="pi\nUser=root")


def test_a_python_that_the_account_cannot_reach_is_refused(tmp_path, monkeypatch):
    (python := tmp_path / "home" / "python").parent.mkdir(mode=0o700)
    python.touch()
    monkeypatch.setattr(sys, "executable", str(python))
    with pytest.raises(EdgewiseError, match=r"nobody cannot enter .*home"):
        write(tmp_path / "out", user="nobody")
    assert write(tmp_path / "out", user=tmp_path.owner())


def test_the_debug_connector_of_a_pi_5_is_not_taken_for_its_pins(tmp_path, monkeypatch):
    resolve = Path.resolve
    monkeypatch.setattr(Path, "resolve", lambda path: resolve(Path(str(path).replace("serial0", "ttyAMA10"))))
    with pytest.raises(EdgewiseError, match="/dev/ttyAMA0"):
        write(tmp_path, link="/dev/serial0")
    assert write(tmp_path, link="/dev/ttyAMA10")


def test_the_journal_setting_wins_over_that_of_raspberry_pi_os(tmp_path):
    (vendor := tmp_path / "usr/lib/systemd/journald.conf.d").mkdir(parents=True)
    (vendor / "40-rpi-volatile-storage.conf").write_text("[Journal]\nStorage=volatile\n")
    (command,) = (shlex.split(line) for line in write(tmp_path / "out") if "journald.conf.d" in line)
    (place := tmp_path / command[-2].lstrip("/")).mkdir(parents=True)
    shutil.copy(command[-1], place)
    show = [needs("systemd-analyze"), "cat-config", f"--root={tmp_path}", "systemd/journald.conf"]
    assert re.findall(r"Storage=(\w+)", subprocess.check_output(show, text=True)) == ["volatile", "persistent"]
