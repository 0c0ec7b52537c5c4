"""`edgewise emulate` as a process, with pyserial at the other end."""

import contextlib
import json
import os
import re
import string
import subprocess
import time

import pytest
import serial

from edgewise_host.emulator.outlets import SocketOutlet, live_outlet
from support.programs import EDGEWISE, edgewise
from support.ptys import Pty


@pytest.fixture(scope="module")
def expected():
    return edgewise("emulate", "--out", "-").stdout.encode()


@contextlib.contextmanager
def emulator(*arguments):
    with subprocess.Popen([*EDGEWISE, "emulate", *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def address(process):
    return re.match(r"Sensor on (.*), waiting", process.stderr.readline())[1]


def read_to_the_end(url):
    data = bytearray()
    with serial.serial_for_url(url, timeout=None) as port, contextlib.suppress(OSError):
        time.sleep(0.3)  # A busy reader: the emulator must not hang up on it.
        while True:
            data += port.read(max(port.in_waiting, 1))
    return bytes(data).lstrip()


@pytest.mark.parametrize("samples", [20, 3000])
def test_a_late_and_slow_reader_loses_nothing(tmp_path, expected, samples):
    with emulator("--port", tmp_path / "port", "--rate", 0, "--samples", samples) as process:
        port = address(process)
        time.sleep(1)
        assert read_to_the_end(port).splitlines() == expected.splitlines()[: samples + 1]
        assert process.wait() == 0
    assert not (tmp_path / "port").is_symlink()


@pytest.mark.parametrize("kind", ["pty", "socket"])
def test_an_unplugged_port_comes_back_under_its_name(tmp_path, expected, kind):
    port = tmp_path / "port" if kind == "pty" else "socket://127.0.0.1:0"
    faults = [f"--fault={fault}" for fault in ("unplug:100", "silence:70", "clump:30", "late")]
    with emulator("--port", port, "--rate", 2000, "--samples", 200, "--outage", 0.1, *faults) as process:
        first = address(process)
        before = read_to_the_end(first)
        assert address(process) == first
        after = read_to_the_end(first)
    assert (before.splitlines(), after.splitlines()) == (expected.splitlines()[:101], expected.splitlines()[101:201])


def test_no_sample_comes_early_and_sigterm_cleans_up(tmp_path):
    with emulator("--port", tmp_path / "port", "--rate", 50) as process:
        port, start = address(process), time.monotonic()
        with serial.Serial(port) as reader:
            for _ in range(30):
                reader.readline()
        assert time.monotonic() - start > 0.5  # A loaded machine only makes this truer.
        process.terminate()
        assert process.wait() == 0
    assert not (tmp_path / "port").is_symlink()


@pytest.mark.parametrize("by_link", [True, False])
def test_a_port_that_exists_is_sent_to_and_left_in_place(tmp_path, expected, by_link):
    with Pty(tmp_path / "port") as pty:
        target, received = pty.path.readlink(), b""
        with emulator("--port", pty.path if by_link else target, "--rate", 0, "--samples", 3000) as process:
            assert "sending" in process.stderr.readline()
            while process.poll() is None:
                received += pty.read()
        assert (received + b"".join(iter(pty.read, b""))).lstrip() == expected
        assert (process.returncode, pty.path.readlink()) == (0, target)


def test_the_link_of_a_killed_emulator_is_taken_over(tmp_path, expected):
    port = tmp_path / "port"
    with emulator("--port", port) as process:
        address(process)
        left_behind = os.readlink(port)  # noqa: PTH115 (Path's own would tidy the target.)
    port.unlink()
    with Pty(tmp_path / "other") as other:  # It may well have been given the same pty.
        port.symlink_to(left_behind.rstrip(string.digits) + other.path.readlink().name.lstrip(string.ascii_letters))
        with emulator("--port", port, "--rate", 0, "--samples", 20) as process:
            assert read_to_the_end(address(process)).splitlines() == expected.splitlines()[:21]
        assert not other.read()


def test_without_ptys_it_offers_a_socket(monkeypatch):
    monkeypatch.delattr(os, "openpty")
    assert isinstance(live_outlet(None), SocketOutlet)


def test_a_file_its_truth_and_its_replay(tmp_path):
    edgewise("emulate", "switching", "--channels", 5, "--out", "a.csv", "--truth", "a.json", cwd=tmp_path)
    truth, text = json.loads((tmp_path / "a.json").read_text()), (tmp_path / "a.csv").read_text()
    assert text.splitlines()[0] == ",".join(truth["channels"])
    assert {link.get("phase") for link in truth["links"]} == {None, 0, 1}
    assert edgewise("emulate", "--replay", "-", "--out", "-", input=text).stdout == text
    edgewise("emulate", "--replay", "a.csv", "--out", "a.tsv", cwd=tmp_path)
    assert (tmp_path / "a.tsv").read_text() == text.replace(",", "\t")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--replay mine --out mine", 2, "overwritten"),
        ("--replay absent --out mine", 1, "Cannot read absent"),
        ("--port mine", 1, "exists"),
        ("--out no/folder", 1, "Cannot write"),
        ("--port socket://127.0.0.1", 2, "PORT"),
        ("--fault gremlins", 2, "Choose from"),
        ("--fault wrap", 2, "--clock"),
        ("--rate nan", 2, "rate"),
        ("--pick a,b", 2, "--replay"),
    ],
)
def test_mistakes_get_one_line_and_destroy_nothing(tmp_path, arguments, status, cause):
    (tmp_path / "mine").write_text("precious")
    [line] = edgewise("emulate", *arguments.split(), status=status, cwd=tmp_path).stderr.splitlines()
    assert cause in line
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine": "precious"}
