"""Finding lost samples from a clock or counter that may jitter, wrap, come in bursts or start again."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.dials import Dial, find_dials
from edgewise_shared.arrays import Floats, Ints

# Where counters and dials go back to zero: registers, decimal fields, and minutes to days in seconds to microseconds.
_WRAPS = sorted(
    {2.0**bits for bits in (4, 8, 10, 12, 15, 16, 24, 30, 31, 32)}
    | {10.0**digits for digits in range(2, 10)}
    | {seconds * unit for seconds in (60, 3600, 43200, 86400) for unit in (1.0, 1e3, 1e6)}
)
_STEPS_TO_RELEARN = 8
_LONG_PAUSE = 20  # Samples. A time stamp taken on arrival can lag by fewer with none lost.
_BURST_STEP, _BURST_PAUSE = 5e-4, 10.0  # At most, in seconds: a program's loop over what it has read, and its wait.
_MAY_BE_BURST_STEP, _LONGEST_BURST = 5e-3, 4096  # Seconds, as a line takes over a slow wire; and rows.


class Gap(NamedTuple):
    row: int
    """The first row after the gap."""
    lost: int
    restarted: bool
    """The clock went back, so nothing is known of the gap's length."""


class GapFinder:
    """Follows the steadiest of the `clocks` columns, as judged from the first rows. Without any, it finds nothing.

    `clocks` and `stamps` are those of `choose_columns`. In `recorded` rows a counter may be a row number, which counts
    on across a pause, so there it does not overrule the time.

    >>> rows = np.array([[0.0], [2], [4], [6], [12], [14]])
    >>> finder = GapFinder(["time_s"], rows, [0])
    >>> [(len(part), gap and gap.lost) for part, gap in finder.split(rows)], finder.period
    ([(4, None), (2, 2)], 2.0)
    """

    def __init__(
        self,
        names: Sequence[str],
        window: Floats,
        clocks: Iterable[int],
        stamps: Collection[int] = (),
        *,
        recorded: bool = False,
    ) -> None:
        dials = find_dials(names, window, clocks, stamps)
        followers = sorted((_Follower(dial, window, recorded) for dial in dials), key=lambda follower: follower.slack)
        times = [follower for follower in followers if not follower.dial.counter]
        self._time = max(times, key=lambda one: (one.paced, one.dial.dated, one.dial.unit is not None), default=None)
        self._lead = times[0] if recorded and times and times[0].exact else next(iter(followers), None)
        self._recorded = recorded
        self._waiting: Floats = window[:0]
        self.strays = 0
        """How many rows were left out as their clock was garbled."""

    @property
    def dial(self) -> Dial | None:
        """The column that tells the time best."""
        return self._time.dial if self._time else None

    @property
    def exact(self) -> bool:
        """Whether a single lost sample would show."""
        return self._lead is not None and self._lead.exact

    def overdue_losses(self) -> int:
        """Samples lost in an earlier gap, whose `lost` was 0 as it may have been a pause between bursts."""
        return self._lead.overdue_losses() if self._lead else 0

    @property
    def period(self) -> float | None:
        """The mean step so far, in seconds, if the clock's unit is known."""
        if self._time and self._time.dial.unit and self._time.mean_step:
            return self._time.dial.unit * self._time.mean_step
        return None

    def seconds(self, rows: Floats) -> Floats | None:
        """The rows' times for `Block.times`, if the clock's unit is known. They wrap and restart as the clock does."""
        return self.dial.read(rows) * self.dial.unit if self.dial and self.dial.unit else None

    def split(self, rows: Floats, *, more: bool = False) -> list[tuple[Floats, Gap | None]]:
        """The rows in runs, each with the gap before it. They follow those of the last call.

        A row whose clock is garbled is left out. Only the next row shows that, so if `more` may follow, a last row
        whose clock jumps waits for the next call, which may bring no rows.
        """
        rows = np.concatenate([self._waiting, rows]) if len(self._waiting) else rows
        strays, doubtful = self._lead.strays(rows) if self._lead and len(rows) else ([], False)
        rows, self._waiting = (rows[:-1], rows[-1:]) if more and doubtful else (rows, rows[:0])
        if strays:
            rows = np.delete(rows, strays, axis=0)
            self.strays += len(strays)
        gaps = self.find(rows)
        runs = zip(np.split(rows, [gap.row for gap in gaps]), [None, *gaps], strict=True)
        return [(run, gap) for run, gap in runs if len(run)]

    def find(self, rows: Floats) -> list[Gap]:
        """The gaps before and among these rows."""
        if not self._lead or not len(rows):
            return []
        gaps = self._lead.find(rows)
        if self._time and self._time is not self._lead:
            pauses = [gap for gap in self._time.find(rows) if self._recorded and gap.lost >= _LONG_PAUSE]
            gaps = sorted({gap.row: gap for gap in pauses + gaps}.values())
        return gaps


class _Follower:
    """One dial's pace, in its own ticks."""

    def __init__(self, dial: Dial, window: Floats, recorded: bool) -> None:
        self.dial = dial
        self._doubts, self._doubted, self._overdue = not (recorded or dial.counter), 0.0, 0
        self._step, self._limit = 1.0, np.inf  # The limit is the longest step that is no gap.
        self._learn(np.diff(dial.read(window)))
        self._last = self._top = np.nan
        self._pause = 0.0  # Between bursts.
        self._long_steps: list[float] = []
        self._ticks = self._steps = 0.0  # Of all steps that were no gap.
        self._run_ticks = self._run_steps = 0.0  # The same two at the last jump.

    @property
    def paced(self) -> bool:
        return self._limit < np.inf

    @property
    def slack(self) -> float:
        return self._limit / self._step

    @property
    def exact(self) -> bool:
        return self.slack < 1.85

    @property
    def mean_step(self) -> float | None:
        return self._ticks / self._steps if self._ticks else self._step if self.paced else None

    def _learn(self, steps: Floats) -> None:
        steps = steps[steps >= 0]
        if len(steps) < 2 or not steps.any():
            return
        step = float(np.median(steps))
        if np.mean(steps == 0) > 0.1:  # A coarse clock, or one that is read as clumps of samples arrive.
            tick = float(np.quantile(steps[steps > 0], 0.9, method="lower"))
            step = float(steps[steps <= 2 * tick].mean())
            even = np.quantile(np.abs(steps[steps > 0] - tick), 0.9) < 0.1 * tick
            self._step, self._limit = step, max(1.5 * tick, 2.5 * step) if even else 3 * tick
        elif not self.dial.counter and step == 1 and _evenly_spread(np.flatnonzero(steps == 2)):
            self._step, self._limit = step, 2.5 * step  # A period of a little over one tick skips one now and then.
        else:
            self._step, self._limit = step, 1.7 * step + float(np.quantile(np.abs(steps - step), 0.7, method="lower"))

    def find(self, rows: Floats) -> list[Gap]:
        if not self.paced:
            return []
        times = self._times(rows)
        self._last = times[-1]
        gaps, start = [], 0
        for row in self._jumps(times).tolist():
            if not 0 <= times[row + 1] - times[row] <= self._limit:  # The pace may have changed since.
                self._count(times[start : row + 1])
                start = row + 1
                if gap := self._judge(row, float(times[row]), float(times[row + 1])):
                    gaps.append(gap)
                self._run_ticks, self._run_steps = self._ticks, self._steps
        self._count(times[start:])
        return gaps

    def strays(self, rows: Floats) -> tuple[list[int], bool]:
        """The rows whose clock is garbled, as the next one goes on from the one before; and whether the last may be."""
        times, last = self._times(rows), len(rows) - 1
        jumps = self._jumps(times).tolist() if self.paced else []
        return [
            row
            for row in jumps
            if row < last
            and 0 < times[row + 2] - times[row] <= 2 * self._limit
            and not times[row] <= times[row + 1] <= times[row + 2]
        ], last in jumps[-1:]

    def _times(self, rows: Floats) -> Floats:
        return np.concatenate(([self._last], self.dial.read(rows)))

    def _jumps(self, times: Floats) -> Ints:
        steps = times[1:] - times[:-1]
        return np.flatnonzero((steps < 0) | (steps > self._limit))

    def _count(self, times: Floats) -> None:
        if len(times) > 1:
            steps = times[1:] - times[:-1]
            known = steps[steps >= 0]
            self._ticks, self._steps = self._ticks + float(known.sum()), self._steps + len(known)
            self._long_steps.clear()

    def _judge(self, row: int, before: float, after: float) -> Gap | None:
        elapsed, limit = after - before, self._limit
        if elapsed < 0:
            self._long_steps.clear()
            again, self._top = before == self._top, before
            wrapped = (wrap + elapsed for wrap in _WRAPS if wrap > max(before, -elapsed))
            elapsed = next((span for span in wrapped if span <= min(8 * limit, max(limit, -elapsed / 8))), np.nan)
            if np.isnan(elapsed):  # An odd wrap shows by falling from the same top again. A time does so in trials.
                return None if again and not self.dial.unit else Gap(row, 0, restarted=True)
            if elapsed <= limit:
                return None
        elif self._ends_burst(elapsed) or (self._doubted and self._may_end_burst(elapsed)):
            self._ticks, self._doubts, self._doubted = self._ticks + self._doubted, False, 0.0
            self._ticks, self._steps = self._ticks + elapsed, self._steps + 1
            self._step, self._limit, self._pause = self._ticks / self._steps, 2.5 * elapsed, elapsed
            return None
        elif self._doubts and self._may_end_burst(elapsed):
            self._doubted = elapsed
            return Gap(row, 0, restarted=False)
        else:
            self._stop_doubting()
            self._long_steps.append(elapsed)
            if len(self._long_steps) == _STEPS_TO_RELEARN:  # Not losses, then, but a lower rate.
                self._learn(np.array(self._long_steps))
                self._long_steps.clear()
                self._ticks = self._steps = 0.0
        step = self._ticks / self._steps if self._ticks and self._steps > _LONG_PAUSE else self._step
        return Gap(row, round(min(max(1, (elapsed - max(step, self._pause)) / step), 2**31)), restarted=False)

    def _ends_burst(self, pause: float) -> bool:
        """Whether the rows before a pause were stamped as they arrived together, so that the pause is their time."""
        ticks, steps, unit = self._ticks - self._run_ticks, self._steps - self._run_steps, self.dial.unit or 1.0
        return steps > 0 and ticks * unit < _BURST_STEP * steps and 3 * ticks < pause < _BURST_PAUSE / unit

    def _may_end_burst(self, pause: float) -> bool:
        """The same, where only a second such pause can prove it. A clock of no known unit may count microseconds."""
        ticks, steps, unit = self._ticks - self._run_ticks, self._steps - self._run_steps, self.dial.unit or 1e-6
        quick = 0 < steps < _LONGEST_BURST and ticks * unit < _MAY_BE_BURST_STEP * steps
        return quick and max(ticks, 4 * _MAY_BE_BURST_STEP / unit) < pause < _BURST_PAUSE / unit

    def overdue_losses(self) -> int:
        ticks, steps = self._ticks - self._run_ticks, self._steps - self._run_steps
        if self._doubted and (ticks > self._doubted or steps >= _LONGEST_BURST):
            self._stop_doubting()
        overdue, self._overdue = self._overdue, 0
        return overdue

    def _stop_doubting(self) -> None:
        self._overdue += round(self._doubted / self._step) - 1 if self._doubted else 0
        self._doubts, self._doubted = False, 0.0


def _evenly_spread(places: Ints) -> bool:
    apart = np.diff(places)
    return len(apart) > 0 and bool(np.mean(np.abs(apart - np.median(apart)) <= 1 + 0.2 * np.median(apart)) >= 0.7)
