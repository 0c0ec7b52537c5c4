"""The graph filter behind `denoise`, and the choice of its strength.

A window's movements y, about its means, become the x that minimises |(x - y) / noise|^2 + strength x'Lx, where L is
the Laplacian of that window's graph. So a noisy channel is pulled towards its neighbours, and a clean one stays.

Noise is taken to be independent from sample to sample and from channel to channel. A high-pass filter in time gives
each channel's most possible noise. Cross-validation among the channels then tells what share of that is not common to
neighbours, and so is noise. With that, Stein's unbiased estimate of the error picks the strength.
"""

from typing import Any

import numpy as np

from edgewise_host.output import progress
from edgewise_host.solver.inputs.distances import Gauge
from edgewise_host.solver.quality import laplacian
from edgewise_host.solver.solution import Solution
from edgewise_shared.arrays import Floats
from edgewise_shared.window_sums import LARGEST_VALUE

_STRENGTHS = np.array([float(f"{strength:.2g}") for strength in np.logspace(-3, 3, 61)])
_TRIAL_WINDOWS = 16
_TRIAL_SAMPLES = 4096
_FILLING_ROUNDS = 20


class GraphFilters:
    """A recording and its graphs, to be filtered at any strength."""

    def __init__(self, samples: Floats, gauge: Gauge, solution: Solution) -> None:
        self._samples, self._gauge, self._solution = samples, gauge, solution
        self._nodes = len(solution.channels)
        windows = len(solution.weights)
        self._trials = np.unique(np.linspace(0, windows - 1, _TRIAL_WINDOWS).astype(int))
        rough = np.concatenate([self._rough(window) for window in self._trials])
        size = np.sqrt(np.nansum(rough**2, (0, 1)) / np.maximum(np.isfinite(rough).sum((0, 1)), 1))
        # Where the trial windows show nothing of a channel, it is taken to be as noisy as is usual after scaling.
        gain = np.median(gauge.gain, 0).reshape(self._nodes, -1)[:, 0]
        self._noise = np.where(size > 0, size, np.median((size * gain)[size > 0]) / gain if size.any() else 1 / gain)

    def _by_node(self, rows: Floats) -> Floats:
        """Samples x columns as samples x coordinates x channels."""
        usable = np.where(np.abs(rows) <= LARGEST_VALUE, rows, np.nan)
        return usable.reshape(len(rows), self._nodes, self._samples.shape[1] // self._nodes).transpose(0, 2, 1)

    def _rough(self, window: int) -> Floats:
        """Third differences from the window's start on, scaled so that white noise keeps its variance."""
        start, _, end = self._gauge.windows.bounds[window]
        return np.asarray(
            np.diff(self._by_node(self._samples[start : min(end, start + _TRIAL_SAMPLES) + 3]), 3, 0) / 20**0.5
        )

    def _movements(self, window: int) -> Floats:
        """(Samples x coordinates) x channels, in units of each channel's noise."""
        start, _, end = self._gauge.windows.bounds[window]
        moved = self._by_node(self._samples[start:end] - self._gauge.moments.mean[window])
        return np.asarray(moved / self._noise).reshape(-1, self._nodes)

    def _laplacian(self, window: int) -> Floats:
        """For those units, and scaled so that a strength means the same whatever the size of the weights."""
        scale = self._noise * self._gauge.gain[window].reshape(self._nodes, -1)[:, 0]
        matrix: Floats = laplacian(self._solution.adjacency(window)) * np.outer(scale, scale)
        return matrix / matrix.diagonal()[matrix.diagonal() > 0].mean() if matrix.any() else matrix

    def best_strength(self) -> float:
        removed, freedom = np.zeros((2, 2, len(_STRENGTHS)))  # Rows: the high-passed samples, the movements.
        for window in self._trials:
            frequencies, basis = np.linalg.eigh(self._laplacian(window))
            cut = 1 - 1 / (1 + np.outer(_STRENGTHS, frequencies))
            # A graph is partly fitted to its own window's noise, which would then pass for signal.
            rough = (self._rough(window - 1 if self._solution.coupled[window] else window) / self._noise).reshape(
                -1, self._nodes
            )
            for row, values in enumerate((rough, self._movements(window))):
                removed[row] += cut**2 @ np.square(np.nan_to_num(values) @ basis).sum(0)
                freedom[row] += cut @ (np.isfinite(values).sum(0) @ basis**2)
        if not (freedom > 0).all():
            return 0.0
        noise = (removed[0] / freedom[0])[np.argmin(removed[0] / freedom[0] ** 2)]
        return float(_STRENGTHS[np.argmin(removed[1] - 2 * noise * freedom[1])])

    def apply(self, strength: float) -> Floats:
        result = self._samples.copy()
        with progress("Denoising", len(self._solution.weights)) as advance:
            for window, (start, _, end) in enumerate(self._gauge.windows.bounds):
                movements = self._movements(window)
                smoother: Any = np.linalg.inv(np.eye(self._nodes) + strength * self._laplacian(window))
                change = (_filled(movements, smoother) @ smoother - movements) * self._noise
                result[start:end] += (
                    change.reshape(end - start, -1, self._nodes).transpose(0, 2, 1).reshape(end - start, -1)
                )
                advance(window + 1)
        return result


def _filled(movements: Floats, smoother: Floats) -> Floats:
    """Put in each missing value's place what the filter makes of it, so that it pulls on no neighbour."""
    missing = np.isnan(movements)
    filled, rows = np.where(missing, 0, movements), missing.any(1)
    for _ in range(_FILLING_ROUNDS if rows.any() else 0):
        filled[missing] = (filled[rows] @ smoother)[missing[rows]]
    return filled
