"""The page in a real browser."""

import itertools

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from edgewise_host.report.make import make_report
from edgewise_shared.graph import ChannelNote
from edgewise_shared.text import printable
from support.archives import AWKWARD_NAMES, Rig
from support.programs import needs

PLANT = ("pump", "flow", "pressure")
PATIENCE_MS = 180_000
BOXES = "all => all.map(one => one.getBoundingClientRect()).map(box => [box.left, box.top, box.right, box.bottom])"


@pytest.fixture(scope="module")
def browser():
    chromium = needs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, timeout=PATIENCE_MS)


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of some rigs. It must ask for nothing beyond itself, and raise no error or dialog."""
    page = browser.new_page(viewport={"width": 1280, "height": 900}, timezone_id="UTC", offline=True)
    page.set_default_timeout(PATIENCE_MS)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    for kind in ("pageerror", "console", "dialog"):
        page.on(kind, lambda complaint: complaints.append(str(complaint)))

    def show(*rigs):
        archive = tmp_path / "<b>&a.db"
        for rig in rigs:
            rig.pull_into(archive)
        (tmp_path / "report.html").write_bytes(make_report(archive))
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    drawn = page.inner_html("main")
    page.close()
    assert (len(requests), complaints) == (1, [])
    assert not [word for word in ("NaN", "undefined", "Infinity") if word in drawn]


def story(folder, names):
    def spoil(samples):
        samples[:30, -1] = np.nan

    rig = Rig(folder / "state").run(names, 2, ready=False).run(names, 18).outage(7200, lost=12).run(names, 20)
    rig.event("link_vanished", source=names[0], target=names[1], detail=names[1]).run(names, 10, cut=True, spoil=spoil)
    return rig.run(names, 10, cut=True, notes=(ChannelNote(names[1], "stuck", "is stuck"),))


def edges(page, figure="#graph"):
    return sorted(page.locator(f"{figure} .edge:not(.faded) title").all_text_contents())


def test_the_slider_moves_every_view(show, tmp_path):
    page = show(story(tmp_path, PLANT))
    assert edges(page) == ["flow → pressure: strength 0.25, lag 2", "pump — pressure: strength 0.30, same instant"]
    assert page.locator("#strengths .row:not(.heading)").first.inner_text().split("\n") == ["pump → flow", "absent"]
    late = edges(page, "#together")

    page.fill("#slider", "10")
    assert "pump → flow: strength 0.50, lag 1" in edges(page)
    assert "2027-01-15 08:11:00" in page.inner_text("#moment")
    assert "0.50, lag 1" in page.inner_text("#strengths")
    assert page.locator("#matrix .cell").count() == 4
    assert edges(page, "#together") != late

    page.fill("#slider", "0")
    assert (edges(page), "Not enough data" in page.inner_text("#verdict")) == ([], True)
    page.click("#play")
    expect(page.locator("#graph .edge")).to_have_count(3, timeout=PATIENCE_MS)


def test_the_heat_map_has_sources_in_rows(show, tmp_path):
    page = show(story(tmp_path, PLANT))
    ((left, top, right, bottom),) = page.locator("#matrix .cell.lagged rect").evaluate_all(BOXES)
    row = page.locator("#matrix text", has_text="flow").first.bounding_box()
    column = page.locator("#matrix text", has_text="pressure").last.bounding_box()
    assert top < row["y"] < bottom
    assert left < column["x"] < right


def test_events_gaps_changes_and_health_are_listed(show, tmp_path):
    page = show(story(tmp_path, PLANT))
    assert "about 2 h without data, 12 samples lost" in page.inner_text("#gaps")
    assert page.locator("#health .trouble").all_inner_texts() == ["is stuck", "8.3% of values missing"]
    assert page.locator("#shapes figure b").all_inner_texts() == ["flow → pressure"]
    page.locator("#events button").click()
    assert "sample 2,400" in page.inner_text("#moment")
    page.locator("#changes button").first.click()
    assert "sample 2,460" in page.inner_text("#moment")


def test_a_click_on_a_channel_shows_its_links_alone(show, tmp_path):
    page = show(story(tmp_path, [f"e{n}" for n in range(76)]))
    assert len(edges(page)) == 75
    page.locator("#strengths .more").click()
    assert page.locator("#strengths .track").count() == 76
    page.locator("#graph .node circle").nth(40).click()
    assert [edge.split(":")[0] for edge in edges(page)] == ["e39 → e40", "e40 → e41"]
    counts = [page.locator(things).count() for things in ("#strengths .track", "#shapes figure", "#health .track")]
    assert counts == [2, 2, 1]


@pytest.mark.parametrize(
    ("count", "stem"), [(2, "x"), (3, "flow"), (8, "temperature"), (12, "inlet pressure "), (76, "e")]
)
def test_every_name_is_legible(show, tmp_path, count, stem):
    names = [f"{stem}{n}" for n in range(count)]
    page = show(Rig(tmp_path / "state").run(names, 2))
    for figure, copies in (("#graph", 1), ("#matrix", 2)):
        labels = page.locator(f"{figure} text", has_text=stem[:4])
        assert len(set(labels.all_text_contents())) == count == labels.count() / copies
        sizes = "all => all.map(t => t.getAttribute('font-size') * Math.hypot(t.getScreenCTM().a, t.getScreenCTM().b))"
        assert min(labels.evaluate_all(sizes)) >= 10
        (frame,), boxes = page.locator(f"{figure} svg").evaluate_all(BOXES), np.array(labels.evaluate_all(BOXES))
        assert (boxes[:, :2] >= np.subtract(frame[:2], 2)).all()
        assert (boxes[:, 2:] <= np.add(frame[2:], 2)).all()
    for a, b in itertools.combinations(page.locator("#graph .node :is(rect, circle)").evaluate_all(BOXES), 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 400


def test_a_dense_graph_shows_its_strongest_links_and_the_rest_on_pointing(show, tmp_path):
    page = show(Rig(tmp_path / "state").run([f"e{n}" for n in range(160)], 1))
    visible = page.locator("#graph .edge title")
    assert (visible.count(), "The 120 strongest of 160" in page.inner_text("#graph")) == (120, True)
    assert "e3 → e4: strength 0.13, lag 4" not in visible.all_text_contents()
    page.locator("#graph .node circle").nth(3).hover()
    assert "e3 → e4: strength 0.13, lag 4" in visible.all_text_contents()


def test_names_stay_text(show, tmp_path):
    page = show(story(tmp_path, AWKWARD_NAMES), Rig(tmp_path / "other", AWKWARD_NAMES[1]).run("ab", 1))
    assert page.locator("#graph .node title").all_text_contents() == [printable(name) for name in AWKWARD_NAMES]
    assert AWKWARD_NAMES[1] in page.inner_text("#events")
    assert page.inner_text("h1") == "<b>&a.db"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_each_device_and_channel_list_can_be_chosen(show, tmp_path):
    def blank(samples):
        samples[:] = [np.nan, 5]

    north = Rig(tmp_path / "north", "north").run("abc", 3).run("ab", 2, ready=False, spoil=blank)
    page = show(north, Rig(tmp_path / "south", "south").run("wxyz", 2))
    assert "No two channels can be compared" in page.inner_text("#solver-notes")
    for index, names in ((1, "abc"), (2, "wxyz"), (0, "ab")):
        page.select_option("#part", index=index)
        assert page.locator("#graph .node text").all_text_contents() == list(names)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_kinds_of_link_differ_without_colour(show, tmp_path, scheme):
    page = show(Rig(tmp_path / "state").run(PLANT, 2))
    page.emulate_media(color_scheme=scheme)
    dashes = "line => getComputedStyle(line).strokeDasharray"
    assert page.locator("#graph .lagged .line").first.evaluate(dashes) == "none"
    assert page.locator("#graph .instant .line").evaluate(dashes) != "none"
    assert page.locator("#matrix .instant circle").count() == page.locator("#matrix .lagged rect").count() == 2
