"""A stream whose samples are at hand. Distances cost one pass over the samples for each allowed edge."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_host.solver.inputs.timeline import Halves, Moments, Piece, Timeline, Windows, fewest_shared
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.window_sums import LARGEST_VALUE

MAX_VALUES = 500_000_000
_TILE = 256
_BATCH = 16  # Windows that are stored together, because each pair's row lies far from the next.


@dataclass(kw_only=True)
class SampleTimeline(Timeline):
    samples: Floats
    """Samples x columns."""

    @classmethod
    def gather(cls, channels: Sequence[str], blocks: Iterable[tuple[Piece, Floats]], **more: Any) -> SampleTimeline:
        pieces, held = [], bytearray()  # It grows in place, where joining a list of blocks would need twice the room.
        for piece, samples in blocks:
            pieces.append(piece)
            held += np.ascontiguousarray(samples, float).data
            if len(held) > 8 * MAX_VALUES:
                raise EdgewiseError(f"The solver holds at most {MAX_VALUES:,} values. Give it a part of the data.")
        return cls(tuple(channels), pieces, samples=np.frombuffer(held).reshape(-1, max(len(channels), 1)), **more)

    def halves(self, windows: Windows) -> Halves:
        samples = self.samples.view()
        samples.flags.writeable = False  # Numba would compile once for each kind.
        return _SampleHalves(samples, windows.bounds)


@dataclass
class _SampleHalves(Halves):
    samples: Floats
    bounds: Ints

    def moments(self) -> Moments:
        moments = Moments(*np.zeros((3, len(self.bounds), self.samples.shape[1])))
        _add_moments(self.samples, self.bounds, moments)
        return moments

    def differences(self, windows: Ints, halves: range, pairs: Ints, centre: Floats, gain: Floats) -> Floats:
        starts, stops = self.bounds[windows, halves.start], self.bounds[windows, halves.stop]
        found = np.empty((len(pairs), len(windows)))
        _fill_differences(self.samples, starts, stops, fewest_shared(stops - starts), pairs, centre, gain, found)
        return found


@kernel
def _add_moments(samples: Floats, bounds: Ints, moments: Moments) -> None:
    present, mean, squares = moments
    for window in range(len(bounds)):
        for row in range(bounds[window, 0], bounds[window, 2]):
            for column in range(samples.shape[1]):
                value = samples[row, column]
                if abs(value) <= LARGEST_VALUE:
                    present[window, column] += 1
                    deviation = value - mean[window, column]
                    mean[window, column] += deviation / present[window, column]
                    squares[window, column] += deviation * (value - mean[window, column])


@kernel
def _fill_differences(
    samples: Floats, starts: Ints, stops: Ints, fewest: Floats, pairs: Ints, centre: Floats, gain: Floats, found: Floats
) -> None:
    columns = samples.shape[1]
    # Rows are padded so that they do not all fall on the same cache sets.
    values, valid = np.empty((columns, _TILE + 8)), np.empty((columns, _TILE + 8))
    missing, sums, counts = np.empty(columns), np.empty(len(pairs)), np.empty(len(pairs))
    batch = np.empty((min(_BATCH, len(starts)), len(pairs)))
    for window in range(len(starts)):
        sums[:] = 0.0
        counts[:] = 0.0
        for first in range(starts[window], stops[window], _TILE):
            size = min(_TILE, stops[window] - first)
            missing[:] = 0.0
            for row in range(size):
                for column in range(columns):
                    value = samples[first + row, column]
                    known = abs(value) <= LARGEST_VALUE
                    values[column, row] = (value - centre[window, column]) * gain[window, column] if known else 0.0
                    valid[column, row] = known
                    missing[column] += not known
            for pair in range(len(pairs)):
                i, j = np.uint64(pairs[pair, 0]), np.uint64(pairs[pair, 1])
                total, count = 0.0, 0.0
                if missing[i] or missing[j]:
                    for row in range(size):
                        both = valid[i, row] * valid[j, row]
                        total += both * (values[i, row] - values[j, row]) ** 2
                        count += both
                else:
                    count = size
                    for row in range(size):
                        total += (values[i, row] - values[j, row]) ** 2
                sums[pair] += total
                counts[pair] += count
        for pair in range(len(pairs)):
            batch[window % _BATCH, pair] = sums[pair] / counts[pair] if counts[pair] >= fewest[window] else np.inf
        if window % _BATCH == _BATCH - 1 or window == len(starts) - 1:
            for pair in range(len(pairs)):
                for k in range(window - window % _BATCH, window + 1):
                    found[pair, k] = batch[k % _BATCH, pair]
