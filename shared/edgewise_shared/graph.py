"""The estimator's answer: which channel drives which."""

from typing import TYPE_CHECKING, Any, Literal

import msgspec

from edgewise_shared.arrays import Singles
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.text import printable, table

if TYPE_CHECKING:
    import networkx

Kind = Literal["lagged", "instant"]
Condition = Literal["constant", "stuck", "missing", "duplicate", "noiseless", "full", "total", "learning"]


class Response(msgspec.Struct, frozen=True):
    """A link's shape: the target's response at evenly spaced source values, both in the channels' own units."""

    low: float
    high: float
    curves: tuple[tuple[float, ...], ...]
    """Three curves: with the target's other inputs low, typical and high. They differ where inputs interact."""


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
        return plain

    def to_networkx(self) -> networkx.MultiDiGraph:
        """One edge for each link, keyed by its kind. An undirected link gives an edge each way."""
        try:
            import networkx
        except ImportError as error:
            raise EdgewiseError("NetworkX is not installed. Run: pip install networkx") from error
        graph = networkx.MultiDiGraph(samples=self.samples)
        graph.add_nodes_from(self.channels)
        for link in self.links:
            facts = {"kind": link.kind, "directed": link.directed, "lag": link.lag, "strength": link.strength}
            graph.add_edge(link.source, link.target, link.kind, **facts)
            if not link.directed:
                graph.add_edge(link.target, link.source, link.kind, **facts)
        return graph

    def __str__(self) -> str:
        extent = f"{len(self.channels)} channels, {self.samples:,} samples"
        if not self.ready:
            lines = [f"Not enough data yet to tell links from chance ({extent})."]
        elif not self.links:
            lines = [f"No links found ({extent})."]
        else:
            rows = [(link.label, str(link.lag or "instant"), f"{link.strength:.2f}") for link in self.links]
            count = f"{len(rows)} link{'s' * (len(rows) > 1)}"
            lines = [f"{count} ({extent})", table([("link", "lag", "strength"), *rows])]
        lines += [printable(f"Note: {note.channel} {note.detail}") for note in self.notes]
        lines += [f"Note: a shared cycle of {period:.4g} samples was set aside" for period in self.cycles]
        return "\n".join(lines)

    __repr__ = __str__
