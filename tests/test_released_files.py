"""All that a user of version 0.1.0 may hold still opens whole. See tools/write_release_fixtures.py."""

import io
import json
import lzma
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from edgewise_device.service.settings_file import load_settings
from edgewise_host.link.client import connect
from edgewise_host.link.pull import pull
from edgewise_shared.store import folder as state_folder
from support.first_device import first_device
from support.release_rig import CHANNELS, rig
from support.services import service  # noqa: F401
from support.stores import assert_holds, decoded
from support.streams import decode

RELEASE = Path(__file__).parent / "fixtures/release-0.1.0"
ESTIMATORS = json.loads((RELEASE / "estimators.json").read_bytes())
FURTHER_SAMPLES = {"average-4": {"slowed": 4}, "subgradient": {"heat_lag": 0}}


def unpacked(name):
    return lzma.decompress((RELEASE / f"{name}.xz").read_bytes())


def links(graph):
    return sorted((link["source"], link["target"], link["kind"], link["lag"]) for link in graph["links"])


def strengths(graph):
    return {(link["source"], link["target"]): link["strength"] for link in graph["links"]}


def old_estimator(name):
    return OnlineEstimator.load(io.BytesIO(unpacked(f"estimators/{name}")))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_saved_estimator_opens_whole(name):
    saved, estimator = ESTIMATORS[name], old_estimator(name)
    graph = estimator.graph().as_dict()
    assert (estimator.channels, estimator.samples, graph["ready"]) == (CHANNELS, saved["graph"]["samples"], True)
    assert links(graph) == links(saved["graph"]) != []
    assert strengths(graph) == pytest.approx(strengths(saved["graph"]), rel=0.25)
    assert_holds(json.loads(msgspec.json.encode(estimator.settings)), saved["settings"])
    assert_holds(msgspec.to_builtins(estimator.take_events()), saved["events"])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_it_goes_on_with_its_links_and_is_saved_again(name):
    before, estimator = ESTIMATORS[name]["graph"], old_estimator(name)
    estimator.update(rig(400, seed=7, **FURTHER_SAMPLES.get(name, {})))
    estimator.save(file := io.BytesIO())
    graph = OnlineEstimator.load(io.BytesIO(file.getvalue())).graph().as_dict()
    assert (graph["samples"], links(graph)) == (before["samples"] + 400, links(before))


@pytest.mark.parametrize("name", ["default", "memory-0", "chosen"])
def test_it_learns_a_new_link(name):
    estimator = old_estimator(name)
    estimator.update(rig(4000, seed=7, heat_lag=3))
    assert sorted(strengths(estimator.graph().as_dict())) == [("pump", "flow"), ("pump", "température")]


def test_the_settings_file_means_the_same():
    settings = json.loads(msgspec.json.encode(load_settings(RELEASE / "edgewise.toml"), enc_hook=str))
    meant = msgspec.toml.decode((RELEASE / "edgewise.toml").read_bytes())
    for key in ("state", "prometheus"):
        meant["service"][key] = str(RELEASE / meant["service"][key])
    assert "/dev/ttyACM0" in str(settings["service"]["sensor"])
    del meant["service"]["sensor"]
    assert_holds(settings, meant)


def test_the_sensor_frames_decode():
    heard, text = decode((RELEASE / "frames.bin").read_bytes()), (RELEASE / "frames.csv").read_text().splitlines()
    assert heard.decoder.channels == tuple(text[0].split(","))
    np.testing.assert_allclose(heard.samples, np.loadtxt(text[1:], delimiter=","), rtol=1e-6)


@pytest.fixture
def held(tmp_path, monkeypatch):
    """A user's state folder and archive, in `tmp_path`, and what the release read from them."""
    monkeypatch.setattr(state_folder, "_BOARD_SERIAL", tmp_path / "none")
    unpack_state(tmp_path / "state")
    (tmp_path / "archive.db").write_bytes(unpacked("archive.db"))
    return json.loads(unpacked("contents.json"))


def unpack_state(state):
    shutil.copytree(RELEASE / "state", state)
    for file in state.glob("*.xz"):
        file.with_suffix("").write_bytes(lzma.decompress(file.read_bytes()))
        file.unlink()


def test_the_store_and_the_archive_open_whole(held, tmp_path):
    assert_holds(decoded(tmp_path / "state"), held)
    assert_holds(decoded(tmp_path / "archive.db"), held)


def test_the_service_and_the_pulls_go_on(held, service):  # noqa: F811
    (before,) = held.values()
    service.start(config=(RELEASE / "edgewise.toml").read_text().partition("[mqtt]")[0])
    assert [link.label for link in service.until(lambda: service.latest().graph).links] == ["pump -> flow"]
    service.send(np.column_stack([rig(500, seed=7), np.full(500, 3.3)]))  # No header: sensor.json has the names.
    service.reaches(2500)
    service.stop()
    status, graph = service.status(), service.latest().graph
    assert (status.device, status.channels, status.rejected_lines) == (before["status"]["device"], CHANNELS, 1)
    assert (graph.samples, [link.label for link in graph.links]) == (2500, ["pump -> flow"])
    assert not service.events("model_restarted", "channels_changed")
    pull(str(service.state), service.folder / "archive.db", raw=True)
    (after,) = decoded(service.folder / "archive.db").values()
    for stream in ("windows", "graphs", "events", "raw"):
        assert_holds(after[stream][: len(before[stream])], before[stream])
    assert after["graphs"][-1]["samples"] == 2500


def test_the_totals_outlive_the_store(held, service):  # noqa: F811
    (service.state / "store.db").unlink()
    service.start()
    assert service.reaches(2000).rejected_lines == 1


def test_the_old_device_answers_this_host(held, tmp_path):
    (before,) = held.values()
    with first_device(tmp_path / "port", unpacked("replies.msgpack")) as port:
        with connect(port) as client:
            status, latest = client.status(), client.latest()
        pull(port, tmp_path / "new.db", raw=True)
        assert not any(pull(port, tmp_path / "archive.db", raw=True).added.values())
    assert (status.samples, [link.label for link in latest.graph.links]) == (2000, ["pump -> flow"])
    assert_holds(msgspec.to_builtins(latest.events), before["events"])
    assert_holds(decoded(tmp_path / "new.db"), held)
