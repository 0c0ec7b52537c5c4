"""`import edgewise`"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import serial

import edgewise
from support import programs
from support.archives import Rig
from support.reports import parts_of


def test_every_name_leads_somewhere_and_the_import_loads_nothing():
    assert [getattr(edgewise, name).__name__ for name in dir(edgewise)] == edgewise.__all__
    program = "import sys, edgewise; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_emulated_sensor_sends_its_scenario_and_is_gone_afterwards():
    with (
        edgewise.emulate("plant", seed=3, rate=0, form="json") as sensor,
        serial.Serial(sensor.port, timeout=180) as port,
    ):
        first = next(json.loads(line) for line in port if line.strip())
    assert tuple(first) == sensor.channels
    assert list(first.values()) == pytest.approx(edgewise.scenario("plant", seed=3).samples(1)[0])
    assert not Path(sensor.port).is_symlink()


@pytest.mark.parametrize(
    ("options", "cause"), [({"speed": 1}, "rate"), ({"faults": {"fire": 100}}, "No fault is named")]
)
def test_a_wrong_option_of_the_sensor_is_named(options, cause):
    with pytest.raises(edgewise.SettingError, match=cause), edgewise.emulate("room", **options):
        pass


@pytest.fixture
def frame():
    samples = np.random.default_rng(0).normal(size=(1500, 3))
    samples[2:, 1] += 2 * samples[:-2, 0]
    times = pd.date_range("2031-05-17 14:00", periods=1500, freq="10s", tz="Europe/Berlin")
    return pd.DataFrame(samples, times, ["pump", "<b>flow", "spare"])


def test_a_frame_an_array_and_a_path_give_one_graph(frame, tmp_path):
    frame.to_csv(tmp_path / "run.csv")
    tables = [
        edgewise.infer(frame).to_pandas(),
        edgewise.infer(frame.to_numpy(), names=frame.columns, period_s=10).to_pandas(),
        edgewise.infer(tmp_path / "run.csv").to_pandas(),
    ]
    assert tables[0][["source", "target", "lag"]].to_numpy().tolist() == [["pump", "<b>flow", 2]]
    assert "delay_s" in tables[0]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], rtol=1e-3)
    assert edgewise.infer(frame, drop="spare").graph.channels == ("pump", "<b>flow")


def test_the_levels_of_a_frame_name_its_channels(frame):
    with edgewise.open_recording(frame.stack()) as stacked:
        assert stacked.channels == tuple(frame)
    with edgewise.open_recording(pd.concat({"north": frame}, axis=1)) as nested:
        assert nested.channels == ("north.pump", "north.<b>flow", "north.spare")


def test_data_and_options_of_the_wrong_kind_are_named(frame):
    for data, options, cause in [
        (frame["pump"], {}, "only one channel"),
        ({"pump": 1.0, "flow": 2.0}, {}, "a value for every row"),
        (frame, {"period_s": "10s"}, "number of seconds"),
        (frame, {"decimal": ","}, "point, comma"),
    ]:
        with pytest.raises(edgewise.EdgewiseError, match=cause):
            edgewise.infer(data, **options)


def test_a_result_shows_itself_in_a_notebook_a_figure_and_a_report(frame, tmp_path):
    found = edgewise.infer(frame)
    assert ("pump -&gt; &lt;b&gt;flow" in found._repr_html_(), "<b>" in found._repr_html_()) == (True, False)
    found.plot_strengths(tmp_path / "strengths.svg")
    assert "pump" in (tmp_path / "strengths.svg").read_text()
    (part,) = parts_of(found.report(tmp_path / "run.html").read_bytes())
    assert part["extent"] == "2031-05-17 14:00:00+02:00 to 2031-05-17 18:09:50+02:00"
    assert len(part["graphs"]) > 10


def test_a_report_agrees_with_its_result_though_the_data_has_changed_since(frame, tmp_path):
    found = edgewise.infer(frame)
    frame["pump"] = frame["pump"].to_numpy()[::-1]
    (part,) = parts_of(found.report(tmp_path / "run.html").read_bytes())
    assert [row[:2] for row in part["graphs"][-1]] == [[0, 1]]


def test_infer_draws_its_graph(frame, tmp_path):
    frame.to_csv(tmp_path / "run.csv")
    assert "pump -> " in programs.edgewise("infer", "run.csv", "--out", "run.svg", cwd=tmp_path).stdout
    assert "pump" in (tmp_path / "run.svg").read_text()
    assert ".svg" in programs.edgewise("infer", "run.csv", "--out", "run.csv", status=2, cwd=tmp_path).stderr


def test_a_path_may_be_text_or_a_path(tmp_path):
    rig = Rig(tmp_path / "state").run("abc", 2)
    rig.commit()
    rig.writer.close()
    edgewise.pull(tmp_path / "state", str(tmp_path / "a.db"))
    with edgewise.open_store(str(tmp_path / "a.db")) as store:
        assert store.history().status.samples == rig.samples
