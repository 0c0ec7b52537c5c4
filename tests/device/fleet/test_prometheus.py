import json
import re
import subprocess
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from edgewise_device.fleet.prometheus import Textfile
from edgewise_shared.events import Event
from edgewise_shared.incidents import Incident
from edgewise_shared.snapshot import Status
from edgewise_shared.store.writer import StoreWriter
from support.programs import needs
from support.services import stream
from support.stores import chain_graph

CONFIG = '[service]\nprometheus = "metrics/edgewise.prom"'


def test_the_textfile_follows_the_service(service):
    (folder := service.folder / "metrics").mkdir()

    def read():
        file = folder / "edgewise.prom"
        families = text_string_to_metric_families(file.read_text() if file.exists() else "")
        return {sample.name: sample.value for family in families for sample in family.samples}

    service.start(config=CONFIG)
    service.send(stream(1500))
    values = service.until(lambda: (values := read()).get("edgewise_samples_total") == 1500 and values)
    assert values["edgewise_running"] == values["edgewise_sensor_connected"] == values["edgewise_graph_ready"] == 1
    assert values["edgewise_links"] == len(service.latest().graph.links) > 0
    service.stop()
    assert read()["edgewise_running"] == 0
    assert [file.name for file in folder.iterdir()] == ["edgewise.prom"]


def test_a_textfile_that_cannot_be_written_is_a_problem_but_stops_nothing(service):
    (service.folder / "metrics" / "edgewise.prom").mkdir(parents=True)
    service.start(config=CONFIG)
    service.send(stream(300))
    service.reaches(300)
    assert "edgewise.prom" in service.until(lambda: service.status().problems)[0]


def test_a_missing_folder_is_refused_at_the_start(service):
    service.start(config=CONFIG, until="There is no folder").ends(status=2)


def series(file):
    families = text_string_to_metric_families(file.read_text())
    return {(s.name.removeprefix("edgewise_"), *s.labels.values()): s.value for f in families for s in f.samples}


def test_incidents_events_and_links_reach_promtool_whatever_their_names(tmp_path):
    names, file = ('a "b"\\', "température\n} 1"), tmp_path / "edgewise.prom"
    graph = chain_graph(names, 500, np.random.default_rng(0))
    leak = Incident(100, names[1], names, names, "it fell")
    with StoreWriter(tmp_path) as writer:
        textfile = Textfile(file, tmp_path)
        for incidents in ([leak], [replace(leak, sample=200, end=210), replace(leak, detail="it fell further")]):
            writer.add_incidents(incidents)
            writer.add_events([Event(1, "sensor_lost")])
            writer.commit(Status(channels=names))
            textfile.write(writer.status, graph)
    values = series(file)
    assert [values["open_incidents", name] for name in names] == [0, 1]
    assert [values["events_total", kind] for kind in ("sensor_lost", "link_vanished")] == [2, 0]
    assert values["incidents_total",] == 2
    assert round(values["link_strength", *names, "lagged"], 6) == round(graph.links[0].strength, 6)
    subprocess.run([needs("promtool"), "check", "metrics"], input=file.read_bytes(), check=True)


def test_after_a_crash_a_counter_goes_on_or_starts_at_zero(tmp_path):
    def run(committed, reported):
        with StoreWriter(tmp_path) as writer:
            textfile = Textfile(tmp_path / "edgewise.prom", tmp_path)
            writer.commit(Status(samples=committed))
            textfile.write(Status(samples=reported), None)
        return series(tmp_path / "edgewise.prom")["samples_total",]

    assert (run(1000, 1500), run(1100, 1100)) == (1500, 1600)
    (tmp_path / "edgewise.prom").unlink()
    assert run(1100, 1100) == 0


def test_the_rules_in_the_manual_fire_when_they_should(tmp_path):
    manual = (Path(__file__).parents[3] / "docs/fleets.md").read_text()
    (tmp_path / "rules.yml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    minutes = {
        'edgewise_open_incidents{cause="flow"}': "0x4 1x4 0x30",
        "edgewise_problems": "0x9 1x9 0x20",
        "edgewise_running": "1x24 stale",
    }
    blame = {"exp_labels": {"cause": "flow"}, "exp_annotations": {"summary": "flow is the likeliest cause of a fault"}}
    firing = {"EdgewiseIncident": (6, blame), "EdgewiseUnhealthy": (17, {}), "EdgewiseGone": (32, {})}
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in minutes.items()],
        "alert_rule_test": [
            {"eval_time": f"{minute}m", "alertname": name, "exp_alerts": [alert] * (minute == when)}
            for name, (when, alert) in firing.items()
            for minute in (2, 6, 17, 32)
        ],
    }
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [test]}))
    subprocess.run([needs("promtool"), "test", "rules", "test.yml"], cwd=tmp_path, check=True)
