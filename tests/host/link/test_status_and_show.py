import json
import os

import pytest

from edgewise_device.link import answers
from edgewise_host.link.client import connect
from edgewise_host.link.health import failures
from edgewise_shared.snapshot import Status
from edgewise_shared.store.folder import hold_folder
from edgewise_shared.store.writer import StoreWriter
from support.links import serving
from support.programs import edgewise
from support.ptys import cable
from support.stores import record, write_store


def test_status_works_while_the_service_is_down_and_only_check_fails(tmp_path):
    write_store(tmp_path, 4, lost_samples=2, rejected_lines=3, reconnects=1, sensor_connected=True, rate=5.0)
    status = json.loads(edgewise("status", tmp_path, "--json").stdout)
    expected = {"channels": ["ch0", "ch1", "ch2"], "samples": 200, "lost_samples": 2, "rejected_lines": 3}
    expected |= {"reconnects": 1, "snapshots": 4, "running": False, "healthy": False, "rate": 0}
    assert {key: status[key] for key in expected} == expected
    checked = edgewise("status", tmp_path, "--json", "--check", status=1)
    assert json.loads(checked.stdout) == status
    assert "not running" in checked.stderr


@pytest.mark.parametrize(
    ("state", "exit_status", "word"),
    [
        ({"sensor_connected": True, "lost_samples": 9}, 0, "good"),
        ({}, 1, "sensor is not sending"),
        ({"sensor_connected": True, "problems": ("Too slow.",)}, 1, "Too slow."),
    ],
)
def test_check_on_a_running_service(tmp_path, state, exit_status, word):
    with hold_folder(tmp_path), StoreWriter(tmp_path) as writer:
        record(writer, 1, **state)
        assert word in edgewise("status", tmp_path, "--check", status=exit_status).stdout


def test_a_service_that_has_stopped_storing_is_unhealthy(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "ANSWER_SECONDS", 0)
    monkeypatch.setattr(answers, "STALE_SECONDS", -1e6)
    with hold_folder(tmp_path), StoreWriter(tmp_path) as writer, connect(str(tmp_path)) as client:
        record(writer, 1, sensor_connected=True)
        assert "stored nothing" in failures(client.status())[0]


def test_show_is_the_same_for_folder_port_and_archive(tmp_path):
    state, archive = tmp_path / "state", tmp_path / "archive.db"
    graph = write_store(state, 12)[-1].graph
    edgewise("pull", state, archive)
    with cable(tmp_path) as (device_end, port), serving(device_end, state):
        texts = {edgewise("show", source).stdout for source in (state, port, archive)}
        (shown,) = {edgewise("show", source, "--json").stdout for source in (state, port, archive)}
    assert len(texts) == 1 and str(graph) in texts.pop()
    shown = json.loads(shown)
    assert {key: shown[key] for key in graph.as_dict()} == json.loads(json.dumps(graph.as_dict()))
    assert [(event["sample"], event["type"]) for event in shown["events"]] == [
        (n, "link_appeared") for n in (50, 300, 550)
    ]


def test_show_before_any_sample_is_no_finding(tmp_path):
    write_store(tmp_path, 0)
    assert "Not enough data" in edgewise("show", tmp_path).stdout


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"sensor_connected": True, "details": {"phase": "compiling"}}, "still loading"),
        ({"problems": ("Cannot open ttyACM7.",)}, "Cannot open ttyACM7."),
    ],
)
def test_show_says_why_there_is_no_graph_yet(tmp_path, state, cause):
    with hold_folder(tmp_path), StoreWriter(tmp_path) as writer:
        writer.commit(Status(**state))
        assert cause in edgewise("show", tmp_path).stdout


def test_names_cannot_drive_the_terminal(tmp_path):
    write_store(tmp_path / "state", 1, name="a\x1b[2J", channels=("b\x07", "c\r"), details={"d\x08": "e\x07"})
    for command in (["status"], ["show"], ["pull"]):
        arguments = [tmp_path / "state", tmp_path / "a.db"][: 1 + (command == ["pull"])]
        printed = edgewise(*command, *arguments).stdout
        assert printed.replace("\n", "").isprintable() and r"a\x1b[2J" in printed


@pytest.mark.parametrize(
    ("arguments", "exit_status", "message"),
    [
        (["status", "absent"], 1, "No such file"),
        (["status", "."], 1, "holds no store"),
        (["status", "data.csv"], 1, "is a file"),
        (["status", "nonsense://x"], 2, "Cannot use"),
        (["show", "data.csv"], 1, "not an edgewise archive"),
        (["show", ".", "--device", "x"], 2, "within an archive"),
        (["pull", "."], 2, "Missing argument 'ARCHIVE'"),
    ],
)
def test_a_wrong_argument_gets_one_line(tmp_path, arguments, exit_status, message):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    done = edgewise(*arguments, status=exit_status, cwd=tmp_path)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def test_status_and_pull_load_nothing_heavy(tmp_path):
    write_store(tmp_path, 1)
    for arguments in (["status", tmp_path], ["pull", tmp_path, tmp_path / "a.db"]):
        imports = edgewise(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "sqlite3" in imports and "numba" not in imports and "scipy" not in imports
