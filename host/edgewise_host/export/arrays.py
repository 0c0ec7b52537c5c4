"""NPZ. Links are rows of a table, since matrices for a month of snapshots would not fit in memory."""

import math
from array import array
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, BinaryIO

import numpy as np

from edgewise_host.export.records import DatedGraph

_FIGURES = ("gain", "delay_samples", "response_samples", "support")
"""NaN where a link lacks one."""


def write_graph(file: BinaryIO, dated: DatedGraph) -> None:
    """The table, and matrices as [source][target]."""
    graph, table = dated.graph, _table([dated])
    matrices: dict[str, Any] = {kind: np.zeros((len(graph.channels),) * 2) for kind in ("lagged", "instant")}
    for link, source, target in zip(graph.links, table["source"], table["target"], strict=True):
        matrices[link.kind][source, target] = link.strength
        if not link.directed:
            matrices[link.kind][target, source] = link.strength
    np.savez(file, **table, **matrices, lagged_evidence=graph.evidence.lagged, instant_evidence=graph.evidence.instant)


def write_graphs(file: BinaryIO, graphs: Iterable[DatedGraph]) -> None:
    np.savez(file, **_table(graphs))


def _table(graphs: Iterable[DatedGraph]) -> dict[str, Any]:
    """`channels` has every name that occurs. A link's `snapshot` is its index into `sample`, `time` and `ready`."""
    index: dict[str, int] = {}
    sample, time, ready = array("q"), array("d"), array("b")
    snapshot, source, target, lag = array("i"), array("i"), array("i"), array("i")
    directed, strength = array("b"), array("f")
    period_s, figures = array("d"), {name: array("f") for name in _FIGURES}
    channels: tuple[str, ...] = ()
    for number, dated in enumerate(graphs):
        if dated.graph.channels != channels:
            for name in (channels := dated.graph.channels):
                index.setdefault(name, len(index))
        sample.append(dated.sample)
        time.append(math.nan if dated.time is None else dated.time)
        period_s.append(dated.graph.period_s or math.nan)
        ready.append(dated.graph.ready)
        links = dated.graph.links
        snapshot.fromlist([number] * len(links))
        source.fromlist([index[link.source] for link in links])
        target.fromlist([index[link.target] for link in links])
        lag.fromlist([link.lag for link in links])
        directed.fromlist([link.directed for link in links])
        strength.fromlist([link.strength for link in links])
        for name, values in figures.items():
            values.fromlist([math.nan if value is None else value for value in map(attrgetter(name), links)])
    return {
        "channels": np.array(list(index), str),
        "sample": sample,
        "time": time,
        "ready": np.asarray(ready).view(bool),
        "period_s": period_s,
        "snapshot": snapshot,
        "source": source,
        "target": target,
        "lag": lag,
        "directed": np.asarray(directed).view(bool),
        "strength": strength,
        **figures,
    }
