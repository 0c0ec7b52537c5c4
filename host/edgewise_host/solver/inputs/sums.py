"""A stream known only by the sums that a device keeps of each of its windows."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgewise_host.solver.inputs.timeline import Halves, Moments, Timeline, Windows, fewest_shared
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.window_sums import WindowSums

_MERGED_AT_ONCE = 256


@dataclass(kw_only=True)
class SumsTimeline(Timeline):
    piece_channels: Sequence[tuple[str, ...]]
    load: Callable[[int], WindowSums | None]
    """The sums of the piece with this index, unless they have expired meanwhile."""

    def halves(self, windows: Windows) -> Halves:
        places = np.cumsum([0, *(piece.samples for piece in self.pieces)])
        index = {name: column for column, name in enumerate(self.channels)}
        columns_of = functools.cache(lambda names: np.array([index[name] for name in names]))
        columns, halves = [], []
        for start, middle, end in np.searchsorted(places, windows.bounds).tolist():
            names = self.piece_channels[start]
            columns.append(columns_of(names))
            halves.append([self._merged(part, len(names)) for part in (range(start, middle), range(middle, end))])
        return _SumsHalves(len(self.channels), columns, halves)

    def _nearest(self, places: Ints, wanted: Ints) -> Ints:
        return places[np.searchsorted(places[:-1] + places[1:], 2 * wanted)]

    def _merged(self, pieces: Iterable[int], width: int) -> WindowSums:
        loaded = filter(None, map(self.load, pieces))
        merged: list[WindowSums] = []
        while batch := list(itertools.islice(loaded, _MERGED_AT_ONCE)):
            merged = [WindowSums.merged(merged + batch)]
        return merged[0] if merged else WindowSums.of(np.zeros((0, width)))


@dataclass
class _SumsHalves(Halves):
    width: int
    columns: list[Ints]
    """For each window, where its channels stand among all that the stream ever had."""
    halves: list[list[WindowSums]]

    def moments(self) -> Moments:
        moments = np.zeros((3, len(self.halves), self.width))
        for window, (columns, halves) in enumerate(zip(self.columns, self.halves, strict=True)):
            sums = WindowSums.merged(halves)
            moments[:, window, columns] = sums.present, sums.mean, sums.squares
        return Moments(*moments)

    def differences(self, windows: Ints, halves: range, pairs: Ints, centre: Floats, gain: Floats) -> Floats:
        found = np.empty((len(pairs), len(windows)))
        for n, window in enumerate(windows):
            sums, columns = WindowSums.merged(self.halves[window][halves.start : halves.stop]), self.columns[window]
            counts, deviations, squares, products = sums.about(sums.mean)
            scale = gain[n, columns][:, None]
            level = (sums.mean - centre[n, columns])[:, None] * scale
            apart = level - level.T
            # Half of the sum of (d_i - d_j + apart)^2. Its transpose is the other half.
            half = scale * (scale * squares - scale.T * products + 2 * apart * deviations) + counts * apart**2 / 2
            every = np.full((self.width, self.width), np.inf)
            enough = counts >= fewest_shared(np.array(sums.count))
            means = np.maximum(half + half.T, 0) / np.maximum(counts, 1)
            every[np.ix_(columns, columns)] = np.where(enough, means, np.inf)
            found[:, n] = every[pairs[:, 0], pairs[:, 1]]
        return found
