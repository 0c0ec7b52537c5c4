"""Records that wait in memory for the next commit, which numbers them."""

from collections import Counter, deque
from collections.abc import Iterable

import numpy as np

from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.packing import pack
from edgewise_shared.snapshot import RawSamples, Snapshot
from edgewise_shared.store.database import PARTS, Parts, Stream
from edgewise_shared.store.records import keeps_curves, pack_past_graph, pack_raw

MAX_HELD_BYTES = 4 << 20
"""For each stream, while commits fail. Past it the oldest records go."""
RAW_RECORD_BYTES = 128 << 10


class HeldRecords:
    def __init__(self) -> None:
        self.held: dict[Stream, deque[Parts]] = {stream: deque() for stream in PARTS}
        self.held_bytes: Counter[Stream] = Counter()
        self.dropped: Counter[Stream] = Counter()
        """Their sequence numbers will be skipped, so that a pull can tell."""
        self.open_incidents: dict[int, Incident] = {}
        self.graph: Graph | None = None
        """The latest."""
        self._past_graph: tuple[Graph, bytes] | None = None
        self.held_incidents: dict[int, Parts] = {}

    def add_snapshot(self, snapshot: Snapshot) -> int:
        """Returns its size in bytes."""
        self.graph = snapshot.graph
        return self.hold("snapshots", self.pack_snapshot(snapshot))

    def pack_snapshot(self, snapshot: Snapshot) -> Parts:
        if self._past_graph is None or self._past_graph[0] is not snapshot.graph:  # A busy service repeats its graph.
            self._past_graph = snapshot.graph, pack_past_graph(snapshot.graph)
        graph = pack_past_graph(snapshot.graph, curves=True) if keeps_curves(snapshot.span) else self._past_graph[1]
        return pack(snapshot.span), pack(snapshot.sums, numeric=True), graph

    def add_events(self, events: Iterable[Event]) -> None:
        for event in events:
            self.hold("events", (pack(event),))

    def add_incidents(self, incidents: Iterable[Incident]) -> None:
        """Each replaces any earlier copy with the same `sample`."""
        held = self.held["incidents"]
        if not held:
            self.held_incidents.clear()
        for incident in incidents:
            if (earlier := self.held_incidents.get(incident.sample)) and earlier in held:
                held.remove(earlier)
                self.held_bytes["incidents"] -= len(earlier[0])
            self.held_incidents[incident.sample] = parts = (pack(incident),)
            self.hold("incidents", parts)
            self.open_incidents[incident.sample] = incident
            if incident.end is not None:
                del self.open_incidents[incident.sample]

    def add_raw(self, raw: RawSamples) -> int:
        """A long block is cut into several records. Returns their size in bytes."""
        start, gap, size = raw.first_sample, raw.gap, 0
        for piece in np.array_split(raw.samples, max(1, raw.samples.nbytes // RAW_RECORD_BYTES)):
            size += self.hold("raw", (pack_raw(RawSamples(raw.channels, start, piece, gap)),))
            start, gap = start + len(piece), False
        return size

    def hold(self, stream: Stream, parts: Parts) -> int:
        self.held[stream].append(parts)
        self.held_bytes[stream] += (size := sum(map(len, parts)))
        return size

    def release(self, stream: Stream, count: int) -> None:
        """Let go of the oldest."""
        for _ in range(count):
            self.held_bytes[stream] -= sum(map(len, self.held[stream].popleft()))

    def drop_excess(self) -> None:
        """Call it while commits fail."""
        for stream, held in self.held.items():
            while self.held_bytes[stream] > MAX_HELD_BYTES and len(held) > 1:
                self.release(stream, 1)
                self.dropped[stream] += 1
