"""The sensor node under a real MicroPython."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from edgewise_device.sensors.firmware import write_firmware
from support.programs import EDGEWISE, EDGEWISE_DEVICE, edgewise, needs
from support.ptys import Pty
from support.streams import decode

SIMULATION = Path(__file__).parent / "board" / "simulation.py"


@pytest.fixture
def node(tmp_path):
    write_firmware(tmp_path / "node")
    return tmp_path / "node"


def run_board(node, slots, stall_slot=0, stall_seconds=0.0, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL):
    arguments = [needs("micropython"), SIMULATION, node, slots, stall_slot, round(stall_seconds * 1e6)]
    done = subprocess.run(list(map(str, arguments)), stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"back at the prompt\n"), (done.stdout or b"")[-500:]
    return done.stdout


def test_it_samples_evenly_through_the_wrap_of_its_ticks_without_allocating(node):
    sent = run_board(node, 1000)
    decoded = decode(sent)
    assert_array_equal(decoded.samples[:, 0], np.arange(1000))
    assert (decoded.decoder.channels, decoded.gaps, decoded.decoder.rejected) == (("a0", "a1", "a2"), {}, 0)
    assert b"\x03" not in sent
    assert decode(sent[1000:]).decoder.channels == ("a0", "a1", "a2")


def test_it_drains_its_input_and_misses_no_sample(node):
    (node / "typed").write_bytes(b"AT+GCAP\r" * 1000)
    with (node / "typed").open("rb", buffering=0) as typed:
        assert_array_equal(decode(run_board(node, 100, stdin=typed)).samples[:, 0], np.arange(100))
        assert typed.read() == b""


def test_the_simulation_notices_an_allocation(node):
    source = node / "edgewise_node.py"
    source.write_text(source.read_text().replace("write(wire, size + 1)", "write(wire[: size + 1])"))
    with pytest.raises(AssertionError, match="MemoryError"):
        run_board(node, 10)


def test_a_stall_shows_as_the_right_number_of_lost_samples(node):
    decoded = decode(run_board(node, 200, stall_slot=10, stall_seconds=0.5))
    assert_array_equal(decoded.samples[:, 0], [*range(10), *range(59, 250)])
    assert decoded.gaps == {10: 49}


def test_it_goes_on_at_once_after_a_stall_that_its_ticks_cannot_measure(node):
    decoded = decode(run_board(node, 200, stall_slot=10, stall_seconds=600))
    assert list(decoded.gaps) == [10]
    assert decoded.count >= 200


def test_each_start_is_a_new_boot(node):
    assert decode(run_board(node, 20) + run_board(node, 20)).events == ["sensor_rebooted"]


@pytest.mark.parametrize("name", ["main.py", "edgewise_node.py"])
def test_mpy_cross_compiles_it(node, name):
    subprocess.run([sys.executable, "-m", "mpy_cross", "-march=armv6m", node / name], check=True)
    assert (node / name).with_suffix(".mpy").read_bytes().startswith(b"M")


def test_the_command_writes_it_and_keeps_the_users_changes(tmp_path):
    assert "mpremote cp" in edgewise("firmware", tmp_path, program=EDGEWISE_DEVICE).stdout
    (tmp_path / "main.py").write_text("RATE = 5")
    assert "may hold your changes" in edgewise("firmware", tmp_path, program=EDGEWISE_DEVICE, status=1).stderr
    assert (tmp_path / "main.py").read_text() == "RATE = 5"


def test_through_a_pty_into_the_service(node, tmp_path):
    needs("micropython")
    state = tmp_path / "state"
    with Pty(tmp_path / "port") as pty:
        arguments = ["run", "--sensor", pty.path, "--state", state]
        with subprocess.Popen([*EDGEWISE_DEVICE, *arguments], stderr=subprocess.PIPE, text=True) as service:
            try:
                assert any("Ready" in line for line in service.stderr)
                run_board(node, 1500, stall_slot=700, stall_seconds=0.5, stdout=pty.fd)
                pty.drain()
            finally:
                service.terminate()
                service.communicate()
    status = json.loads(subprocess.run([*EDGEWISE, "status", state, "--json"], capture_output=True).stdout)
    assert (status["samples"], status["lost_samples"], status["rejected_lines"]) == (1501, 49, 0)
    graph = json.loads(edgewise("show", state, "--json").stdout)
    assert ("a1", "a2", 1) in [(link["source"], link["target"], link["lag"]) for link in graph["links"]]
