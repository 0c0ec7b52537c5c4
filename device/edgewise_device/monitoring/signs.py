"""What the kernels tell the rest of the monitor: that a channel began, or ceased, to look wrong."""

from typing import NamedTuple

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats

MISSING, STUCK, WOKE, SHIFTED, DRIFTED, NOISIER, UNCOUPLED, RECOVERED, CALMED, FLUKE, ACCEPTED = range(11)
ABSENCES = (MISSING, STUCK)
ENDINGS = (RECOVERED, CALMED, FLUKE, ACCEPTED)


class Sign(NamedTuple):
    sample: int
    """How many samples had been taken in when it was noticed."""
    channel: int
    kind: int
    since: int
    """The best guess of the sample at which it happened."""
    before: float
    after: float


@kernel
def tell(signs: Floats, sample: int, channel: int, kind: int, since: int, before: float, after: float) -> None:
    """Add a row to `signs`, whose first cell counts the rows after the first."""
    signs[0, 0] += 1
    row = int(signs[0, 0])
    signs[row, 0], signs[row, 1], signs[row, 2] = sample, channel, kind
    signs[row, 3], signs[row, 4], signs[row, 5] = since, before, after
