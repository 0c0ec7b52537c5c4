"""Reading a whole recording in tests, and a small one to write in many ways."""

import numpy as np
import pandas as pd

from edgewise_host.period import ALWAYS
from edgewise_host.recordings import RecordingOptions, open_recording

NAMES = ("pump", "flow", "level")
VALUES = (np.random.default_rng(0).normal(size=(200, 3)) * (3, 2, 4) + (11, 0, 50)).round(4)
START = "2026-03-13T23:45:00"
TIMES = pd.date_range(START, periods=len(VALUES), freq="10s")


def read(source, content=None, within=ALWAYS, **options):
    """Write `content` first, if given. The recording gets `values`, and `cuts`: (row, lost) for each gap."""
    if content is not None:
        source.write_bytes(content.encode() if isinstance(content, str) else content)
    with open_recording(source, RecordingOptions(**options), within) as recording:
        blocks = list(recording.blocks())
    starts = np.cumsum([0, *(len(block.samples) for block in blocks)]).tolist()
    recording.values = np.concatenate([block.samples for block in blocks])
    recording.cuts = [(start, block.lost) for start, block in zip(starts, blocks, strict=False) if block.gap]
    return recording


def readings(by_time=False):
    """Each of `VALUES`, with all that an export may say of it."""
    places = np.ndindex(VALUES.shape) if by_time else ((n, k) for k, n in np.ndindex(VALUES.T.shape))
    for row, (n, k) in enumerate(places):
        value, unix = VALUES[n, k].item(), int(TIMES[n].timestamp())
        series = {"row": row, "before": row - 1, "n": n, "k": k, "name": NAMES[k], "unit": ("bar", "l/s", "cm")[k]}
        cells = {"v": value, "comma": str(value).replace(".", ","), "noise": row * 7_654_321 % 999_983}
        times = {"t": TIMES[n], "unix": unix, "days": f"{(unix / 86_400 + 25_569) * 1e6:.4f}".replace(".", ",")}
        yield series | cells | times
