"""Graph denoising of a recording, with the graphs that the solver learns from it."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import msgspec
import numpy as np

from edgewise_host.export.tables import cell
from edgewise_host.recordings import RecordingOptions
from edgewise_host.solver.filters import GraphFilters
from edgewise_host.solver.inputs.sources import as_points, sample_timeline
from edgewise_host.solver.learn import learn
from edgewise_host.solver.settings import SolverSettings
from edgewise_host.solver.solution import Solution
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import SettingError

_DENSEST = 6  # Weak edges are worth ranking, but smoothing along them blurs the signal.
_VALUES_PER_WRITE = 100_000


class Denoised(NamedTuple):
    samples: Floats
    """In the shape of the input. Missing values stay missing."""
    columns: tuple[str, ...]
    strength: float
    solution: Solution

    def write_csv(self, file: BinaryIO) -> None:
        file.write(",".join(map(cell, self.columns)).encode() + b"\n")
        rows = self.samples.reshape(len(self.samples), -1)
        for part in np.array_split(rows, min(math.ceil(rows.size / _VALUES_PER_WRITE), len(rows))):
            # msgspec writes numbers exactly, and ten times as fast as NumPy or the csv module.
            file.write(msgspec.json.Encoder().encode_lines(part.tolist()).translate(None, b"[]nul"))


def denoise(
    data: Any,
    *,
    strength: float | None = None,
    coordinates: int = 1,
    channels: Sequence[str] | None = None,
    recording: RecordingOptions | None = None,
    **settings: Any,
) -> Denoised:
    """Remove from each channel what its neighbours in the learned graphs do not share.

    `data` and `settings` are as for `solve`. Points are either the last two axes of an array, or each `coordinates`
    consecutive columns.
    """
    if strength is not None and not 0 <= strength < math.inf:
        raise SettingError(f"strength cannot be {strength}. Give 0 or a positive number, or leave it out.")
    chosen = SolverSettings.given(**settings)
    if hasattr(data, "columns"):  # Its rows come back as they were given.
        recording = recording or RecordingOptions(use_time=False)
    read = sample_timeline(data, chosen.window, channels, recording)
    timeline = as_points(read, coordinates)
    solution, gauge = learn(timeline, chosen, _DENSEST)
    filters = GraphFilters(timeline.samples, gauge, solution)
    strength = filters.best_strength() if strength is None else strength
    samples = filters.apply(strength)
    if read.coordinates > 1:
        samples = samples.reshape(len(samples), -1, read.coordinates)
    columns = [f"{name}_{n + 1}" for name in read.channels for n in range(read.coordinates)]
    return Denoised(samples, tuple(columns) if read.coordinates > 1 else read.channels, strength, solution)
