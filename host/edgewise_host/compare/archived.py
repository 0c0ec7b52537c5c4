"""What an archive holds of one side: raw samples if it has enough, and otherwise the device's own graphs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgewise_host.compare.parts import Part
from edgewise_host.recordings import Recording
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.graph import Graph
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import RawSamples
from edgewise_shared.store.reader import History
from edgewise_shared.text import clock_time
from edgewise_shared.window_sums import WindowSums

MOMENTS = 32  # The most snapshots that are read on one side.
COVERED = 0.5  # Raw samples stand for a period if they cover this share of it.


class Graphs(NamedTuple):
    """A side that is known only by its graphs."""

    graphs: list[Graph]
    spreads: dict[str, float]
    """Each channel's standard deviation."""


class Archived:
    """The snapshots of a part, since the channels last changed or the count of samples started again."""

    def __init__(self, name: str, history: History, part: Part) -> None:
        self._history, self._sequences, self.name = history, list[int](), name
        self._first = self._end = counted = 0
        self.channels: tuple[str, ...] = ()
        self._left_out, self._rewound, self._times = 0, False, (0.0, 0.0)
        for sequence, span in history.numbered_spans():
            self._rewound, counted = self._rewound or span.first_sample < counted, span.end_sample
            if span.samples and span.time in part.period and part.first < span.end_sample <= part.end:
                if span.channels != self.channels or span.first_sample < self._end:
                    self._left_out += len(self._sequences)
                    self._sequences, self.channels, self._first = [], span.channels, span.first_sample
                    self._times = span.time, span.time
                self._sequences.append(sequence)
                self._end, self._times = span.end_sample, (self._times[0], span.time)
        if not self._sequences:
            advice = "Pull again later." if part == Part() else "Choose periods that lie within it."
            raise EdgewiseError(f"{name} has no snapshots for one of the two sides. {advice}")
        self._first = max(self._first, part.first)

    def recording(self) -> Recording | None:
        """Its raw samples, if there are enough."""
        held = 0 if self._rewound else sum(len(raw.samples) for raw in self._raw())
        if held < COVERED * (self._end - self._first):
            return None
        last = self._history.graph(self._sequences[-1])
        blocks = (Block(raw.channels, raw.samples, raw.gap) for raw in self._raw())
        return Recording(self.name, channels=self.channels, period_s=last.period_s if last else None, source=blocks)

    def graphs(self) -> Graphs:
        """Those of the later half, since a device's graph also rests on samples from before it was made."""
        later = self._sequences[len(self._sequences) // 2 :]
        chosen = [later[place] for place in np.unique(np.linspace(len(later) - 1, 0, MOMENTS).astype(int))]
        graphs = [graph for graph in map(self._history.graph, chosen) if graph and graph.ready]
        if not graphs:
            raise EdgewiseError(f"{self.name} has no graph yet for one of the two sides. Choose a longer period.")
        sums = WindowSums.merged([sums for sums in map(self._history.sums, chosen) if sums])
        spreads = np.sqrt(sums.squares / np.maximum(sums.present, 1))
        return Graphs(graphs, dict(zip(self.channels, spreads.tolist(), strict=True)))

    def describe(self, used: str) -> str:
        first, last = (clock_time(time // 1) for time in self._times)
        earlier = f"; {self._left_out:,} earlier snapshots, of other channels or another store, are left out"
        return f"{self.name}, {first} to {last}: {used}{earlier * bool(self._left_out)}"

    def _raw(self) -> Iterator[RawSamples]:
        for raw in self._history.raw(self._first):
            if raw.first_sample >= self._end:
                return
            first = max(raw.first_sample, self._first)
            kept = raw.samples[first - raw.first_sample : self._end - raw.first_sample]
            if len(kept) and raw.channels == self.channels:
                yield RawSamples(raw.channels, first, kept, raw.gap)
