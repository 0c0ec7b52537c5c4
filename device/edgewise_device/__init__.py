"""The device side: acquisition, the online estimator, monitoring and the service."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgewise_device.online import OnlineEstimator

__all__ = ["OnlineEstimator"]


def __getattr__(name: str) -> object:
    """Import the estimator on first use, so that commands which only talk to a device never load Numba."""
    if name != "OnlineEstimator":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from edgewise_device.online import OnlineEstimator

    return OnlineEstimator
