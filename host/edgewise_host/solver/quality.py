"""The poster's measure of a graph: the total cumulative energy residual."""

import numpy as np

from edgewise_shared.arrays import Floats
from edgewise_shared.errors import SettingError


def laplacian(adjacency: Floats) -> Floats:
    return np.asarray(np.diag(adjacency.sum(1)) - adjacency)


def tcer(adjacency: Floats, second_moment: Floats) -> float:
    """How much worse the graph's Fourier basis packs the data's energy than the best basis does. 0 is perfect.

    `second_moment` is E[x x'] = C + mean mean', known or estimated from held-out samples as x.T @ x / len(x).
    """
    adjacency, second_moment = np.asarray(adjacency, float), np.asarray(second_moment, float)
    if not (adjacency.shape == second_moment.shape == adjacency.shape[:1] * 2 and adjacency.size):
        raise SettingError("tcer needs a graph and a second moment that are both channels x channels.")
    if not (np.isfinite(adjacency + second_moment).all() and second_moment.trace() > 0):
        raise SettingError("tcer needs finite values and data that are not all zero. Leave out missing samples.")
    return basis_tcer(np.linalg.eigh(laplacian(adjacency)).eigenvectors, second_moment)


def basis_tcer(basis: Floats, second_moment: Floats) -> float:
    """Definition 1 of the poster, for orthonormal columns sorted from the most important down."""
    ranks = np.arange(len(basis), 0, -1)
    captured = (basis * (second_moment @ basis)).sum(0)
    return float(1 - ranks @ captured / (ranks @ np.linalg.eigvalsh(second_moment)[::-1]))
