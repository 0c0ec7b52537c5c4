"""Reading a whole recording in tests."""

import numpy as np

from edgewise_host.recordings import RecordingOptions, open_recording


def read(path, content=None, **options):
    """Write `content` first, if given. The recording gets `values`, and `cuts`: (row, lost) for each gap."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with open_recording(path, RecordingOptions(**options)) as recording:
        blocks = list(recording.blocks())
    starts = np.cumsum([0, *(len(block.samples) for block in blocks)]).tolist()
    recording.values = np.concatenate([block.samples for block in blocks])
    recording.cuts = [(start, block.lost) for start, block in zip(starts, blocks, strict=False) if block.gap]
    return recording
