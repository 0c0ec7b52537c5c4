"""`edgewise solve` and `edgewise denoise`."""

import json
import re

import cvxpy
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from edgewise_host import denoise
from edgewise_host.cli import main
from support.changing_graphs import smooth_signals, switching_graphs
from support.programs import edgewise
from support.stores import write_store

NAMES = ["pump", "flow", "level", "heat", "fan rpm", "=cost"]
SAMPLES = smooth_signals(switching_graphs(6, 12, seed=1, regimes=2, degree=2), 100, seed=2).round(6)


@pytest.fixture
def recording(tmp_path):
    pd.DataFrame(SAMPLES, columns=NAMES).to_csv(tmp_path / "plant.csv", index=False)
    return tmp_path / "plant.csv"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


@pytest.mark.parametrize("solver", ["dual", "primal-dual"])
@pytest.mark.parametrize("penalty", ["smooth", "switching"])
def test_given_settings_solve_the_posters_problem_as_written_with_matrices(recording, tmp_path, penalty, solver):
    options = f"--window 300 --alpha 2 --beta 3 --gamma 0.4 --no-scaling --penalty {penalty} --solver {solver}"
    run("solve", recording, *options.split(), "--out", tmp_path / "graphs.npz")
    graphs, cost = [cvxpy.Variable((6, 6), symmetric=True) for _ in range(4)], 0
    for k, (graph, part) in enumerate(zip(graphs, np.split(SAMPLES, 4), strict=True)):
        cost += cvxpy.sum(cvxpy.multiply(graph, np.square(part[:, :, None] - part[:, None]).mean(0)))
        cost += -2 * cvxpy.sum(cvxpy.log(cvxpy.sum(graph, axis=1))) + 3 / 2 * cvxpy.sum_squares(graph)
        step = graph - graphs[max(k - 1, 0)]
        cost += 0.4 * (cvxpy.sum_squares(step) if penalty == "smooth" else cvxpy.sum(cvxpy.abs(step)))
    valid = [rule for graph in graphs for rule in (graph >= 0, cvxpy.diag(graph) == 0)]
    cvxpy.Problem(cvxpy.Minimize(cost), valid).solve(cvxpy.CLARABEL)
    with np.load(tmp_path / "graphs.npz") as saved:
        assert saved["channels"].tolist() == NAMES
        assert saved["window_start"].tolist() == [0, 300, 600, 900]
        assert saved["error"] <= 1e-5
        np.testing.assert_allclose(saved["weights"], [graph.value[*saved["pairs"].T] for graph in graphs], atol=1e-4)


def test_the_text_gives_the_change_the_question_answered_and_settings_that_repeat_the_run(recording):
    text = edgewise("solve", recording, "--penalty", "switching").stdout
    assert "Change at sample 600" in text
    assert "undirected" in text
    options = re.search("Settings: (.*)", text)[1].split()
    first, again = (json.loads(run("solve", recording, "--json", *more)) for more in (options[2:4], options))
    np.testing.assert_allclose(again["weights"], first["weights"], atol=1e-4)


def test_an_archive_is_solved_and_dated(tmp_path):
    write_store(tmp_path / "state", 40, channels=4)
    result = json.loads(run("solve", tmp_path / "state", "--json", "--window", 200, "--degree", 1.5))
    assert np.flatnonzero(np.mean(result["weights"], 0) > 0.1).tolist() == [0, 3, 5]  # The chain of neighbours.
    assert np.diff(result["window_time"]).tolist() == [200] * 9


@pytest.mark.parametrize(("jump", "breaks"), [(5, [0]), (5000, [0, 6])])
def test_only_a_long_gap_in_a_files_clock_uncouples_windows(tmp_path, jump, breaks):
    frame = pd.DataFrame(SAMPLES, columns=NAMES, index=np.arange(1200) + jump * (np.arange(1200) >= 600))
    frame.to_csv(tmp_path / "gap.csv", index_label="time")
    result = json.loads(run("solve", tmp_path / "gap.csv", "--window", 100, "--json"))
    assert np.flatnonzero(np.logical_not(result["coupled"])).tolist() == breaks


@pytest.mark.parametrize(
    "text",
    ["pump,flow\nfan rpm,level\n", "\ufeffAllowed\r\nsource;target\r\n\r\nflow; pump\r\n;\r\nlevel;fan rpm;1\r\n"],
)
def test_allowed_edges_come_from_a_file(recording, tmp_path, text):
    (tmp_path / "edges.csv").write_bytes(text.encode())
    assert json.loads(run("solve", recording, "--edges", tmp_path / "edges.csv", "--json"))["pairs"] == [[0, 1], [2, 4]]


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        (["--beta", 0], 2, "positive"),
        (["--edges", "absent.csv"], 1, "absent.csv"),
        (["--device", "rig"], 2, "only to an archive"),
        (["--pick", "pump"], 1, "channel"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_output(recording, tmp_path, options, status, cause):
    message = run("solve", recording, "--out", tmp_path / "graphs.npz", *options, status=status)
    assert cause in message
    assert message.count("\n") == 1
    assert list(tmp_path.iterdir()) == [recording]


@pytest.mark.parametrize("command", ["solve", "denoise"])
def test_the_input_is_never_overwritten(recording, command):
    before = recording.read_bytes()
    run(command, recording, "--out", recording, status=2)
    assert recording.read_bytes() == before


def test_denoise_writes_what_the_function_returns(tmp_path):
    samples = SAMPLES.copy()
    samples[5, 0] = samples[7, 5] = np.nan
    pd.DataFrame(samples, columns=NAMES).to_csv(tmp_path / "in.csv", index=False)
    for name in ("out.csv", "out.npy"):
        run("denoise", tmp_path / "in.csv", "--out", tmp_path / name, "--coordinates", 2, "--strength", 1)
    expected = denoise(samples, coordinates=2, strength=1).samples
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table.columns) == [*NAMES[:5], "'=cost"]
    np.testing.assert_allclose(table, expected, atol=1e-9)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-9)
