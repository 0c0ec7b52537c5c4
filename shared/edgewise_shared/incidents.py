"""One fault, from when it was noticed to its end, with its likeliest cause."""

from typing import Literal

import msgspec


class Trace(msgspec.Struct, frozen=True):
    """One channel around the start of an incident, in its own units."""

    channel: str
    first_sample: int
    samples_per_value: int
    values: tuple[float | None, ...]

    def __repr__(self) -> str:
        return f"<Trace of {self.channel!r}: {len(self.values)} values>"


class Incident(msgspec.Struct, frozen=True):
    """It is handed over again whenever it changes. The copy with the same `sample` is then replaced."""

    sample: int
    """How many samples had been taken in when it was raised."""
    cause: str
    """The first of `suspects`."""
    suspects: tuple[str, ...]
    channels: tuple[str, ...]
    """All that it has moved so far."""
    detail: str
    """One sentence in the sensors' own units. It holds no clock time: that is `time`."""
    end: int | None = None
    """The sample at which the fault ended, or None while it is open."""
    origin: Literal["sensor", "plant"] | None = None
    """Whether the sensor failed or the plant changed, where the data can tell."""
    time: float | None = None
    """When it was raised, in Unix seconds."""
    end_time: float | None = None
    traces: tuple[Trace, ...] = ()
