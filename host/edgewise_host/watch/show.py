"""The function behind `edgewise watch`."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from msgspec.structs import replace
from rich.console import Console
from rich.live import Live

from edgewise_host import terminal
from edgewise_host.output import progress
from edgewise_host.watch.feed import News, follow
from edgewise_host.watch.screen import Screen, alarms, concerns, counters, event_line, incident_line
from edgewise_shared.errors import SettingError
from edgewise_shared.events import Event
from edgewise_shared.text import printable


class _Live(Live):
    def refresh(self) -> None:
        if not terminal.is_lent():  # SSH is logging in again, and may have asked for a password.
            super().refresh()


def watch(device: str, *, baud: int, seconds: float, channels: Sequence[str] = ()) -> None:
    """Show a device until interrupted: on the whole terminal, or as lines where the output is a file or a pipe."""
    feed = follow(device, baud, seconds)
    with progress(f"Asking {device}"):
        first = next(feed)
    known = first.latest.status.channels
    if known and (unknown := [name for name in channels if name not in known]):
        raise SettingError(f"The device has no channel {unknown[0]!r}. Choose from: {', '.join(known)}")
    console = Console()
    if not console.is_interactive:
        for line in _changes(chain([first], feed), channels):
            print(line, flush=True)
        return
    screen = Screen(first, channels)
    with _Live(screen, console=console, screen=True, refresh_per_second=2):
        for news in feed:
            screen.news = news


def _changes(feed: Iterable[News], channels: Sequence[str]) -> Iterator[str]:
    """The state at first and whenever the alarms or the set of links change, each event once, and
    each incident when it opens, changes its cause or ends.
    """
    state = None
    seen: set[Event] = set()
    told: set[tuple[int, str, int | None]] = set()
    for news in feed:
        status, graph, events = news.latest.status, news.latest.graph, news.latest.events
        incidents = {(each.sample, each.cause, each.end): each for each in news.latest.incidents}
        for key, incident in incidents.items():
            if key not in told and concerns(channels, *incident.channels, incident.cause):
                yield f"Incident {incident_line(incident, graph)}"
        links = [link for link in (graph.links if graph else ()) if concerns(channels, link.source, link.target)]
        now = alarms(news), graph and graph.ready, {(link.label, link.kind, link.doubtful) for link in links}
        if now != state:
            yield from alarms(news)
            if not news.failure:
                yield printable(f"{status.label}: {counters(status)}")
                yield str(replace(graph, links=tuple(links))) if graph else "No samples yet."
        for event in events:
            if event not in seen and concerns(channels, event.source, event.target, event.channel):
                yield event_line(event)
        state, seen, told = now, set(events), set(incidents)
