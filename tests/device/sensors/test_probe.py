import contextlib
import json
import os
import select
import termios
import threading

import numpy as np

from support.programs import EDGEWISE_DEVICE, edgewise
from support.ptys import Pty
from support.streams import readings, text

DATA = text("{ms} temp:{} rh:{} p:{}\r\n", readings(100)).encode()
SPEEDS = {getattr(termios, f"B{baud}"): baud for baud in (9600, 19200, 38400, 57600, 115200)}


def probe(*arguments, status=0):
    return edgewise("probe", *arguments, program=EDGEWISE_DEVICE, status=status)


def received(data, sent_at, read_at):
    """What a UART makes of 8N1 bytes: it waits for a falling edge, then samples at its own rate."""
    bits = np.unpackbits(np.frombuffer(data, np.uint8)[:, None], axis=1, bitorder="little")
    wire = np.pad(np.pad(bits, ((0, 0), (1, 0))), ((0, 0), (0, 1)), constant_values=1).ravel()
    result, free = [], 0.0
    for edge in np.flatnonzero(np.diff(wire, prepend=1) == -1):
        places = (edge + (np.arange(1, 10) + 0.5) * sent_at / read_at).astype(int)
        if edge >= free and places[-1] < len(wire):
            result.append(np.packbits(wire[places[:8]], bitorder="little")[0])
            free = edge + 9.5 * sent_at / read_at
    return bytes(result)


@contextlib.contextmanager
def uart(path, baud):
    """A sensor that sends for ever at `baud`, as seen at whatever rate the port is set to."""
    stopping = threading.Event()
    heard = {speed: received(DATA, baud, read_at) for speed, read_at in SPEEDS.items()}

    def send():
        while not stopping.wait(0.02):
            speed = termios.tcgetattr(pty.fd)[4]
            if speed != termios.B38400 and not select.select([pty._port], [], [], 0)[0]:  # A new pty is at 38400.
                os.write(pty.fd, heard[speed][:300])

    with Pty(path) as pty:
        thread = threading.Thread(target=send)
        thread.start()
        try:
            yield path
        finally:
            stopping.set()
            thread.join()


def test_it_lists_ports():
    assert all(set(port) == {"port", "device", "description"} for port in json.loads(probe("--json").stdout))
    assert probe().stdout.strip()


def test_it_shows_the_bytes_and_how_they_are_read(tmp_path):
    with Pty(tmp_path / "port") as pty:
        pty.write(b"\x1b[2J\xff\n" + DATA[:3900])
        shown = probe(pty.path).stdout
    assert r"\x1b[2J\xff\n" in shown and "\x1b" not in shown
    assert "Read as labelled values" in shown and "Set aside: ch1 (a clock)" in shown
    assert ["rh", *(f"{value:g}" for value in readings(3)[:, 1])] in [line.split() for line in shown.splitlines()]


def test_it_finds_the_right_baud_rate(tmp_path):
    with uart(tmp_path / "port", 57600) as port:
        done = probe(port, "--json", status=1)
    assert json.loads(done.stdout)["right_baud"] == 57600
    assert "Use --baud 57600" in done.stderr


def test_a_silent_port_and_a_missing_one(tmp_path):
    with Pty(tmp_path / "port") as pty:
        assert "is silent" in probe(pty.path, "--seconds", 0.2, status=1).stderr
    [line] = probe(tmp_path / "port", status=1).stderr.splitlines()
    assert "no such port" in line
