"""What the demo found, beside what the emulator really does."""

from collections.abc import Sequence

import numpy as np

from edgewise_host.emulator.system import TrueLink
from edgewise_host.solver.solution import Solution
from edgewise_shared.graph import Graph
from edgewise_shared.text import table


def comparison(graph: Graph, truth: Sequence[TrueLink]) -> str:
    unfound = {(link.source, link.target): link for link in truth}
    rows = []
    for link in graph.links:
        true = unfound.pop((link.source, link.target), None) if link.directed else None
        verdict = (f"{true.source} -> {true.target}", str(true.lag)) if true else ("(none: a false link)", "")
        rows.append((link.label, str(link.lag or "instant"), f"{link.strength:.2f}", "|", *verdict))
    rows += [("(missed)", "", "", "|", f"{link.source} -> {link.target}", str(link.lag)) for link in unfound.values()]
    found = len(truth) - len(unfound)
    score = f"Found {found} of the {len(truth)} true links, and {len(graph.links) - found} false ones."
    return f"{table([('link found', 'lag', 'strength', '|', 'true link', 'lag'), *rows])}\n\n{score}"


def solution_summary(solution: Solution) -> str:
    closest = solution.pairs[np.argmax(solution.weights.sum(0))]
    pair = " and ".join(solution.channels[end] for end in closest)
    return f"{len(solution.weights)} undirected graphs over time; {pair} move together most"
