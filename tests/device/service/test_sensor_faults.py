"""The service on a sensor that comes, goes, changes and floods."""

import time
from pathlib import Path

import numpy as np

from support.services import stream

NAMES = ("pump", "flow", "level", "valve")


def wake_ups(pid):
    """How often the process's threads have left a core, and the clock ticks that they have spent on one."""
    switches = sum(
        int(line.split()[1])
        for thread in Path(f"/proc/{pid}/task").iterdir()
        for line in (thread / "status").read_text().splitlines()
        if "ctxt_switches" in line
    )
    return np.array([switches, sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15]))])


def gaps(service):
    return [span.first_sample for span in service.spans() if span.gap]


def test_a_port_that_is_absent_at_the_start_is_waited_for_quietly(service):
    service.sensor.unplug()
    service.start()
    service.says("Waiting for the sensor")
    before, started = wake_ups(service.pid), time.monotonic()
    time.sleep(2)
    switches, ticks = (wake_ups(service.pid) - before) / (time.monotonic() - started)
    assert switches < 200 and ticks < 20, "it spins"
    assert not service.status().sensor_connected
    assert service.log.count(str(service.sensor.path)) == 1
    service.sensor.plug()
    service.send(stream(300))
    assert service.reaches(300).reconnects == 0


def test_an_unplugged_sensor_is_opened_again_and_leaves_a_gap(service):
    samples = stream(700)
    service.start()
    service.send(samples[:330], NAMES)
    service.reaches(330)
    service.sensor.unplug()
    service.until(lambda: service.events("sensor_lost"))
    service.sensor.plug()
    service.send(samples[330:])
    status = service.reaches(700)
    service.stop()
    assert (status.reconnects, status.channels) == (1, NAMES)
    assert [(e.type, e.sample) for e in service.events("sensor_lost", "sensor_back")] == [
        ("sensor_lost", 330),
        ("sensor_back", 330),
    ]
    assert gaps(service) == [330]


def test_a_silent_port_is_opened_again(service):
    samples = stream(600)
    service.start("--silence", 2)
    service.send(samples[:330], NAMES)
    service.until(lambda: service.events("sensor_lost") and service.status().reconnects)
    service.send(samples[330:])
    service.stop()
    assert service.status().samples == 600
    assert "silent" in service.events("sensor_lost")[-1].detail
    assert 330 in gaps(service)


def test_a_reboot_keeps_the_model_and_leaves_a_gap(service):
    service.start()
    for seed in (0, 1):
        service.send(np.column_stack([np.arange(330), stream(330, seed=seed)]), ("count", *NAMES))
    service.stop()
    assert [event.sample for event in service.events("sensor_rebooted")] == [330]
    assert service.latest().graph.samples == 660
    assert gaps(service) == [330]


def test_samples_that_a_counter_shows_missing_are_counted_over_restarts(service):
    counted = np.column_stack([np.arange(500), stream(500)])
    for _ in range(2):
        service.start()
        service.send(np.delete(counted, range(250, 257), axis=0), ("count", *NAMES))
        service.stop()
    assert (service.status().samples, service.status().lost_samples) == (2 * 493, 2 * 7)


def test_a_noisy_line_does_not_make_a_snapshot_of_every_few_samples(service):
    counted = np.column_stack([np.arange(2200), stream(2200)])
    service.start()
    service.send(np.delete(counted, range(200, 2200, 10), axis=0), ("count", *NAMES))
    service.stop()
    assert service.status().lost_samples == 200
    assert len(service.spans()) < 50


def test_other_channels_start_a_new_model_and_keep_the_history(service):
    service.start()
    service.send(stream(500), NAMES)
    service.send(stream(400, channels=5), (*NAMES, "heat"))
    service.stop()
    (event,) = service.events("channels_changed")
    assert (event.sample, event.detail) == (500, "from 4 to 5 (new: heat)")
    assert service.latest().graph.samples == 900
    assert {(len(span.channels), span.end_sample <= 500) for span in service.spans()} == {(4, True), (5, False)}
    service.start()
    service.send(stream(300), NAMES)
    service.stop()
    assert [event.sample for event in service.events("channels_changed")] == [500, 900]
    assert (service.latest().graph.samples, service.status().samples) == (1200, 1200)


def test_channels_that_the_estimator_refuses_do_not_end_a_running_service(service):
    service.start("--budget-mb", 16)
    service.send(stream(300), NAMES)
    service.send(stream(100, channels=500), [f"c{n}" for n in range(500)])
    assert service.until(lambda: (status := service.status()).lost_samples == 100 and status).problems
    service.send(stream(300), NAMES)
    assert not service.reaches(600).problems
    assert service.latest().graph.samples == 600


def test_under_overload_every_sample_is_processed_or_counted_as_lost(service):
    samples = stream(100_500).round(5)
    service.start(config="[service]\nqueue_mb = 1")
    (stall := service.folder / "stall").touch()
    service.send(samples[:100_000])
    stall.unlink()
    service.until(lambda: (status := service.status()).samples + status.lost_samples == 100_000)
    kept = service.status().samples
    assert kept * 4 * 8 < 2.4e6, "more than the queue, a batch and the piece being read were held"
    assert service.latest().graph.samples == kept
    service.send(samples[100_000:])
    assert "faster than the estimator" in service.reaches(kept + 500).problems[0]
    service.stop()
    place = {tuple(row): index for index, row in enumerate(samples.tolist())}
    places = [place[tuple(row)] for raw in service.stored("raw") for row in raw.samples.tolist()]
    assert gaps(service) == (np.flatnonzero(np.diff(places) != 1) + 1).tolist() != []
    assert service.status().lost_samples == 100_000 - kept
