"""The rig that the files in tests/fixtures/release-* have learned."""

import numpy as np

CHANNELS = ("pump", "flow", "température")


def rig(length, seed=0, heat_lag=None, slowed=1):
    """The pump drives the flow, and given a lag the temperature too. Each step lasts `slowed` samples."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(length // slowed, 3))
    x[2:, 1] += 0.9 * x[:-2, 0]
    if heat_lag is not None:
        x[:, 2] = 0.3 * x[:, 2] + np.roll(x[:, 0], heat_lag)
    x = x.repeat(slowed, axis=0) + 0.05 * rng.normal(size=(length, 3))
    return ([1450, 42, 64] + [60, 4, 2.5] * x).round(1)
