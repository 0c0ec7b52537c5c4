"""Stores with seeded content, written through the device's own writer."""

import itertools

import msgspec
import numpy as np

from edgewise_shared.events import Event
from edgewise_shared.graph import Evidence, Graph, Link, Response
from edgewise_shared.snapshot import RawSamples, Snapshot, Span, Status
from edgewise_shared.store.database import PARTS
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums


def chain_graph(channels, samples, rng):
    """Each channel drives the next."""
    shape = Response(-1.0, 1.0, ((0.0, 0.5), (0.0, 1.0), (0.0, 1.5)))
    links = tuple(
        Link(source, target, "lagged", True, 1, float(rng.uniform(0.2, 0.9)), shape)
        for source, target in itertools.pairwise(channels)
    )
    scores = rng.exponential(3, (2, len(channels), len(channels))).astype(np.float32)
    return Graph(channels, samples, True, links, Evidence(*scores))


def record(writer, snapshots, *, channels=3, window=50, seed=0, raw=True, commit=None, **status):
    """Add snapshots, their raw samples and an event for every fifth, then commit. Returns the snapshots."""
    names = tuple(f"ch{n}" for n in range(channels)) if isinstance(channels, int) else tuple(channels)
    start = writer.status.samples
    rng = np.random.default_rng([seed, start])
    made = []
    for first in range(start, start + snapshots * window, window):
        samples = rng.normal(size=(window, len(names))).cumsum(axis=1).round(3)
        span = Span(names, first, window, 1.8e9 + first)
        made.append(Snapshot(span, WindowSums.of(samples), chain_graph(names, span.end_sample, rng)))
        writer.add_snapshot(made[-1])
        if raw:
            writer.add_raw(RawSamples(names, first, samples))
        if first // window % 5 == 0:
            writer.add_events([Event(span.end_sample, "link_appeared", names[0], names[1], time=span.time)])
    (commit or writer.commit)(Status(channels=names, samples=start + snapshots * window, **status), None)
    return made


def write_store(folder, snapshots, *, name="rig", **options):
    """One whole run of a service on `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    with StoreWriter(folder, name=name) as writer:
        return record(writer, snapshots, **options)


def contents(path, device=None, streams=tuple(PARTS)):
    """Every record of one device, byte for byte."""
    with open_store(path) as store:
        return {stream: list(store.history(device).records(stream)) for stream in streams}


def decoded(path):
    """All that each device recorded, as JSON would hold it."""
    with open_store(path) as store:
        devices = {
            history.status.name: {
                "status": history.status,
                "latest": history.latest_graph(),
                "windows": list(history.windows()),
                "graphs": [history.graph(sequence) for sequence, _ in history.numbered_spans()],
                "events": list(history.events()),
                "raw": list(history.raw()),
            }
            for history in store.histories()
        }
    return msgspec.json.decode(msgspec.json.encode(devices, enc_hook=np.ndarray.tolist))


def assert_holds(found, kept):
    """Later versions may add fields."""
    if isinstance(kept, dict):
        for key in kept:
            assert_holds(found[key], kept[key])
    elif isinstance(kept, list):
        for pair in zip(found, kept, strict=True):
            assert_holds(*pair)
    else:
        assert found == kept
