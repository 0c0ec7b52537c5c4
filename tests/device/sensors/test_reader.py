"""The reader on real ptys and sockets."""

import contextlib
import fcntl
import logging
import socket
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from edgewise_device.sensors.reader import SensorReader
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.errors import SettingError
from edgewise_shared.ports import Port, PortError
from support.programs import wait_for
from support.ptys import Pty
from support.streams import Decoded, lines, readings, text

ROWS = readings()
CSV = "{},{},{}\n"
TIOCGEXCL = 0x80045440


@contextlib.contextmanager
def reading(port, **settings):
    got = Decoded([])
    reader = SensorReader(str(port), SensorSettings(**settings), got.items.append)
    reader.start()
    try:
        yield reader, got
        assert reader.alive
    finally:
        reader.stop()


def test_an_absent_port_is_waited_for_with_backoff_and_one_line(tmp_path, caplog, monkeypatch):
    waits, wait = [], threading.Event.wait

    def hurried(event, seconds=None):
        if threading.current_thread().name == "sensor":
            waits.append(seconds)
            seconds = 0.01
        return wait(event, seconds)

    monkeypatch.setattr(threading.Event, "wait", hurried)
    with reading(tmp_path / "port") as (reader, got):
        wait_for(lambda: len(waits) > 6)
        [line] = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
        with Pty(tmp_path / "port") as pty:
            pty.write(text(CSV, ROWS).encode())
            wait_for(lambda: got.count == 200)
            assert (got.events, reader.reconnects) == ([], 0)
    assert "Waiting for the sensor" in line and "no such port" in line
    assert waits[:6] == [0.2, 0.4, 0.8, 1.6, 2.0, 2.0]
    assert_array_equal(got.samples, ROWS)


def test_an_unplug_is_a_counted_gap(tmp_path):
    sent = lines("{i}," + CSV, ROWS)
    with Pty(tmp_path / "port") as pty, reading(pty.path) as (reader, got):
        pty.write(("n,temp,rh,p\n" + "".join(sent[:100]) + sent[100][:-2]).encode())
        pty.drain()
        pty.unplug()
        wait_for(lambda: got.events)
        pty.plug()
        pty.write("".join(sent[130:]).encode())
        wait_for(lambda: got.count == 170)
        assert (got.events, got.gaps, reader.reconnects) == (["sensor_lost", "sensor_back"], {100: 30}, 1)
    assert_array_equal(got.samples, np.vstack([ROWS[:100], ROWS[130:]]))


def test_a_silent_port_is_reopened(tmp_path):
    with Pty(tmp_path / "port") as pty:
        pty.write(text(CSV, ROWS[:100]).encode())
        with reading(pty.path, silence=0.3) as (reader, got):
            wait_for(lambda: reader.reconnects >= 2)
            assert got.events == ["sensor_lost"]
            pty.write(text(CSV, ROWS[100:]).encode())
            wait_for(lambda: got.count == 200)
    assert (got.events[:2], got.gaps) == (["sensor_lost", "sensor_back"], {100: 0})
    assert_array_equal(got.samples, ROWS)


def test_a_short_stream_is_delivered_at_a_pause(tmp_path):
    with Pty(tmp_path / "port") as pty, reading(pty.path) as (_, got):
        pty.write(("temp,rh,p\n" + text(CSV, ROWS[:10])).encode())
        wait_for(lambda: got.count == 10)


def test_a_port_found_by_a_pattern_is_waited_for_and_survives_an_unplug(tmp_path, monkeypatch):
    path = tmp_path / "board"
    monkeypatch.setattr(list_ports, "comports", lambda *_: [ListPortInfo(str(path), True)] * path.exists())
    with reading("hwgrep://board$") as (reader, got):
        for sent in (200, 400):
            wait_for(lambda: "no such port" in (reader.absence or ""))
            with Pty(path) as pty:
                wait_for(lambda: reader._device)
                pty.write(text(CSV, ROWS).encode())
                wait_for(lambda: got.count == sent)  # noqa: B023
    assert got.events[:2] == ["sensor_lost", "sensor_back"]


def test_hardware_is_closed_to_other_programs_while_it_is_open(tmp_path, monkeypatch):
    def exclusive():
        return any(fcntl.ioctl(pty._port, TIOCGEXCL, bytes(4)))

    monkeypatch.setattr(Port, "is_wire", True)
    with Pty(tmp_path / "port") as pty:
        with Port(str(pty.path)):
            assert exclusive()
        assert not exclusive()


def test_noise_is_reported(tmp_path):
    with Pty(tmp_path / "port") as pty, reading(pty.path) as (reader, got):
        pty.write(np.random.default_rng(0).bytes(30_000))
        assert "edgewise-device probe" in wait_for(lambda: reader.problem)
    assert got.count == 0


def test_on_hardware_a_line_already_under_way_is_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(Port, "is_wire", True)
    with Pty(tmp_path / "port") as pty:
        pty.write(text(CSV, ROWS).encode())
        with reading(pty.path) as (_, got):
            pty.drain()
    assert_array_equal(got.samples, ROWS[1:])


def test_a_socket_is_read_from_its_first_byte():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with reading(f"socket://127.0.0.1:{server.getsockname()[1]}") as (_, got), server.accept()[0] as sensor:
            sensor.sendall(text(CSV, ROWS).encode())
            wait_for(lambda: got.count == 200)
        assert_array_equal(got.samples, ROWS)


@pytest.mark.parametrize("name", ["nonsense://x", "hwgrep://(", __file__])
def test_what_can_never_be_a_port_is_refused_at_once(name):
    with pytest.raises(SettingError), reading(name):
        pass


def test_a_port_is_locked_and_a_write_cannot_hang(tmp_path):
    with Pty(tmp_path / "port") as pty, Port(str(pty.path), write_seconds=0.1) as port:
        with pytest.raises(PortError, match="another program"):
            Port(str(pty.path))
        with pytest.raises(PortError, match="Nothing is reading"):
            port.write(bytes(1 << 20))


def test_a_url_without_a_file_descriptor():
    with Port("loop://") as port:
        assert port.read(0.01) == b""
        port.write(b"abc")
        assert port.read(1) == b"abc"
