"""Algorithm 1 of Moscu, Borsoi and Richard (EUSIPCO 2020), on standardised samples.

A node's features stand atom by atom: z of (16) for each input, then k of (15). A new atom thus only adds to the end of
gamma, and to the end of each T-bar, which is kept as the rows of its lower triangle.
"""

import math
from typing import NamedTuple

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.kernel import admit, derivative_feature, derivative_feature_slope, gaussian
from edgewise_shared.arrays import Flags, Floats, Ints


class Models(NamedTuple):
    """One model for each node. Its inputs are the other channels, in order."""

    atoms: Floats
    atom_counts: Ints
    coefficients: Floats
    """gamma"""
    derivative_grams: Floats
    """T-bar_m of (19), for each input."""
    derivative_norms: Floats
    """Lambda_m, for each input."""
    step_sizes: Floats
    """mu"""
    samples: Ints
    """i"""


class Parameters(NamedTuple):
    sparsity: float
    width: float
    coherence: float
    forgetting: float
    """The least weight of a new sample in T-bar. At 0 this is (19) as printed."""


def model_shapes(channels: int, atoms: int) -> dict[str, tuple[int, ...]]:
    """The shape of each of `Models`' buffers, all of 8-byte items."""
    inputs, features = channels - 1, channels * atoms
    return {
        "atoms": (channels, atoms, inputs),
        "atom_counts": (channels,),
        "coefficients": (channels, features),
        "derivative_grams": (channels, inputs, features * (features + 1) // 2),
        "derivative_norms": (channels, inputs),
        "step_sizes": (channels,),
        "samples": (channels,),
    }


def allocate_models(channels: int, atoms: int, step_size: float) -> Models:
    models = Models(
        **{
            name: np.zeros(shape, np.int64 if name in ("atom_counts", "samples") else np.float64)  # type: ignore[arg-type]
            for name, shape in model_shapes(channels, atoms).items()
        }
    )
    models.step_sizes[:] = step_size
    return models


@kernel
def descend(models: Models, parameters: Parameters, node: int, allowed: Flags, samples: Floats) -> tuple[float, float]:
    """One step of (21) for each sample in which the node has a value. Returns the sums of error^2 and of |k|^2.

    An input that is missing or not `allowed` stands at 0, its mean. One that always does is as good as absent.
    """
    atoms, coefficients, inputs = models.atoms[node], models.coefficients[node], samples.shape[1] - 1
    point, values, offsets = np.empty(inputs), np.empty(len(atoms)), np.empty((len(atoms), inputs))
    work = np.empty((4, len(coefficients)))
    features, slopes, pull, penalty = work[0], work[1], work[2], work[3]
    squared_errors = squared_values = 0.0
    for sample in samples:
        if math.isnan(sample[node]):
            continue
        for axis in range(inputs):
            source = axis + (axis >= node)
            point[axis] = sample[source] if allowed[source] and not math.isnan(sample[source]) else 0.0
        count = admit(atoms, models.atom_counts[node], point, parameters.width, parameters.coherence)
        models.atom_counts[node] = count
        models.samples[node] += 1
        size, weight = count * (inputs + 1), max(1 / models.samples[node], parameters.forgetting)
        _write_features(atoms[:count], point, parameters.width, values, offsets, features)
        error = sample[node]
        for at in range(size):
            error -= coefficients[at] * features[at]
            penalty[at] = 0
        for axis in range(inputs):
            if not allowed[axis + (axis >= node)]:
                continue
            _write_slopes(values[:count], offsets, axis, parameters.width, slopes)
            norm = _add_and_apply(models.derivative_grams[node, axis], slopes, weight, coefficients, pull[:size])
            models.derivative_norms[node, axis] = norm
            if norm > 0:  # At 0 the norm has a corner, where 0 is a subgradient.
                for at in range(size):
                    penalty[at] += pull[at] / norm
        step_size = models.step_sizes[node]
        for at in range(size):
            coefficients[at] += step_size * (error * features[at] - parameters.sparsity * penalty[at])
        squared_errors += error * error
        for atom in range(count):
            squared_values += values[atom] ** 2
    return squared_errors, squared_values


@kernel
def _write_features(atoms: Floats, point: Floats, width: float, values: Floats, offsets: Floats, out: Floats) -> None:
    """s of (14), and on the way each atom's kernel value and offsets."""
    inputs = len(point)
    for atom in range(len(atoms)):
        squared_offset = 0.0
        for axis in range(inputs):
            offsets[atom, axis] = (point[axis] - atoms[atom, axis]) / width
            squared_offset += offsets[atom, axis] ** 2
        values[atom] = out[atom * (inputs + 1) + inputs] = gaussian(squared_offset)
        for axis in range(inputs):
            out[atom * (inputs + 1) + axis] = derivative_feature(values[atom], offsets[atom, axis], width)


@kernel
def _write_slopes(values: Floats, offsets: Floats, along: int, width: float, out: Floats) -> None:
    """The derivative of s along one input. The paper's t_m is minus this, which gives the same T_m."""
    inputs = offsets.shape[1]
    for atom in range(len(values)):
        value, offset, part = values[atom], offsets[atom, along], out[atom * (inputs + 1) :]
        for axis in range(inputs):
            part[axis] = derivative_feature_slope(value, offsets[atom, axis], offset, axis == along, width)
        part[inputs] = -derivative_feature(value, offset, width)


@kernel
def _add_and_apply(gram: Floats, slopes: Floats, weight: float, coefficients: Floats, pull: Floats) -> float:
    """Update T-bar by (19) and write T-bar gamma to `pull`, in one pass over the triangle. Returns Lambda."""
    keep, start, square = 1 - weight, 0, 0.0
    for row in range(len(pull)):
        entries, slope, coefficient, total = gram[start:], weight * slopes[row], coefficients[row], 0.0
        for column in range(row):
            entry = entries[column] = keep * entries[column] + slope * slopes[column]
            total += entry * coefficients[column]
            pull[column] += entry * coefficient
        diagonal = entries[row] = keep * entries[row] + slope * slopes[row]
        pull[row] = total + diagonal * coefficient
        square += coefficient * (total + pull[row])
        start += row + 1
    return math.sqrt(max(square, 0.0))
