"""Files, tables, archives and their periods as the sides of `edgewise compare`, and how the answer reads."""

import json
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

import edgewise
from edgewise_host.cli import main
from edgewise_shared.snapshot import RawSamples, Snapshot, Span, Status
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums

START, LENGTH, WINDOW = 1_800_000_000, 12_000, 500
CUT = "2027-01-15T09:40:00+00:00"
PLANT = edgewise.scenario("plant", seed=2, inject=f"cut:pump:flow@{LENGTH // 2}")


def run(*arguments, status=0):
    done = CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def differences(*arguments):
    found = json.loads(run(*arguments, "--json"))
    kinds = "appeared", "vanished", "changed"
    return [(kind, link["source"], link["target"]) for kind in kinds for link in found[kind]]


@pytest.fixture(scope="module")
def frame():
    times = pd.to_datetime(START + np.arange(LENGTH), unit="s", utc=True).rename("time")
    return pd.DataFrame(PLANT.samples(LENGTH).round(3), times, PLANT.channels)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, frame):
    """The plant as files, and as a device's archives with and without raw samples."""
    folder = tmp_path_factory.mktemp("sides")
    for name, part in {"whole": frame, "old": frame[:6000], "new": frame[6000:], "sparse": frame[::2]}.items():
        part.to_csv(folder / f"{name}.csv")
    frame.to_csv(folder / "undated.csv", index=False)
    frame.add_suffix("2", axis=1).to_csv(folder / "renamed.csv")
    (folder / "state").mkdir()
    estimator = edgewise.OnlineEstimator(PLANT.channels)
    with StoreWriter(folder / "state") as writer:
        for first in range(0, LENGTH, WINDOW):
            samples = frame.to_numpy()[first : first + WINDOW]
            estimator.update(samples)
            span = Span(PLANT.channels, first, WINDOW, START + first + WINDOW - 1)
            writer.add_snapshot(Snapshot(span, WindowSums.of(samples), replace(estimator.graph(), period_s=1.0)))
            writer.add_raw(RawSamples(PLANT.channels, first, samples))
        writer.commit(Status(channels=PLANT.channels, samples=LENGTH))
    for name in ("raw", "lean"):
        edgewise.pull(str(folder / "state"), folder / f"{name}.db", raw=name == "raw")
    return folder


@pytest.mark.parametrize(
    "arguments",
    [
        "old.csv new.csv",
        f"whole.csv --at {CUT}",
        "undated.csv --at 6000",
        "undated.csv --before 1000..5000 --after 7000..",
        f"raw.db --at {CUT}",
        f"lean.db --at {CUT}",
        "state --at 6000",
        f"old.csv raw.db --after {CUT}..2027-01-17",
        f"old.csv lean.db --after {CUT}..",
        "raw.db lean.db --before ..6000",
    ],
)
def test_each_kind_of_side_shows_the_cut(folder, monkeypatch, arguments):
    monkeypatch.chdir(folder)
    assert differences(*arguments.split()) == [("vanished", "pump", "flow")]


@pytest.mark.parametrize("name", ["raw.db", "lean.db"])
def test_an_archive_s_steady_period_does_not_differ(folder, name):
    assert differences(folder / name, "--before", "..3000", "--after", "3000..6000") == []


def test_it_says_what_it_used(folder):
    assert run(folder / "raw.db", "--at", CUT).count("6,000 raw samples") == 2
    lean = run(folder / "lean.db", "--at", CUT)
    assert "6 of the device's graphs" in lean
    assert "pull --raw" in lean


def test_a_table_in_python(frame):
    found = edgewise.compare(frame, at=datetime.fromtimestamp(START + 6000, UTC))
    assert (found.before.samples, found.after.samples) == (6000, 6000)
    assert [(one.source, one.target) for one in found.vanished] == [("pump", "flow")]
    table = found.to_pandas()
    assert list(table.verdict) == ["vanished"] + ["same"] * 6
    assert table.gain_before[0] > 0
    assert np.isnan(table.gain_after[0])
    assert table.delay_s_before[0] == pytest.approx(2, abs=0.5)
    assert "Links: 1 vanished, 6 same." in str(found)


def test_names_stay_text_in_a_terminal_and_a_notebook(frame):
    found = edgewise.compare(frame.rename(columns={"pump": "<b>\x1b[2J"}), at=6000)
    assert "\x1b" not in str(found)
    assert "&lt;b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("old.csv", 2, "give --at"),
        ("old.csv --at 5 --before 1..2", 2, "either --at"),
        ("- --at 5", 2, "Save it as a file"),
        ("old.csv --at noon", 2, "'noon' is no time"),
        ("old.csv --before 2027-01-15 --after 5..", 2, "is no period"),
        ("old.csv --before 9..5 --after 5..", 2, "Swap"),
        ("old.csv --before 2027-02-01..2027-01-01 --after 5..", 2, "Swap"),
        ("old.csv new.csv --device rig", 2, "Leave out --device"),
        ("raw.db --at 6000 --period 2s", 2, "archives"),
        ("old.csv --at 100", 1, "100 samples for one side"),
        ("old.csv --at 2030-01-01", 1, "no samples in one of the two periods"),
        ("raw.db --at 2030-01-01", 1, "no snapshots for one of the two sides"),
        ("undated.csv --at 2027-01-15", 1, "--at 5000"),
        ("old.csv renamed.csv", 1, "share 0 channels"),
        ("old.csv sparse.csv", 1, "--period '2 s'"),
        ("old.csv absent.csv", 1, "Cannot read absent.csv"),
    ],
)
def test_a_mistake_gets_its_remedy(folder, monkeypatch, arguments, status, words):
    monkeypatch.chdir(folder)
    assert words in run(*arguments.split(), status=status)
