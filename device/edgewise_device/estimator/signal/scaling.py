"""Puts each channel in standard units, so that nothing depends on the sensor's own."""

import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import ATOMS, choose_atoms
from edgewise_shared.arrays import Floats, Singles

POINTS = 512  # Quantiles are taken from this many steps, spread over the ring.
REACH = 100.0  # Standard values are clipped so far from their trend.
WILD = 10.0  # And beyond this they have no part in the spread.
STEADY = 0.25  # Units are kept while centre and scale move by less than this share of the scale.
DITHER = 0.01
"""The least noise that a channel is given, as a share of its spread. Without any, its own past explains it fully."""

SCALING = np.dtype(
    [
        ("centre", np.float64),
        ("scale", np.float64),  # 0 for a channel that did not move
        ("spread", np.float64),  # its standard deviation about the trend, in its own units
        ("trend", np.float64),  # of the standard value, for each step
        ("middle", np.float64),  # the step at which the trend passes through the centre
        ("low", np.float64),  # the range that the channel really took, in its own units
        ("high", np.float64),
        ("persistence", np.float64),  # the correlation from one step to the next
        ("resting", np.float64),  # the share of steps at which it does not move
        ("dither", np.float64),
        ("atoms", np.float64, (ATOMS,)),
    ]
)


def find_scaling(raw: Floats, first_step: int, level: int) -> NDArray[np.void]:
    """From [channel, step] values. Quantiles keep a failing sensor's numbers from setting the scale."""
    scaling = np.zeros(len(raw), SCALING)
    steps = np.unique((np.arange(POINTS) * 0.6180339887 % 1 * raw.shape[1]).astype(int))  # In step with no rhythm.
    some, third = raw[:, steps], len(steps) // 3
    with np.errstate(all="ignore"):
        early, late = (_quantiles(part, 0.5)[0] for part in (some[:, :third], some[:, -third:]))
        trend = np.nan_to_num((late - early) / (steps[-third:].mean() - steps[:third].mean()))
        straight = some - trend[:, None] * (steps - raw.shape[1] / 2)
        spreads = [np.subtract(*_quantiles(part, 0.95, 0.05)) for part in (some, straight)]
        drifting = spreads[1] < 0.95 * spreads[0]
        low, centre, high = _quantiles(np.where(drifting[:, None], straight, some), 0.05, 0.5, 0.95)
        if (resting := ~(high > low)).any():  # A rare pulse may lie between the points.
            low[resting], high[resting] = np.fmin.reduce(raw[resting], axis=1), np.fmax.reduce(raw[resting], axis=1)
        scale = np.nan_to_num((high - low) / 3.3)
        scaling["centre"], scaling["scale"] = np.nan_to_num(centre), scale
        scaling["trend"], scaling["middle"] = np.where(drifting, trend / scale, 0), first_step + raw.shape[1] / 2
        scaling["low"], scaling["high"] = np.where(resting, [low, high], _quantiles(some, 0.02, 0.98))
        ends = np.nan_to_num(np.transpose((np.array([low, high]) - centre) / scale)).copy()
    atoms = np.empty((len(raw), ATOMS))
    choose_atoms(0.8 * ends, atoms)
    scaling["atoms"] = atoms
    _measure_roughness(raw, scaling, first_step, DITHER / math.sqrt(min(2**level, 16)))
    return scaling


def keep_units(scaling: NDArray[np.void], before: NDArray[np.void]) -> None:
    """Let each channel that has barely changed keep its earlier units, on which the remembered models rest."""
    margin = STEADY * before["scale"]
    same = (np.abs(scaling["scale"] - before["scale"]) < margin) & (
        np.abs(scaling["centre"] - before["centre"]) < margin
    )
    same &= (scaling["trend"] == 0) & (before["trend"] == 0)
    for name in ("centre", "scale", "atoms"):
        scaling[name][same] = before[name][same]


def _quantiles(values: Floats, *shares: float) -> Floats:
    """Of each row. Sorting puts NaN last."""
    ordered = np.sort(values, axis=1)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)
    picked: Floats = ordered[np.arange(len(ordered)), np.rint(np.multiply.outer(shares, last)).astype(int)]
    return picked


@kernel
def _measure_roughness(raw: Floats, scaling: NDArray[np.void], first_step: int, dither: float) -> None:
    """Fourth differences leave little of a smooth curve, and 70 times the variance of its noise."""
    for channel in range(len(raw)):
        own, values = scaling[channel], raw[channel]
        centre, unit, trend, offset = own["centre"], 1 / own["scale"], own["trend"], first_step - own["middle"]
        changes = rests = pairs = noise = runs = total = squares = count = 0.0
        for step in range(len(values) - 4):
            value = (values[step] - centre) * unit - trend * (offset + step)
            change = (values[step + 1] - values[step]) * unit
            outer, inner = values[step] + values[step + 4], values[step + 1] + values[step + 3]
            fourth = (outer - 4 * inner + 6 * values[step + 2]) * unit
            known, moved, smooth = abs(value) < WILD, abs(change) < REACH, abs(fourth) < REACH
            total, squares = total + (value if known else 0.0), squares + (value * value if known else 0.0)
            changes += min(change * change, 25.0) if moved else 0.0
            noise += fourth * fourth if smooth else 0.0
            count, pairs, runs, rests = count + known, pairs + moved, runs + smooth, rests + (change == 0)
        own["spread"] = math.sqrt(max(squares / count - (total / count) ** 2, 1e-4)) * own["scale"] if count else 0.0
        own["persistence"] = max(1 - changes / (2 * pairs), 0.0) if pairs else 1.0
        own["resting"] = rests / pairs if pairs else 0.0
        own["dither"] = math.sqrt(max(dither**2 - noise / (70 * runs), 0.0)) if runs else 0.0


@kernel
def standardise(raw: Floats, scaling: NDArray[np.void], first_step: int, out: Singles) -> None:
    """A missing value gets the last one, fading to the centre: that looks only backwards."""
    for channel in range(len(raw)):
        own, values, standard = scaling[channel], raw[channel], out[channel]
        centre, unit, holes = own["centre"], 1 / own["scale"] if own["scale"] > 0 else 0.0, 0
        trend, offset = own["trend"], first_step - own["middle"]
        for step in range(len(values)):
            value = (values[step] - centre) * unit
            low, high = trend * (offset + step) - REACH, trend * (offset + step) + REACH
            standard[step] = high if value > high else low if value < low else value
            holes += math.isnan(value)
        for step in range(len(values) if holes else 0):
            if math.isnan(standard[step]):
                level = trend * (offset + step)
                standard[step] = level + own["persistence"] * (standard[step - 1] - level) if step else level
        for step in range(len(values) if own["dither"] > 0 else 0):
            standard[step] += own["dither"] * _noise(first_step + step, channel)


@kernel
def _noise(step: int, channel: int) -> float:
    """Uniform with variance 1, and a function of its arguments alone, so that a run can be repeated."""
    bits = np.uint64(step * 1024 + channel)
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(29)
    return (float(np.int64(bits >> np.uint64(11))) / 2.0**53 - 0.5) * math.sqrt(12)
