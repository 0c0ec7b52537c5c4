"""Rhythms that channels share, such as mains hum or the day. Left in, each carrier would seem to predict the others."""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Flags, Floats, Singles

MAX_CYCLES = 8
LOWEST = 4  # The fewest turns in a stretch that make a cycle.
BAND = 16  # Frequency bins that share one estimate of the background.
LINE = 22.0  # Times the background's median at which a bin holds a spectral line.
TURNS = 16  # A cycle's size and phase may wander over this many turns ...
STEPS = 256  # ... or steps, if that is longer.


def find_cycles(standard: Singles, known: Floats) -> tuple[Floats, Flags]:
    """The frequencies, in radians a step, of sharp spectral lines that two or more channels share, and their carriers.

    Known lines and harmonics are taken more readily. A free place has the frequency 0.
    """
    frequencies, carriers = np.zeros(MAX_CYCLES), np.zeros((MAX_CYCLES, len(standard)), bool)
    length = standard.shape[1] // (2 * BAND) * (2 * BAND)
    values = standard[:, -length:].clip(-5, 5)
    values -= values.mean(axis=1, keepdims=True)
    values *= np.hanning(length).astype(np.float32)
    power = np.abs(np.fft.rfft(values)[:, :-1]) ** 2
    floor = 1e-6 * power.max(axis=1, keepdims=True) + 1e-30
    needed = np.full(power.shape[1], LINE, np.float32)
    for centre in np.rint(known[known > 0] * length / (2 * np.pi)).astype(int):
        needed[max(centre - 1, 0) : centre + 2] = LINE / 3
    for found in range(MAX_CYCLES):
        background = _background(power) + floor
        height = power / (background * needed)
        height[:, 1:-1] *= power[:, 1:-1] >= np.maximum(power[:, :-2], power[:, 2:]) / 2
        shared = np.count_nonzero(height >= 1, axis=0) >= 2
        if not shared.any():
            break
        peak = int((np.minimum(height, 1e3).sum(axis=0) * shared).argmax())
        clear, near = height[:, peak] >= 1, np.arange(peak - 2, min(peak + 3, power.shape[1]))
        profile = (power[clear][:, near] / background[clear, peak, None]).sum(axis=0)
        place = float(profile @ near / profile.sum())
        frequencies[found], carriers[found] = place * 2 * np.pi / length, power[:, peak] > 2 * background[:, peak]
        # Level the line, so that it does not hide its neighbour.
        power[:, near] = np.minimum(power[:, near], power[:, min(peak + 3, near[-1]) :][:, :4].min(axis=1)[:, None])
        for centre in np.rint(np.arange(2, 6) * place).astype(int):
            needed[centre - 1 : centre + 2] = np.minimum(needed[centre - 1 : centre + 2], LINE / 3)
        needed[near] = np.inf
    return frequencies, carriers


def _background(power: Singles) -> Singles:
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


def steps_needed(frequencies: Floats) -> int:
    """The length of a stretch from which these cycles can be taken out."""
    return math.ceil(LOWEST * 2 * np.pi / frequencies[frequencies > 0].min(initial=np.inf))


@kernel
def remove_cycle(standard: Singles, frequency: float, carriers: Flags) -> None:
    """Measure the cycle's size and phase in overlapping tapered pieces, and subtract what runs between them."""
    steps = standard.shape[1]
    piece = min(max(int(TURNS * 2 * math.pi / frequency), STEPS), steps)
    hops = math.ceil(2 * (steps - piece) / piece)
    hop = (steps - piece) / max(hops, 1)
    waves, taper, sizes = np.empty((2, steps)), np.empty(piece), np.empty((hops + 2, 2))
    waves[0, 0], waves[1, 0], cosine, sine = 1, 0, math.cos(frequency), math.sin(frequency)
    for step in range(1, steps):
        waves[0, step] = waves[0, step - 1] * cosine - waves[1, step - 1] * sine
        waves[1, step] = waves[1, step - 1] * cosine + waves[0, step - 1] * sine
    for step in range(piece):
        taper[step] = 2 * math.sin(math.pi * (step + 0.5) / piece) ** 2 / piece
    for channel in range(len(standard)):
        for part in range(2 * carriers[channel]):
            for index in range(hops + 1):
                values, wave = standard[channel, int(index * hop) :], waves[part, int(index * hop) :]
                mean = leak = size = 0.0
                for step in range(piece):
                    mean += taper[step] * values[step]
                    leak += taper[step] * wave[step]
                    size += taper[step] * values[step] * wave[step]
                sizes[index, part] = sizes[index + 1, part] = 2 * (size - mean * leak)
        for part in range(2 * carriers[channel]):
            for index in range(-1, hops + 1):
                begin = int(index * hop + piece / 2) if index >= 0 else 0
                end = int((index + 1) * hop + piece / 2) if index < hops else steps
                values, wave, size = standard[channel, begin:end], waves[part, begin:end], sizes[max(index, 0), part]
                slope = (sizes[index + 1, part] - size) / max(end - begin, 1)
                for step in range(len(values)):
                    values[step] -= (size + slope * step) * wave[step]
