"""What real boards and neighbours do to a port, as `status` shows it."""

import subprocess
import sys
import time

import numpy as np
import pytest

from support.services import stream

NAMES = ("pump", "flow", "ambient")
THIEF = "import serial, sys\nwhile True:\n try: serial.Serial(sys.argv[1]).read(1000)\n except OSError: pass"


def send(service, lines):
    service.sensor.write("".join(line + "\r\n" for line in lines).encode())
    service.sensor.drain()


def columns(rows, between=","):
    return [between.join(f"{value:.2f}" for value in row) for row in rows]


def labelled(rows, names=NAMES):
    return [" ".join(f"{name}:{value:.2f}" for name, value in zip(names, row, strict=False)) for row in rows]


def test_a_label_on_a_line_of_its_own_now_and_then_is_a_channel(service):
    rows = stream(2000, 3)
    lines = labelled(rows[:, :2])
    for at in range(19, 2000, 20):
        lines[at] += f"\r\nambient:{rows[at, 2]:.2f}"
    service.start()
    send(service, lines)
    status = service.reaches(2000)
    assert (status.channels, status.rejected_lines, status.problems) == (NAMES, 0, ())


def test_an_absent_label_gives_missing_values_and_keeps_the_model(service):
    rows = stream(3000, 3)
    service.start()
    send(service, labelled(rows[:2000]) + labelled(rows[2000:2300, :2]) + labelled(rows[2300:]))
    service.reaches(3000)
    service.stop()
    assert (service.latest().graph.samples, service.events("channels_changed")) == (3000, [])
    stored = np.concatenate([raw.samples for raw in service.stored("raw")])
    assert np.flatnonzero(np.isnan(stored[:, 2])).tolist() == list(range(2000, 2300))


def driven(length):
    rows = np.random.default_rng(0).normal(size=(length, 4))
    rows[2:, 1] += rows[:-2, 0]
    return rows


def links(service):
    return [(link.label, link.lag) for link in service.latest().graph.links]


def test_a_late_header_names_the_columns_and_keeps_the_model(service):
    rows = driven(680)[:, :3]
    service.start()
    send(service, [*columns(rows[:600]), ",".join(NAMES), *columns(rows[600:])])
    assert service.reaches(680).channels == NAMES
    assert (service.latest().graph.samples, links(service)) == (680, [("pump -> flow", 2)])
    [event] = service.events("channels_changed")
    assert event.detail == "from 3 to 3 (renamed: ch1 to pump, ch2 to flow, ch3 to ambient)"


def test_new_names_in_the_settings_keep_the_model(service):
    rows = driven(680)[:, :3]
    for names, part in ("a,b,c", rows[:600]), (",".join(NAMES), rows[600:]):
        service.start("--names", names)
        send(service, columns(part))
        service.stop()
    assert (service.latest().graph.samples, links(service)) == (680, [("pump -> flow", 2)])


def test_channels_that_are_all_new_get_a_new_model(service):
    service.start()
    service.send(driven(600)[:, :3], NAMES)
    service.send(driven(100)[:, 1:], ("x", "y", "z"))
    service.reaches(700)
    assert (service.latest().graph.samples, links(service)) == (100, [])


def test_a_channel_that_goes_and_returns_costs_no_other_link_and_stays_forbidden(service):
    rows, config = driven(2400), '[estimator]\nforbid = [["heat", "ambient"]]'
    rows[1:, 2] += rows[:-1, 3]
    service.start(config=config)
    service.send(rows[:600], (*NAMES, "heat"))
    service.send(rows[600:680, :3], NAMES)
    [problem] = service.reaches(680).problems
    assert "'heat'" in problem and links(service) == [("pump -> flow", 2)]
    service.stop()
    service.start(config=config)
    service.send(rows[680:], (*NAMES, "heat"))
    assert service.reaches(2400).problems == ()
    assert (service.latest().graph.samples, links(service)) == (2400, [("pump -> flow", 2)])


def test_bursts_that_are_stamped_on_arrival_lose_nothing(service):
    stamps = [f"2026-05-04 10:00:{0.48 * (n // 120) + 2e-6 * (n % 120):09.6f}," for n in range(1200)]
    service.start()
    send(service, map(str.__add__, stamps, columns(stream(1200, 3)), strict=True))
    assert service.reaches(1200).lost_samples == 0


def test_a_date_joined_to_its_time_by_a_dash(service):
    stamps = [f"2026-05-04-10:{n // 60:02}:{n % 60:02};" for n in range(600)]
    service.start()
    send(service, map(str.__add__, stamps, columns(stream(600, 3), ";"), strict=True))
    status = service.until(lambda: (status := service.status()).samples + status.rejected_lines > 500 and status)
    assert (len(status.channels), status.rejected_lines) == (3, 0)


@pytest.mark.parametrize("first", [True, False])
def test_another_program_that_reads_the_port_is_named(service, first):
    if not first:
        service.start()
    with subprocess.Popen([sys.executable, "-c", THIEF, service.sensor.path]) as other:
        try:
            if first:
                service.start()
            [problem] = keep_sending(service, b"50.10,20.30,99.80\r\n")
        finally:
            other.terminate()
    assert f"(process {other.pid})" in problem and "cable" not in service.log
    keep_sending(service, b"50.10,20.30,99.80\r\n", until_healthy=True)


def test_bytes_without_line_ends_are_a_problem(service):
    service.start()
    send(service, columns(stream(300, 3)))
    service.reaches(300)
    [problem] = keep_sending(service, b"50.10,20.30,99.80 ")
    assert "no line end" in problem
    keep_sending(service, b"50.10,20.30,99.80\r\n", until_healthy=True)


def keep_sending(service, data, until_healthy=False):
    deadline = time.monotonic() + 40
    while bool(problems := service.status().problems) == until_healthy:
        assert time.monotonic() < deadline, problems
        for _ in range(10):
            service.sensor.write(data)
            time.sleep(0.02)
    return problems
