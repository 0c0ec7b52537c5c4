"""The one reader of users' own data. Importing this package does not import Numba.

Each format gives a `Table`. `table.py` makes blocks of it, through `stacked.py` and `series.py` where its readings are
not yet evenly spaced rows. The grammar of cells and the grid are the device's, in `edgewise_device.readings`.
"""

from edgewise_host.recordings.clock import Clock
from edgewise_host.recordings.formats import open_recording
from edgewise_host.recordings.options import RecordingOptions, recording_options
from edgewise_host.recordings.recording import Recording

__all__ = ["Clock", "Recording", "RecordingOptions", "open_recording", "recording_options"]
