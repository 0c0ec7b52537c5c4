"""The one reader of users' own files. Importing this package does not import Numba."""

from edgewise_host.recordings.formats import open_recording
from edgewise_host.recordings.options import RecordingOptions, recording_options
from edgewise_host.recordings.recording import Recording

__all__ = ["Recording", "RecordingOptions", "open_recording", "recording_options"]
