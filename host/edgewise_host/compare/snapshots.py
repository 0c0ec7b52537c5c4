"""A verdict on each link from graphs alone, where there are no samples to fit again.

A device's successive graphs rest on much the same samples, so their scatter says little. Only a plain case is decided.
"""

from collections.abc import Iterator

import numpy as np

from edgewise_host.compare.archived import Graphs
from edgewise_host.compare.result import Difference
from edgewise_host.compare.verdicts import paired, unseen
from edgewise_shared.graph import Graph, Link
from edgewise_shared.text import figure

STEADY = 0.9  # The share of a side's graphs that must show a link, with no doubt.
FALLEN = 8.0  # A link is gone if its evidence has fallen by this factor ...
MOVES = 0.5  # ... while its source kept this share of its spread.
APART = 1.5  # A figure has changed if its usual values differ by this factor, and their ranges do not meet.


def judge_graphs(before: Graphs, after: Graphs) -> Iterator[Difference]:
    for old, new in paired(before.graphs[-1], after.graphs[-1]):
        if old and new:
            yield _in_both(old, new, _sure(old, before), _sure(new, after))
        elif old:
            doubt = _doubt(old, before, after, "after")
            yield Difference(old, None, "undecided" if doubt else "vanished", doubt)
        elif new:
            doubt = _doubt(new, after, before, "before")
            yield Difference(None, new, "undecided" if doubt else "appeared", doubt)


def _sure(link: Link, side: Graphs) -> list[Link]:
    """The link in each of the side's graphs, or nothing unless it is steady there."""
    copies = [one for graph in side.graphs for one in graph.links if one.key == link.key and not one.doubtful]
    return copies if len(copies) >= STEADY * len(side.graphs) else []


def _doubt(link: Link, shown: Graphs, other: Graphs, when: str) -> str:
    """Why it cannot be said that the link is absent on the `other` side."""
    last = other.graphs[-1]
    if reason := unseen(link, last, when):
        return reason
    if set(last.channels) != set(shown.graphs[-1].channels):
        return "the channels differ, and the link may run through one of them"
    if link.source in other.spreads and other.spreads[link.source] < MOVES * shown.spreads.get(link.source, 0):
        return f"{when}, {link.source} moves much less"
    there, here = (np.median([_evidence(link, graph) for graph in side.graphs]) for side in (shown, other))
    if not _sure(link, shown) or link.key in {one.key for one in last.links} or there < FALLEN * max(here, 5):
        return f"shown only {'before' if when == 'after' else 'after'}"
    return ""


def _evidence(link: Link, graph: Graph) -> float:
    scores = graph.evidence.lagged if link.kind == "lagged" else graph.evidence.instant
    return float(scores[graph.channels.index(link.source), graph.channels.index(link.target)])


def _in_both(old: Link, new: Link, before: list[Link], after: list[Link]) -> Difference:
    gains = [[link.gain for link in side if link.gain is not None] for side in (before, after)]
    if not all(0 < len(side) <= 2 * len(known) for side, known in zip((before, after), gains, strict=True)):
        return Difference(old, new, "same", "shown on both sides; its size is not compared")
    ratio = float(np.median(gains[1]) / np.median(gains[0])) if np.median(gains[0]) else 1.0
    times = [[link.response_samples + 1 for link in side if link.response_samples] for side in (before, after)]
    words = ["reversed"] * (ratio < 0 and _never_meet(*gains))
    if _never_meet(*gains) and not 1 / APART < abs(ratio) < APART:
        words.append(f"{figure(abs(ratio))} times as strong")
    if all(times) and _never_meet(*times) and not 1 / APART < np.median(times[1]) / np.median(times[0]) < APART:
        words.append("another timing")
    return Difference(old, new, "changed" if words else "same", ", ".join(words), round(ratio, 2))


def _never_meet(one: list[float], other: list[float]) -> bool:
    return max(one) < min(other) or max(other) < min(one)
