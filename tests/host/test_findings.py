"""The words around a graph."""

from zoneinfo import ZoneInfo

import numpy as np
import pytest
from msgspec.structs import replace

from edgewise_host.findings import findings_dict, findings_text
from edgewise_shared.events import Event
from edgewise_shared.graph import ChannelNote, Evidence, Graph, HiddenCause, Link
from edgewise_shared.incidents import Incident
from edgewise_shared.text import duration, short_names, table

MEANINGS = ("the past of A", "which drives which", "direction unknown")


BURNER = Link("burner_kW", "water_C", "lagged", True, 20, 0.4, None, 2.5, 20, 81, support=0.96)
PARIS = ZoneInfo("Europe/Paris")


def graph_of(*links, **facts):
    return Graph(("a", "b"), 1000, True, links, Evidence(*np.zeros((2, 2, 2), np.float32)), **facts)


@pytest.mark.parametrize(
    ("kind", "directed", "meaning"),
    [("lagged", True, MEANINGS[0]), ("instant", True, MEANINGS[1]), ("instant", False, MEANINGS[2])],
)
def test_the_legend_explains_the_links_on_show(kind, directed, meaning):
    text = findings_text(graph_of(Link("a", "b", kind, directed, int(kind == "lagged"), 0.5)), [])
    assert [words for words in MEANINGS if words in text] == [meaning]


def test_an_event_of_an_undirected_link_has_no_arrow():
    assert "link vanished: a -- b" in findings_text(graph_of(), [Event(900, "link_vanished", "a", "b", directed=False)])


@pytest.mark.parametrize(
    ("changes", "period", "words"),
    [
        ({}, 2, "+2.5 per unit, starts after 40 s, 63% there after 2.7 min"),
        ({}, None, "+2.5 per unit, starts after 20 samples, 63% there after 81 samples"),
        ({"gain": -0.00123, "delay_samples": 0}, 0.001, "-0.0012 per unit, starts at once, 63% there after 81 ms"),
        ({"gain": 1234.5, "response_samples": 20}, 3600, "+1,234 per unit, starts after 20 h"),
        ({"gain": None, "character": "keeps rising", "response_samples": None}, 2, "keeps rising, starts after 40 s"),
        ({"gain": None, "delay_samples": None}, None, "strength 0.40, lag 20 samples"),
        ({"kind": "instant"}, 2, "+2.5 per unit, at the same instant"),
    ],
)
def test_a_link_says_what_it_does(changes, period, words):
    text = findings_text(graph_of(replace(BURNER, **changes), period_s=period), [])
    assert f"burner_kW -> water_C  {words}  0.96" in text


@pytest.mark.parametrize(("seconds", "words"), [(0, "0 s"), (5e-5, "50 µs"), (119.6, "120 s"), (3e5, "3.5 days")])
def test_a_time_takes_the_unit_that_suits_it(seconds, words):
    assert duration(seconds, 1) == words


def test_json_has_seconds_where_there_is_a_clock_and_samples_otherwise():
    def times(period):
        (link,) = findings_dict(graph_of(BURNER, period_s=period), [])["links"]
        return {key: value for key, value in link.items() if key.startswith(("delay_", "response_"))}

    assert times(2.0) == {"delay_s": 40, "response_s": 162}
    assert times(None) == {"delay_samples": 20, "response_samples": 81}


def test_doubtful_links_are_marked_and_come_last():
    graph = graph_of(replace(BURNER, source="x", support=0.899), replace(BURNER, support=0.9))
    headline, _, sure, doubtful = str(graph).splitlines()
    assert headline.startswith("2 links, 1 doubtful")
    assert (sure.endswith(" 0.90"), doubtful.endswith(" 0.89 doubtful")) == (True, True)
    assert [link["doubtful"] for link in graph.as_dict()["links"]] == [True, False]


def test_hidden_causes_and_notes_are_shown():
    notes = tuple(ChannelNote(name, "learning", "is still being learned") for name in "ab")
    text = str(graph_of(notes=notes, hidden_causes=(HiddenCause(("a", "b", "c")),)))
    assert "not measured moves these together: a, b, c" in text
    assert "each of a, b is still being learned" in text


def test_long_names_can_be_told_apart():
    assert short_names(["flow", "plant.line.pump.left"], 9) == ["flow", "plan…left"]
    assert short_names([f"plant.line_{n}.pump.speed" for n in (1, 2)], 9) == ["…ne_1.pu…", "…ne_2.pu…"]
    shorts = short_names([f"plant.{a}.pumping.station.{b}.motor.speed" for a in "xy" for b in "12"], 9)
    assert (len(set(shorts)), max(map(len, shorts))) == (4, 9)


def test_wide_characters_keep_columns_in_line():
    assert table([("温度", "1"), ("flow", "2")]) == "温度  1\nflow  2"


def test_incidents_come_first_with_their_clock_time():
    incident = Incident(52, "valve", ("valve", "flow"), ("valve",), "valve\x1b fell", 59, "sensor", 1772490600.0)
    incident = replace(incident, end_time=incident.time + 720)
    assert findings_text(graph_of(BURNER), [], [incident], PARIS).splitlines()[:4] == [
        "1 incident",
        "2026-03-02 23:30:00+01:00  valve  (lasted 12 min, sensor fault)",
        "  valve\\x1b fell",
        "  Other suspects: flow",
    ]
    plain = findings_dict(graph_of(), [Event(52, "sensor_lost", time=1772490600.25)], [incident], PARIS)
    assert plain["incidents"][0]["end_time_text"] == "2026-03-02T23:42:00+01:00"
    assert plain["events"][0]["time_text"] == "2026-03-02T23:30:00.250+01:00"


def test_an_old_open_incident_is_not_pushed_out():
    incidents = [Incident(n, f"c{n}", (), (), "", None if n == 0 else n + 5) for n in range(50)]
    text = findings_text(graph_of(), [], incidents)
    assert ("c0  (still open)" in text, "c1 " in text, "c49  (lasted 5 samples)" in text) == (True, False, True)
