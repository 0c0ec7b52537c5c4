"""What a step in a source does to its target, from the model's coefficients: gain, dead time and response time."""

import math
from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats

SETTLES_WITHIN = 1 / 10  # Of the steps in the fit. A slower response cannot be told from one that never ends.
POINTS = 17


class Dynamics(NamedTuple):
    """In standard units and steps. A response that does not settle has no `gain` and no `response`."""

    gain: float | None
    delay: float
    response: float | None
    times: Floats
    changes: Floats


def dynamics(own: Floats, source: Floats, steps: int) -> Dynamics:
    """Each row of `own` and `source` is a window's first lag, its width and its coefficient."""
    reach = int(max(np.max(part[:, 0] + part[:, 1], initial=1) for part in (own, source)))
    settling = 1 - own[:, 2].sum()
    lateness = abs(own[:, 2] @ (own[:, 0] + own[:, 1] / 2)) / settling if settling > 0 else math.inf
    changes = _step_response(own, source, int(min(6 * lateness, 3 * SETTLES_WITHIN * steps)) + 2 * reach)
    gain = source[:, 2].sum() / settling if lateness < SETTLES_WITHIN * steps else None
    peak = changes[np.abs(changes).argmax()]
    if gain is not None and abs(gain) > abs(peak) / 3:
        # The line through 28% and 63% meets zero where a first-order lag would start.
        early, response = (_crossing(changes / gain, 1 - math.exp(-share)) for share in (1 / 3, 1))
        delay, shown = max(response - 1.5 * (response - early), 0), min(4 * response + 3, len(changes) - 1)
    else:
        pulls = np.abs(source[:, 2])
        delay, response, shown = source[pulls >= pulls.max() / 2, 0].min() - 1, None, len(changes) - 1
    times = np.unique(np.linspace(0, shown, POINTS).round())
    return Dynamics(gain, delay, response, times, changes[times.astype(int)])


def _crossing(shares: Floats, share: float) -> float:
    after = int(np.argmax(shares >= share)) or len(shares) - 1
    return float(after - max(shares[after] - share, 0) / (shares[after] - shares[after - 1] + 1e-12))


@kernel
def _step_response(own: Floats, source: Floats, length: int) -> Floats:
    changes, sums = np.zeros(length), np.zeros(length + 1)
    for step in range(length):
        for lag, width, coefficient in source:
            changes[step] += coefficient * min(max(step - lag + 1, 0.0), width) / width
        for lag, width, coefficient in own:
            changes[step] += (
                coefficient * (sums[max(step - int(lag) + 1, 0)] - sums[max(step - int(lag + width) + 1, 0)]) / width
            )
        changes[step] = min(max(changes[step], -1e9), 1e9)
        sums[step + 1] = sums[step] + changes[step]
    return changes
