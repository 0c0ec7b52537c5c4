"""Streams for the alerts: steady ones of many kinds, and ones that change at a known sample."""

import dataclasses

import numpy as np
from scipy import signal

from edgewise_device import OnlineEstimator
from edgewise_host.emulator import dynamics
from edgewise_host.emulator.scenarios import scenario

CHANNELS = 8


def events_of(samples, **settings):
    estimator = OnlineEstimator(samples.shape[1], **settings)
    estimator.update(samples)
    return estimator.take_events()


def incidents_of(samples, **settings):
    estimator = OnlineEstimator(samples.shape[1], **settings)
    estimator.update(samples)
    return estimator.take_incidents()


def _smoothed(noise, poles):
    return np.column_stack(
        [
            signal.lfilter([1], [1, -pole], column)
            for column, pole in zip(noise.T, np.resize(poles, CHANNELS), strict=True)
        ]
    )


def _emulated(name):
    return lambda rng, length: scenario(name, seed=int(rng.integers(1 << 30))).samples(length)


def _heavy_tails(rng, length):
    return _smoothed(rng.standard_t(4, (length, CHANNELS)), [0, 0.6, 0.9, 0.998])


def _spikes_and_holes(rng, length):
    samples = _emulated("additive")(rng, length)
    spikes = rng.random(samples.shape) < 0.002
    samples[spikes] += rng.choice([-100, -10, 10, 100], spikes.sum())
    samples[rng.random(samples.shape) < 0.01] = np.nan
    return samples


def _quantised(rng, length):
    steps = np.geomspace(0.3, 4, CHANNELS)
    return np.round(_smoothed(rng.normal(size=(length, CHANNELS)), [0.3, 0.9]) / steps + rng.random(CHANNELS))


def _on_off(rng, length):
    """Switches that rest for 20 to 500 samples on average. Every other one is read through a noisy sensor."""
    state = np.cumsum(rng.random((length, CHANNELS)) < 1 / np.geomspace(20, 500, CHANNELS), axis=0) % 2
    return state + rng.normal(size=state.shape) * np.resize([0, 0.05], CHANNELS)


def _drifting(rng, length):
    """A wandering zero, a daily cycle of 20,000 samples, and a gain that swells and shrinks with it."""
    day = np.sin(2 * np.pi * (np.arange(length)[:, None] / 20_000 + rng.random(CHANNELS)))
    wander = np.cumsum(0.02 * rng.normal(size=day.shape), axis=0)
    return _emulated("linear")(rng, length) * (1 + 0.05 * day) + 5 * day + wander


def _oversampled(rng, length):
    smooth = signal.sosfilt(signal.butter(3, 0.04, output="sos"), rng.normal(size=(length, CHANNELS)), axis=0)
    return smooth + 0.01 * rng.normal(size=smooth.shape)


def _bursts(rng, length):
    loud = (rng.random((length // 40 + 1, CHANNELS)) < 0.05).repeat(40, axis=0)[:length]
    return _smoothed(rng.normal(size=loud.shape) * (1 + 3 * loud), [0.4])


STEADY = {name: _emulated(name) for name in ("linear", "additive", "interacting", "plant", "lorenz96")} | {
    "heavy tails": _heavy_tails,
    "spikes and holes": _spikes_and_holes,
    "quantised": _quantised,
    "on/off": _on_off,
    "drifting": _drifting,
    "oversampled": _oversampled,
    "bursts": _bursts,
}


def steady(kind, length, seed=0):
    return STEADY[kind](np.random.default_rng([seed, *kind.encode()]), length)


def _lagging(values, time_constant):
    kept = np.exp(-1 / time_constant)
    return signal.lfilter([1 - kept], [1, -kept], values)


def chain(length, pace, faults=(), seed=0):
    """ch1 is a setting and ch2 wanders. Both drive ch3, which drives ch4, which drives ch5. ch6 stands apart.

    `pace` is the time constant in samples, and spreads are near 1. A fault is (kind, column, start, end), on columns
    2 to 4. A `load` and a `cut` act on the plant; `offset`, `drift`, `noise`, `frozen` and `missing` on one sensor.
    A drift grows evenly to one spread.
    """
    rng, time = np.random.default_rng(seed), np.arange(length)

    def during(kind, column, shape=lambda *_: 1):
        spans = [fault[2:] for fault in faults if fault[:2] == (kind, column)]
        return sum((((start <= time) & (time < end)) * shape(start, end) for start, end in spans), np.zeros(length))

    def wander(time_constant):
        return _lagging(rng.normal(size=length), time_constant) * np.sqrt(2 * time_constant)

    setting = rng.uniform(-1.5, 1.5, length)[np.cumsum(rng.random(length) < 1 / (5 * pace))]
    plant = [setting, wander(2 * pace)]
    for column in (2, 3, 4):
        push = plant[0] + np.tanh(plant[1]) if column == 2 else 1.2 * plant[-1]
        push = np.roll(push, 1 + pace // 2) * (1 - during("cut", column))
        plant.append(_lagging(push + 0.4 * wander(pace / 2) + 2 * during("load", column), pace))
    readings = [setting]
    for column, true in enumerate([*plant[1:], wander(pace)], 1):
        error = 0.03 * rng.normal(size=length) * (1 + 9 * during("noise", column)) + during("offset", column)
        reading = true + error + during("drift", column, lambda start, end: (time - start) / (end - start))
        reading = reading[np.maximum.accumulate(time * (during("frozen", column) == 0))]
        readings.append(np.where(during("missing", column), np.nan, reading))
    return np.column_stack(readings)


def noisier(name, length, changes, factor=2.0, seed=0):
    """A scenario in which, from sample `changes[channel]` on, that channel's noise has `factor` times the variance."""
    system = scenario(name, seed=seed)

    def advance(path, start, cuts):
        for channel, change in changes.items():
            path[-1000:, channel] *= np.where(start + np.arange(1000) >= change, np.sqrt(factor), 1)
        system.advance(path, start, cuts)

    return dataclasses.replace(system, advance=advance).samples(length)


def losing_a_weak_link(length, change, seed=0):
    """Each channel has two drivers, which explain about a tenth of its variance each. ch2 -> ch1 ends at `change`."""
    rng = np.random.default_rng(seed)
    wiring, weights = [], []
    for target in range(CHANNELS):
        drivers = [(target + 1, rng.integers(1, 3)), (target + rng.integers(2, CHANNELS), rng.integers(1, 3))]
        for source, lag in [*drivers, (target, 1)]:
            wiring.append([target, dynamics.LINEAR, *[source % CHANNELS, lag] * 2])
        weights += [*rng.choice([-0.25, 0.25], 2), 0.3]
    path = rng.normal(size=(length, CHANNELS))
    dynamics.advance_coupled(path[:change], 2, np.array(wiring), np.array(weights))
    dynamics.advance_coupled(path, change, np.array(wiring), np.array([0.0, *weights[1:]]))
    return path
