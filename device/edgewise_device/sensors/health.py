"""What is wrong with a port that is open: its bytes give no samples, or another program takes them."""

import math
import time
from collections import deque

from edgewise_shared.port_users import other_readers

_UNREADABLE_LINES = 60
_BARREN_SECONDS, _BARREN_INTERVALS = 5.0, 5
_FIRST_SAMPLE_SECONDS = 300.0
_LOOK_SECONDS, _ROBBED_SECONDS = 2.0, 60.0


class Barrenness:
    """Whether bytes keep coming without a sample, for far longer than the sensor's own pace explains."""

    def __init__(self, port: str) -> None:
        self._port = port
        self._progress = (0, 0)
        self._intervals: deque[float] = deque(maxlen=256)
        self._last_progress: float | None = None
        self._since: float | None = None
        self._rejected_before = 0
        self._last_line_end = -math.inf
        self.problem: str | None = None

    def note(self, now: float, data: bytes, progress: tuple[int, int], rejected: int) -> None:
        """After each read. `progress` is the decoder's."""
        if b"\n" in data or b"\r" in data:
            self._last_line_end = now
        before, self._progress = self._progress, progress
        if progress[0] != before[0]:
            self._rejected_before = rejected
        unreadable = rejected - self._rejected_before >= _UNREADABLE_LINES
        if progress != before and not unreadable:
            if self._last_progress is not None and not self.problem:
                self._intervals.append(now - self._last_progress)
            self._last_progress, self._since, self.problem = now, None, None
            return
        self._since = self._since or now
        usual = sorted(self._intervals)[-2] if len(self._intervals) > 1 else None  # The longest may be an outage.
        patience = max(_BARREN_SECONDS, _BARREN_INTERVALS * (usual or 0.0))
        if now - max(self._since, self._last_line_end) > patience:
            self.problem = f"{self._port} sends bytes but no line ends. Check the sensor's program and the baud rate."
        elif unreadable or now - self._since > (_FIRST_SAMPLE_SECONDS if usual is None else patience):
            self.problem = (
                f"{self._port} sends no samples that can be read. Stop this and run 'edgewise-device probe' on it."
            )


class Sharing:
    """Whether another program reads the port. Looking takes milliseconds, so the reader's thread does not ask."""

    def __init__(self, port: str) -> None:
        self._port = port
        self._others: list[str] = []
        self._looked = self._robbed = -math.inf

    def note_robbery(self) -> None:
        """Bytes had come, and were gone before they could be read."""
        now = time.monotonic()
        if now - self._robbed >= _ROBBED_SECONDS:
            self._looked = -math.inf
        self._robbed = now

    def problem(self, device: str | None) -> str | None:
        now = time.monotonic()
        if now - self._looked >= _LOOK_SECONDS:
            before, self._looked = self._others, now
            self._others = other_readers(device) if device else []
            if before and not self._others:
                self._robbed = -math.inf
        if self._others or now - self._robbed < _ROBBED_SECONDS:
            who = " and ".join(self._others) or "Another program"
            return f"{who} reads {self._port} too, and takes samples away. Close it."
        return None
