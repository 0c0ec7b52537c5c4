from prometheus_client.parser import text_string_to_metric_families

from support.services import stream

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
