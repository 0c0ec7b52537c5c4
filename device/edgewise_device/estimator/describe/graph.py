"""The estimator's state as a `Graph`: links, evidence for every pair, and notes on channels."""

from collections.abc import Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from edgewise_device.estimator.describe.links import describe_link
from edgewise_device.estimator.evidence.ledger import Ledger
from edgewise_device.estimator.model.models import MAX_SOURCES, Models
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.estimator.signal.cleaning import PATIENCE, is_stuck
from edgewise_device.estimator.signal.hidden import groups
from edgewise_device.estimator.signal.levels import Levels
from edgewise_device.estimator.signal.scaling import DITHER
from edgewise_shared.arrays import Flags, Ints
from edgewise_shared.graph import SURE, ChannelNote, Evidence, Graph, HiddenCause, Link


class Former(msgspec.Struct, frozen=True):
    """A link that rests on samples which are no longer held."""

    link: Link
    until: int | None = None
    """The sample at which it is forgotten."""
    middle: int = -1
    """Of the samples that it rests on."""


class Describer:
    """A graph is asked for far more often than it changes, so what has been worked out is kept."""

    def __init__(
        self,
        channels: tuple[str, ...],
        settings: EstimatorSettings,
        allowed: Flags,
        levels: Levels,
        models: Models,
        ledger: Ledger,
    ) -> None:
        self._channels, self._allowed, self._levels, self._models, self._ledger = (
            channels,
            allowed,
            levels,
            models,
            ledger,
        )
        self.average, self._never_forgets = settings.average or 1, settings.memory == 0
        self.former: dict[tuple[str, str, str], Former] = {}
        self._links: list[dict[tuple[int, int], Link]] = [{} for _ in channels]
        self._graph: Graph | None = None

    def adopt(self, old: Describer, here: Ints, there: Ints) -> None:
        names = {old._channels[before]: self._channels[now] for now, before in zip(here, there, strict=True)}
        for former in old.former.values():
            if former.link.source in names and former.link.target in names:
                link = replace(former.link, source=names[former.link.source], target=names[former.link.target])
                self.keep(replace(former, link=link))

    def keep(self, former: Former) -> None:
        self.former[former.link.key], self._graph = former, None

    def outlive(self, target: int, lost: Flags, middle: int, first: int) -> None:
        """A target's new fit begins at the sample `first`, and has `lost` links of the one around `middle`.

        An estimator that never forgets goes on showing the sure ones, unless a fit of their samples refutes them.
        """
        pairs = self._ledger.pairs[target]
        for key, former in list(self.former.items()):
            if former.link.target == self._channels[target] and former.middle >= first:
                del self.former[key]
        if self._never_forgets and first > middle:
            sure = lost & pairs["shown"] & (pairs["firm"] | (pairs["turned"] < 0)) & (pairs["support"] >= SURE)
            for kind, source in np.argwhere(sure).tolist():
                self.keep(Former(self._link(target, kind, source), middle=middle))

    def forget(self, targets: list[int]) -> None:
        """Their models have changed."""
        self._graph = None
        for target in targets:
            self._links[target] = {}
        now = self._levels.pyramid.steps(0)
        self.former = {key: former for key, former in self.former.items() if now < (former.until or now + 1)}

    def graph(self, full: Flags) -> Graph:
        """`full` says which targets have more sources than fit."""
        if self._graph is None:
            self._graph = self._describe(full)
        away = np.flatnonzero(self._levels.pyramid.habits["absent"] >= PATIENCE)
        if not len(away):
            return self._graph
        notes = {note.channel: note for note in (*self._graph.notes, *map(self._absence, away.tolist()))}
        return replace(self._graph, notes=tuple(notes[name] for name in self._channels if name in notes))

    def _describe(self, full: Flags) -> Graph:
        names, pairs, levels = self._channels, self._ledger.pairs, self._levels
        shown = (self._link(*place) for place in np.argwhere(pairs["shown"]).tolist())
        links = {key: former.link for key, former in self.former.items()} | {link.key: link for link in shown}
        order = {name: index for index, name in enumerate(names)}
        listed = sorted(
            links.values(), key=lambda link: (link.kind == "instant", order[link.source], order[link.target])
        )
        notes = tuple(self._notes(full)) if levels.measured[0] else ()
        known = np.count_nonzero(self._models.state["steps"])
        learning = sum(note.condition == "learning" for note in notes)
        instant = np.maximum(pairs["evidence"][:, 0] * pairs["linked"][:, 0] / 4, levels.related)
        instant = np.maximum(instant, instant.T) * (self._allowed | self._allowed.T)
        return Graph(
            channels=names,
            samples=0,
            ready=bool(listed or (known > 1 and 2 * learning <= known)),
            links=tuple(listed),
            evidence=Evidence(pairs["evidence"][:, 1].T.copy(), instant.astype(np.float32)),
            notes=notes,
            cycles=tuple(period * self.average for period in levels.cycles(self._models.state["level"])),
            hidden_causes=tuple(HiddenCause(tuple(names[one] for one in group)) for group in groups(levels.causes)),
        )

    def _link(self, target: int, kind: int, source: int) -> Link:
        known = self._links[target]
        if (kind, source) not in known:
            support = float(self._ledger.pairs["support"][target, kind, source])
            known[kind, source] = describe_link(
                self._channels, self._models, target, kind, source, support, self.average
            )
        return known[kind, source]

    def _notes(self, full: Flags) -> Iterator[ChannelNote]:
        names, levels = self._channels, self._levels
        for index, (name, state) in enumerate(zip(names, self._models.state, strict=True)):
            parts, level = [names[part] for part in levels.parts[index].tolist() if part >= 0], int(state["level"])
            if len(parts) == 1:
                yield ChannelNote(name, "duplicate", f"repeats {parts[0]} and is left out")
            elif parts:
                yield ChannelNote(
                    name, "total", f"is made up of {', '.join(parts[:-1])} and {parts[-1]}, and is left out"
                )
            elif not levels.scaling["scale"][:, index].any():
                yield ChannelNote(name, "constant", "is constant and is left out")
            elif full[index]:
                room = f"{MAX_SOURCES[1]} lagged, {MAX_SOURCES[0]} instant"
                yield ChannelNote(name, "full", f"has more sources than fit ({room}); the strongest are shown")
            elif 0 < state["error"] < 8 * max(levels.scaling["dither"][level, index], DITHER / 10) ** 2:
                yield ChannelNote(name, "noiseless", "is almost fully predictable, so its links are less certain")
            elif not state["steps"] or levels.is_too_slow(index, level, self._ledger.pairs["linked"][index, 1].any()):
                yield ChannelNote(name, "learning", "is still being learned, so links into it may be missing")

    def _absence(self, channel: int) -> ChannelNote:
        name, habits = self._channels[channel], self._levels.pyramid.habits[channel]
        if np.isnan(habits["last"]):
            return ChannelNote(name, "missing", "has no values and is left out")
        if is_stuck(habits):
            rest = habits["rest"] * self.average
            return ChannelNote(name, "stuck", f"has been stuck at {habits['last']:g} for {rest:,.0f} samples")
        return ChannelNote(
            name, "missing", f"has had no usable value for {habits['absent'] * self.average:,.0f} samples"
        )
