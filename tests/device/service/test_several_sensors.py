"""The service on several ptys that send in real time, at different rates."""

import contextlib
import json
import select
import subprocess
import threading
import time

import numpy as np
import pytest

from edgewise_host.emulator.scenarios import scenario
from edgewise_shared.store.reader import open_store
from support.programs import EDGEWISE, EDGEWISE_DEVICE, edgewise
from support.ptys import Pty

FINE = 1000
RNG = np.random.default_rng(0)
PUMP, OTHER, NOISE = (np.convolve(RNG.normal(size=600 * FINE), np.exp(-np.arange(60) / 15), "same") for _ in range(3))


class Board:
    """Prints `line(index into the signals)` at `rate` while it is plugged in."""

    def __init__(self, pty, rate, line, start):
        self.pty, self._rate, self._line, self._start = pty, rate, line, start
        self._stopping, self.lock = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def _run(self):
        sample = int((time.monotonic() - self._start) * self._rate)
        while not self._stopping.wait(max(0, self._start + sample / self._rate - time.monotonic())):
            with self.lock:
                if self.pty.fd is not None and select.select([], [self.pty.fd], [], 0)[1]:
                    self.pty.write(self._line(round(sample / self._rate * FINE) % len(PUMP)).encode())
            sample += 1

    def close(self):
        self._stopping.set()
        self._thread.join()


def boiler_line(at):
    return f"pump:{PUMP[at]:.3f} temp:{OTHER[at]:.3f}\r\n"


def room_line(at):
    return f"flow:{PUMP[at - 40] + 0.3 * NOISE[at]:.3f} temp:{OTHER[at - 100_000]:.3f}\r\n"


@pytest.fixture
def room(tmp_path):
    with Pty(tmp_path / "room") as pty:
        yield pty


@contextlib.contextmanager
def sending(*boards):
    start = time.monotonic()
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(Board(*board, start))) for board in boards]


def test_two_boards_give_one_graph_and_one_may_be_unplugged(service, room):
    channels = ("pump", "sensor.temp", "flow", "room.temp")
    service.start("--sensor", room.path)
    with sending((service.sensor, 100, boiler_line), (room, 70, room_line)) as (_, second):
        service.until(lambda: service.status().samples > 1500)
        status, graph = service.status(), service.latest().graph
        assert (status.channels, status.problems, status.lost_samples) == (channels, (), 0)
        assert [one.rate for one in status.sensors] == pytest.approx([100, 70], rel=0.03)
        assert graph.period_s == pytest.approx(0.01, rel=0.03)
        assert [link.lag for link in graph.links if link.label == "pump -> flow"] in ([4], [5])

        with second.lock:
            room.unplug()
        [event] = service.until(lambda: service.events("sensor_lost"))
        before = service.status().samples
        status = service.until(lambda: (status := service.status()).samples > before + 500 and status)
        assert event.detail.startswith("room: ") and str(room.path) in status.problems[0]
        assert [one.connected for one in status.sensors] == [True, False]
        assert "not sending" in edgewise("status", service.state).stdout

        with second.lock:
            room.plug()
        status = service.until(lambda: (status := service.status()).sensor_connected and status)
        assert ([one.reconnects for one in status.sensors], status.problems) == ([0, 1], ())
    service.stop()
    assert service.latest().graph.samples == service.status().samples
    assert not service.events("channels_changed", "model_restarted")

    room.unplug()
    before = service.status().samples
    service.start("--sensor", room.path)
    with sending((service.sensor, 100, boiler_line)):
        service.until(lambda: service.status().samples > before)
    service.stop()
    assert (service.status().channels, service.latest().graph.samples) == (channels, service.status().samples)


def test_the_emulators_boards_keep_time_through_an_unplug(service, tmp_path):
    service.sensor.unplug()
    second, system = tmp_path / "second", scenario("linear", 4)
    service.start("--sensor", second)
    options = ["--port", service.sensor.path, "--port", second, "--rate", "100", "--rate", "50", "--fault=unplug:450"]
    subprocess.run(
        [*EDGEWISE, "emulate", "linear", "--channels=4", "--samples=1700", *options], check=True, timeout=400
    )
    service.stop()
    assert service.status().channels == system.channels
    assert [one.reconnects for one in service.status().sensors] == [0, 1]
    sent, got = system.samples(1700), np.concatenate([raw.samples for raw in service.stored("raw")])
    first, last = (np.abs(got[:, None, part] - sent[:, part]).sum(axis=2) for part in (slice(2), slice(2, 4)))
    both = (first.min(axis=1) < 1e-6) & (last.min(axis=1) < 1e-6)
    age = (first.argmin(axis=1) - last.argmin(axis=1))[both]
    assert len(age) > 900 and np.isnan(got[:, 2]).sum() > 150
    assert 0 <= np.median(age[:200]) <= 2 and 0 <= np.median(age[-200:]) <= 2


def test_each_board_has_its_own_settings_and_the_period_can_be_set(service, room):
    columns = [(service.sensor, 100, lambda at: f"{PUMP[at]:.3f},{OTHER[at]:.3f}\n"), (room, 40, room_line)]
    options = ("--sensor", f"hall={room.path}", "--period", 0.05, "--drop", "b")
    service.start(*options, config='[sensor]\nnames = ["a", "b"]\n[sensors.hall]\nport = "x"\nnames = ["c", "d"]')
    with sending(*columns):
        service.until(lambda: service.status().samples > 60)
        assert service.status().channels == ("a", "c", "d")
        assert service.latest().graph.period_s == pytest.approx(0.05, rel=0.02)


def test_one_sensors_period_is_measured_and_outlasts_a_restart(service):
    service.start()
    with sending((service.sensor, 50, boiler_line)):
        service.until(lambda: service.status().samples > 250)
    service.stop()
    with open_store(service.state) as store:
        history = store.history()
        assert history.graph(history.newest("snapshots")).period_s == pytest.approx(0.02, rel=0.03)
    service.start()
    service.stop()
    assert json.loads(edgewise("show", service.state, "--json").stdout)["period_s"] == pytest.approx(0.02, rel=0.06)


@pytest.mark.parametrize("damage", [None, "older format", "zeroed"])
def test_a_header_outlasts_a_restart(service, damage):
    rows = RNG.normal(size=(100, 2))
    service.start()
    service.send(rows, ("pump", "flow"))
    service.stop()
    if damage:
        older = b'{"version":1,"known":["pump","flow"]}'
        (service.state / "sensor.json").write_bytes(bytes(40) if damage == "zeroed" else older)
    service.start()
    service.send(rows)
    assert service.reaches(200).channels == ("pump", "flow")


def test_probe_shows_each_port_and_the_joined_names(tmp_path, room):
    with Pty(tmp_path / "boiler") as boiler, sending((boiler, 100, boiler_line), (room, 70, room_line)):
        done = edgewise("probe", boiler.path, room.path, tmp_path / "absent", program=EDGEWISE_DEVICE, status=1)
    assert "Channels together: pump, boiler.temp, flow, room.temp" in done.stdout
    assert "no such port" in done.stderr
