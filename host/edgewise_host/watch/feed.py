"""Asking a device again and again, through any loss of the link."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from edgewise_host.link.client import connect
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.link.messages import Latest

EVENTS = 50
RETRY_SECONDS = 1.0


class News(NamedTuple):
    latest: Latest
    """The last answer."""
    heard: float
    """When it came, by `time.monotonic`."""
    failure: str | None = None
    """Why there has been none since."""


def follow(device: str, baud: int, seconds: float) -> Iterator[News]:
    """Endless news. Only a device that never answered is an error, since its name may be mistyped."""
    news = None
    while True:
        try:
            with connect(device, baud=baud) as client:
                while True:
                    yield (news := News(client.latest(events=EVENTS, whole=False), time.monotonic()))
                    time.sleep(seconds)
        except EdgewiseError as error:
            if news is None:
                raise
            yield news._replace(failure=str(error))
            time.sleep(RETRY_SECONDS)
