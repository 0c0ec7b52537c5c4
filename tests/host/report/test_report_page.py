"""What the page says, in real browsers."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from edgewise_shared.events import Event
from edgewise_shared.text import printable
from support.archives import AWKWARD_NAMES, BOILER, BOILER_LINKS, Rig, boiler_link, boiler_story

BURNER, TAP, RADIATOR = "burner_kW → water_C", "tap_lpm → water_C", "water_C → radiator_C"


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_the_page_opens_on_incidents_with_cause_time_and_traces(show, tmp_path):
    page = show(boiler_story(tmp_path / "state"))
    assert page.texts("h2")[:2] == ["Incidents", "Which channel drives which"]
    assert page.texts(".incident h3") == [
        "water_C · 2027-01-15 11:40:00+01:00 still open",
        "tap_lpm · 2027-01-15 09:20:00+01:00 lasted 12 min",
    ]
    assert "water_C fell from 32 to 29" in page.text(".incident.open")
    assert page.texts(".incident.open .chart") == [
        f"{name} 32 29 38 s before 20 s after" for name in ("water_C", "radiator_C")
    ]
    page.click(".incident:not(.open) button")
    assert "09:20:00" in page.text("#moment")


def test_causes_come_before_effects_and_links_are_in_words(show, tmp_path):
    page = show(Rig(tmp_path / "state").run(BOILER[::-1], 2, links=BOILER_LINKS, period_s=1.0))
    left = dict(zip(page.texts("#graph .node text"), (box["left"] for box in page.boxes("#graph .node")), strict=True))
    assert max(left["burner_kW"], left["tap_lpm"]) < left["water_C"] < left["radiator_C"]
    assert page.texts("#links tbody tr") == [
        f"{BURNER} +2.5 per unit, starts after 40 s, 63% there after 2.7 min 1.00",
        f"{RADIATOR} +0.7 per unit, starts after 2.5 min, 63% there after 7.5 min 1.00",
        f"{TAP} -1.5 per unit, starts after 10 s, 63% there after 2.2 min 0.60 doubtful",
    ]
    dashes = page.each("#graph .edge .line", "getComputedStyle(e).strokeDasharray != 'none'")
    assert list(itertools.compress(page.edges(), dashes)) == [TAP]


def test_a_slow_links_strength_fills_its_row_and_a_twin_link_is_not_called_left_out(show, tmp_path):
    slow = replace(BOILER_LINKS[0], strength=0.004)
    twin = replace(BOILER_LINKS[1], kind="instant", directed=False, lag=0)
    page = show(Rig(tmp_path / "state").run(BOILER, 2, links=(slow, BOILER_LINKS[1], twin)))
    assert page.each("#strengths .area", "e.getBBox().height") == [90] * 3
    assert "are drawn" not in page.text("#graph")


def test_a_recordings_alerts_have_its_time_of_day_and_zone(show, tmp_path):
    samples = np.random.default_rng(0).normal(size=(3000, 3))
    samples[2400:, 1] += 30
    times = pd.date_range("2031-05-17 14:00+05:30", periods=3000, freq="1s")
    pd.DataFrame(samples, times, ["pump", "flow", "spare"]).to_csv(tmp_path / "run.csv")
    page = show(file=tmp_path / "run.csv")
    first = page.texts("#alerts tbody tr")[-1]
    assert (first[:17], first[19:25], "flow" in first) == ("2031-05-17 14:40:", "+05:30", True)
    assert "14:49:59+05:30" in page.text("#moment")


def test_the_graph_of_a_link_event_agrees_with_it(show, tmp_path):
    """Links come and go between the moments whose graphs are kept."""
    rig = Rig(tmp_path / "state").run(BOILER, 3, links=BOILER_LINKS)
    story = [("vanished", "burner_kW"), ("appeared", "spare"), ("appeared", "burner_kW"), ("vanished", "spare")]
    for later, (kind, source) in enumerate(story, 1):
        rig.writer.add_events([Event(rig.samples + later, f"link_{kind}", source=source, target="water_C")])
    page = show(rig.run(BOILER, 3, links=BOILER_LINKS))
    for number, links in enumerate([[], ["spare → water_C"], [BURNER, "spare → water_C"], [BURNER]]):
        page.click(f"#event-{number}")
        assert sorted(page.edges()) == sorted([TAP, RADIATOR, *links])
        assert f"link {story[number][0]} {story[number][1]} → water_C" in page.text("#verdict")


def test_link_events_do_not_crowd_out_alerts_and_kinds_can_be_chosen(show, tmp_path):
    rig = Rig(tmp_path / "state").run("abc", 1).event("channel_deviates", channel="b").event("sensor_lost")
    for _ in range(600):
        rig.event("link_appeared", source="a", target="c", directed=False)
    page = show(rig.run("abc", 1))
    assert page.texts("#alerts b") == ["sensor lost", "channel deviates"]
    assert page.texts("#link-events td:last-child")[0] == "link appeared a — c"
    page.choose("#kind", page.texts("#kind option").index("channel deviates (1)"))
    assert page.texts(".logs td b") == ["channel deviates"]


def test_a_chosen_channel_has_lists_of_its_sources_and_targets(show, tmp_path):
    page = show(Rig(tmp_path / "state").run(BOILER, 2, links=BOILER_LINKS))
    page.click("#graph-2 text")
    assert page.texts("#sources :is(h3, td:first-child)") == ["What drives water_C", BURNER, TAP]
    assert page.texts("#targets :is(h3, td:first-child)") == ["What water_C drives", RADIATOR]
    page.choose("#channel", 5)
    assert page.text("#verdict") == "spare has no links at this moment."


def test_a_links_shape_is_that_of_the_chosen_moment(show, tmp_path):
    rig = Rig(tmp_path / "state")
    for gain in (2, -5):
        rig.run("ab", 70, links=[boiler_link("a", "b", gain, 3, 10)])
    page = show(rig)
    assert "-5 per unit, starts after 3 samples" in page.text("#curves")
    assert page.texts("#curves .levels")[1] == "20 -20"
    page.slide(60)
    assert "+2 per unit" in page.text("#curves")
    assert page.texts("#curves .levels")[1] == "8 -8"


def test_a_channels_range_is_its_lowest_and_highest_value(show, tmp_path):
    def spike(samples):
        samples[5:7, 0] = -40, 90

    page = show(Rig(tmp_path / "state").run("ab", 3).run("ab", 1, spoil=spike).run("ab", 3))
    assert page.texts("#health .range")[0] == "-40 to 90"


def test_the_slider_moves_every_view(show, tmp_path):
    page = show(boiler_story(tmp_path / "state"))
    assert page.edges() == [RADIATOR, TAP]
    assert page.texts("#strengths .row:not(.heading) > span")[:2] == [BURNER, "absent"]
    late = page.edges("#together")
    page.slide(10)
    assert (BURNER in page.edges(), "2027-01-15 09:11:00" in page.text("#moment")) == (True, True)
    assert page.texts("#strengths .row:not(.heading) > span")[:2] == [BURNER, "0.40"]
    assert len(page.boxes("#matrix .cell")) == 3
    assert page.edges("#together") != late
    page.slide(0)
    assert (page.edges(), "Not enough data" in page.text("#verdict")) == ([], True)


def test_the_heat_map_has_sources_in_rows(show, tmp_path):
    page = show(Rig(tmp_path / "state").run(BOILER, 1, links=[replace(BOILER_LINKS[0], support=None)]))
    (cell,) = page.boxes("#matrix .cell rect")
    labels = list(zip(page.texts("#matrix text"), page.boxes("#matrix text"), strict=True))
    row, _ = (box for name, box in labels if name == "water_C")
    _, column = (box for name, box in labels if name == "radiator_C")
    assert cell["top"] < row["y"] < cell["bottom"]
    assert cell["left"] < column["x"] < cell["right"]


def test_gaps_changes_and_health_are_listed(show, tmp_path):
    page = show(boiler_story(tmp_path / "state"))
    assert "about 2 h without data, 12 samples lost" in page.text("#gaps")
    assert page.texts("#health .trouble") == ["is stuck; deviated once", "8.3% of values missing"]
    page.click("#change-0")
    assert "sample 2,460" in page.text("#moment")


def test_no_channels_of_pure_noise_move_together(show, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(3000, 8)))
    page = show(file=tmp_path / "noise.npy")
    assert (page.edges("#together"), page.text("#solver-verdict")[:7]) == ([], "None do")


def test_a_dense_graph_shows_its_strongest_links_and_the_rest_by_channel(show, tmp_path):
    page = show(Rig(tmp_path / "state").run([f"e{n}" for n in range(160)], 1))
    assert ("e3 → e4" in page.edges(), "of 160 are drawn" in page.text("#graph")) == (False, True)
    page.click("#all-every-link")
    assert len(page.texts("#links tbody tr")) == 160
    page.choose("#channel", 4)
    assert sorted(page.edges()) == ["e2 → e3", "e3 → e4"]


def test_names_stay_text(show, tmp_path):
    rig = Rig(tmp_path / "state").run(AWKWARD_NAMES, 8).incident(*AWKWARD_NAMES[1:])
    rig.event("link_vanished", source=AWKWARD_NAMES[0], target=AWKWARD_NAMES[1], detail=AWKWARD_NAMES[1])
    page = show(rig.run(AWKWARD_NAMES, 1), Rig(tmp_path / "other", AWKWARD_NAMES[1]).run("ab", 1))
    assert page.texts("#graph .node title") == [printable(name) for name in AWKWARD_NAMES]
    assert all(AWKWARD_NAMES[1] in page.text(part) for part in ("#link-events", "#incidents", "#parts option"))
    assert page.text("h1") == "<b>&a.db"
    assert (len(page.boxes("img")), len(page.boxes("script"))) == (0, 3)


def test_each_device_and_channel_list_can_be_chosen(show, tmp_path):
    def blank(samples):
        samples[:] = [np.nan, 5]

    north = Rig(tmp_path / "north", "north").run("abc", 3).run("ab", 2, ready=False, spoil=blank)
    page = show(north, Rig(tmp_path / "south", "south").run("wxyz", 2))
    assert "No two channels can be compared" in page.text("#solver-verdict")
    for index, names in ((1, "abc"), (2, "wxyz"), (0, "ab")):
        page.choose("#part", index)
        assert page.texts("#channel option")[1:] == list(names)
