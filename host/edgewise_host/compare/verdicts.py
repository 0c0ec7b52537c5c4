"""From two sides' samples to a verdict on each link."""

from collections.abc import Iterator

from edgewise_host.compare.contrast import Contrast
from edgewise_host.compare.learning import Learned
from edgewise_host.compare.refitting import Refitter
from edgewise_host.compare.result import Difference
from edgewise_shared.graph import Graph, Link
from edgewise_shared.text import figure

FALSE_RATE = 0.02  # The chance that two sides of one steady system show any difference.
CONFIRMED = 0.05  # The second reading of a link needs only to be this unlikely.
LEAST = 0.25  # A smaller difference, as a share of the link's size, may be the model's own error.
GONE = 0.25  # A link with less than this share of its size left is gone.
ALIKE = 0.95  # With this much agreement, a link has changed only in size.

_LEFT_OUT = {"constant", "missing", "duplicate", "total"}


def paired(before: Graph, after: Graph) -> list[tuple[Link | None, Link | None]]:
    """Each link of either graph, as each shows it, in the order of their targets."""
    old, new = ({link.key: link for link in graph.links} for graph in (before, after))
    order = {name: place for place, name in enumerate(dict.fromkeys(before.channels + after.channels))}
    links = sorted((new | old).values(), key=lambda link: (order[link.target], order[link.source]))
    return [(old.get(link.key), new.get(link.key)) for link in links]


def unseen(link: Link, graph: Graph, when: str) -> str:
    """Why this graph could not have shown the link, if there is a reason."""
    for name in (link.source, link.target):
        if name not in graph.channels:
            return f"{when}, there is no {name}"
        for note in graph.notes:
            if note.channel == name and note.condition in _LEFT_OUT:
                return f"{when}, {name} {note.detail}"
    return ""


def judge(before: Learned, after: Learned) -> Iterator[Difference]:
    refitter, pairs = Refitter(before, after), paired(before.graph, after.graph)
    for old, new in pairs:
        doubt = (old and not new and unseen(old, after.graph, "after")) or (
            new and not old and unseen(new, before.graph, "before")
        )
        if doubt or not (readings := refitter.readings(old, new)):
            yield Difference(old, new, "undecided", doubt or "too few usable samples")
        else:
            yield _difference(old, new, readings, FALSE_RATE / len(pairs))


def _difference(old: Link | None, new: Link | None, readings: list[list[Contrast]], chance: float) -> Difference:
    whole = readings[0][0]
    ratio = round(whole.after / whole.before, 2) if old and new and whole.before else None
    chances = [min(one.chance if one.distance >= LEAST else 1 for one in reading) for reading in readings]
    if 2 * min(chances) > chance or 2 * max(chances) > CONFIRMED:
        if not (old and new):
            return Difference(old, new, "undecided", f"shown only {'before' if old else 'after'}")
        margin = whole.distance + 2 * whole.scatter
        return Difference(old, new, "same", "only a large change would show" * (margin > 0.5), ratio)
    if not new and min(one.after for one in readings[0]) < GONE:
        return Difference(old, new, "vanished")
    if not old and min(one.before for one in readings[0]) < GONE:
        return Difference(old, new, "appeared")
    return _change(old, new, whole)


def _change(old: Link | None, new: Link | None, whole: Contrast) -> Difference:
    ratio = whole.after / whole.before if whole.before else None
    words = []
    if whole.agreement < -0.5:
        words.append("reversed")
    if ratio is not None and abs(whole.after - whole.before) > LEAST:
        words.append(f"{figure(ratio)} times as strong")
    if abs(whole.agreement) < ALIKE or not words:
        words.append("another timing or shape")
    return Difference(
        old, new, "changed", ", ".join(words), ratio and round(-ratio if "reversed" in words else ratio, 2)
    )
