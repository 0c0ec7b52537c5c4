"""A sign says that a channel began, or ceased, to look wrong."""

from typing import NamedTuple

NOTHING, MISSING, STUCK, WOKE, SHIFTED, DRIFTED, NOISIER, UNCOUPLED, RECOVERED, CALMED, FLUKE, ACCEPTED = range(12)
ABSENCES = (MISSING, STUCK)
ENDINGS = (RECOVERED, CALMED, FLUKE, ACCEPTED)
NEVER = 2**62  # As a sample.


class Sign(NamedTuple):
    sample: int
    """How many samples had been taken in when it was noticed."""
    channel: int
    kind: int
    since: int
    """The best guess of the sample at which it happened."""
    before: float = 0.0
    after: float = 0.0
    strength: float = 0.0
    """The size of the errors since then, beside the usual ones."""
