"""Readings that are not evenly spaced rows: choosing a grid for them, and how each channel is filled."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from edgewise_device.readings.columns import Columns
from edgewise_device.readings.dates import DAY
from edgewise_device.readings.dials import Dial
from edgewise_device.readings.grid import STEPS_HELD, Grid, hold_readings
from edgewise_host.recordings.options import RecordingOptions, period_text
from edgewise_host.recordings.recording import ON_CHANGE, Recording
from edgewise_host.recordings.rows import Rows, held
from edgewise_shared.arrays import Floats
from edgewise_shared.samples import Block

MAX_GRID_VALUES = 2_000_000_000

_JUDGED = 20_000
_FINEST = 50  # The most ticks for each reading of the busiest channel, unless the user asks for more.


class Series(NamedTuple):
    name: str
    times: Floats
    """In the dial's ticks, in order."""
    values: Floats
    was_unordered: bool = False

    @classmethod
    def of(cls, name: str, times: Floats, values: Floats, dial: Dial) -> Self:
        if np.isnan(times).any():
            times, values = times[~np.isnan(times)], values[~np.isnan(times)]
        if np.all(times[1:] >= times[:-1]):
            return cls(name, times, values)
        if dial.unit == 1 and not dial.dated and np.ptp(times) < DAY:
            times = np.unwrap(times, period=DAY)
        elif dial.dated and not dial.unix and _repeats_an_hour(times):
            first_pass = times > np.maximum.accumulate(np.append(-np.inf, times[:-1]))
            times, values = times[first_pass], values[first_pass]
        order = np.argsort(times, kind="stable")
        return cls(name, times[order], values[order], bool(np.any(np.diff(order) < 0)))


def _repeats_an_hour(times: Floats) -> bool:
    """Whether they go back only as a wall clock does in autumn. Sorting would mix that hour with the next."""
    falls = np.flatnonzero(np.diff(times) < 0)
    back = times[falls] - times[falls + 1]
    return bool(np.all((back >= 1800) & (back <= 3600)) and np.all(np.diff(times[falls]) > 300 * DAY))


class _Habit(NamedTuple):
    """How a channel is logged."""

    step: float
    steady: bool
    """It is read each step, so that a longer silence means no value. If not, a value stands until the next."""
    polled: bool
    """Its readings come at whole steps."""

    @classmethod
    def of(cls, times: Floats, values: Floats) -> Self:
        spread = slice(None, None, 1 + len(times) // _JUDGED)
        steps, changes = times[1:][spread] - times[:-1][spread], np.abs(values[1:][spread] - values[:-1][spread])
        if len(apart := steps[steps > 0]) < 3:
            return cls(math.inf, False, False)
        middle, short = np.quantile(apart, [0.5, 0.1], method="lower").tolist()
        if share_near(apart, middle, 0.25) >= 0.8:
            # Values in coarse steps would repeat now and then, unless only changes are logged.
            on_change = changes.all() and share_near(changes, float(np.fmin.reduce(changes)), 0.01) > 0.1
            return cls(float(apart[np.abs(apart - middle) <= 0.25 * middle].mean()), not on_change, True)
        if np.mean(np.abs(apart / short - np.round(apart / short))[apart < 4.5 * short] < 0.1) > 0.8:
            return cls(float(apart[np.abs(apart - short) < 0.2 * short].mean()), False, True)
        return cls(float(f"{np.minimum(apart, 10 * middle).mean():.2g}"), False, False)

    def keeps_step(self, period: float) -> bool:
        """Whether it is read with each poll, or with every so many."""
        return self.polled and _is_near(self.step, period * max(round(self.step / period), 1))


def share_near(values: Floats, usual: float, within: float) -> float:
    return float(np.mean(np.abs(values - usual) <= within * usual))


def tidy(period: float | None) -> float | None:
    """Without the digits that only a clock's jitter has put there."""
    if not period:
        return None
    rounded = float(f"{period:.2g}")
    return rounded if abs(period / rounded - 1) < 5e-4 else float(f"{period:.6g}")


def needs_grid(times: Floats, samples: Floats, unit: float | None, wanted: float | None) -> bool:
    """Whether these first rows of a table are anything but samples at the wanted pace, jitter and losses aside."""
    steps = np.diff(times[np.isfinite(times)])
    steps = steps[steps >= 0]
    if not steps.any():
        return False
    middle, filled = float(np.median(steps)), ~np.isnan(samples[:: 1 + len(samples) // _JUDGED | 1])
    if wanted and unit and abs(middle * unit / wanted - 1) > 0.01:
        return True
    if np.count_nonzero(filled.mean(axis=0) > 0.75) < 2 and _sparse(samples):
        return True
    if len(steps) < 30 or np.mean(steps == 0) > 0.1 or middle * (unit or 1) < 5e-4:
        return False  # Such stamps tell when rows arrived, and not when they were measured.
    size = min(64, len(steps) // 5)
    stretches = np.minimum(steps, 20 * middle)[: len(steps) // size * size].reshape(-1, size)
    paces = np.median(stretches[:: 1 + len(stretches) // 200], axis=1)
    if share_near(steps, middle, 0.25) >= 0.6:
        return bool(np.mean(np.abs(np.log(paces / middle + 1e-9)) > 1) > 0.05)  # The rate changes.
    # Jitter makes up for itself, so that many steps together vary hardly more than one.
    low, high = np.quantile(stretches.sum(axis=1), [0.25, 0.75])
    return bool(high - low > 0.5 * math.sqrt(size) * stretches.std())


def _sparse(samples: Floats) -> list[int]:
    """The columns whose readings mostly stand alone between empty cells."""
    filled = ~np.isnan(samples)
    if filled.all():
        return []
    counts = filled.sum(axis=0)
    return np.flatnonzero(((filled[1:] & filled[:-1]).sum(axis=0) < 0.7 * counts) & (counts > 1)).tolist()


def holding_slow(blocks: Iterator[Block], head: Floats, recording: Recording) -> Iterator[Block]:
    """Evenly spaced rows, in which the channels that only some rows have are held as on any grid."""
    holds = {}
    for column in _sparse(head):
        rows = np.flatnonzero(~np.isnan(head[:, column]))
        habit = _Habit.of(rows.astype(float), head[rows, column])
        holds[column] = STEPS_HELD * habit.step if habit.steady else math.inf
        recording.filled[recording.channels[column]] = _how(habit, 1.0, f"{habit.step:.3g} samples")

    def filled() -> Iterator[Block]:
        last, done = {column: np.full(2, np.nan) for column in holds}, 0
        for block in blocks:
            ticks = done + block.lost + np.arange(len(block.samples), dtype=float)
            done += block.lost + len(ticks)
            samples = block.samples.copy()
            for column, hold in holds.items():
                samples[:, column] = hold_readings(ticks, samples[:, column], last[column], hold)
            yield Block(block.channels, samples, block.gap, block.lost, block.times)

    return filled() if holds else blocks


def of_rows(rows: Iterator[Rows], dial: Dial, columns: Columns, recording: Recording) -> list[Series]:
    """Each channel of a wide table, without its empty cells."""
    parts = (np.vstack([dial.read(part.values), columns.samples(part.values).T]) for part in rows)
    times, *channels = np.hstack(list(held(parts, recording)))
    steps = np.diff(times)
    restarts = np.flatnonzero(steps < -min(np.nanmax(times) - np.nanmin(times), DAY) / 2) + 1
    if not dial.dated and len(restarts):  # Trials follow one another, a day apart, and so keep their time of day.
        apart = (math.ceil(2 * (np.nanmax(times) - np.nanmin(times)) * (dial.unit or 1) / DAY)) * DAY / (dial.unit or 1)
        times = times + apart * np.searchsorted(restarts, np.arange(len(times)), "right")
    named = zip(columns.channels, channels, strict=True)
    return [Series.of(name, times[~np.isnan(values)], values[~np.isnan(values)], dial) for name, values in named]


def put_on_grid(series: list[Series], dial: Dial, recording: Recording, options: RecordingOptions) -> None:
    """Fill in `recording`. The grid has the fastest pace that two channels keep, as a link needs two."""
    unit = dial.unit or 1.0
    series = [one._replace(times=one.times * unit) if unit != 1 else one for one in series]
    habits = [_Habit.of(one.times, one.values) for one in series]
    busiest = max(series, key=lambda one: len(one.times))
    fastest = min(habit.step for habit in habits)
    if fastest == math.inf:
        raise recording.refusal("has too few readings at different times to put them on a grid. Export a longer time.")
    merged = _merged([one.times for one in series])
    steps = np.diff(merged)
    longest = 10 * float(np.quantile(steps[steps > 0][:: 1 + len(steps) // _JUDGED | 1], 0.99))
    extent = float(steps[steps <= longest].sum())
    paces = sorted(habit.step if habit.steady else fastest for habit in habits)
    period = tidy(max(paces[:2][-1], extent / len(busiest.times) / _FINEST))
    period = options.period_s if options.period_s and dial.unit else period
    assert period
    if extent / period * len(series) > MAX_GRID_VALUES:
        raise recording.refusal(f"would have {extent / period:,.0f} samples on that grid. Give a longer --period.")
    outages = np.flatnonzero(steps > max(longest, 3 * period))

    paced = any(habit.polled and _is_near(habit.step, period) for habit in habits)
    in_step = [paced and habit.keeps_step(period) for habit in habits]
    ticks, margin = _ticks(list(itertools.compress(series, in_step)), float(merged[0]), period)
    grid = Grid(period)
    grid.add(Block((), np.empty((len(ticks), 0)), times=ticks), step=period)
    for (name, times, values, _), habit, polled in zip(series, habits, in_step, strict=True):
        slower = habit.step > period and not (paced and _is_near(habit.step, period))
        hold = STEPS_HELD * habit.step * slower if habit.steady else math.inf
        if len(outages) and hold > longest and len(times):  # A value does not stand while nothing at all is logged.
            stops, starts = merged[outages] + period, merged[outages + 1]
            places = np.searchsorted(times, stops)
            again = np.where((places > 0) & ~np.isin(starts, times), values[places - 1], np.nan)
            times = np.insert(times, places.repeat(2), np.column_stack([stops, starts]).ravel())
            values = np.insert(values, places.repeat(2), np.column_stack([np.nan * stops, again]).ravel())
        times = times if polled else times + margin  # A sample must hold nothing from after its time.
        grid.add(Block((name,), values[:, None], times=times), hold=hold, step=math.inf)
        recording.filled[name] = _how(habit, period, period_text(tidy(habit.step) or 0) if habit.steady else "")
    recording.channels = grid.channels
    recording.set_aside |= {one.name: "no numbers" for one in series if one.name not in grid.channels}
    recording.period_s = period if dial.unit else options.period_s
    done = 0.0
    recording.share_read = lambda: min(done * period / extent, 1) if extent else 1

    def blocks() -> Iterator[Block]:
        nonlocal done
        for block in grid.take():
            done += len(block.samples)
            times = block.times - margin if dial.unit and block.times is not None else None
            yield Block(block.channels, block.samples, block.gap, block.lost, times)

    recording.source = blocks()


def _is_near(step: float, period: float) -> bool:
    return abs(step / period - 1) < 0.01


def _merged(times: list[Floats]) -> Floats:
    unlike = [one for one in times[1:] if not np.array_equal(one, times[0])]
    return np.sort(np.concatenate([times[0], *unlike]), kind="stable")


def _ticks(paced: list[Series], start: float, period: float) -> tuple[Floats, float]:
    """Times for the grid to follow, and by how much they are later than the readings that they gather.

    Channels are polled a moment apart, so a tick goes in the middle of the quietest part of each period. Then readings
    of one poll share a sample, whatever their jitter.
    """
    if not paced:
        return np.array([math.floor(start / period) * period]), 0.0
    lead = max((one.times for one in paced), key=len)
    others = np.concatenate([one.times[:: 1 + len(one.times) * len(paced) // _JUDGED] for one in paced])
    since = others - lead[np.maximum(np.searchsorted(lead, others, "right") - 1, 0)]
    phases = np.sort(np.append(since[(since >= 0) & (since < 3 * period)] % period, [0, period]))
    quiet = int(np.diff(phases).argmax())
    margin = float(phases[quiet + 1] - phases[quiet]) / 2
    ticks = lead + phases[quiet] + margin
    first = ticks[0] - period * max(math.ceil((ticks[0] - start) / period), 1)
    return np.concatenate([[first], ticks]), margin


def _how(habit: _Habit, period: float, step: str) -> str:
    if habit.step < period / 1.5:
        return "averaged"
    if not habit.steady:
        return ON_CHANGE
    return f"read every {step} and held" if habit.step > 1.01 * period else "as read"
