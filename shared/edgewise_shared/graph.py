"""The estimator's answer: which channel drives which."""

import html
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
import numpy as np

from edgewise_shared.arrays import Singles
from edgewise_shared.errors import SettingError
from edgewise_shared.extras import needing
from edgewise_shared.text import duration, figure, printable, table

if TYPE_CHECKING:
    import networkx
    import pandas

    from edgewise_shared.figures import Sheet

Kind = Literal["lagged", "instant"]
Condition = Literal["constant", "stuck", "missing", "duplicate", "noiseless", "full", "total", "learning"]

SURE = 0.9
"""A link with less support than this is doubtful."""


class Response(msgspec.Struct, frozen=True):
    """A link's shape: the target's response at evenly spaced source values, both in the channels' own units."""

    low: float
    high: float
    curves: tuple[tuple[float, ...], ...]
    """Three curves: with the target's other inputs low, typical and high. They differ where inputs interact."""

    @property
    def interacts(self) -> bool:
        """Whether the curves differ enough to be told apart in a chart."""
        return bool(np.ptp(self.curves, axis=0).max() > 0.02 * np.ptp(self.curves))


class StepResponse(msgspec.Struct, frozen=True):
    """How the target moves after the source steps up by one unit, in the channels' own units."""

    samples: tuple[float, ...]
    """Times since the step, in rising order."""
    changes: tuple[float, ...]


class Link(msgspec.Struct, frozen=True):
    """One decided link. An undirected one is listed once."""

    source: str
    target: str
    kind: Kind
    directed: bool
    lag: int
    """In samples; 0 for an instant link."""
    strength: float
    """The root mean square of d target / d source, in standardised units."""
    response: Response | None = None
    gain: float | None = None
    """The target's settled change for one unit of the source, in their own units. None where it would mislead."""
    delay_samples: float | None = None
    """From a step in the source to the target's first move."""
    response_samples: float | None = None
    """From a step in the source to 63% of the target's change."""
    character: str = ""
    """What one number does not tell, such as "U-shaped", "depends on valve" or "keeps rising"."""
    support: float | None = None
    """The share of the data's stretches in which the link helps to predict samples that it was not fitted on."""
    step_response: StepResponse | None = None

    @property
    def label(self) -> str:
        return f"{self.source} {'->' if self.directed else '--'} {self.target}"

    @property
    def key(self) -> tuple[Kind, str, str]:
        """The same for the same link in any graph."""
        ends = self.source, self.target
        return self.kind, *(ends if self.directed else (min(ends), max(ends)))

    @property
    def doubtful(self) -> bool:
        return self.support is not None and self.support < SURE

    @property
    def certainty(self) -> str:
        """The support, rounded down so that it agrees with the word."""
        if self.support is None:
            return ""
        return f"{math.floor(round(100 * self.support, 9)) / 100:.2f}{' doubtful' * self.doubtful}"

    def effect(self, period_s: float | None) -> str:
        """What it does, as in "+2.5 per unit, starts after 40 s, 63% there after 2.7 min"."""
        size = [] if self.gain is None else [f"{figure(self.gain, '+')} per unit"]
        size += [self.character] if self.character else []
        if self.kind == "instant":
            timing = ["at the same instant"]
        elif self.delay_samples is None:
            timing = [f"lag {duration(self.lag, period_s)}"]
        else:
            start = f"starts after {duration(self.delay_samples, period_s)}" if self.delay_samples else "starts at once"
            timing = [start]
            if self.response_samples is not None and self.response_samples > self.delay_samples:
                timing.append(f"63% there after {duration(self.response_samples, period_s)}")
        return ", ".join([*(size or [f"strength {self.strength:.2f}"]), *timing])

    def brief(self, period_s: float | None) -> str:
        """The same where there is little room, as in "+2.5 in 2.7 min"."""
        size = self.character or f"strength {self.strength:.2f}" if self.gain is None else figure(self.gain, "+")
        if self.kind == "instant":
            return size
        if self.response_samples:
            return f"{size} in {duration(self.response_samples, period_s)}"
        return f"{size}, lag {duration(self.lag if self.delay_samples is None else self.delay_samples, period_s)}"

    def facts(self, period_s: float | None) -> dict[str, Any]:
        """All but the curves, as one row of a table. Times are in seconds where there is a clock."""
        unit, scale = ("samples", 1) if period_s is None else ("s", period_s)
        return {
            "source": self.source,
            "target": self.target,
            "kind": self.kind,
            "directed": self.directed,
            "lag": self.lag,
            "strength": self.strength,
            "gain": self.gain,
            f"delay_{unit}": None if self.delay_samples is None else self.delay_samples * scale,
            f"response_{unit}": None if self.response_samples is None else self.response_samples * scale,
            "character": self.character,
            "support": self.support,
            "doubtful": self.doubtful,
        }

    def edge_facts(self, period_s: float | None) -> dict[str, Any]:
        """Those that are known, as the attributes of an edge."""
        facts = self.facts(period_s)
        del facts["source"], facts["target"]
        return {name: value for name, value in facts.items() if value not in (None, "")}


class Evidence(msgspec.Struct, frozen=True):
    """A score for every pair, linked or not, as [source][target]. Larger is surer."""

    lagged: Singles
    instant: Singles


class ChannelNote(msgspec.Struct, frozen=True):
    """Something about a channel that limits what can be said of its links."""

    channel: str
    condition: Condition
    detail: str


class HiddenCause(msgspec.Struct, frozen=True):
    """Something that is not measured moves these channels together."""

    channels: tuple[str, ...]

    def __str__(self) -> str:
        return f"something that is not measured moves these together: {', '.join(self.channels)}"


class Graph(msgspec.Struct, frozen=True):
    """The links among `channels` after `samples` samples."""

    channels: tuple[str, ...]
    samples: int
    ready: bool
    """False until there is enough data. An empty `links` is a finding only when this is true."""
    links: tuple[Link, ...]
    evidence: Evidence
    notes: tuple[ChannelNote, ...] = ()
    cycles: tuple[float, ...] = ()
    """Periods, in samples, of rhythms that channels share (mains hum, a daily cycle) and that were set aside."""
    hidden_causes: tuple[HiddenCause, ...] = ()
    period_s: float | None = None
    """Seconds from one sample to the next, where there is a clock."""

    def as_dict(self) -> dict[str, Any]:
        """The graph as plain lists, strings and numbers, ready for JSON."""
        plain: dict[str, Any] = msgspec.to_builtins(self, enc_hook=lambda array: array.astype(float).round(4).tolist())
        plain["links"] = [
            link.facts(self.period_s)
            | {"effect": link.effect(self.period_s), "response": fields["response"]}
            | {"step_response": fields["step_response"]}
            for link, fields in zip(self.links, plain["links"], strict=True)
        ]
        return plain

    def to_networkx(self) -> networkx.MultiDiGraph:
        """One edge for each link, keyed by its kind. An undirected link gives an edge each way."""
        with needing("networkx"):
            import networkx
        graph = networkx.MultiDiGraph(samples=self.samples)
        graph.add_nodes_from(self.channels)
        for link in self.links:
            facts = link.edge_facts(self.period_s)
            graph.add_edge(link.source, link.target, link.kind, **facts)
            if not link.directed:
                graph.add_edge(link.target, link.source, link.kind, **facts)
        return graph

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each link, with the columns of `infer --json`. An unknown figure is NaN."""
        with needing("pandas"):
            import pandas
        columns = Link("", "", "lagged", True, 0, 0).facts(self.period_s)
        frame = pandas.DataFrame([link.facts(self.period_s) for link in self.links], columns=list(columns))
        return frame.astype({name: float for name, value in columns.items() if value is None})

    def plot(self, path: Path | str | None = None) -> Sheet:
        """A Matplotlib figure with causes to the left of their effects. `path` saves it as SVG, PDF or PNG."""
        from edgewise_shared.figures import draw_graph

        return draw_graph(self).saved(path)

    def plot_link(self, source: str, target: str, path: Path | str | None = None) -> Sheet:
        """The same for one link's step response and shape."""
        from edgewise_shared.figures import draw_link

        return draw_link(self.link(source, target), self.period_s).saved(path)

    def link(self, source: str, target: str) -> Link:
        """The lagged one if there are two."""
        for link in sorted(self.links, key=lambda link: link.kind != "lagged"):
            if (link.source, link.target) in [(source, target), *[(target, source)] * (not link.directed)]:
                return link
        known = ", ".join(link.label for link in self.links[:20]) or "none"
        raise SettingError(f"There is no link {source} -> {target}. Choose from the links found: {known}.")

    def causal_order(self) -> list[str]:
        """The channels, with causes before their effects. A loop is cut where the least strength runs backwards."""
        index = {name: number for number, name in enumerate(self.channels)}
        weights = np.zeros((len(index), len(index)))
        for link in self.links:
            weights[index[link.source], index[link.target]] += link.directed * (link.strength + 1e-9)
        reaches = np.sign(weights + np.eye(len(index)))
        for _ in range(len(index).bit_length()):
            reaches = np.sign(reaches @ reaches)
        upstream = reaches > reaches.T
        order, left = [], list(index.values())
        while left:
            among = np.ix_(left, left)
            driven, driving = weights[among].sum(0), weights[among].sum(1)
            share = driven / np.maximum(driven + driving, 1e-300) + 2 * upstream[among].any(0)
            first = np.flatnonzero(share == share.min())[: None if share.min() == 0 else 1]
            order += [left[place] for place in first]
            left = np.delete(left, first).tolist()
        return [self.channels[number] for number in order]

    def headline(self) -> str:
        pace = "" if self.period_s is None else f", {duration(1, self.period_s)} apart"
        extent = f"{len(self.channels)} channels, {self.samples:,} samples{pace}"
        if not self.ready:
            return f"Not enough data yet to tell links from chance ({extent})."
        if not self.links:
            return f"No links found ({extent})."
        doubtful = sum(link.doubtful for link in self.links)
        doubts = f", {doubtful} doubtful" if doubtful else ""
        return f"{len(self.links)} link{'s' * (len(self.links) > 1)}{doubts} ({extent})"

    def remarks(self) -> list[str]:
        """Hidden causes, notes on channels and cycles, a line each. Channels with the same note share theirs."""
        named: dict[str, list[str]] = {}
        for note in self.notes:
            named.setdefault(note.detail, []).append(note.channel)
        return [
            *(f"Hidden cause: {cause}" for cause in self.hidden_causes),
            *(f"Note: {'each of ' * (len(names) > 1)}{', '.join(names)} {detail}" for detail, names in named.items()),
            *(f"Note: a shared cycle of {duration(cycle, self.period_s)} was set aside" for cycle in self.cycles),
        ]

    def rows(self) -> list[tuple[str, ...]]:
        """A heading, then each link in words, with the doubtful ones last."""
        columns = 3 if any(link.support is not None for link in self.links) else 2
        links = sorted(self.links, key=lambda link: link.doubtful)
        rows = [(link.label, link.effect(self.period_s), link.certainty) for link in links]
        return [row[:columns] for row in [("link", "effect", "support"), *rows]] if self.ready and links else []

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.headline(), table(self.rows()), *map(printable, self.remarks())]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """For notebooks."""
        rows = self.rows()
        lines = [
            f"<tr{' style=opacity:.6' * row[-1].endswith('doubtful')}>"
            + "".join(f'<{tag} style="text-align:left">{html.escape(printable(cell))}</{tag}>' for cell in row)
            + "</tr>"
            for row, tag in zip(rows, ["th", *["td"] * len(rows)], strict=False)
        ]
        headline, *remarks = (f"<p>{html.escape(printable(text))}</p>" for text in (self.headline(), *self.remarks()))
        parts = [headline, "<table>", *lines, "</table>", *remarks]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
