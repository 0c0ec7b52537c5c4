"""One screenful: health on top, then as many links as fit, then the newest events."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from edgewise_host.link.health import warnings
from edgewise_host.watch.feed import News
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph, Link
from edgewise_shared.snapshot import Status
from edgewise_shared.text import printable

_BAR = 6
_GUTTER = 3
_FACTS = len(" lag 64 0.00 ") + _BAR
_ALARM = "bold yellow"


def counters(status: Status) -> str:
    return (
        f"{status.samples:,} samples, {status.rate:,.{0 if status.rate >= 100 else 2}f}/s,"
        f" {status.lost_samples:,} lost, {status.rejected_lines:,} rejected, {status.reconnects:,} reconnects"
    )


def alarms(news: News) -> list[str]:
    causes = [f"No answer, trying again. {news.failure}"] if news.failure else warnings(news.latest.status)
    return [printable(cause) for cause in causes]


def concerns(channels: Sequence[str], *names: str | None) -> bool:
    """With no channels chosen, all do. So does news that names none."""
    return not channels or not any(names) or any(name in channels for name in names)


def event_line(event: Event) -> str:
    when = "" if event.time is None else time.strftime("%m-%d %H:%M:%S  ", time.localtime(event.time))
    return printable(f"{when}{event}")


@dataclass
class Screen:
    """A Rich renderable that fits the terminal, whatever its size at the time."""

    news: News
    channels: Sequence[str] = ()
    """Show only what concerns these."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, height = options.max_width, options.size.height
        status, graph = self.news.latest.status, self.news.latest.graph
        age = time.monotonic() - self.news.heard
        top = [
            Text.assemble(
                (printable(status.label), "bold"),
                f"  {len(status.channels)} channels  ",
                (f"heard {age:,.0f} s ago", _ALARM if self.news.failure else "dim"),
                ("  Ctrl-C quits", "dim"),
            ),
            Text(counters(status)),
            *(line for alarm in alarms(self.news)[:3] for line in Text(alarm, _ALARM).wrap(console, width)[:2]),
            *self._notes(graph),
            Text(),
        ]
        events = [e for e in self.news.latest.events if concerns(self.channels, e.source, e.target, e.channel)][::-1]
        kept_for_events = 2 + min(len(events), max(2, height // 6))
        middle = self._links(graph, width, height - len(top) - kept_for_events, options.ascii_only)
        heading = Text("Events, newest first" if events else "No events", "bold")
        lines = [*top, *middle, Text(), heading, *(Text(event_line(event)) for event in events)][:height]
        yield Text("\n", no_wrap=True, overflow="crop" if options.ascii_only else "ellipsis", end="").join(lines)

    def _notes(self, graph: Graph | None) -> list[Text]:
        by_condition: dict[str, list[str]] = {}
        for note in graph.notes if graph else ():
            if concerns(self.channels, note.channel):
                by_condition.setdefault(note.condition, []).append(note.channel)
        listing = "; ".join(f"{condition}: {', '.join(names)}" for condition, names in by_condition.items())
        return [Text(printable(f"Channels {listing}"), "yellow")] if listing else []

    def _links(self, graph: Graph | None, width: int, height: int, ascii_only: bool) -> list[Text]:
        if graph is None or not graph.ready:
            return [Text("Not enough data yet to tell links from chance.", "bold")]
        links = [link for link in graph.links if concerns(self.channels, link.source, link.target)]
        if not links:
            return [Text("No links found", "bold")]
        links.sort(key=lambda link: -link.strength)
        longest = max(cell_len(printable(name)) for link in links for name in (link.source, link.target))
        name_width = max(3, min(longest, (width - _FACTS - len(" -> ")) // 2))
        columns = max(1, (width + _GUTTER) // (2 * name_width + len(" -> ") + _FACTS + _GUTTER))
        room = max(1, height - 1)
        shown = links[: room * columns]
        heading = Text.assemble((f"Links: {len(links)}", "bold"))
        if len(shown) < len(links):
            heading.append(f"  showing the {len(shown)} strongest; choose others with --channel", "dim")
        # In the channels' order, so that a link keeps its line while strengths wobble.
        order = {name: place for place, name in enumerate(graph.channels)}
        shown.sort(key=lambda link: (order[link.source], order[link.target], link.kind))
        cells = [_cell(link, name_width, links[0].strength, ascii_only) for link in shown]
        rows = math.ceil(len(cells) / math.ceil(len(cells) / room))
        return [heading, *(Text(" " * _GUTTER).join(cells[row::rows]) for row in range(rows))]


def _cell(link: Link, name_width: int, strongest: float, ascii_only: bool) -> Text:
    source, target = Text(printable(link.source)), Text(printable(link.target))
    for name in (source, target):
        name.truncate(name_width, overflow="crop" if ascii_only else "ellipsis", pad=True)
    bar = ("#" if ascii_only else "━") * math.ceil(_BAR * (link.strength / (strongest or 1)))
    return Text.assemble(
        source,
        " -> " if link.directed else " -- ",
        target,
        (f" lag {link.lag:<2}", "dim"),
        f" {link.strength:4.{2 if link.strength < 9.99 else 0}f} ",
        (bar.ljust(_BAR), "cyan" if link.kind == "lagged" else "yellow"),
    )
