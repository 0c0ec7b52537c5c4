"""Opening what `report` and `export` are given: an archive or state folder, or recordings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from edgewise_host.period import Period
from edgewise_host.recordings import Recording, RecordingOptions, open_recording
from edgewise_shared.errors import SettingError
from edgewise_shared.store.folder import STORE
from edgewise_shared.store.reader import Store, is_store, open_store

Sources = Path | Sequence[Path]
"""Several are recordings of one system."""

AS_SAVED = RecordingOptions()


def listed(sources: Sources) -> list[Path]:
    return [sources] if isinstance(sources, Path) else list(sources)


def input_files(sources: Sources) -> list[Path]:
    """Those that an output must not replace."""
    return [path for source in listed(sources) for path in (source, source / STORE)]


def open_source(
    sources: Sources, device: str | None, period: Period, recording: RecordingOptions, estimator: dict[str, Any]
) -> Store | Recording:
    """Use it in a `with` statement. Options that do not apply to it are refused."""
    first, *others = paths = listed(sources)
    if not others and is_store(first):
        if estimator or recording != AS_SAVED:
            raise SettingError(f"{first} already holds graphs. Leave out the options for learning from a file.")
        return open_store(first)
    if device is not None:
        raise SettingError(f"{first} is no archive. Leave out --device.")
    return open_recording(paths if others else first, recording, period)
