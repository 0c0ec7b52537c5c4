"""The page on a phone, by keyboard, by its address and on paper, in real browsers."""

import itertools
from xml.etree import ElementTree

import pypdf
import pytest
from matplotlib.image import imread
from selenium.webdriver import Keys

from support.archives import BOILER, Rig, boiler_story
from support.programs import wait_for

CONTROLS = "button, select, input, [tabindex='0']"
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('body *')]
    .filter(e => e.checkVisibility() && [...e.childNodes].some(child => child.nodeType == 3 && child.data.trim()))
    .map(e => parseFloat(getComputedStyle(e).fontSize)
        * (e.getScreenCTM ? Math.hypot(e.getScreenCTM().a, e.getScreenCTM().b) : 1)))"""
CUT_OFF = """[...document.querySelectorAll('main *')].filter(e => {
    const [box, room] = [e, e.ownerSVGElement ?? document.body].map(each => each.getBoundingClientRect());
    return box.width && (box.left < room.left - 2 || box.right > room.right + 2);
}).map(e => e.outerHTML.slice(0, 100))"""


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


@pytest.mark.parametrize("width", [390, 1280])
def test_long_names_that_differ_at_the_end_can_be_told_apart(show, tmp_path, width):
    names = [f"building 7/floor 2/air handler/supply temperature {n}" for n in (1, 2, 11, 12)]
    page = show(Rig(tmp_path / "state").run(names, 2), width=width)
    for labels in ("#graph .node text", "#matrix text[text-anchor=end]", "#channel option:not(:first-child)"):
        assert [label.split()[-1] for label in page.texts(labels)] == ["1", "2", "11", "12"]


def test_right_to_left_names_read_source_arrow_target(show, tmp_path):
    source, target = "משאבה", "تدفق"
    rig = Rig(tmp_path / "state").run([source, target], 2).event("link_appeared", source=source, target=target)
    page = show(rig.run([source, target], 1))
    for part in ("#links", "#curves", "#link-events", "#strengths"):
        assert page.left_edge(part, source) < page.left_edge(part, "→") < page.left_edge(part, target)


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("count", [0, 12, 76])
def test_all_of_it_fits_and_is_legible(show, tmp_path, count, width):
    names = [f"inlet pressure {n}" for n in range(count)]
    page = show(Rig(tmp_path / "state").run(names, 8) if count else boiler_story(tmp_path / "state"), width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate(CUT_OFF) == []
    assert page.evaluate(SMALLEST_TEXT) >= 10.9
    for things in ("#graph :is(.node, .label text)", "#strengths .axis span"):
        assert not any(overlap(*pair) for pair in itertools.combinations(page.boxes(things), 2))


def test_the_keyboard_reaches_every_control_and_shows_where_it_is(show, tmp_path):
    page = show(boiler_story(tmp_path / "state"))
    controls = [name for name in page.each(CONTROLS, "e.checkVisibility() && e.id") if name is not False]
    for name in controls:
        page.press(Keys.TAB)
        assert page.focus() == {"id": name, "outlined": True, "in_sight": True}
    assert {"play", "slider", "channel", "graph-2", "save-png", "event-0", "change-0"} <= set(controls)


def test_focus_is_kept_when_the_page_is_drawn_anew(show, tmp_path):
    page = show(Rig(tmp_path / "state").run("abcdefghijklmn", 8).event("sensor_lost").run("abcdefghijklmn", 1))
    for name, key, outcome in [
        ("all-curves", Keys.ENTER, "opened=curves"),
        ("graph-2", Keys.SPACE, "channel=c"),
        ("channel", Keys.DOWN, "channel=d"),
        ("slider", Keys.LEFT, "sample=480"),
    ]:
        page.find(f"#{name}")
        page.evaluate("document.getElementById(arguments[0]).focus()", name)
        page.press(key)
        wait_for(lambda outcome=outcome: outcome in page.driver.current_url)
        assert page.focus() == {"id": name, "outlined": True, "in_sight": True}


def test_the_address_holds_the_view_and_back_restores_the_controls(show, tmp_path):
    def state():
        return page.each("select, input", "e.value"), page.text("#moment"), page.edges(), page.texts(".logs td b")

    page = show(boiler_story(tmp_path / "state"))
    states = [state()]
    for step in (lambda: page.slide(10), lambda: page.choose("#channel", 1), lambda: page.choose("#kind", 2)):
        step()
        states.append(state())
    assert all(before != after for before, after in itertools.pairwise(states))
    address = page.driver.current_url
    for earlier in states[-2::-1]:
        page.driver.back()
        wait_for(lambda earlier=earlier: state() == earlier)
    page.open(address)
    assert state() == states[-1]
    page.open(address.split("#")[0] + "#part=9&sample=x&event=-1&channel=gone&kind=none")
    assert state() == states[0]


def test_play_runs_through_time_and_pauses(show, tmp_path):
    page = show(boiler_story(tmp_path / "state"))
    page.click("#play")
    wait_for(lambda: len(page.edges()) == 3)
    page.click("#play")
    assert page.text("#play") == "Play"


def test_the_graph_is_saved_as_a_picture(show, tmp_path):
    page = show(boiler_story(tmp_path / "state"))
    texts = ElementTree.parse(page.download("#save-svg", "graph.svg")).iterfind(".//{*}text")
    assert {"tap_lpm", "water_C", "+0.7 in 7.5 min"} <= {text.text for text in texts}
    pixels = imread(page.download("#save-png", "graph.png"))
    assert pixels.shape[1] > 1000
    assert 0.01 < (pixels[..., :3].min(-1) < 0.5).mean() < 0.3


def test_paper_has_every_part(show, tmp_path):
    rig = boiler_story(tmp_path / "state")
    for number in range(12):
        rig.event("sensor_lost", detail=f"try {number}.")
    page = show(rig.run(BOILER, 1), Rig(tmp_path / "other", "second").run(["east", "west"], 2))
    headings, on_screen = page.texts("h2"), page.text("body")
    text = " ".join(" ".join(sheet.extract_text().split()) for sheet in pypdf.PdfReader(page.printed()).pages)
    for words in [*headings, *(f"try {number}." for number in range(12)), "east → west", "fell from 32 to 29"]:
        assert words in text
    wait_for(lambda: page.text("body") == on_screen)
