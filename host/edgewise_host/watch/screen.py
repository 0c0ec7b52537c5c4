"""One screenful: health on top, then incidents, then as many links as fit, then the newest events."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from edgewise_host.findings import incident_heading
from edgewise_host.link.health import warnings
from edgewise_host.watch.feed import News
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph, Link
from edgewise_shared.incidents import Incident
from edgewise_shared.snapshot import Status
from edgewise_shared.text import printable, short_names, table

_GUTTER = 3
_ALARM = "bold yellow"
_INCIDENT = "bold red"
_WORDINGS: tuple[Callable[[Link, float | None], tuple[str, ...]], ...] = (
    lambda link, period_s: (link.effect(period_s), link.certainty and f"support {link.certainty}"),
    lambda link, period_s: (link.effect(period_s),),
    lambda link, period_s: (link.brief(period_s),),
)
"""The first is used with which all links fit."""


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


def incident_line(incident: Incident, graph: Graph | None) -> str:
    return f"{incident_heading(incident, graph.period_s if graph else None)}  {printable(incident.detail)}"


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
            *self._incidents(console, width, max(2, height // 3)),
        ]
        events = [e for e in self.news.latest.events if concerns(self.channels, e.source, e.target, e.channel)][::-1]
        kept_for_events = 2 + min(len(events), max(2, height // 6))
        middle = self._links(graph, width, height - len(top) - kept_for_events)
        heading = Text("Events, newest first" if events else "No events", "bold")
        lines = [*top, *middle, Text(), heading, *(Text(event_line(event)) for event in events)][:height]
        text = Text("\n", no_wrap=True, overflow="crop" if options.ascii_only else "ellipsis", end="").join(lines)
        text.plain = text.plain.encode(options.encoding, "replace").decode(options.encoding)
        yield text

    def _incidents(self, console: Console, width: int, height: int) -> list[Text]:
        """The open ones with their sentences, then the newest that are over, a line each."""
        latest = self.news.latest
        incidents = [each for each in reversed(latest.incidents) if concerns(self.channels, *each.channels, each.cause)]
        if not incidents:
            return []
        still_open = [incident for incident in incidents if incident.end is None]
        lines = [Text(f"Incidents: {len(still_open) or 'none'} open", _INCIDENT if still_open else "bold")]
        for incident in still_open:
            lines += Text(incident_line(incident, latest.graph), _INCIDENT).wrap(console, width)[:3]
        lines += [Text(incident_line(each, latest.graph), "dim") for each in incidents if each.end is not None][:3]
        return [*lines[:height], Text()]

    def _notes(self, graph: Graph | None) -> list[Text]:
        by_condition: dict[str, list[str]] = {}
        for note in graph.notes if graph else ():
            if concerns(self.channels, note.channel):
                by_condition.setdefault(note.condition, []).append(note.channel)
        listing = "; ".join(f"{condition}: {', '.join(names)}" for condition, names in by_condition.items())
        lines = [f"Channels {listing}"] if listing else []
        causes = [cause for cause in (graph.hidden_causes if graph else ()) if concerns(self.channels, *cause.channels)]
        lines += [f"Hidden cause of {'; of '.join(', '.join(cause.channels) for cause in causes)}"] if causes else []
        return [Text(printable(line), "yellow") for line in lines]

    def _links(self, graph: Graph | None, width: int, height: int) -> list[Text]:
        if graph is None or not graph.ready:
            return [Text("Not enough data yet to tell links from chance.", "bold")]
        links = [link for link in graph.links if concerns(self.channels, link.source, link.target)]
        if not links:
            return [Text("No links found", "bold")]
        links.sort(key=lambda link: (link.doubtful, -link.strength))
        names = dict(zip(graph.channels, short_names(graph.channels, max(6, width // 4)), strict=True))
        room = max(1, height - 1)
        for wording in _WORDINGS:
            rows = [(_label(link, names), *wording(link, graph.period_s)) for link in links]
            cells = dict(zip(links, table(rows).split("\n"), strict=True))
            cell_width = max(map(cell_len, cells.values()))
            columns = (width + _GUTTER) // (cell_width + _GUTTER)
            if len(links) <= room * columns:
                break
        shown = links[: room * max(1, columns)]
        heading = Text.assemble((f"Links: {len(links)}", "bold"))
        if doubtful := sum(link.doubtful for link in links):
            heading.append(f"  {doubtful} doubtful (?)")
        if len(shown) < len(links):
            heading.append(f"  showing the {len(shown)} strongest; choose others with --channel", "dim")
        # In the channels' order, so that a link keeps its line while strengths wobble.
        order = {name: place for place, name in enumerate(graph.channels)}
        shown.sort(key=lambda link: (order[link.source], order[link.target], link.kind))
        texts = [Text(set_cell_size(cells[link], cell_width), "dim" if link.doubtful else "") for link in shown]
        lines = math.ceil(len(texts) / math.ceil(len(texts) / room))
        return [heading, *(Text(" " * _GUTTER).join(texts[line::lines]) for line in range(lines))]


def _label(link: Link, names: dict[str, str]) -> str:
    return f"{names[link.source]} {'->' if link.directed else '--'} {names[link.target]}{' ?' * link.doubtful}"
