"""The graph, with causes to the left of their effects. Lengths are in points."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from edgewise_shared.figures.layout import ROW, Place, lay_out
from edgewise_shared.figures.sheet import BLUE, GREY, INK, ORANGE, Sheet, new_sheet
from edgewise_shared.graph import SURE, Graph, Link
from edgewise_shared.text import printable, short_names

MOST_LINKS = 60
_NAME_SIZE, _LABEL_SIZE = 10, 8
_BOX, _HEAD, _MARGIN, _LINE = 22, 7, 12, 11
_LEAST_WIDTH = 400


def draw_graph(graph: Graph) -> Sheet:
    links = sorted(graph.links, key=lambda link: (link.doubtful, -link.strength))[:MOST_LINKS]
    rank = {name: place for place, name in enumerate(graph.causal_order())}
    names = short_names(list(rank), 32)
    labels = [printable(link.brief(graph.period_s)) + " ?" * link.doubtful for link in links]
    boxes, marks, routes = lay_out(
        [sorted((rank[link.source], rank[link.target])) for link in links],
        [_width(name, _NAME_SIZE) + 16 for name in names],
        [_width(label, _LABEL_SIZE) for label in labels],
    )
    right = max((box.x + box.half_width for box in boxes.values()), default=0)
    top = max((place.y + ROW for route in routes for place in route), default=-ROW / 2)
    width = max(right, _LEAST_WIDTH)
    caption = _caption(graph, links, [name for node, name in enumerate(names) if node not in boxes])
    lines = [line for sentence in caption for line in textwrap.wrap(sentence, int(width / 4.6))]
    left, bottom = (right - width) / 2, -ROW - _LINE * len(lines)
    with new_sheet((width + 2 * _MARGIN) / 72, (top - bottom) / 72) as sheet:
        sheet.set_layout_engine("none")
        axes = sheet.add_axes((0, 0, 1, 1), xlim=(left - _MARGIN, left + width + _MARGIN), ylim=(bottom, top))
        axes.set_axis_off()
        strongest = max((link.strength for link in links), default=0) or 1
        _fan_out(routes)
        for link, route, label, (x, y, _) in zip(links, routes, labels, marks, strict=True):
            _draw_link(axes, link, route, rank[link.source] > rank[link.target], link.strength / strongest)
            axes.text(x, y + 2, label, size=_LABEL_SIZE, color=GREY if link.doubtful else INK, ha="center", va="bottom")
        for node, (x, y, half) in boxes.items():
            corner, rounded = (x - half, y - _BOX / 2), "round,pad=0,rounding_size=5"
            axes.add_patch(FancyBboxPatch(corner, 2 * half, _BOX, rounded, fill=False, color=INK, linewidth=0.8))
            axes.text(x, y, names[node], size=_NAME_SIZE, color=INK, ha="center", va="center_baseline")
        axes.text(left, -ROW + 6, "\n".join(lines), size=_LABEL_SIZE, color=GREY, va="top", linespacing=1.3)
    return sheet


def _width(text: str, size: float) -> float:
    return float(text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0])


def _fan_out(routes: Sequence[list[Place]]) -> None:
    """Links that meet a box on the same side each get their own height, so that no arrowhead hides another."""
    for end, neighbour in ((0, 1), (-1, -2)):
        meeting: dict[Place, list[list[Place]]] = {}
        for route in sorted(routes, key=lambda route: route[neighbour].y):
            meeting.setdefault(route[end], []).append(route)
        for box, group in meeting.items():
            for place, route in enumerate(group):
                route[end] = box._replace(y=box.y + _BOX * ((place + 1) / (len(group) + 1) - 0.5))


def _draw_link(axes: Axes, link: Link, route: Sequence[Place], backwards: bool, share: float) -> None:
    """Level past each label, and in an S from one layer to the next."""
    points, codes = [(route[0].x + route[0].half_width, route[0].y)], [Path.MOVETO]
    for place in route[1:]:
        x, y = points[-1]
        start = place.x - place.half_width
        middle = (x + start) / 2
        points += [(middle, y), (middle, place.y), (start, place.y), (place.x + place.half_width, place.y)]
        codes += [Path.CURVE4] * 3 + [Path.LINETO]
    del points[-1], codes[-1]
    (x, y), back = (points[0], _HEAD) if backwards else (points[-1], -_HEAD)
    if link.directed:
        points[0 if backwards else -1] = x + back, y
    colour = GREY if link.doubtful else BLUE if link.kind == "lagged" else ORANGE
    dashes = ":" if link.doubtful else "-" if link.kind == "lagged" else "--"
    line = PathPatch(Path(points, codes), fill=False, color=colour, linewidth=0.7 + 1.3 * share, linestyle=dashes)
    axes.add_patch(line)
    if link.directed:
        axes.add_patch(Polygon([(x, y), (x + back, y + 3), (x + back, y - 3)], color=colour, linewidth=0))


def _caption(graph: Graph, links: Sequence[Link], unlinked: Sequence[str]) -> list[str]:
    lines = [] if graph.ready and links else [graph.headline()]
    if len(links) < len(graph.links):
        lines.append(f"The {len(links)} strongest of {len(graph.links):,} links.")
    elif unlinked and links:
        lines.append(f"Not linked: {', '.join(unlinked)}.")
    if any(link.gain is not None for link in links):
        lines.append("A label gives the target's settled change for one unit of the source, and the time to 63% of it.")
    if any(link.kind == "instant" for link in links):
        lines.append("Dashed: linked at the same instant.")
    if any(link.doubtful for link in links):
        lines.append(f"Dotted, with a question mark: doubtful (support under {SURE}).")
    return lines + [printable(f"Hidden cause: {cause}.") for cause in graph.hidden_causes]
