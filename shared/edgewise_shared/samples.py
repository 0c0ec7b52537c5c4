"""The unit in which samples travel, from a sensor or a recording alike."""

from collections.abc import Mapping
from dataclasses import dataclass

from edgewise_shared.arrays import Floats

MAX_CHANNELS = 512
"""The widest stream that the online estimator takes."""


@dataclass(frozen=True, slots=True)
class Block:
    """Consecutive, evenly spaced samples."""

    channels: tuple[str, ...]
    samples: Floats
    """Samples x channels, C-ordered. NaN marks a missing value."""
    gap: bool = False
    """The first sample does not directly follow the last one of the block before."""
    lost: int = 0
    """How many samples fell into that gap, where a clock or counter tells."""
    times: Floats | None = None
    """Each sample's time in seconds, where a clock tells."""
    renamed: Mapping[str, str] | None = None
    """From old name to new, for channels that had another one before the channels last changed."""
