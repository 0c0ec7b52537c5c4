"""A graph in a notebook: as a table and as figures."""

import io
import itertools
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace

from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.figures import draw_strengths
from edgewise_shared.graph import Evidence, Graph, Link
from edgewise_shared.text import printable
from support.archives import AWKWARD_NAMES, BOILER, BOILER_LINKS


def graph_of(channels, links, **facts):
    return Graph(tuple(channels), 1000, True, tuple(links), Evidence(*np.zeros((2, 1, 1), np.float32)), **facts)


def arrow(source, target, strength=0.5):
    return Link(source, target, "lagged", True, 1, strength)


def test_a_loop_is_cut_at_its_weakest_link_and_nowhere_else():
    links = [arrow("a", "b"), arrow("b", "a", 0.2), arrow("b", "c", 0.01), arrow("c", "d", 9)]
    assert graph_of("dcba", links).causal_order() == list("abcd")


@pytest.mark.parametrize("seed", range(6))
def test_causes_are_left_of_their_effects_and_no_names_overlap(seed):
    rng = np.random.default_rng(seed)
    names = [f"channel {number}" for number in range(4 + 4 * seed)]
    pairs = {tuple(sorted(rng.choice(len(names), 2, replace=False))) for _ in names}
    links = [arrow(names[source], names[target]) for source, target in sorted(pairs)]
    sheet = graph_of(rng.permutation(names).tolist(), links).plot()
    sheet.savefig(io.BytesIO(), dpi=sheet.dpi)
    boxes = [(text.get_text(), text.get_window_extent()) for text in sheet.axes[0].texts]
    assert all(dict(boxes)[link.source].x1 < dict(boxes)[link.target].x0 for link in links)
    assert not [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)]
    assert all(sheet.bbox.contains(*corner) for _, box in boxes for corner in box.corners())


def test_names_stay_text(tmp_path):
    names = (*AWKWARD_NAMES[2:], r"$\frac$")
    graph = graph_of(names, itertools.starmap(arrow, itertools.pairwise(names)))
    graph.plot(tmp_path / "a.svg")
    assert set(map(printable, names)) <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    assert "<img" not in graph_of(AWKWARD_NAMES, [arrow(*AWKWARD_NAMES[:2])])._repr_html_()


def test_a_graph_without_links_says_why():
    (text,) = replace(graph_of("ab", []), ready=False).plot().axes[0].texts
    assert "Not enough data" in text.get_text()


def test_a_step_response_is_drawn_in_the_unit_that_its_axis_names():
    graph = graph_of(BOILER, BOILER_LINKS, period_s=1.0)
    step, shape = graph.plot_link("burner_kW", "water_C").axes
    minutes, changes = step.lines[1].get_data()
    assert step.get_xlabel().startswith("min after")
    assert np.interp(160 / 60, minutes, changes) == pytest.approx(0.63 * 2.5, 0.02)
    assert shape.lines[0].get_xdata()[[0, -1]].tolist() == [0, 8]
    with pytest.raises(SettingError, match="burner_kW -> water_C"):
        graph.plot_link("water_C", "burner_kW")


def test_a_weak_links_strength_has_a_scale_of_its_own():
    graphs = [graph_of("abc", [arrow("a", "b", 2), arrow("b", "c", weak)]) for weak in (5, 0.01, 0.01, 0.02)]
    rows = draw_strengths([(sample, None, graph) for sample, graph in enumerate(graphs)]).axes
    assert [axes.get_ylim()[1] for axes in rows] == pytest.approx([2.2, 0.05], 0.05)


def test_to_pandas_has_the_same_columns_with_no_links():
    frame = graph_of(BOILER, BOILER_LINKS, period_s=2.0).to_pandas()
    assert frame.query("doubtful")[["source", "gain", "delay_s"]].to_numpy().tolist() == [["tap_lpm", -1.5, 20]]
    assert list(graph_of("ab", [], period_s=2.0).to_pandas()) == list(frame)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(EdgewiseError, match="pip install pandas"):
        graph_of("ab", []).to_pandas()
