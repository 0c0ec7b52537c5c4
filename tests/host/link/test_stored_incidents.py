"""Incidents, from the device's writer to an archive."""

import json

import msgspec
import pytest

from edgewise_host.link.client import connect
from edgewise_host.link.latest import read_latest
from edgewise_host.link.pull import pull
from edgewise_shared.incidents import Incident, Trace
from edgewise_shared.snapshot import Status
from edgewise_shared.store.folder import hold_folder
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.writer import StoreWriter
from support.programs import edgewise


def incident(sample, end=None):
    traces = (Trace("flow", sample - 2, 1, (32.0, None, 29.0)),)
    return Incident(sample, "flow", ("flow", "pump"), ("flow",), "flow fell from 32 to 29", end, traces=traces)


def run(state, *incidents):
    state.mkdir(exist_ok=True)
    with StoreWriter(state) as writer:
        writer.add_incidents(incidents)
        writer.commit(Status())


def stored(path):
    with open_store(path) as store:
        return list(store.history().incidents())


def test_a_later_copy_replaces_the_earlier_over_restarts_and_pulls(tmp_path):
    state, archive = tmp_path / "state", tmp_path / "archive.db"
    run(state, incident(10), incident(20), incident(20, end=25))
    assert "pulled 2 incidents." in (said := str(pull(str(state), archive)))
    assert "expired" not in said
    assert stored(archive) == stored(state) == [incident(10), incident(20, end=25)]
    run(state, incident(10, end=40))
    assert pull(str(state), archive).added["incidents"] == 1
    assert stored(archive) == stored(state) == [incident(10, end=40), incident(20, end=25)]
    assert not pull(str(state), archive)


@pytest.mark.parametrize("source", ["state", "archive.db"])
def test_the_latest_has_the_last_ones_and_every_open_one(tmp_path, source):
    run(tmp_path / "state", incident(5), *(incident(n, end=n + 1) for n in (10, 20, 30)))
    pull(str(tmp_path / "state"), tmp_path / "archive.db")
    (latest,) = read_latest(str(tmp_path / source), events=0, incidents=1)
    assert latest.incidents == (incident(5), incident(30, end=31))


def test_a_glance_leaves_out_the_traces(tmp_path):
    run(tmp_path, incident(5))
    with connect(str(tmp_path)) as client:
        assert client.latest(whole=False).incidents == (msgspec.structs.replace(incident(5), traces=()),)


def test_a_check_fails_on_an_open_incident_when_asked_to(tmp_path):
    run(tmp_path, incident(5))
    with hold_folder(tmp_path), StoreWriter(tmp_path) as writer:
        writer.commit(Status(sensor_connected=True))
        assert "flow fell" in edgewise("status", tmp_path, "--check").stdout
        failed = edgewise("status", tmp_path, "--check", "--incidents", "--json", status=1)
        assert "flow fell" in failed.stderr
        assert [each["sample"] for each in json.loads(failed.stdout)["open_incidents"]] == [5]
        writer.add_incidents([incident(5, end=9)])
        writer.commit(Status(sensor_connected=True))
        edgewise("status", tmp_path, "--check", "--incidents")
