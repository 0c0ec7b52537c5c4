"""GraphML and DOT, which hold one graph each."""

from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from edgewise_host.export.records import DatedGraph
from edgewise_shared.text import printable

_EDGE_KEYS = {"kind": "string", "directed": "boolean", "lag": "int", "strength": "double"}


def write_graphml(file: BinaryIO, dated: DatedGraph) -> None:
    """An undirected link gives an edge each way, as in `Graph.to_networkx`: few readers take a mixed graph."""
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for key, kind in _EDGE_KEYS.items():
        SubElement(root, "key", {"id": key, "for": "edge", "attr.name": key, "attr.type": kind})
    graph = SubElement(root, "graph", edgedefault="directed")
    for name in dated.graph.channels:
        SubElement(graph, "node", id=printable(name))
    for link in dated.graph.links:
        ends = printable(link.source), printable(link.target)
        for source, target in [ends] if link.directed else [ends, ends[::-1]]:
            edge = SubElement(graph, "edge", source=source, target=target)
            for key in _EDGE_KEYS:
                SubElement(edge, "data", key=key).text = str(getattr(link, key)).lower()
    indent(root)
    ElementTree(root).write(file, "utf-8", xml_declaration=True)


def write_dot(file: BinaryIO, dated: DatedGraph) -> None:
    links = dated.graph.links
    strongest = max((link.strength for link in links), default=0) or 1
    lines = ["digraph edgewise {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    # Graphviz reads HTML entities in a label, even in a quoted one.
    lines += [f"  {_quoted(name)} [label={_quoted(name.replace('&', '&amp;'))}];" for name in dated.graph.channels]
    for link in links:
        label = f"{link.strength:.2f}" + (f", lag {link.lag}" if link.lag else "")
        lines.append(
            f"  {_quoted(link.source)} -> {_quoted(link.target)} [kind={link.kind}, lag={link.lag},"
            f' strength="{link.strength:.6g}", label="{label}", penwidth={0.5 + 2.5 * link.strength / strongest:.2f}'
            f"{', style=dashed' * (link.kind == 'instant')}{', dir=none' * (not link.directed)}];"
        )
    file.write("\n".join([*lines, "}\n"]).encode())


def _quoted(name: str) -> str:
    return '"' + printable(name).replace("\\", "\\\\").replace('"', '\\"') + '"'
