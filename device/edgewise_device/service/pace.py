"""How fast samples come, and whether they have stopped."""

import time

_SHORTEST_REST = 0.5
_RESTS_IN_A_PAUSE = 2.5
_RATE_SECONDS = 5.0


class Pace:
    """A pause is judged by the stream's own rhythm: a slow sensor, or one that sends in clumps, rests all the time."""

    def __init__(self) -> None:
        self._last: float | None = None
        self._rests = (0.0, 0.0)
        self._rested = self._counted_since = 0.0
        self._counted = 0
        self._rate = 0.0

    def note(self, samples: int) -> None:
        now = time.monotonic()
        if self.paused:
            self._counted, self._counted_since, self._rate = 0, now, 0.0
        else:
            self._counted += samples
        if self._last is not None and now - self._last > _SHORTEST_REST:
            self._rests, self._rested = (self._rests[1], now - self._last), now
        elif now - self._rested > _RATE_SECONDS:
            self._rests = (0.0, 0.0)
        self._last = now
        if now - self._counted_since >= _RATE_SECONDS:
            self._rate = self._counted / (now - self._counted_since)
            self._counted, self._counted_since = 0, now

    @property
    def paused(self) -> bool:
        """One long rest is no rhythm yet. Two are."""
        patience = max(_SHORTEST_REST, _RESTS_IN_A_PAUSE * min(self._rests))
        return self._last is None or time.monotonic() - self._last > patience

    @property
    def rate(self) -> float:
        """Samples a second, lately."""
        if self._last is None or self.paused:
            return 0.0
        return self._rate or self._counted / max(self._last - self._counted_since, _SHORTEST_REST)
