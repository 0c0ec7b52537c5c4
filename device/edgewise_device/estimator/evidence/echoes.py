"""Sensor noise leaves faint copies of real paths: a noisy reading is improved by any channel that is related to it.

So a link is an echo if its ends are also joined by a path, in any direction, whose every link is far stronger.
"""

import numpy as np

from edgewise_shared.arrays import Flags, Floats

ECHO = 0.1  # The share of each step's gain under which a link beside a path is an echo.
GRIP = 0.6  # The same for a link that is shown already, as a share of ECHO.
LOUDEST = 0.4  # No echo has a gain over this, which is a third of the error.


def echoes(gains: Floats, shown: Flags) -> Flags:
    """Both are [target, instant or lagged, source], and `gains` is 0 where there is no link."""
    places = np.argwhere(gains > 0)
    sizes = gains[*places.T]
    needed = np.where(
        sizes > LOUDEST, np.inf, np.log1p(np.expm1(sizes) / np.where(shown[*places.T], ECHO * GRIP, ECHO))
    )
    links, order = places.tolist(), np.argsort(-sizes).tolist()
    found, groups, joined = np.zeros(gains.shape, bool), np.arange(len(gains)), 0
    for index in np.argsort(-needed).tolist():
        while joined < len(order) and sizes[order[joined]] > needed[index]:
            target, _, source = links[order[joined]]
            groups[groups == groups[source]] = groups[target]
            joined += 1
        target, kind, source = links[index]
        found[target, kind, source] = groups[target] == groups[source]
    return found
