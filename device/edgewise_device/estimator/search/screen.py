"""Correlates a model's error with every channel, feature and window, to find what the model lacks.

A slow channel's level is mostly known to the model already, so each window is also tried against the one before it.
"""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import SCREENED
from edgewise_device.estimator.features.terms import EDGES
from edgewise_device.estimator.model.fit import Fit
from edgewise_shared.arrays import Floats, Ints, Singles

_POWERS = np.log2(np.diff(EDGES)).astype(np.int64)


def screen(fit: Fit, reach: int) -> Floats:
    """Squared z-scores as [channel, feature, window], for the windows that begin within `reach` steps."""
    features, windows = fit.stretch.features, int(EDGES.searchsorted(reach, "right"))
    edges = EDGES[: min(windows, len(EDGES) - 1) + 1]
    steps = min(len(fit.scales) + edges[-1], features.shape[2])
    present = fit.errors_of(fit.with_present()) if fit.context_from > fit.instant_from else fit.errors
    ahead, powers = _errors_ahead(fit.errors, present, fit.scales, edges, steps)
    sums = features[:SCREENED].reshape(-1, features.shape[2])[:, -steps:] @ ahead.T
    sums -= np.outer(fit.stretch.means, ahead.sum(axis=1))
    return _scores(sums, fit.stretch.spreads, powers, _POWERS)


@kernel
def _errors_ahead(errors: Floats, present: Floats, scales: Floats, edges: Ints, steps: int) -> tuple[Singles, Floats]:
    """For each window and step, the mean of the errors that see this step in that window. One product then does all.

    The first two rows hold the errors that are left given the same instant, for it and for the step before.
    """
    first = steps - len(errors)
    sums, ahead, powers = np.zeros(steps + edges[-1] + 1), np.zeros((len(edges), steps), np.float32), np.zeros(2)
    for row in range(len(errors)):
        sums[first + row + 1] = sums[first + row] + errors[row] * scales[row]
        ahead[0, first + row] = ahead[1, max(first + row - 1, 0)] = present[row] * scales[row]
        powers[0] += (present[row] * scales[row]) ** 2
        powers[1] += (errors[row] * scales[row]) ** 2
    for step in range(steps + 1, len(sums)):
        sums[step] = sums[steps]
    for window in range(1, len(edges) - 1):
        nearer, farther, out = sums[edges[window] :], sums[edges[window + 1] :], ahead[window + 1]
        share = 1 / (edges[window + 1] - edges[window])
        for step in range(steps):
            out[step] = (farther[step] - nearer[step]) * share
    return ahead, powers


@kernel
def _scores(sums: Singles, spreads: Floats, powers: Floats, widths: Ints) -> Floats:
    channels, windows = len(sums) // SCREENED, sums.shape[1] - 1
    scores = np.zeros((channels, SCREENED, windows))
    for row in range(len(sums)):
        out, spread, own = scores[row % channels, row // channels], spreads[row], sums[row]
        out[0] = max(own[0] ** 2 / spread[0, 0], (own[0] - own[1]) ** 2 / spread[0, 1]) / (powers[0] + 1e-300)
        newer = 0.0
        for window in range(1, windows):
            level, older = own[window + 1] ** 2 / spread[widths[window], 0], 0.0
            if window + 1 < windows:
                change = max(spread[widths[window], 1], spread[widths[window + 1], 1])
                older = (own[window + 1] - own[window + 2]) ** 2 / change
            # Of two windows that share a score, the one that also stands out alone comes first.
            out[window] = max(level, 0.9 * max(newer, older) + 0.1 * level) / (powers[1] + 1e-300)
            newer = older
    return scores
