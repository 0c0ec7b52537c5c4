"""Events about single channels."""

from typing import Any

from numpy.typing import NDArray

from edgewise_device.estimator.stream import Stream
from edgewise_shared.events import Event


class ChannelMonitor:
    def __init__(self, channels: tuple[str, ...], stream: Stream) -> None:
        self._channels, self._stream = channels, stream

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {}

    def observe(self, begin: int, end: int) -> list[Event]:
        """Look at positions `begin:end` of the history, which have just been conditioned and predicted."""
        return []

    def forget(self, channels: list[int]) -> None:
        """These channels' errors are in a new unit from now on."""
