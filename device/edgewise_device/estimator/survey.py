"""What only a stretch of raw samples can show: each channel's unit, duplicated channels and shared cycles."""

from typing import NamedTuple

import numpy as np

from edgewise_device.estimator.conditioning import JUMP, MAX_CYCLES, Conditioner
from edgewise_shared.arrays import Floats, Ints

ABSURD = 1e4  # Large steps from the median beyond which a value says nothing about the channel's range.
SAME = 1e-6  # The share of variance by which a duplicate may differ from its original.
STARTING_SAMPLES = 1024
LOWEST = 5  # The fewest turns in the surveyed stretch that make a cycle.
BAND = 16  # Frequency bins that share one estimate of the background.
LINE = 22.0  # Times the background's median at which a bin holds a spectral line.


class Survey(NamedTuple):
    middle: Floats
    spread: Floats
    """0 for a channel that is constant or wholly missing."""
    standard: Floats
    """(raw - middle) / spread, clipped, with NaN for missing values."""


def take_survey(raw: Floats) -> Survey:
    """Find robust units. Sorting puts NaN last, which gives quantiles of ragged rows without a loop."""
    with np.errstate(all="ignore"):
        values = np.where(np.abs(raw) < 1e300, raw, np.nan)
        steps = np.abs(np.diff(values, axis=1))
        repeated = steps == 0
        steps[repeated] = np.nan
        steps.sort(axis=1)
        ordered = values.copy()
        ordered[:, 1:][repeated] = np.nan  # A value counts once, however long it is held.
        ordered.sort(axis=1)
        middle = _quantile(ordered, 0.5)
        ordered -= middle[:, None]
        # Garbage lies absurdly far out. A failure code need not, but is always the very same extreme value.
        reach = np.minimum(ABSURD * _quantile(steps, 0.8), _quantile(steps, 0.25) / np.finfo(float).eps)
        lowest, low, high, highest = (_quantile(ordered, share)[:, None] for share in (0, 0.25, 0.75, 1))
        coded = ((ordered == lowest) | (ordered == highest)) & (np.abs(ordered) > JUMP * (high - low)) & (high > low)
        ordered[coded | ((np.abs(ordered) > reach[:, None]) & (reach[:, None] > 0))] = np.nan
        ordered.sort(axis=1)
        spread = (_quantile(ordered, 0.98) - _quantile(ordered, 0.02)) / 4
        spread = np.where(spread > 0, spread, (_quantile(ordered, 1) - _quantile(ordered, 0)) / 4)
        standard = np.clip((values - middle[:, None]) / np.where(spread > 0, spread, np.nan)[:, None], -5, 5)
    return Survey(middle, spread, standard)


def _quantile(ordered: Floats, share: float) -> Floats:
    last = np.maximum(ordered.shape[1] - np.isnan(ordered).sum(axis=1) - 1, 0)
    picked: Floats = np.nan_to_num(ordered[np.arange(len(ordered)), np.rint(share * last).astype(int)])
    return picked


def find_duplicates(survey: Survey) -> Ints:
    """For each channel, the first earlier one that it repeats up to unit, offset and sign, or -1."""
    steps = np.nan_to_num(np.diff(survey.standard, axis=1))
    products = steps @ steps.T
    energy = products.diagonal()
    same = np.tril(products**2 > (1 - SAME) * np.outer(energy, energy), -1)
    same[np.count_nonzero(steps, axis=1) < 8] = False  # Two switches that moved together once are not yet one.
    return np.where(same.any(axis=1), same.argmax(axis=1), -1)


def find_cycles(survey: Survey, known: Floats) -> Floats:
    """The frequencies of sharp spectral lines that two or more channels share. Known ones are kept more readily."""
    length = survey.standard.shape[1] // (2 * BAND) * (2 * BAND)
    values = np.nan_to_num(survey.standard[:, -length:])
    values -= values.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(values * np.hanning(length))[:, :-1]) ** 2
    floor = 1e-6 * power.max(axis=1, keepdims=True) + 1e-30
    needed = np.full(power.shape[1], LINE)
    for centre in np.rint(known[known > 0] * length / (2 * np.pi)).astype(int):
        needed[max(centre - 1, 0) : centre + 2] = LINE / 3
    found: list[float] = []
    while len(found) < MAX_CYCLES:
        background = _background(power) + floor
        height = power / background / needed
        height[:, 1:-1] *= power[:, 1:-1] >= np.maximum(power[:, :-2], power[:, 2:]) / 2
        shared = np.partition(height[:, :-1], -2, axis=0)[-2]
        peak = int(shared.argmax())
        if shared[peak] < 1:
            break
        carriers, near = height[:, peak] >= 1, np.arange(peak - 2, min(peak + 3, power.shape[1]))
        profile = (power[carriers][:, near] / background[carriers, peak, None]).sum(axis=0)
        found.append(float(profile @ near / profile.sum()) * 2 * np.pi / length)
        # Level the line, so that it does not hide its neighbour. Its harmonics are now expected.
        power[:, near] = np.minimum(
            power[:, near], power[:, min(peak + 3, near[-1]) :][:, :4].min(axis=1, keepdims=True)
        )
        for centre in np.rint(np.arange(2, 6) * found[-1] * length / (2 * np.pi)).astype(int):
            needed[centre - 1 : centre + 2] = np.minimum(needed[centre - 1 : centre + 2], LINE / 2)
        needed[near] = np.inf
    return np.pad(np.sort(found), (0, MAX_CYCLES - len(found)))


def _background(power: Floats) -> Floats:
    """The largest median of each bin's band and those on either side, so that a slope or a broad hump is no line."""
    medians = np.sort(power.reshape(len(power), -1, BAND), axis=2)[:, :, BAND // 2]
    background = medians.copy()
    background[:, 1:] = np.maximum(background[:, 1:], medians[:, :-1])
    background[:, :-1] = np.maximum(background[:, :-1], medians[:, 1:])
    background = background.repeat(BAND, axis=1)
    # Near zero frequency drift makes the spectrum steep, so a line must also stand out from the bins just below it.
    background[:, :LOWEST] = np.inf
    for peak in range(LOWEST, BAND):
        background[:, peak] = np.maximum(background[:, peak], power[:, max(peak - 6, 1) : peak - 2].mean(axis=1))
    return background


def restart_tracker(
    conditioner: Conditioner, channel: int, raw: Floats, middle: float, spread: float, standard: Floats
) -> None:
    """Set a channel's filter as if it had already been running when `raw`, the surveyed stretch, began."""
    conditioner.trackers[channel] = 0
    conditioner.phasors[channel] = 0
    tracker = conditioner.trackers[channel]
    times = np.flatnonzero(~np.isnan(standard))
    if not spread:
        return
    early = times[:STARTING_SAMPLES]
    frequencies = conditioner.frequencies[conditioner.frequencies > 0]
    phases = np.outer(early, frequencies)
    waves = np.column_stack([np.ones(len(early)), early / STARTING_SAMPLES, np.cos(phases), -np.sin(phases)])
    fit = np.linalg.solve(waves.T @ waves + 1e-3 * np.eye(waves.shape[1]), waves.T @ standard[early])
    cosines, sines = np.split(fit[2:], 2)
    conditioner.phasors[channel, : len(frequencies)] = cosines + 1j * sines
    changes = np.flatnonzero(raw[times[1:]] != raw[times[:-1]])
    tracker["zero"], tracker["unit"] = middle, spread
    tracker["level"] = tracker["last_value"] = fit[0]
    tracker["trend"], tracker["centre"] = fit[1] / STARTING_SAMPLES, fit[0] + fit[1] * waves[:, 1].mean()
    resting = len(changes) < len(times) / 2  # Like a switch, which may not have moved yet.
    tracker["variance"] = max(np.mean((standard[early] - waves @ fit) ** 2), 1.0 if resting else 1e-6)
    tracker["scale"] = np.sqrt(tracker["variance"])
    rests = np.diff(changes)
    switch = len(rests) < 2 or np.median(rests) > 1  # For any other channel a long first rest is no habit.
    tracker["longest_repeat"] = max(rests.max(initial=0), changes[:1].sum() * switch)
    tracker["missing_share"] = 1 - len(times) / len(standard)
    tracker["atoms"] = 1
