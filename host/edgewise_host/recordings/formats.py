"""Opening a recording."""

from pathlib import Path

import numpy as np

from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.samples import Block


def open_recording(path: str | Path, options: RecordingOptions | None = None) -> Recording:
    """Open a CSV file with one header line."""
    try:
        header, *lines = Path(path).read_text().splitlines()
    except OSError as error:
        raise EdgewiseError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    names = header.split(",")
    used = [n for n, name in enumerate(names) if name != "time" and name not in (options.drop if options else ())]
    samples = np.array([[float(cells[n] or "nan") for n in used] for cells in (line.split(",") for line in lines)])
    channels = tuple(names[n] for n in used)
    return Recording(str(path), "comma-separated text", channels, source=iter([Block(channels, samples)]))
