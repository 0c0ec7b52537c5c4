"""The distances between channels in each window, in comparable units."""

import copy

import numpy as np

from edgewise_host.solver.core.problem import Distances
from edgewise_host.solver.inputs.timeline import Moments, Timeline, Windows
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.errors import EdgewiseError

WHOLE, FIRST_HALF, SECOND_HALF = range(2), range(1), range(1, 2)

_HORIZON = 256  # Samples. A mean and deviation taken from fewer add noise of their own to the distances.
_STUCK_AFTER = 64  # Equal values. A shorter run of them can be chance, in a coarsely quantised signal.
_WIDEST = 1e50
_SAME = 1e-9  # Standardised channels that are closer than this in every window are copies.


class Gauge:
    """Measures distances. With scaling, a channel has none where it is constant, and a copy has none at all."""

    def __init__(self, timeline: Timeline, windows: Windows, scaling: bool) -> None:
        self.windows = windows
        self.notes: list[str] = []
        self._channels, self._coordinates, self.scaling = timeline.channels, timeline.coordinates, scaling
        self._halves = timeline.halves(windows)
        self.moments = own = self._halves.moments()
        missing = self._per_channel(own.present == 0) > 0
        constant = np.zeros_like(missing)
        self._centre, self.gain = np.zeros_like(own.mean), np.ones_like(own.mean)
        if scaling:
            variance = self._standardise(_pooled(own, windows))
            stuck = (self._per_channel(own.squares) == 0) & (self._per_channel(own.present) >= _STUCK_AFTER)
            constant = (stuck | (variance == 0)) & ~missing
        self._unusable = missing | constant
        for state, where in (("missing", missing), ("constant", constant)):
            for channel in np.flatnonzero(where.any(0)):
                count = where[:, channel].sum()
                extent = "throughout" if count == len(where) else f"in {count:,} of {len(where):,} windows"
                self.notes.append(f"{self._channels[channel]} is {state} {extent}, and has no edges there")

    def _standardise(self, moments: Moments) -> Floats:
        """Returns each channel's variance."""
        variance = self._per_channel(moments.squares / np.maximum(moments.present, 1))
        self._centre = moments.mean
        self.gain = np.repeat(np.where(variance > 0, variance, 1) ** -0.5, self._coordinates, 1)
        return variance

    def unpooled(self) -> Gauge:
        """Standardises each window by itself. That is noisier, but no window's noise reaches another."""
        gauge = copy.copy(self)
        if self.scaling:
            gauge._standardise(self.moments)
        return gauge

    def _per_channel(self, columns: Floats | Flags) -> Floats:
        return np.asarray(columns.reshape(len(columns), -1, self._coordinates).mean(2))

    def measure(self, pairs: Ints, windows: Ints, halves: range = WHOLE) -> Distances:
        """For points, the squared distance is the sum over their coordinates."""
        centre, gain = self._centre[windows], self.gain[windows]
        values = self._halves.differences(windows, halves, pairs * self._coordinates, centre, gain)
        for axis in range(1, self._coordinates):
            values += self._halves.differences(windows, halves, pairs * self._coordinates + axis, centre, gain)
        unusable = self._unusable[windows].T
        if unusable.any():
            values[unusable[pairs[:, 0]] | unusable[pairs[:, 1]]] = np.inf
        coupled = self.windows.coupled[windows] & (np.diff(windows, prepend=-2) == 1)
        return Distances(len(self._channels), pairs, values, coupled)

    def measure_all(self, pairs: Ints) -> Distances:
        """The distances in every window. Copies are found here, and stay left out from then on."""
        distances = self.measure(pairs, np.arange(len(self._unusable)))
        if self.scaling:
            self._leave_out_copies(distances)
        elif distances.present.any() and not 1 / _WIDEST < _largest(distances) < _WIDEST:
            raise EdgewiseError(
                "In their own units the channels are all equal, or too near or far apart to compute with. "
                "Leave out --no-scaling, or change the units."
            )
        if not distances.present.any():
            causes = "".join(f"; {note}" for note in self.notes[:3])
            raise EdgewiseError(f"No two channels can be compared{causes}. Give at least two that vary, and differ.")
        for channel in np.flatnonzero(~distances.present.any(1) & ~self._unusable.all(0)):
            self.notes.append(f"{self._channels[channel]} has no allowed edge to a usable channel")
        return distances

    def _leave_out_copies(self, distances: Distances) -> None:
        """A channel and its copy would satisfy the prior with each other, and lose their other edges."""
        for edge in np.flatnonzero(distances.values.min(1) < _SAME):
            original, twin = distances.pairs[edge]
            usable = ~self._unusable[:, twin]
            if usable.any() and (distances.values[edge, usable] < _SAME).all():
                distances.values[(distances.pairs == twin).any(1)] = np.inf
                self._unusable[:, twin] = True
                self.notes.append(f"{self._channels[twin]} duplicates {self._channels[original]}, and is left out")


def _largest(distances: Distances) -> float:
    return float(distances.values.max(where=np.isfinite(distances.values), initial=0))


def _pooled(own: Moments, windows: Windows) -> Moments:
    """The moments of each window together with its neighbours within the horizon."""
    reach = min(int(_HORIZON / np.median(windows.samples) / 2), len(own.mean) - 1)
    stretch = np.cumsum(~windows.coupled)
    present, sums, squares = own.present.copy(), np.zeros_like(own.mean), own.squares.copy()
    for step in range(1, reach + 1):
        near = (stretch[step:] == stretch[:-step])[:, None]
        for here, there in ((slice(step, None), slice(-step)), (slice(-step), slice(step, None))):
            count, shift = near * own.present[there], own.mean[there] - own.mean[here]
            present[here] += count
            sums[here] += count * shift
            squares[here] += near * own.squares[there] + count * shift**2
    shift = sums / np.maximum(present, 1)
    return Moments(present, own.mean + shift, np.maximum(squares - shift * sums, 0))
