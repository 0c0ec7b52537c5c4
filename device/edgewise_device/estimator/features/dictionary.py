"""The features of one channel: its value, a softly bounded copy, and the paper's two for each atom of its dictionary.

Kernel features are functions of u, the value in standard deviations from the channel's trend.
"""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.kernel import admit, derivative_feature, derivative_feature_slope, gaussian
from edgewise_shared.arrays import Floats

ATOMS = 3
WIDTH = 0.9  # sigma
COHERENCE = 0.5  # xi

LINEAR, BUMP, RIPPLE, SOFT = range(4)
"""BUMP is k of (15) and RIPPLE is z of (16), for the atom at u = 0. Those of the other atoms follow SOFT in pairs."""
SHARED = -1
"""The part of a channel that hidden causes make. It is the last that a stretch keeps, and no function of u."""
SCREENED, STORED, FEATURES = 3, 4, 2 + 2 * ATOMS
"""The first so many features are screened for every channel, and kept in a stretch."""


@kernel
def choose_atoms(candidates: Floats, atoms: Floats) -> None:
    """Fill each channel's dictionary by rule (12), starting from 0. A free place is NaN."""
    chosen = np.zeros((ATOMS, 1))
    for channel in range(len(atoms)):
        count = 1
        for index in range(candidates.shape[1]):
            count = admit(chosen, count, candidates[channel, index : index + 1], WIDTH, COHERENCE)
        for atom in range(ATOMS):
            atoms[channel, atom] = chosen[atom, 0] if atom < count else math.nan


@kernel
def unsoften(soft: float) -> float:
    return soft / math.sqrt(max(1 - soft * soft / 4, 1e-6))


@kernel
def feature(kind: int, u: float, atoms: Floats) -> tuple[float, float]:
    """A feature and its derivative."""
    if kind == SHARED:
        return 0.0, 0.0
    if kind == LINEAR:
        return u, 1.0
    if kind == SOFT:
        squeeze = 1 / math.sqrt(1 + u * u / 4)
        return u * squeeze, squeeze**3
    offset = (u - atoms[(kind - 2) // 2 if kind > SOFT else 0]) / WIDTH
    if not abs(offset) < 8:
        return 0.0, 0.0
    bump = gaussian(offset * offset)
    ripple = derivative_feature(bump, offset, WIDTH)
    if kind == BUMP or (kind > SOFT and kind % 2 == 0):
        return bump, -ripple
    return ripple, derivative_feature_slope(bump, offset, offset, True, WIDTH)
