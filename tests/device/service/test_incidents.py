"""Incidents of a running service: stored, pulled, exported, and one for a fault however the service is stopped."""

import json

import pytest

from edgewise_shared.store.spool import read_pending, remove_spool
from support.programs import edgewise
from support.services import stream

START, END = 4000, 5000
NAMES = ("pump", "flow", "level", "valve")
SAMPLES = stream(6500)
SAMPLES[START:END, 1] += 20
RARE_CHECKPOINTS = "[service]\ncheckpoint_minutes = 1e6\n"


def send(service, first, end):
    service.send(SAMPLES[first:end], None if first else NAMES)
    service.reaches(end)


def kill(service):
    samples = service.status().samples
    service.until(lambda: read_pending(service.state).status.samples == samples)
    service.kill()


def cut_the_power(service):
    service.stored("raw")
    service.kill()
    remove_spool(service.state)


def test_an_incident_fails_the_check_while_open_and_reaches_an_export(service, tmp_path):
    service.start()
    send(service, 0, START + 400)
    edgewise("status", service.state, "--check")
    assert "Open incident: flow" in edgewise("status", service.state, "--incidents", status=1).stderr
    edgewise("pull", service.state, tmp_path / "archive.db")
    send(service, START + 400, len(SAMPLES))
    edgewise("status", service.state, "--incidents")
    edgewise("pull", service.state, tmp_path / "archive.db")
    edgewise("export", tmp_path / "archive.db", "--incidents", "--out", tmp_path / "incidents.json")
    (incident,) = json.loads((tmp_path / "incidents.json").read_text())
    assert (incident["cause"], incident["sample"] // 100, incident["end"] // 100) == ("flow", START // 100, END // 100)
    assert incident["time"] < incident["end_time"]


@pytest.mark.parametrize("saved_at", [START - 500, START + 200])
@pytest.mark.parametrize("stop", [lambda service: service.stop(), kill, cut_the_power])
def test_an_open_incident_outlives_a_restart_and_then_closes(service, stop, saved_at):
    service.start()
    send(service, 0, saved_at)
    service.stop()
    service.start(config=RARE_CHECKPOINTS)
    send(service, saved_at, START + 400)
    (before,) = service.status().open_incidents
    stop(service)
    assert [each.sample for each in service.start().status().open_incidents] == [before.sample]
    send(service, START + 400, len(SAMPLES))
    (after,) = service.stored("incidents")
    assert (after.sample, after.time, after.cause) == (before.sample, before.time, "flow")
    assert END <= after.end < END + 100


@pytest.mark.parametrize("keep", ["true", "false"])
def test_a_closed_incident_does_not_come_again_after_a_crash(service, keep):
    config = f"{RARE_CHECKPOINTS}keep_samples = {keep}"
    service.start(config=config)
    send(service, 0, START + 200)
    service.stop()
    service.start(config=config)
    send(service, START + 200, END + 700)
    (before,) = service.stored("incidents")
    kill(service)
    service.start(config=config)
    send(service, END + 700, len(SAMPLES))
    assert service.stored("incidents") == [before]


def test_a_new_model_closes_what_the_old_one_left_open(service):
    service.start()
    send(service, 0, START + 400)
    service.stop()
    assert not service.start("--max-lag", 5).status().open_incidents
    (incident,) = service.stored("incidents")
    assert incident.end == START + 400 and "its end was not seen" in incident.detail
