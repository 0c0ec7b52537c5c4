"""Graph denoising: in each window, pull every channel towards its neighbours in that window's graph.

A window's movements y, about its means, become (I + strength L)^-1 y, where L is the graph's Laplacian scaled to a
mean degree of 1. The strength is the one that best predicts each channel from the others, by generalised
cross-validation.
"""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np

from edgewise_host.export.tables import _cell as cell
from edgewise_host.output import progress
from edgewise_host.recordings import RecordingOptions
from edgewise_host.solver.inputs.distances import Gauge
from edgewise_host.solver.inputs.sources import as_points, sample_timeline
from edgewise_host.solver.learn import learn
from edgewise_host.solver.quality import laplacian
from edgewise_host.solver.settings import SolverSettings
from edgewise_host.solver.solution import Solution
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import SettingError
from edgewise_shared.window_sums import LARGEST_VALUE

_STRENGTHS = np.array([float(f"{strength:.2g}") for strength in np.logspace(-3, 3, 61)])
_TRIAL_WINDOWS = 16
_FILLING_ROUNDS = 20
_VALUES_PER_WRITE = 100_000


class Denoised(NamedTuple):
    samples: Floats
    """In the shape of the input. Missing values stay missing."""
    columns: tuple[str, ...]
    strength: float
    solution: Solution

    def write_csv(self, file: BinaryIO) -> None:
        file.write(",".join(map(cell, self.columns)).encode() + b"\n")
        rows = self.samples.reshape(len(self.samples), -1)
        for part in np.array_split(rows, min(math.ceil(rows.size / _VALUES_PER_WRITE), len(rows))):
            # msgspec writes numbers exactly, and ten times as fast as NumPy or the csv module.
            file.write(msgspec.json.Encoder().encode_lines(part.tolist()).translate(None, b"[]nul"))


def denoise(
    data: Any,
    *,
    strength: float | None = None,
    coordinates: int = 1,
    channels: Sequence[str] | None = None,
    recording: RecordingOptions | None = None,
    **settings: Any,
) -> Denoised:
    """Remove from each channel what its neighbours in the learned graphs do not share.

    `data` and `settings` are as for `solve`. Points are either the last two axes of an array, or each `coordinates`
    consecutive columns.
    """
    if strength is not None and not 0 <= strength < math.inf:
        raise SettingError(f"strength cannot be {strength}. Give 0 or a positive number, or leave it out.")
    chosen = SolverSettings.given(**settings)
    read = sample_timeline(data, channels, recording)
    timeline = as_points(read, coordinates)
    solution, gauge = learn(timeline, chosen)
    filters = GraphFilters(timeline.samples, gauge, solution)
    strength = filters.best_strength() if strength is None else strength
    samples = filters.apply(strength)
    if read.coordinates > 1:
        samples = samples.reshape(len(samples), -1, read.coordinates)
    columns = [f"{name}_{n + 1}" for name in read.channels for n in range(read.coordinates)]
    return Denoised(samples, tuple(columns) if read.coordinates > 1 else read.channels, strength, solution)


class GraphFilters:
    """A recording and its graphs, to be filtered at any strength."""

    def __init__(self, samples: Floats, gauge: Gauge, solution: Solution) -> None:
        self._samples, self._gauge, self._solution = samples, gauge, solution

    def _laplacian(self, window: int) -> Floats:
        matrix = laplacian(self._solution.adjacency(window))
        return matrix / matrix.diagonal()[matrix.diagonal() > 0].mean() if matrix.any() else matrix

    def _movements(self, window: int) -> Floats:
        """(Samples x coordinates) x channels, in the units in which the graph was learned."""
        start, _, end = self._gauge.windows.bounds[window]
        rows = self._samples[start:end]
        usable = np.where(np.abs(rows) <= LARGEST_VALUE, rows, np.nan)
        moved = (usable - self._gauge.moments.mean[window]) * self._gauge.gain[window]
        nodes = len(self._solution.channels)
        return np.asarray(moved.reshape(len(rows), nodes, -1).transpose(0, 2, 1).reshape(-1, nodes))

    def best_strength(self) -> float:
        removed, freedom = np.zeros((2, len(_STRENGTHS)))
        for window in np.unique(np.linspace(0, len(self._solution.weights) - 1, _TRIAL_WINDOWS).astype(int)):
            frequencies, basis = np.linalg.eigh(self._laplacian(window))
            movements = np.nan_to_num(self._movements(window))
            cut = 1 - 1 / (1 + np.outer(_STRENGTHS, frequencies))
            removed += cut**2 @ np.square(movements @ basis).sum(0)
            freedom += cut.sum(1) * len(movements)
        return float(_STRENGTHS[np.argmin(removed / freedom**2)]) if freedom.all() else 0.0

    def apply(self, strength: float) -> Floats:
        result, nodes = self._samples.copy(), len(self._solution.channels)
        with progress("Denoising", len(self._solution.weights)) as advance:
            for window, (start, _, end) in enumerate(self._gauge.windows.bounds):
                movements = self._movements(window)
                smoother = np.linalg.inv(np.eye(nodes) + strength * self._laplacian(window))
                change = (_filled(movements, smoother) @ smoother - movements).reshape(end - start, -1, nodes)
                result[start:end] += change.transpose(0, 2, 1).reshape(end - start, -1) / self._gauge.gain[window]
                advance(window + 1)
        return result


def _filled(movements: Floats, smoother: Floats) -> Floats:
    """Put in each missing value's place what the filter makes of it, so that it pulls on no neighbour."""
    missing = np.isnan(movements)
    filled, rows = np.where(missing, 0, movements), missing.any(1)
    for _ in range(_FILLING_ROUNDS if rows.any() else 0):
        filled[missing] = (filled[rows] @ smoother)[missing[rows]]
    return filled
