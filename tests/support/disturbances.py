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


def noisier(name, length, changes, factor=2.0, seed=0):
    """A scenario in which, from sample `changes[channel]` on, that channel's noise has `factor` times the variance."""
    system = scenario(name, seed=seed)

    def advance(path, start):
        for channel, change in changes.items():
            path[-1000:, channel] *= np.where(start + np.arange(1000) >= change, np.sqrt(factor), 1)
        system.advance(path, start)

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
