"""Things that happened to a stream, which someone may want to act on."""

from typing import Literal

import msgspec

EventType = Literal[
    "link_appeared",
    "link_vanished",
    "link_changed",
    "channel_deviates",
    "channel_stuck",
    "channel_missing",
    "channel_recovered",
    "sensor_lost",
    "sensor_back",
    "sensor_rebooted",
    "channels_changed",
    "model_restarted",
    "service_interrupted",
    "storage_fault",
]


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    """Link events name `source` and `target`, channel events name `channel`, and the rest concern all channels."""

    sample: int
    """How many samples had been taken in when it was noticed."""
    type: EventType
    source: str | None = None
    target: str | None = None
    channel: str | None = None
    detail: str = ""
    directed: bool = True
    """False for an event of an undirected link."""
    time: float | None = None
    """The device's clock in Unix seconds. It may jump, so order events by `sample`."""

    def __str__(self) -> str:
        arrow = "->" if self.directed else "--"
        subject = f"{self.source} {arrow} {self.target}" if self.source is not None else self.channel
        return ": ".join(part for part in (self.type.replace("_", " "), subject, self.detail) if part)
