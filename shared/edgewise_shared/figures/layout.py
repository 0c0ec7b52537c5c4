"""Where the channels and links of a figure go, by Sugiyama's layered method. Lengths are in points."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from fast_sugiyama import from_edges
from scipy.cluster.hierarchy import DisjointSet

ROW = 30
_GAP = 34


class Place(NamedTuple):
    x: float
    y: float
    half_width: float


class Layout(NamedTuple):
    boxes: dict[int, Place]
    """Of each linked channel."""
    labels: list[Place]
    routes: list[list[Place]]
    """The places that each link passes, from its left box to its right one."""


def lay_out(ends: Sequence[Sequence[int]], box_widths: Sequence[float], label_widths: Sequence[float]) -> Layout:
    """`ends` has each link's left and right channel, and forms no cycle. Unconnected parts go one above the other.

    A link's label is a node too, so that it gets room of its own.
    """
    widths = {f"box {number}": width for number, width in enumerate(box_widths)}
    widths |= {f"label {number}": width for number, width in enumerate(label_widths)}
    paths = [(f"box {left}", f"label {number}", f"box {right}") for number, (left, right) in enumerate(ends)]
    joined = DisjointSet(widths)
    for left, _, right in paths:
        joined.merge(left, right)
    routes: dict[str, dict[Any, Place]] = {}
    floor = 0.0
    for part in reversed(dict.fromkeys(joined[left] for left, _, _ in paths)):
        routes |= _route([path for path in paths if joined[path[0]] == part], widths, floor)
        floor = max(place.y for route in routes.values() for place in route.values()) + 1.5 * ROW
    places = {node: place for route in routes.values() for node, place in route.items()}
    return Layout(
        {number: places[f"box {number}"] for number in itertools.chain(*ends)},
        [places[label] for _, label, _ in paths],
        [list(routes[label].values()) for _, label, _ in paths],
    )


def _route(paths: list[tuple[str, str, str]], widths: dict[Any, float], floor: float) -> dict[str, dict[Any, Place]]:
    """For each label of one connected part, the nodes that its link passes.

    The library adds a numbered node wherever a link crosses a layer. With several parts at once, its numbers clash.
    """
    edges = [edge for path in paths for edge in itertools.pairwise(path)]
    ((positions, _, _, steps),) = from_edges(edges, vertex_spacing=1, dummy_vertices=True)
    layers: dict[float, float] = {}
    for node, (_, layer) in sorted(positions, key=lambda position: -position[1][1]):
        layers[layer] = max(layers.get(layer, 0), widths.get(node, 0))
    rights = dict(zip(layers, itertools.accumulate(width + _GAP for width in layers.values()), strict=True))
    places: dict[Any, Place] = {
        node: Place(rights[layer] - _GAP - layers[layer] / 2, floor + row * ROW, widths.get(node, layers[layer]) / 2)
        for node, (row, layer) in positions
    }
    following: dict[Any, Any] = dict(steps or ())
    preceding: dict[Any, Any] = {after: before for before, after in steps or ()}
    routes = {}
    for left, label, right in paths:
        route = [label]
        while route[0] != left:
            route.insert(0, preceding[route[0]])
        while route[-1] != right:
            route.append(following[route[-1]])
        routes[label] = {node: places[node] for node in route}
    return routes
