"""The host side: recordings, pulling, the time-varying solver, the emulator and reports."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgewise_host.solver.denoise import denoise
    from edgewise_host.solver.learn import solve
    from edgewise_host.solver.quality import tcer

__all__ = ["denoise", "solve", "tcer"]

_HOMES = {"denoise": "denoise", "solve": "learn", "tcer": "quality"}


def __getattr__(name: str) -> Any:
    """Load the solver on first use: it imports Numba, which most commands do without."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"edgewise_host.solver.{_HOMES[name]}"), name)
