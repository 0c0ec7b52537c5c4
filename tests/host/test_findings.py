"""The words around a graph."""

import numpy as np
import pytest

from edgewise_host.findings import findings_text
from edgewise_shared.events import Event
from edgewise_shared.graph import Evidence, Graph, Link

MEANINGS = ("the past of A", "at the same instant", "direction unknown")


def graph_of(*links):
    return Graph(("a", "b"), 1000, True, links, Evidence(*np.zeros((2, 2, 2), np.float32)))


@pytest.mark.parametrize(
    ("kind", "directed", "meaning"),
    [("lagged", True, MEANINGS[0]), ("instant", True, MEANINGS[1]), ("instant", False, MEANINGS[2])],
)
def test_the_legend_explains_the_links_on_show(kind, directed, meaning):
    text = findings_text(graph_of(Link("a", "b", kind, directed, int(kind == "lagged"), 0.5)), [])
    assert [words for words in MEANINGS if words in text] == [meaning]


def test_an_event_of_an_undirected_link_has_no_arrow():
    assert "link vanished: a -- b" in findings_text(graph_of(), [Event(900, "link_vanished", "a", "b", directed=False)])
