"""The service on a sound sensor."""

import json
import os
import signal
import socket
import time
from pathlib import Path

import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from edgewise_shared.window_sums import WindowSums
from support.programs import edgewise
from support.ptys import cable
from support.services import lines, stream

NAMES = ("pump", "flow", "level", "valve")


def assert_same_graph(graph, expected):
    assert (graph.samples, graph.links) == (expected.samples, expected.links)
    np.testing.assert_array_equal(graph.evidence.lagged, expected.evidence.lagged)
    np.testing.assert_array_equal(graph.evidence.instant, expected.evidence.instant)


def test_a_stream_through_the_port_and_the_link_gives_the_graph_of_the_api(service, tmp_path):
    samples = stream(2345)
    expected = OnlineEstimator(NAMES, max_lag=5)
    expected.update(samples)
    with cable(tmp_path) as (device_end, host_end):
        service.start("--link", device_end, "--max-lag", 5, fresh=True)
        service.send(samples, NAMES)
        service.reaches(2345)
        shown = json.loads(edgewise("show", host_end, "--json").stdout)
    assert shown["links"]
    assert shown["links"] == json.loads(json.dumps(expected.graph().as_dict()))["links"]
    assert_same_graph(service.latest().graph, expected.graph())
    assert f"{expected.memory_bytes / 1e6:.1f} MB" in service.log
    assert [(e.type, e.sample) for e in service.latest().events] == [(e.type, e.sample) for e in expected.take_events()]
    service.stop()


def test_snapshots_cover_every_sample_and_a_pause_closes_the_short_last_window(service):
    samples = stream(1000)
    service.start("--window", 300)
    for start, end in ((0, 750), (750, 1000)):
        service.send(samples[start:end])
        service.until(lambda end=end: service.status() and sum(s.samples for s in service.spans()) == end)
    windows = service.stored("windows")
    assert {300, 600, 750, 900, 1000} <= {span.end_sample for span, _ in windows}
    for span, sums in windows:
        assert not span.gap
        np.testing.assert_allclose(sums.scatter, WindowSums.of(samples[span.first_sample : span.end_sample]).scatter)
    np.testing.assert_array_equal(np.concatenate([raw.samples for raw in service.stored("raw")]), samples)


def test_a_sensor_at_one_hertz_shows_each_sample_without_a_snapshot_for_each(service):
    samples = stream(105)
    service.start()
    service.send(samples[:100], NAMES)
    for count in range(101, 106):
        time.sleep(1)
        service.send(samples[count - 1 : count])
        service.reaches(count)
    assert service.latest().graph.samples == 105
    service.stop()
    assert service.spans()[-1].end_sample == 105


@pytest.mark.parametrize(("length", "how"), [(20, signal.SIGTERM), (5432, signal.SIGTERM), (777, signal.SIGINT)])
def test_a_signal_saves_all_that_has_arrived(service, length, how):
    service.start()
    service.send(stream(length), NAMES)
    os.kill(service.pid, how)
    service.ends()
    status = service.status()
    assert (status.samples, status.lost_samples, status.running) == (length, 0, False)
    assert service.spans()[-1].end_sample == service.latest().graph.samples == length


def test_a_restart_goes_on_exactly_where_it_stopped(service):
    samples = stream(2000)
    expected = OnlineEstimator(NAMES)
    for part, names in ((samples[:1234], NAMES), (samples[1234:], None)):
        service.start()
        service.send(part, names)
        service.stop()
        expected.update(part)
        expected.gap()
    assert "Resuming the model after 1,234 samples" in service.log
    assert_same_graph(service.latest().graph, expected.graph())
    assert [span.first_sample for span in service.spans() if span.gap] == [1234]


def test_samples_can_be_kept_off_the_disk(service):
    service.start(config="[service]\nkeep_samples = false")
    service.send(stream(300))
    service.stop()
    assert service.status().samples == 300
    assert service.stored("raw") == []


def test_the_queue_rides_out_a_stall_of_a_minute_at_76_channels(service):
    text = lines(stream(400, channels=76))
    service.start("--average", 50)
    (stall := service.folder / "stall").touch()
    for _ in range(60):
        service.sensor.write(text)
    service.sensor.drain()
    stall.unlink()
    assert service.reaches(60 * 400).lost_samples == 0


def test_systemd_hears_ready_and_the_watchdog_with_no_sensor(service, tmp_path):
    service.sensor.unplug()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0edgewise-test-{os.getpid()}")
        manager.settimeout(120)
        service.start(environment={"NOTIFY_SOCKET": f"@edgewise-test-{os.getpid()}"})
        while manager.recv(100) != b"READY=1":
            pass
        assert [manager.recv(100), manager.recv(100)] == [b"WATCHDOG=1"] * 2
        service.stop()
        while manager.recv(100) != b"STOPPING=1":
            pass


def test_it_opens_no_network_port(service):
    service.start(fresh=True)
    service.send(stream(300))
    service.reaches(300)
    opened = {os.path.realpath(descriptor) for descriptor in Path(f"/proc/{service.pid}/fd").iterdir()}
    assert str(service.sensor.path.resolve()) in opened
    assert not [name for name in opened if "socket:" in name]


def test_a_model_over_the_budget_is_refused_in_one_line(service):
    service.start("--budget-mb", 4)
    service.sensor.write(lines(stream(70, channels=40)))
    service.ends(status=2)
    assert service.log.splitlines()[-1].startswith("Error:")
