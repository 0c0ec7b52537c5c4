"""Page's CUSUM of the fit without a link against the fit with it. It sees a loss long before the sums forget."""

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats

DOUBT_LIMIT = 12.0
"""The log likelihood ratio at which a link is held to have fallen silent, or to be back."""
STEP_LIMITS = (-1.5, 0.75)
"""What one sample may add to it, so that a short excursion beyond what the model has seen cannot silence a link."""


@kernel
def turns(pair: np.void, without: Floats, errors: Floats, constant: Floats, sample: int) -> bool:
    """Take in weighted errors from `sample` on. Returns whether the link fell silent or came back."""
    # Both fits get a constant of their own here, or a wandering zero would favour one of them.
    size = mean_without = mean_errors = 1e-300
    for at in range(len(errors)):
        size += constant[at] * constant[at]
        mean_without += constant[at] * without[at]
        mean_errors += constant[at] * errors[at]
    # The fit adapts as a link fades, so judge against the link at its usual strength.
    usual = min(max(pair["usual_strength"] / (pair["strength"] + 1e-30), 1.0), 3.0)
    doubt, was_silent = float(pair["doubt"]), pair["silent"]
    for at in range(len(errors)):
        if doubt == 0 and not pair["silent"]:
            pair["doubt_since"] = sample + at
        rest = without[at] - constant[at] * mean_without / size
        contribution = usual * (rest - errors[at] + constant[at] * mean_errors / size)
        ratio = contribution * (contribution / 2 - rest) * (-1 if pair["silent"] else 1)
        doubt = max(doubt + min(max(ratio, STEP_LIMITS[0]), STEP_LIMITS[1]), 0.0)
        if doubt > DOUBT_LIMIT:
            doubt, pair["silent"] = 0.0, not pair["silent"]
    pair["doubt"] = doubt
    return bool(pair["silent"] != was_silent)
