"""Which edges the graph may have, as rows of two channel indices, the lower one first."""

import csv
import os
from pathlib import Path

import numpy as np

from edgewise_host.solver.inputs.distances import Gauge
from edgewise_host.solver.settings import AllowedEdges
from edgewise_shared.arrays import Ints
from edgewise_shared.errors import EdgewiseError, SettingError

_WINDOWS_FOR_NEIGHBOURS = 100


def all_pairs(nodes: int) -> Ints:
    return np.column_stack(np.triu_indices(nodes, 1))


def nearest_pairs(gauge: Gauge, nodes: int, neighbours: int) -> Ints:
    """Join each channel to those that are nearest to it on average, over evenly spread windows."""
    pairs, count = all_pairs(nodes), len(gauge.windows.coupled)
    total, known = np.zeros((2, len(pairs)))
    for window in np.unique(np.linspace(0, count - 1, _WINDOWS_FOR_NEIGHBOURS).astype(np.int64)):
        values = gauge.measure(pairs, np.array([window])).values[:, 0]
        finite = np.isfinite(values)
        np.add(total, values, total, where=finite)
        known += finite
    apart = np.full((nodes, nodes), np.inf)
    apart[*pairs.T] = apart.T[*pairs.T] = np.divide(total, known, np.full_like(total, np.inf), where=known > 0)
    chosen = np.zeros(apart.shape, bool)
    np.put_along_axis(chosen, np.argpartition(apart, neighbours)[:, :neighbours], True, 1)
    return _pairs_of(chosen & np.isfinite(apart))


def given_pairs(edges: AllowedEdges, channels: tuple[str, ...]) -> Ints:
    """Order and repeats do not matter."""
    if isinstance(edges, np.ndarray) and edges.dtype == bool:
        if edges.shape != (len(channels),) * 2:
            raise SettingError(f"A mask of edges must be {len(channels)} x {len(channels)}, not {edges.shape}.")
        return _pairs_of(edges)
    index: dict[object, int] = {key: n for n, name in enumerate(channels) for key in (name, n)}
    chosen = np.zeros((len(channels),) * 2, bool)
    for edge in _read(Path(edges), channels) if isinstance(edges, str | os.PathLike) else edges:
        if np.shape(edge) != (2,):
            raise SettingError(f"The allowed edge {edge!r} is not a pair. Give two channels for each, as in a,b.")
        for end in edge:
            if end not in index:
                raise SettingError(f"An allowed edge names '{end}', which is not a channel. Correct or remove it.")
        chosen[index[edge[0]], index[edge[1]]] = True
    return _pairs_of(chosen)


def _pairs_of(chosen: np.ndarray) -> Ints:
    pairs = np.ascontiguousarray(np.argwhere(np.triu(chosen | chosen.T, 1)))
    if not len(pairs):
        raise SettingError("No edge is allowed between two usable channels. Allow at least one.")
    return pairs


def _read(path: Path, channels: tuple[str, ...]) -> list[list[str]]:
    """The first two cells of each line. Lines above the first that names a channel are a title or a header."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
        readings = [list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in ",;\t "]
    except (OSError, UnicodeError, csv.Error) as error:
        cause = getattr(error, "strerror", "it is not UTF-8 text")
        raise EdgewiseError(f"Cannot read {path}: {cause}. Give a CSV file with two channel names a line.") from error
    known = set(channels)
    tables = [
        [[cell.strip() for cell in row[:2]] for row in rows if any(row) and row[0][:1] != "#"] for rows in readings
    ]
    rows = max(tables, key=lambda rows: sum(cell in known for row in rows for cell in row))
    return rows[next((n for n, row in enumerate(rows) if known.intersection(row)), 0) :]
