import csv
import json
import subprocess

import networkx
import numpy as np
import pandas as pd
import pydot
import pytest

from edgewise_host.export.write import export
from edgewise_host.period import Period
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.text import printable
from support.archives import AWKWARD_NAMES, BOILER, BOILER_LINKS, START, WINDOW, Rig
from support.programs import edgewise, needs

NAMES = ("pump", "flow", "level", "alone?")
LATEST = [("flow", "level", 2, 0.25), ("level", "alone?", 3, pytest.approx(1 / 6, 1e-5)), ("pump", "alone?", 0, 0.3)]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    rig = Rig(folder / "state").run(("old", "pump"), 1, ready=False).run(NAMES, 3)
    rig.event("link_vanished", source="pump", target="flow").run(NAMES, 2, cut=True).event("sensor_lost", detail="-x")
    return rig.pull_into(folder / "plant.db")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    rig = Rig(folder / "state").run((*AWKWARD_NAMES, "a; =1+1", " +b"), 1)
    return rig.event("channel_stuck", channel="@SUM(1)", detail="=2").pull_into(folder / "plant.db")


@pytest.fixture(scope="module")
def boiler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boiler")
    rig = (
        Rig(folder / "state")
        .run(BOILER, 2, links=BOILER_LINKS[:1], period_s=2.0)
        .incident("tap_lpm", "water_C", seconds=90)
    )
    rig.run(BOILER, 3, links=BOILER_LINKS, period_s=2.0).incident("spare")
    return rig.pull_into(folder / "plant.db")


def exported(archive, path, *arguments, **options):
    export(archive, path, *arguments, **options)
    return path


def test_csv_is_an_edge_list(archive, tmp_path):
    edgewise("export", archive, "--out", tmp_path / "links.CSV")
    links = pd.read_csv(tmp_path / "links.CSV")
    assert list(links[["source", "target", "lag", "strength"]].itertuples(index=False, name=None)) == LATEST
    assert links["directed"].tolist() == [True, True, False]
    assert set(links["sample"]) == {6 * WINDOW}


def test_graphml_has_an_undirected_link_both_ways(archive, tmp_path):
    graph = networkx.read_graphml(exported(archive, tmp_path / "links.graphml"))
    assert tuple(graph) == NAMES
    assert set(graph.edges) == {("flow", "level"), ("level", "alone?"), ("pump", "alone?"), ("alone?", "pump")}
    assert graph.edges["flow", "level"] == {
        "kind": "lagged",
        "directed": True,
        "lag": 2,
        "strength": 0.25,
        "doubtful": False,
    }
    assert graph.edges["alone?", "pump"]["directed"] is False


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # From pydot's use of pyparsing.
def test_dot_reads_back(archive, tmp_path):
    (dot,) = pydot.graph_from_dot_file(exported(archive, tmp_path / "links.dot"))
    edges = networkx.nx_pydot.from_pydot(dot).edges(data=True)
    links = [(a, b, int(facts["lag"]), float(facts["strength"].strip('"'))) for a, b, facts in edges]
    assert sorted(links) == LATEST


def test_json_is_the_form_of_show(archive, tmp_path):
    document = json.loads(exported(archive, tmp_path / "graph.json").read_bytes())
    shown = json.loads(edgewise("show", archive, "--json").stdout)
    assert [document[key] == shown[key] for key in ("channels", "samples", "links", "evidence")] == [True] * 4
    assert len(document["links"][0]["response"]["curves"]) == 3


def test_npz_matrices_are_source_by_target(archive, tmp_path):
    with np.load(exported(archive, tmp_path / "graph.npz"), allow_pickle=False) as arrays:
        assert tuple(arrays["channels"]) == NAMES
        assert np.argwhere(arrays["lagged"]).tolist() == [[1, 2], [2, 3]]
        assert arrays["instant"][0, 3] == arrays["instant"][3, 0] == 0.3
        assert arrays["lagged_evidence"].shape == (4, 4)


def test_history_is_the_same_in_every_format(archive, tmp_path):
    table = pd.read_csv(exported(archive, tmp_path / "all.csv", "history"), parse_dates=["time"])
    rows = list(table[["sample", "source", "target", "lag"]].itertuples(index=False, name=None))
    assert len(rows) == 3 * 4 + 2 * 3
    assert table["time"][0].timestamp() == START + 2 * WINDOW
    graphs = json.loads(exported(archive, tmp_path / "all.json", "history").read_bytes())
    assert [graph["ready"] for graph in graphs] == [False] + [True] * 5
    assert [(g["sample"], link["source"], link["target"], link["lag"]) for g in graphs for link in g["links"]] == rows
    with np.load(exported(archive, tmp_path / "all.npz", "history"), allow_pickle=False) as arrays:
        names = arrays["channels"]
        columns = arrays["sample"][arrays["snapshot"]], names[arrays["source"]], names[arrays["target"]], arrays["lag"]
        assert list(zip(*columns, strict=True)) == rows
        np.testing.assert_allclose(arrays["strength"], table["strength"], rtol=1e-5)


def test_every_format_has_gains_times_and_doubts(boiler, tmp_path):
    expected = {"gain": -1.5, "delay_s": 20, "response_s": 260, "support": 0.6, "doubtful": True}
    for link in (
        pd.read_csv(exported(boiler, tmp_path / "a.csv")).iloc[-1],
        json.loads(exported(boiler, tmp_path / "a.json", "history").read_bytes())[-1]["links"][-1],
        networkx.read_graphml(exported(boiler, tmp_path / "a.graphml")).edges["tap_lpm", "water_C"],
    ):
        assert {key: link[key] for key in expected} == expected
    assert 'label="-1.5 in 4.3 min ?"' in exported(boiler, tmp_path / "a.dot").read_text()
    with np.load(exported(boiler, tmp_path / "a.npz")) as arrays:
        assert (arrays["gain"][-1], arrays["delay_samples"][-1] * arrays["period_s"][0]) == (-1.5, 20)


def test_incidents(boiler, tmp_path):
    edgewise("export", boiler, "--incidents", "--out", tmp_path / "a.csv")
    first, second = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (first["time"], first["end"], first["channels"]) == (
        "2027-01-15T08:02:00.000+00:00",
        "210",
        "tap_lpm; water_C",
    )
    assert (second["cause"], second["end"], second["detail"]) == ("spare", "", "spare fell from 32 to 29")
    for since, causes in ((START + 200, ["tap_lpm", "spare"]), (START + 9999, ["spare"])):
        going_on = json.loads(exported(boiler, tmp_path / "a.json", "incidents", period=Period(since)).read_bytes())
        assert [incident["cause"] for incident in going_on] == causes


def test_figures(boiler, tmp_path):
    assert "+2.5 in 5.3 min" in exported(boiler, tmp_path / "graph.svg").read_text()
    assert "time (UTC)" in exported(boiler, tmp_path / "strengths.svg", "history").read_text()
    assert exported(boiler, tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    edgewise("export", boiler, "--link", "burner_kW -> water_C", "--out", tmp_path / "link.pdf")
    assert (tmp_path / "link.pdf").read_bytes().startswith(b"%PDF")


def test_events(archive, tmp_path):
    table = pd.read_csv(exported(archive, tmp_path / "events.csv", "events"))
    assert table[["sample", "type"]].to_numpy().tolist() == [[240, "link_vanished"], [360, "sensor_lost"]]
    events = json.loads(exported(archive, tmp_path / "events.json", "events").read_bytes())
    assert (events[0]["source"], events[1]["detail"]) == ("pump", "-x")


def test_events_say_whether_their_link_is_directed(tmp_path):
    rig = Rig(tmp_path / "rig").run("abc", 1).event("link_appeared", source="a", target="b")
    rig.event("link_appeared", source="a", target="c", directed=False).event("sensor_lost")
    rows = csv.DictReader(
        exported(rig.pull_into(tmp_path / "a.db"), tmp_path / "a.csv", "events").read_text().splitlines()
    )
    assert [row["directed"] for row in rows] == ["True", "False", ""]


def test_a_period_picks_the_graph_of_that_time(archive, tmp_path):
    out = tmp_path / "links.csv"
    edgewise("export", archive, "--out", out, "--until", "2027-01-15T08:04+00:00")
    assert pd.read_csv(out).loc[0, ["sample", "source", "target"]].tolist() == [240, "pump", "flow"]
    export(archive, out, "history", period=Period(START + 3 * WINDOW, START + 5 * WINDOW))
    assert sorted(set(pd.read_csv(out)["sample"])) == [180, 240, 300]
    with pytest.raises(EdgewiseError, match="not enough data"):
        export(archive, out, period=Period(until=START + WINDOW))
    with pytest.raises(EdgewiseError, match="no graph of that time"):
        export(archive, out, period=Period(until=0))


@pytest.mark.parametrize("subject", ["graph", "events"])
@pytest.mark.parametrize("separator", [",", ";"])
def test_no_cell_starts_a_formula(awkward, tmp_path, subject, separator):
    lines = exported(awkward, tmp_path / "out.csv", subject).read_text("utf-8-sig").splitlines()
    cells = [cell for row in csv.reader(lines, delimiter=separator) for cell in row]
    assert len(lines) == {"graph": 9, "events": 2}[subject]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(("=", "+", "-", "@"))]


def test_awkward_names_stay_text(awkward, tmp_path):
    shown = [printable(name) for name in AWKWARD_NAMES]
    assert pd.read_csv(exported(awkward, tmp_path / "a.csv"))["source"][1:5:2].tolist() == shown[1:5:2]
    assert list(networkx.read_graphml(exported(awkward, tmp_path / "a.graphml")))[:6] == shown
    assert tuple(json.loads(exported(awkward, tmp_path / "a.json").read_bytes())["channels"][:6]) == AWKWARD_NAMES
    with np.load(exported(awkward, tmp_path / "a.npz")) as arrays:
        assert tuple(arrays["channels"][:6]) == AWKWARD_NAMES


def test_graphviz_draws_awkward_names_as_they_are(awkward, tmp_path):
    drawn = subprocess.run([needs("dot"), "-Tjson", exported(awkward, tmp_path / "a.dot")], capture_output=True)
    labels = [node["_ldraw_"][-1]["text"] for node in json.loads(drawn.stdout)["objects"]]
    assert labels[:6] == [printable(name) for name in AWKWARD_NAMES]
    assert len(labels) == 8


def test_several_devices_need_a_choice(tmp_path):
    Rig(tmp_path / "north", "north").run("ab", 1).pull_into(tmp_path / "both.db")
    Rig(tmp_path / "south", "south").run("xy", 1).pull_into(tmp_path / "both.db")
    command = "export", tmp_path / "both.db", "--out", tmp_path / "out.csv"
    assert "--device" in edgewise(*command, status=2).stderr
    edgewise(*command, "--device", "south")
    assert set(pd.read_csv(tmp_path / "out.csv")["source"]) == {"x"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "links.xlsx"], ".graphml"),
        (["--out", "links.dot", "--history"], ".npz"),
        (["--out", "links.csv", "--history", "--events"], "not both"),
        (["--out", "links.csv", "--since", "5/17/31"], "2031-05-17"),
        (["--out", "a.csv", "--link", "flow->level"], ".svg"),
        (["--out", "a.svg", "--link", "level->flow"], "flow -> level"),
        (["--out", "a.csv", "--pick", "flow"], "already holds graphs"),
        (["--out", "plant.json"], "also an input"),
    ],
)
def test_bad_requests_get_one_line_and_change_nothing(archive, tmp_path, arguments, cause):
    (copy := tmp_path / "plant.json").write_bytes(archive.read_bytes())
    (line,) = edgewise("export", copy, *arguments, status=2, cwd=tmp_path).stderr.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == [copy]
    assert copy.read_bytes() == archive.read_bytes()
