"""Write a small state folder and an archive, with all that they hold as JSON, to tests/fixtures/store-N.

Run it once for each new format version N. The tests open every such folder, so earlier ones stay as they are.
"""

import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from edgewise_host.link.pull import pull
from edgewise_shared.events import Event
from edgewise_shared.graph import ChannelNote
from edgewise_shared.snapshot import RawSamples, Snapshot, Span, Status
from edgewise_shared.store.database import FORMAT_VERSION
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))
from support.stores import chain_graph, decoded, write_store  # noqa: E402


def write_awkward_run(state):
    """Other channels, gaps, missing values, and raw samples in each of their three codings."""
    rng, channels = np.random.default_rng(1), ("température", "flow")
    with StoreWriter(state, name="north") as writer:
        first = writer.status.samples
        for narrow in (lambda x: x, lambda x: x.round(2), lambda x: x.astype(np.float32).astype(float)):
            samples = narrow(rng.normal(size=(8, 2)))
            samples[3, 1] = np.nan
            span = Span(channels, first, 8, 1.8e9 + first, True, 4, 2, 1)
            notes = (ChannelNote("flow", "missing", "is often missing"),)
            graph = msgspec.structs.replace(chain_graph(channels, first + 8, rng), notes=notes, cycles=(24.0,))
            writer.add_snapshot(Snapshot(span, WindowSums.of(samples), graph))
            writer.add_raw(RawSamples(channels, first, samples, gap=True))
            first += 8
        writer.add_events([Event(first, "channel_missing", channel="flow", detail="no value")])
        writer.commit(Status(channels=channels, samples=first, lost_samples=4, details={"window": 8}))


folder = TESTS / "fixtures" / f"store-{FORMAT_VERSION}"
if folder.exists():
    sys.exit(f"{folder} exists, and must stay as its version wrote it.")
write_store(folder / "state", 3, window=8, name="north")
write_awkward_run(folder / "state")
pull(str(folder / "state"), folder / "archive.db", raw=True)
with tempfile.TemporaryDirectory() as other:
    write_store(Path(other), 2, window=8, name="south", seed=2)
    pull(other, folder / "archive.db")
(folder / "contents.json").write_bytes(msgspec.json.encode(decoded(folder / "archive.db")) + b"\n")
