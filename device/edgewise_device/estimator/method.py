"""What `OnlineEstimator` asks of a method."""

from typing import Any, Protocol

from numpy.typing import NDArray

from edgewise_shared.arrays import Floats
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph


class Method(Protocol):
    """Sample counts and lags here are in the method's own samples, which may be averages."""

    events: list[Event]

    def update(self, samples: Floats) -> None: ...

    def gap(self) -> None: ...

    def graph(self) -> Graph: ...

    def buffers(self) -> dict[str, NDArray[Any]]:
        """The whole state, as the live arrays: writing to them restores it."""
