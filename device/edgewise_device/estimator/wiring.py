"""What the estimator tells the monitor about the plant."""

from typing import NamedTuple

from edgewise_shared.arrays import Flags, Ints


class Wiring(NamedTuple):
    level: Ints
    """Of each channel. One of its steps is the mean of 2**level samples."""
    lag: Ints
    """In samples, as [source, target]. It is 0 where there is no lagged link."""
    left_out: Flags
    """The channels that repeat others or have never moved."""
