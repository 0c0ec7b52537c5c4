"""GraphML and DOT, which hold one graph each."""

from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from edgewise_shared.graph import Graph
from edgewise_shared.text import printable

_TYPES = {"kind": "string", "character": "string", "directed": "boolean", "doubtful": "boolean", "lag": "int"}
"""Of an edge's attributes. The rest are doubles."""


def write_graphml(file: BinaryIO, graph: Graph) -> None:
    """An undirected link gives an edge each way, as in `Graph.to_networkx`: few readers take a mixed graph."""
    root = Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    facts = [link.edge_facts(graph.period_s) for link in graph.links]
    for key in dict.fromkeys(key for known in facts for key in known):
        SubElement(root, "key", {"id": key, "for": "edge", "attr.name": key, "attr.type": _TYPES.get(key, "double")})
    network = SubElement(root, "graph", edgedefault="directed")
    for name in graph.channels:
        SubElement(network, "node", id=printable(name))
    for link, known in zip(graph.links, facts, strict=True):
        ends = printable(link.source), printable(link.target)
        for source, target in [ends] if link.directed else [ends, ends[::-1]]:
            edge = SubElement(network, "edge", source=source, target=target)
            for key, value in known.items():
                SubElement(edge, "data", key=key).text = _text(value)
    indent(root)
    ElementTree(root).write(file, "utf-8", xml_declaration=True)


def write_dot(file: BinaryIO, graph: Graph) -> None:
    strongest = max((link.strength for link in graph.links), default=0) or 1
    lines = ["digraph edgewise {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    lines += [f"  {_quoted(name)} [label={_label(name)}];" for name in graph.channels]
    for link in graph.links:
        facts = link.edge_facts(graph.period_s).items()
        attributes = [f"{key}={value if key in ('kind', 'lag') else _quoted(_text(value))}" for key, value in facts]
        attributes += [f"label={_label(link.brief(graph.period_s) + ' ?' * link.doubtful)}"]
        attributes += [f"penwidth={0.5 + 2.5 * link.strength / strongest:.2f}"]
        attributes += ["style=dotted, color=gray50"] if link.doubtful else ["style=dashed"] * (link.kind == "instant")
        attributes += ["dir=none"] * (not link.directed)
        lines.append(f"  {_quoted(link.source)} -> {_quoted(link.target)} [{', '.join(attributes)}];")
    file.write("\n".join([*lines, "}\n"]).encode())


def _text(value: object) -> str:
    return printable(value) if isinstance(value, str) else str(value).lower()


def _label(text: str) -> str:
    """Graphviz reads HTML entities in a label, even in a quoted one."""
    return _quoted(text.replace("&", "&amp;"))


def _quoted(name: str) -> str:
    return '"' + printable(name).replace("\\", "\\\\").replace('"', '\\"') + '"'
