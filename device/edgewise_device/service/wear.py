"""How much the service may write, so that an SD card lasts for years.

A record reaches the card twice, through the write-ahead log, and a little more when it is thinned. With that, these
rates add up to less than 1 GB a day.
"""

import time

DAY = 86_400.0
CHECKPOINT_BYTES_A_DAY = 540e6
SNAPSHOT_BYTES_A_DAY = 60e6
RAW_BYTES_A_DAY = 50e6
GRAPH_BYTES_A_DAY = 25e6
"""Of the latest graph with its shapes, which each commit writes anew."""
INCIDENT_BYTES_A_DAY = 10e6
"""Past it, incidents are stored without their traces."""
COMMIT_SECONDS = 540.0
"""A power cut loses at most this much."""
EARLY_COMMITS_A_DAY = 72
"""For readers and alerts."""


class Allowance:
    """It starts full and fills again at a steady rate. It may be overdrawn, by as much as it holds or by one item."""

    def __init__(self, a_day: float, capacity: float) -> None:
        self._rate = a_day / DAY
        self._capacity = self._level = capacity
        self._updated = time.monotonic()

    @property
    def share(self) -> float:
        """How full it is, from about -1 to 1."""
        self.spend(0)
        return self._level / self._capacity

    def spend(self, amount: float) -> None:
        before, self._updated = self._updated, time.monotonic()
        refilled = min(self._capacity, self._level + (self._updated - before) * self._rate)
        self._level = max(refilled - amount, min(refilled, -amount, -self._capacity))
