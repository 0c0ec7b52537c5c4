"""A channel's healthy model, which predicts each step from the channel's own past and from its sources.

A step is the mean of 2**level samples. Values are centred and scaled. A source enters in four shapes: as it is, bent to
saturate, that squared, and times the channel's last step, as an open window does. Where a source has a partner, their
product takes the square's place. Each past is a ring that is written twice, so that its newest values always lie in one
run, newest first, and a prediction is two dot products. NaN in a past makes the prediction NaN, so that a channel is
not judged until a hole has aged out.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import lean_kernel
from edgewise_shared.arrays import Ints, Singles

OWN_TAPS, SOURCE_TAPS, SHAPES, MAX_SOURCES = 64, 32, 4, 5
INPUTS = 1 + MAX_SOURCES
SHORT_HOLE = 3  # Steps that are bridged: a source is held, and the channel itself is taken to be as predicted.
FAR = 1e6  # Scaled values are clipped here.

MODEL = np.dtype(
    [
        *((name, np.int64) for name in ("inputs", "level", "steps")),  # No inputs: no model.
        *((name, np.float64) for name in ("constant", "mean_push", "usual", "spread", "low", "high")),
        *((name, np.int64, INPUTS) for name in ("input", "patience", "hole")),  # The channel itself, then its sources.
        *((name, np.int64, INPUTS) for name in ("partner", "partner_age")),  # A place among the inputs, or 0 for none.
        *((name, np.float64, INPUTS) for name in ("centre", "per_unit", "offered", "held")),
        ("own_weights", np.float32, OWN_TAPS),
        ("own_past", np.float32, 2 * OWN_TAPS),
        ("source_weights", np.float32, SOURCE_TAPS * SHAPES * MAX_SOURCES),
        ("source_past", np.float32, 2 * SOURCE_TAPS * SHAPES * MAX_SOURCES),
    ],
    align=True,
)
"""`usual` is the error in the fit, and `spread` that which is expected. A healthy course lies from `low` to `high`."""


def sources_of(model: np.void) -> Ints:
    sources: Ints = model["input"][1 : max(model["inputs"], 1)]
    return sources


def targets_of(models: NDArray[np.void], source: int) -> Ints:
    in_use = np.arange(1, INPUTS) < models["inputs"][:, None]
    return np.flatnonzero(((models["input"][:, 1:] == source) & in_use).any(axis=1))


def newest_first(model: np.void, ring: Singles) -> Singles:
    """The steps in a ring that turns with the model's own past."""
    return ring[-model["steps"] & (OWN_TAPS - 1) :][:OWN_TAPS]


@lean_kernel
def predict(model: np.void) -> tuple[float, float]:
    """Take the step that is `offered`. Returns its error, and the sources' part of its prediction."""
    model["steps"] += 1
    held, hole, past, own = model["held"], model["hole"], model["source_past"], model["held"][0]
    width = SHAPES * (model["inputs"] - 1)
    at, length = (-model["steps"] & (SOURCE_TAPS - 1)) * width, SOURCE_TAPS * width
    for place in range(model["inputs"]):
        value = (model["offered"][place] - model["centre"][place]) * model["per_unit"][place]
        if math.isnan(value):
            hole[place] += 1
            value = held[place] if hole[place] <= model["patience"][place] else math.nan
        else:
            value, hole[place] = min(max(value, -FAR), FAR), 0
        held[place] = value
        if place:
            bent, lane = value / math.sqrt(1 + value * value), at + SHAPES * (place - 1)
            for copy in (lane, lane + length):
                past[copy], past[copy + 1], past[copy + 2], past[copy + 3] = value, bent, bent * bent, bent * own
    _multiply_partners(model, at, width)
    push = dot(model["source_weights"], past, at, length) - model["mean_push"]
    at = -model["steps"] & (OWN_TAPS - 1)
    expected = model["constant"] + push + own_part(model, model["own_past"], at)
    if hole[0] and not math.isnan(expected + held[0]):
        held[0] = min(max(expected, min(model["low"], own)), max(model["high"], own))
    model["own_past"][at] = model["own_past"][at + OWN_TAPS] = held[0]
    return math.nan if hole[0] else held[0] - expected, push


@lean_kernel
def _multiply_partners(model: np.void, at: int, width: int) -> None:
    past = model["source_past"]
    for place in range(1, model["inputs"]):
        if model["partner"][place]:
            lane = at + SHAPES * (place - 1)
            other = past[at + model["partner_age"][place] * width + SHAPES * (model["partner"][place] - 1)]
            past[lane + 2] = past[lane + 2 + SOURCE_TAPS * width] = past[lane] * other


@lean_kernel
def own_part(model: np.void, ring: Singles, at: int) -> float:
    total = np.float32(0)
    for tap in range(OWN_TAPS):
        total += model["own_weights"][tap] * ring[np.uint64(at + 1 + tap)]
    return float(total)


@lean_kernel
def dot(weights: Singles, past: Singles, at: int, length: int) -> float:
    total = np.float32(0)
    for tap in range(length):
        total += weights[tap] * past[np.uint64(at + tap)]
    return float(total)
