"""A channel's healthy model, which predicts each step from the channel's own past and from its sources.

A step is the mean of 2**level samples. Values are centred and scaled. A source enters in three shapes: as it is,
bent to saturate, and that squared. Each past is a ring that is written twice, so that its newest values always lie
in one run, newest first, and a prediction is two dot products. NaN in a past makes the prediction NaN, so that a channel
is not judged until a hole has aged out.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_shared.arrays import Floats, Ints, Singles

OWN_TAPS, SOURCE_TAPS, SHAPES, MAX_SOURCES = 64, 32, 3, 5
INPUTS = 1 + MAX_SOURCES
SHORT_HOLE = 3  # Steps that are bridged: a source is held, and the channel itself is taken to be as predicted.
FAR = 1e6  # Scaled values are clipped here.

MODEL = np.dtype(
    [
        ("own_weights", np.float32, OWN_TAPS),
        ("own_past", np.float32, 2 * OWN_TAPS),
        ("source_weights", np.float32, SOURCE_TAPS * SHAPES * MAX_SOURCES),
        ("source_past", np.float32, 2 * SOURCE_TAPS * SHAPES * MAX_SOURCES),
        ("input", np.int64, INPUTS),  # The channel itself, then its sources.
        ("patience", np.int64, INPUTS),
        ("hole", np.int64, INPUTS),
        *((name, np.float64, INPUTS) for name in ("centre", "per_unit", "total", "count", "held")),
        *((name, np.int64) for name in ("inputs", "level", "steps")),  # No inputs: no model.
        *((name, np.float64) for name in ("constant", "mean_push", "usual", "spread")),
    ],
    align=True,
)


def sources_of(model: np.void) -> Ints:
    sources: Ints = model["input"][1 : max(model["inputs"], 1)]
    return sources


def targets_of(models: NDArray[np.void], source: int) -> Ints:
    in_use = np.arange(1, INPUTS) < models["inputs"][:, None]
    return np.flatnonzero(((models["input"][:, 1:] == source) & in_use).any(axis=1))


@kernel
def replay(models: NDArray[np.void], steps: Floats, blind_from: int) -> Floats:
    """Run the first model over `steps`, and from step `blind_from` on without the channel's own readings.

    Returns two rows: the scaled errors, and the course that the model took the channel to have.
    """
    model, result = models[0], np.empty((2, steps.shape[1]))
    for place in range(INPUTS):
        model["total"][place] = model["count"][place] = 0
    for column in range(steps.shape[1]):
        offer(model, steps, column)
        if column >= blind_from:
            model["count"][0] = model["hole"][0] = 0
        result[0, column] = predict(model)[0]
        result[1, column] = own_mean(model, 0, 1)
    return result


@kernel
def offer(model: np.void, steps: Floats, column: int) -> None:
    for place in range(len(steps)):
        if not math.isnan(steps[place, column]):
            model["total"][place] += steps[place, column]
            model["count"][place] += 1


@kernel
def predict(model: np.void) -> tuple[float, float]:
    """Take the step that `total` and `count` hold. Returns its error, and the sources' part of its prediction."""
    model["steps"] += 1
    width = SHAPES * (model["inputs"] - 1)
    at = (-model["steps"] & (SOURCE_TAPS - 1)) * width
    past = model["source_past"]
    for place in range(1, model["inputs"]):
        value = _take(model, place, model["held"][place])
        bent = value / math.sqrt(1 + value * value)
        for copy in (at + SHAPES * (place - 1), at + SHAPES * (place - 1) + SOURCE_TAPS * width):
            past[copy], past[copy + 1], past[copy + 2] = value, bent, bent * bent
    push = dot(model["source_weights"], past, at, SOURCE_TAPS * width) - model["mean_push"]
    at = -model["steps"] & (OWN_TAPS - 1)
    expected = model["constant"] + push + dot(model["own_weights"], model["own_past"], at + 1, OWN_TAPS)
    value = _take(model, 0, model["held"][0] if math.isnan(expected) else expected)
    model["own_past"][at] = model["own_past"][at + OWN_TAPS] = value
    return np.nan if model["hole"][0] else value - expected, push


@kernel
def own_mean(model: np.void, age: int, steps: int) -> float:
    """In the sensor's units, over `steps` steps from `age` back; the newest has age 0."""
    at, total = (-model["steps"] & (OWN_TAPS - 1)) + age, 0.0
    for place in range(at, at + steps):
        total += model["own_past"][place]
    return float(model["centre"][0] + total / steps / model["per_unit"][0])


@kernel
def _take(model: np.void, place: int, stand_in: float) -> float:
    count, value = model["count"][place], stand_in
    if count > 0:
        value = min(max((model["total"][place] / count - model["centre"][place]) * model["per_unit"][place], -FAR), FAR)
        model["hole"][place] = 0
    else:
        model["hole"][place] += 1
        if model["hole"][place] > model["patience"][place]:
            value = np.nan
    model["total"][place], model["count"][place], model["held"][place] = 0, 0, value
    return value


@kernel
def dot(weights: Singles, past: Singles, at: int, length: int) -> float:
    total = np.float32(0)
    for tap in range(length):
        total += weights[tap] * past[np.uint64(at + tap)]
    return float(total)
