"""`edgewise infer`, and the function behind it."""

import json
import os
import select
import subprocess

import msgspec
import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from edgewise_host.emulator.scenarios import scenario
from edgewise_host.inference import infer
from edgewise_host.recordings import open_recording
from edgewise_shared.errors import EdgewiseError
from support.programs import EDGEWISE, edgewise
from support.ptys import Pty


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    path = tmp_path_factory.mktemp("infer") / "plant.csv"
    edgewise("emulate", "--out", path, "--clock", "date", "--fault", "drop:2000")
    return path


def test_the_plants_links_and_lags_are_found_from_standard_input(plant):
    result = json.loads(edgewise("infer", "-", "--json", input=plant.read_text()).stdout)
    system = scenario("plant")
    found = {(link["source"], link["target"], link["lag"]) for link in result["links"]}
    assert found >= {(link.source, link.target, link.lag) for link in system.links}
    assert (result["channels"], result["samples"]) == (list(system.channels), 2995)
    assert np.shape(result["evidence"]["lagged"]) == np.shape(result["evidence"]["instant"]) == (8, 8)
    assert ("link_appeared", "pump") in {(event["type"], event.get("source")) for event in result["events"]}
    assert (result["columns"]["set_aside"], result["columns"]["lost_samples"]) == ({"time": "a clock"}, 5)


def test_it_is_the_estimator_without_forgetting_and_with_the_gaps(plant):
    system = scenario("plant")
    samples, estimator = system.samples(3000), OnlineEstimator(system.channels, memory=0)
    estimator.update(samples[:2000])
    estimator.gap(5)
    estimator.update(samples[2005:])
    estimator.conclude()
    seen = []
    watched = infer(open_recording(plant), observe=lambda block, running: seen.append(running.samples))
    direct = msgspec.structs.replace(estimator.graph(), period_s=0.01)
    assert watched.graph.as_dict() == infer(open_recording(plant)).graph.as_dict() == direct.as_dict()
    assert (seen[-1], np.diff(seen).max()) == (2995, 50)
    assert infer(open_recording(plant), memory=300).graph.as_dict() != watched.graph.as_dict()


def test_text_goes_to_standard_output_and_progress_to_a_terminal(plant, tmp_path):
    with Pty(tmp_path / "terminal") as terminal, terminal.path.open("wb") as screen:
        command = [*EDGEWISE, "infer", plant, "--drop", "ambient"]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=screen, env=os.environ | {"TERM": "xterm"}
        ) as run:
            shown = b""
            while not select.select([run.stdout], [], [], 0)[0]:
                shown += terminal.read()
            text = run.stdout.read().decode()
    assert b"Loading the estimator" in shown
    for expected in ("pump -> flow", "time (a clock)", "ambient (dropped)", "link appeared", "different question"):
        assert expected in text


def test_too_few_samples_are_no_finding_and_names_stay_text(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\x1b[2J\n1.5,2\n3.5,1\n0.5,7\n")
    text = str(infer(open_recording(tmp_path / "a.csv")))
    assert "Not enough data" in text
    assert "\x1b" not in text


def test_too_many_channels(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).normal(size=(600, 513)))
    with pytest.raises(EdgewiseError, match="--pick"), open_recording(tmp_path / "a.npy") as recording:
        infer(recording)


@pytest.mark.parametrize(("arguments", "status"), [(["absent.csv"], 1), (["."], 1), (["a.csv", "--max-lag", 0], 2)])
def test_mistakes_get_one_line(tmp_path, arguments, status):
    (tmp_path / "a.csv").write_text("a,b\n1.5,2\n3.5,1\n")
    done = edgewise("infer", *arguments, "--json", status=status, cwd=tmp_path)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
