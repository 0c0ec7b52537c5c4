"""What goes into the page. How it is drawn is in test_report_page."""

import json

import numpy as np
import pytest

from edgewise_host.emulator.scenarios import scenario
from edgewise_host.findings import when
from edgewise_host.period import Period
from edgewise_host.report.archive import MAX_STRETCHES
from edgewise_host.report.stretch import MAX_LISTED, MAX_MOMENTS
from edgewise_host.reporting import make_report
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.store.database import Database
from edgewise_shared.store.folder import STORE
from edgewise_shared.store.writer import StoreWriter
from support.archives import START, WINDOW, Rig
from support.programs import edgewise
from support.reports import parts_of


def test_a_long_archive_is_thinned_but_nothing_goes_uncounted(tmp_path):
    def page(name, rounds):
        rig = Rig(tmp_path / name).run("abcd", 1)
        for _ in range(rounds):
            rig.event("channel_deviates", channel="b").outage(0, lost=2).run("abcd", 1)
        return make_report(rig.pull_into(tmp_path / f"{name}.db"))

    short, long = page("short", 600), page("long", 3000)
    assert len(long) < 1.1 * len(short)
    (part,) = parts_of(long)
    assert (len(part["samples"]), part["samples"][-1]) == (MAX_MOMENTS, 3001 * WINDOW)
    assert np.diff(part["samples"]).max() <= 1.5 * 15 * WINDOW
    assert (part["event_total"], sum(part["event_counts"]), len(part["events"])) == (3000, 3000, MAX_LISTED)
    assert (part["gap_total"], sum(part["gap_counts"]), part["lost"]) == (3000, 3000, 6000)
    assert (part["health"][0]["channel"], part["health"][0]["trouble"]) == (1, "deviated 3,000 times")


def test_the_solver_finds_the_change_where_it_was_in_a_thinned_archive(tmp_path):
    rig = Rig(tmp_path / "state").run("abcdef", 1500).run("abcdef", 700, cut=True)
    (part,) = parts_of(make_report(rig.pull_into(tmp_path / "a.db")))
    change = part["solution"]["changes"][0]
    assert change["sample"] == pytest.approx(1500 * WINDOW, abs=22 * WINDOW)
    assert change["when"] == when(0, START + change["sample"])
    falls = {(edge["source"], edge["target"]) for edge in change["edges"] if edge["after"] < edge["before"]}
    assert (0, 1) in falls


def test_gaps_have_their_length_and_cause(tmp_path):
    rig = Rig(tmp_path / "state").run("abcd", 30).outage(7200, lost=5).run("abcd", 30)
    with Database(archive := rig.pull_into(tmp_path / "a.db")) as database:
        database.run("DELETE FROM snapshots WHERE rowid IN (50, 51)")
    (part,) = parts_of(make_report(archive))
    assert [(gap["sample"], gap["what"]) for gap in part["gaps"]] == [
        (30 * WINDOW, "about 2 h without data, 5 samples lost"),
        (51 * WINDOW, "about 2 min without data, 120 samples expired on the device before a pull"),
    ]
    assert any("not coupled across an outage" in note for note in part["solver_notes"])


def test_devices_and_channel_lists_are_kept_apart(tmp_path):
    north = Rig(tmp_path / "north", "north").run("abc", 4).event("channel_stuck", channel="c")
    north.event("channels_changed").run("ab", 3).pull_into(tmp_path / "a.db")
    archive = Rig(tmp_path / "south", "south").run("xyz", 2).pull_into(tmp_path / "a.db")
    parts = parts_of(make_report(archive))
    told = [(p["device"][:5], "".join(p["channels"]), len(p["samples"]), list(p["event_types"])) for p in parts]
    assert told == [
        ("north", "ab", 3, ["channels changed"]),
        ("north", "abc", 4, ["channel stuck"]),
        ("south", "xyz", 2, []),
    ]
    assert [part["channels"] for part in parts_of(make_report(archive, device="south"))] == [list("xyz")]


def test_a_device_that_lost_its_store_starts_a_new_part(tmp_path):
    rig = Rig(tmp_path / "state").run("abc", 5).event("sensor_lost")
    rig.pull_into(tmp_path / "a.db")
    (rig.folder / STORE).unlink()
    rig.writer, rig.samples = StoreWriter(rig.folder), 0
    parts = parts_of(make_report(rig.run("abc", 2).event("sensor_back").pull_into(tmp_path / "a.db")))
    assert [(len(p["samples"]), list(p["event_types"])) for p in parts] == [(2, ["sensor back"]), (5, ["sensor lost"])]


def test_too_many_channel_lists_are_named_as_left_out(tmp_path):
    rig = Rig(tmp_path / "state").run("long", 9)
    for number in range(MAX_STRETCHES + 5):
        rig.run(["a", str(number)], 1, ready=False)
    page = make_report(rig.pull_into(tmp_path / "a.db"))
    parts = parts_of(page)
    assert (len(parts), parts[0]["channels"][1], parts[-1]["channels"]) == (MAX_STRETCHES, str(number), list("long"))
    assert b"6 more devices or lists of channels did not fit" in page


def test_a_period_zooms_in(tmp_path):
    rig = Rig(tmp_path / "state").run("abc", 10).event("sensor_lost").run("abc", 10).event("sensor_back").run("abc", 9)
    archive = rig.pull_into(tmp_path / "a.db")
    (part,) = parts_of(make_report(archive, period=Period(START + 15 * WINDOW, START + 21 * WINDOW)))
    assert part["samples"] == [n * WINDOW for n in range(15, 22)]
    assert part["event_types"] == {"sensor back": 1}
    with pytest.raises(EdgewiseError, match="Widen"):
        make_report(archive, period=Period(until=START))


def test_a_graph_that_no_snapshot_has_yet_is_shown(tmp_path):
    with Database(archive := Rig(tmp_path / "state").run("abc", 1).pull_into(tmp_path / "a.db")) as database:
        database.run("DELETE FROM snapshots")
    (part,) = parts_of(make_report(archive))
    assert (part["samples"], len(part["graphs"][-1]), part["solution"]) == ([WINDOW], 3, None)


def test_a_recording_ends_on_the_graph_of_infer(tmp_path):
    plant, length = scenario("plant"), 13_007
    samples = plant.samples(length)[:, :4]
    clock = np.arange(length) + 500 * (np.arange(length) >= 9000)
    header = ",".join(["counter", *plant.channels[:4]])
    np.savetxt(file := tmp_path / "run.csv", np.c_[clock, samples], "%.10g", ",", header=header, comments="")
    edgewise("report", "-", "--out", tmp_path / "run.html", input=file.read_text())
    (part,) = parts_of((tmp_path / "run.html").read_bytes())
    names = part["channels"]
    latest = {(names[source], names[target], lag) for source, target, _, lag, *_ in part["graphs"][-1]}
    inferred = json.loads(edgewise("infer", file, "--json").stdout)["links"]
    assert latest == {(link["source"], link["target"], link["lag"]) for link in inferred} >= {("pump", "flow", 2)}
    assert len(part["samples"]) <= MAX_MOMENTS
    assert part["samples"][-1] == length
    assert [(gap["sample"], gap["what"]) for gap in part["gaps"]] == [(9000, "500 samples lost")]
    (pump,) = (row for row in part["health"] if row["channel"] == 0)
    assert np.average(pump["means"], weights=np.diff([0, *part["samples"]])) == pytest.approx(
        samples[:, 0].mean(), 1e-4
    )


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["absent.csv", "--out", "r.html"], 1, "absent.csv"),
        (["a.db", "--out", "a.db"], 2, "also an input"),
        (["state", "--out", "state/store.db"], 2, "also an input"),
        (["a.db", "--out", "no/r.html"], 1, "Cannot write"),
        (["a.db", "--out", "r.html", "--max-lag", "3"], 2, "already holds graphs"),
        (["a.db", "--out", "r.html", "--device", "east"], 2, "rig"),
    ],
)
def test_bad_requests_get_one_line_and_change_nothing(tmp_path, arguments, status, cause):
    before = Rig(tmp_path / "state").run("ab", 1).pull_into(tmp_path / "a.db").read_bytes()
    (line,) = edgewise("report", *arguments, status=status, cwd=tmp_path).stderr.splitlines()
    assert cause in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.db", "state"]
    assert (tmp_path / "a.db").read_bytes() == before
