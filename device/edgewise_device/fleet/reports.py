"""When health goes out, and to whom."""

import math
import time

from edgewise_device.fleet.prometheus import Textfile
from edgewise_device.service.settings_file import Settings
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.graph import Graph
from edgewise_shared.snapshot import Status

REPORT_SECONDS = 15.0


class Reports:
    """Reports to the textfile and the broker, whichever the settings name. No call waits for the network."""

    def __init__(self, settings: Settings, device: str) -> None:
        path = settings.service.prometheus
        self._textfile = Textfile(path, settings.service.state) if path else None
        self._sent, self._condition = -math.inf, _condition(Status())
        self._broker = None
        if settings.mqtt:
            try:
                from edgewise_device.fleet.mqtt import Publisher
            except ModuleNotFoundError as error:
                raise EdgewiseError("The [mqtt] settings need a library. Run: pip install paho-mqtt") from error
            self._broker = Publisher(settings.mqtt, settings.service.state, device)

    @property
    def problems(self) -> tuple[str | None, ...]:
        return tuple(outlet.problem for outlet in (self._textfile, self._broker) if outlet)

    def due(self, status: Status) -> bool:
        """It is time, or the device's condition has changed."""
        return bool(self._textfile or self._broker) and (
            time.monotonic() - self._sent >= REPORT_SECONDS or _condition(status) != self._condition
        )

    def send(self, status: Status, graph: Graph | None) -> None:
        self._sent, self._condition = time.monotonic(), _condition(status)
        if self._broker:
            self._broker.offer(status, graph)
        if self._textfile:
            self._textfile.write(status, graph)

    def events_stored(self) -> None:
        if self._broker:
            self._broker.look_for_events()

    def close(self) -> None:
        if self._broker:
            self._broker.close()


def _condition(status: Status) -> tuple[object, ...]:
    at_rest = None if status.rate else status.samples
    incidents = [(incident.sample, incident.cause) for incident in status.open_incidents]
    return status.sensor_connected, status.problems, status.channels, status.details.get("phase"), at_rest, incidents
