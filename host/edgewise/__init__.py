"""Learn which sensor channel drives which.

    import edgewise

    found = edgewise.infer("plant.csv")  # Or a DataFrame, or an array.
    found.graph.to_pandas()
    found.report("plant.html")

This package holds only names. Each is loaded from its home on first use, so the import is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise_device.online import OnlineEstimator as OnlineEstimator
    from edgewise_host.compare.comparing import compare as compare
    from edgewise_host.emulator.process import emulate as emulate
    from edgewise_host.emulator.scenarios import scenario as scenario
    from edgewise_host.inference import infer as infer
    from edgewise_host.link.client import connect as connect
    from edgewise_host.link.pull import pull as pull
    from edgewise_host.recordings import RecordingOptions as RecordingOptions
    from edgewise_host.recordings import open_recording as open_recording
    from edgewise_host.solver.denoise import denoise as denoise
    from edgewise_host.solver.learn import solve as solve
    from edgewise_shared.errors import EdgewiseError as EdgewiseError
    from edgewise_shared.errors import SettingError as SettingError
    from edgewise_shared.events import Event as Event
    from edgewise_shared.graph import Graph as Graph
    from edgewise_shared.graph import Link as Link
    from edgewise_shared.incidents import Incident as Incident
    from edgewise_shared.store.reader import open_store as open_store

_HOMES = {
    "OnlineEstimator": "edgewise_device.online",
    "compare": "edgewise_host.compare.comparing",
    "emulate": "edgewise_host.emulator.process",
    "scenario": "edgewise_host.emulator.scenarios",
    "infer": "edgewise_host.inference",
    "connect": "edgewise_host.link.client",
    "pull": "edgewise_host.link.pull",
    "open_recording": "edgewise_host.recordings",
    "RecordingOptions": "edgewise_host.recordings",
    "denoise": "edgewise_host.solver.denoise",
    "solve": "edgewise_host.solver.learn",
    "EdgewiseError": "edgewise_shared.errors",
    "SettingError": "edgewise_shared.errors",
    "Event": "edgewise_shared.events",
    "Graph": "edgewise_shared.graph",
    "Link": "edgewise_shared.graph",
    "Incident": "edgewise_shared.incidents",
    "open_store": "edgewise_shared.store.reader",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("edgewise")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
