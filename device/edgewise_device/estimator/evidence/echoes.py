"""Sensor noise leaves faint copies of real paths: a noisy reading is improved by any channel that is related to it.

So a link is an echo if it is faint, and its ends are also joined by a path, in any direction, of stronger links.
What is left of a hidden cause acts like noise that its channels share, so they count as joined.
"""

import numpy as np

from edgewise_shared.arrays import Flags, Floats

STRONGER = 3.0  # Each link of the path has so many times its gain.
FAINT = 0.01  # Under this gain a link is faint.
DWARFED = (
    15.0  # It also is if the path and the target's best source, or this one within a step, have so many times its gain.
)
GRIP = 1.5  # The gain of a link that is shown already counts this much more.


def echoes(gains: Floats, linked: Flags, shown: Flags, together: Flags) -> Flags:
    """The first three are [target, instant or lagged, source]."""
    at_once, gains = np.expm1(gains[:, 0]), np.expm1(gains * linked)
    targets, kinds, sources = np.nonzero(gains)
    sizes = gains[targets, kinds, sources]
    held = sizes * np.where(shown[targets, kinds, sources], GRIP, 1)
    best = np.where(kinds, gains[:, 1].max(axis=1)[targets], gains.max(axis=(1, 2))[targets])
    best = np.maximum(best, at_once[targets, sources])
    faint = held < FAINT
    needed = np.where(faint, STRONGER * held, np.where(best > DWARFED * held, DWARFED * held, np.inf))
    groups, order = (together | np.eye(len(gains), dtype=bool)).argmax(axis=1), np.argsort(sizes).tolist()
    found = np.zeros(gains.shape, bool)
    for index in np.argsort(-needed)[np.count_nonzero(np.isinf(needed)) :].tolist():
        while order and sizes[order[-1]] > needed[index]:
            link = order.pop()
            groups[groups == groups[sources[link]]] = groups[targets[link]]
        found[targets[index], kinds[index], sources[index]] = groups[targets[index]] == groups[sources[index]]
    return found
