"""What is known of a stream's course, and how it is cut into windows."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from edgewise_host.recordings import Clock
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.errors import EdgewiseError

MIN_SAMPLES = 8
"""A stretch between outages with fewer says nothing about a graph, unless the window itself is that short."""

_SHORTEST_DEFAULT_WINDOW = 20


class Piece(NamedTuple):
    """Consecutive samples."""

    first_sample: int
    samples: int
    outage: float = 0.0
    """How many samples' worth of time is known to have passed unseen before it. Infinity at a change of channels."""
    unmeasured: bool = False
    """There is a gap before it, and nothing tells how long it was."""


class Windows(NamedTuple):
    bounds: Ints
    """Rows of (start, middle, end), counting only the samples that are held."""
    first_sample: Ints
    coupled: Flags

    @property
    def samples(self) -> Ints:
        return self.bounds[:, 2] - self.bounds[:, 0]


class Moments(NamedTuple):
    """Windows x columns."""

    present: Floats
    mean: Floats
    squares: Floats
    """The sum of squared deviations from `mean`."""


class Halves(ABC):
    """The data of each window, in two halves so that one can be held out."""

    @abstractmethod
    def moments(self) -> Moments: ...

    @abstractmethod
    def differences(self, windows: Ints, halves: range, pairs: Ints, centre: Floats, gain: Floats) -> Floats:
        """Pairs x windows: the mean square difference of (x - centre) gain, over the samples that have both columns.

        It is infinite where there are too few of those. `centre` and `gain` have a row for each of `windows`.
        """


def fewest_shared(samples: Ints) -> Floats:
    """How many samples of a window must have both channels, for the two to be compared there."""
    return np.clip(samples / 10, 1, 16)


@dataclass
class Timeline(ABC):
    channels: tuple[str, ...]
    pieces: list[Piece]
    coordinates: int = 1
    """Each channel is a point, with this many consecutive columns."""
    unit: int = 1
    """Windows start at multiples of this many samples: for window sums, the device's window."""
    clock: Floats = field(default_factory=lambda: np.zeros((2, 0)))
    """Sample numbers above their Unix times, if known."""
    recorded: Clock = field(default_factory=Clock)
    """The same for a recording, whose times may also start again."""
    period_s: float | None = None
    notes: list[str] = field(default_factory=list)
    reading: str = ""
    """The account of how a file was read."""

    @abstractmethod
    def halves(self, windows: Windows) -> Halves: ...

    def times(self, samples: Ints) -> Floats:
        """Unix times, and NaN where they are not known."""
        if self.clock.size and (np.diff(self.clock[0]) > 0).all():
            return np.asarray(np.interp(samples, *self.clock))
        return np.array([self.recorded.time(sample) for sample in samples.tolist()], float)

    def default_window(self, count: int) -> int:
        """About `count` windows, each of at least two units if that still leaves several."""
        total = sum(piece.samples for piece in self.pieces)
        units = math.ceil(max(total / count, _SHORTEST_DEFAULT_WINDOW) / self.unit)
        if self.unit == 1:
            return int(float(f"{units:.2g}"))
        return self.unit * max(units, 2 if total >= 24 * self.unit else 1)

    def cut(self, window: int) -> tuple[Windows, list[str]]:
        """Windows start afresh after each outage of a window or more. A rest of under half a window joins the last."""
        first_samples, counts, outages, unmeasured = np.array(self.pieces, float).reshape(-1, 4).T
        places = np.concatenate([[0], counts.cumsum()]).astype(np.int64)
        # A garbled line and a reboot both leave a gap of unknown length. Only garbled lines are frequent.
        noisy = unmeasured.sum() > max(3, places[-1] / window / 5)
        breaks = np.flatnonzero(((outages >= window) | (unmeasured.astype(bool) & ~noisy))[1:]) + 1
        stretches, left_out = [], 0
        for first, end in zip([0, *breaks], [*breaks, len(counts)], strict=True):
            if (length := places[end] - places[first]) >= min(max(window, 2), MIN_SAMPLES):
                stretches.append(self._cut_stretch(places[first : end + 1], int(first_samples[first]), window))
            else:
                left_out += length
        if not stretches:
            raise EdgewiseError(f"Not enough data to learn a graph: {places[-1]:,} usable samples. Record more.")
        bounds = np.vstack(stretches)
        piece = np.searchsorted(places, bounds[:, 0], "right") - 1
        windows = Windows(
            bounds,
            first_samples[piece].astype(np.int64) + bounds[:, 0] - places[piece],
            np.concatenate([np.arange(len(stretch)) > 0 for stretch in stretches]),
        )
        notes = {
            f"windows are not coupled across an outage or a change of channels ({len(stretches) - 1:,} found)": (
                len(stretches) > 1
            ),
            "gaps of unknown length are frequent, so they were taken for garbled lines and not for outages": noisy,
            f"{left_out:,} samples between outages were too few for a window, and were left out": left_out,
            f"the last window has {windows.samples[-1]:,} samples": windows.samples[-1] != window,
        }
        return windows, [note for note, applies in notes.items() if applies]

    def _cut_stretch(self, places: Ints, first_sample: int, window: int) -> Ints:
        start, end = places[0], places[-1]
        cuts = self._nearest(places, np.arange(start - first_sample % self.unit + window, end, window))
        cuts = np.unique([start, *cuts[(2 * (cuts - start) >= window) & (2 * (end - cuts) >= window)], end])
        return np.column_stack([cuts[:-1], self._nearest(places, (cuts[:-1] + cuts[1:]) // 2), cuts[1:]])

    def _nearest(self, places: Ints, wanted: Ints) -> Ints:
        """The nearest places at which the stream can be cut, where `places` are the ends of its pieces."""
        return wanted
