"""Plants that are slow beside their sample rate. `pace` is the time constant in samples.

Every channel is read through a sensor with 3% noise. The length is in time constants, so it grows with the pace.
"""

from collections.abc import Callable

import numpy as np
from scipy import signal

from benchmarks._systems import Random, System, lazy, past
from edgewise_shared.arrays import Floats

SPAN = 800


def _lag(drive: Floats, pace: float) -> Floats:
    return lazy(drive, np.exp(-1 / pace))


def _upset(rng: Random, length: int, pace: float) -> Floats:
    return _lag(rng.normal(size=length), pace)


def _read(rng: Random, *channels: Floats) -> Floats:
    x = np.column_stack(channels)
    return x + 0.03 * x.std(axis=0) * rng.normal(size=x.shape)


def _row(rng: Random, pace: float, respond: Callable[[Floats], Floats], span: int) -> System:
    """Two stages in a row, each with a dead time and upsets of its own, beside a channel that is no part of it."""
    length = int(span * pace)
    stages = [_upset(rng, length, pace)]
    for dead in (0.5, 2):
        moved = respond(past(stages[-1], max(round(dead * pace), 1)))
        stages.append(lazy(moved, 0) + 0.4 * _upset(rng, length, pace))
    return _read(rng, *stages, _upset(rng, length, pace)), {(0, 1), (1, 2)}


def first_order(rng: Random, pace: float, span: int = SPAN) -> System:
    return _row(rng, pace, lambda u: _lag(u, pace), span)


def second_order(rng: Random, pace: float, span: int = SPAN) -> System:
    return _row(rng, pace, lambda u: _lag(_lag(u, pace), pace / 2), span)


def oscillating(rng: Random, pace: float, span: int = SPAN) -> System:
    pole = np.exp((-0.3 + 1j) / pace)
    return _row(rng, pace, lambda u: signal.lfilter([1], np.poly([pole, pole.conjugate()]).real, u), span)


def saturating(rng: Random, pace: float, span: int = SPAN) -> System:
    return _row(rng, pace, lambda u: _lag(u.clip(-0.5, 0.5), pace), span)


def integrating(rng: Random, pace: float, span: int = SPAN) -> System:
    """A tank with two flows, which leaks too little to settle."""
    length = int(span * pace)
    feed, draw, other = (_upset(rng, length, pace) for _ in range(3))
    level = _lag(past(feed, round(pace)) - past(draw, 1) + np.sqrt(pace) * 0.3 * rng.normal(size=length), 60 * pace)
    return _read(rng, feed, draw, level, other), {(0, 2), (1, 2)}


def switched(rng: Random, pace: float, span: int = SPAN) -> System:
    """Two switches warm and cool a block. A third is idle."""
    length = int(span * pace)
    heater, fan, idle = np.cumsum(rng.random((3, length)) < 1 / (5 * pace), axis=1) % 2
    block = _lag(past(heater, round(pace)) - 0.6 * past(fan, 1), pace) + 0.3 * _upset(rng, length, pace)
    return np.column_stack([heater, fan, idle, _read(rng, block)]), {(0, 3), (1, 3)}


def mixed_paces(rng: Random, pace: float, span: int = SPAN) -> System:
    """A slow row beside a quick one."""
    (slow, truth), (quick, _) = first_order(rng, pace, span), first_order(rng, 2, int(span * pace) // 2)
    return np.column_stack([slow[: len(quick)], quick[:, :3]]), {*truth, (4, 5), (5, 6)}


def sagging_supply(rng: Random, pace: float, span: int = SPAN) -> System:
    """An unmeasured supply moves five of seven channels."""
    row, truth = first_order(rng, pace, span)
    x = np.column_stack([row, _read(rng, *(_upset(rng, len(row), pace) for _ in range(3)))])
    x[:, 2:] += 0.8 * np.outer(_upset(rng, len(x), pace), rng.uniform(0.6, 1, 5) * rng.choice([-1, 1], 5))
    return x, truth


def switches(rng: Random, length: int, channels: int = 8) -> Floats:
    """Unrelated, and resting for 20 to 2000 samples on average."""
    return (np.cumsum(rng.random((length, channels)) < 1 / np.geomspace(20, 2000, channels), axis=0) % 2).astype(float)


PLANTS: dict[str, Callable[..., System]] = {
    make.__name__.replace("_", " "): make
    for make in (first_order, second_order, oscillating, saturating, integrating, switched, mixed_paces, sagging_supply)
}
