"""Finding lost samples from a clock or counter that may jitter, wrap or start again."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgewise_device.sensors.clocks import WINDOW, calendar_columns, tells_time
from edgewise_shared.arrays import Floats, Ints

# Where counters and dials go back to zero: registers, decimal fields, and minutes to days in seconds to microseconds.
_WRAPS = sorted(
    {2.0**bits for bits in (4, 8, 10, 12, 15, 16, 24, 30, 31, 32)}
    | {10.0**digits for digits in range(2, 10)}
    | {seconds * unit for seconds in (60, 3600, 43200, 86400) for unit in (1.0, 1e3, 1e6)}
)
_STEPS_TO_RELEARN = 8
_WHOLE_TICKS = (1.0, 1e6)  # The second of these is a whole second, in a stamp read as microseconds.
_SECONDS = {"hour": 3600.0, "minute": 60.0, "second": 1.0}


class Gap(NamedTuple):
    row: int
    """The first row after the gap."""
    lost: int
    restarted: bool
    """The clock went back, so nothing is known of the gap's length."""


class _Pace(NamedTuple):
    step: float
    limit: float
    """The longest step that is no gap."""

    @classmethod
    def of(cls, steps: Floats, *, rounded: bool = False) -> _Pace | None:
        steps = steps[steps >= 0]
        if len(steps) < 2 or not steps.any():
            return None
        if np.mean(steps == 0) > 0.1:  # A coarse clock, or one that is read as clumps of samples arrive.
            tick = float(np.quantile(steps[steps > 0], 0.9, method="lower"))
            step = float(steps[steps <= 2 * tick].mean())
            return cls(step, max(1.5 * tick, 2.5 * step) if np.ptp(steps[steps > 0]) < 0.1 * tick else 3 * tick)
        step = float(np.median(steps))
        if rounded and step in _WHOLE_TICKS and np.count_nonzero(steps == 2 * step) >= 2:
            return cls(step, 2.5 * step)  # A period of a little over one tick skips a tick now and then.
        jitter = float(np.quantile(np.abs(steps - step), 0.8, method="lower"))
        return cls(step, 1.7 * step + jitter)


class GapFinder:
    """Follows the steadiest of the `clocks` columns, as judged from the first rows. Without any, it finds nothing."""

    def __init__(self, names: Sequence[str], values: Floats, clocks: Iterable[int]) -> None:
        values, clocks = values[:WINDOW], list(clocks)
        calendar = calendar_columns(names, values)
        readings = [{column: 1.0} for column in clocks if column not in calendar.values()]
        readings.append({calendar[part]: _SECONDS[part] for part in _SECONDS if calendar.get(part) in clocks})
        self._weights: dict[int, float] = {}
        self._pace = _Pace(1.0, np.inf)
        for weights in filter(None, readings):
            series = self._read(values, weights)
            rounded = len(weights) > 1 or tells_time(names[next(iter(weights))], series)
            pace = _Pace.of(np.diff(series), rounded=rounded)
            if pace and pace.limit / pace.step < self._pace.limit / self._pace.step:
                self._weights, self._pace = weights, pace
        self._last = np.nan
        self._tops: list[float] = []
        self._long_steps: list[float] = []

    @property
    def exact(self) -> bool:
        """Whether a single lost sample would show."""
        return self._pace.limit < 1.85 * self._pace.step

    def find(self, values: Floats) -> list[Gap]:
        """The gaps before and among these rows, which follow those of the last call."""
        if not self._weights or not len(values):
            return []
        times = self._times(values)
        self._last = times[-1]
        gaps, start = [], 0
        while start < len(values):
            pace, rows = self._pace, self._jumps(times[start:]) + start
            for row in rows.tolist():
                if row != start:
                    self._long_steps.clear()
                start = row + 1
                if gap := self._judge(row, times[row], times[row + 1]):
                    gaps.append(gap)
                if self._pace is not pace:
                    break
            else:
                if start < len(values):
                    self._long_steps.clear()
                break
        return gaps

    def strays(self, values: Floats) -> tuple[list[int], bool]:
        """The rows whose clock is garbled, as the next one goes on from the one before; and whether the last may be."""
        if not self._weights or not len(values):
            return [], False
        times, last = self._times(values), len(values) - 1
        jumps = self._jumps(times).tolist()
        return [
            row
            for row in jumps
            if row < last
            and 0 < times[row + 2] - times[row] <= 2 * self._pace.limit
            and not times[row] <= times[row + 1] <= times[row + 2]
        ], last in jumps[-1:]

    @staticmethod
    def _read(values: Floats, weights: dict[int, float]) -> Floats:
        return np.asarray(sum(values[:, column] * weight for column, weight in weights.items()))

    def _times(self, values: Floats) -> Floats:
        return np.concatenate(([self._last], self._read(values, self._weights)))

    def _jumps(self, times: Floats) -> Ints:
        steps = times[1:] - times[:-1]
        return np.flatnonzero((steps < 0) | (steps > self._pace.limit))

    def _judge(self, row: int, before: float, after: float) -> Gap | None:
        step, limit = self._pace
        elapsed = after - before
        if elapsed < 0:
            self._long_steps.clear()
            seen_before = before in self._tops
            self._tops = [*self._tops[-3:], before]
            wrapped = (wrap + elapsed for wrap in _WRAPS if wrap > max(before, -elapsed))
            elapsed = next((span for span in wrapped if span <= min(8 * limit, max(limit, -elapsed / 8))), np.nan)
            if np.isnan(elapsed):  # An odd wrap shows by falling from the same top again.
                return None if seen_before else Gap(row, 0, restarted=True)
            if elapsed <= limit:
                return None
        else:
            self._long_steps.append(elapsed)
            if len(self._long_steps) == _STEPS_TO_RELEARN:  # Not losses, then, but a lower rate.
                self._pace = _Pace.of(np.array(self._long_steps)) or self._pace
                self._long_steps.clear()
        return Gap(row, int(min(max(1, np.round(elapsed / step) - 1), 2**31)), restarted=False)
