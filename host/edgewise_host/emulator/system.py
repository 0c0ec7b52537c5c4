"""A simulated system: its true graph, its stream of readings, and what injected faults do to them."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from edgewise_host.emulator import dynamics
from edgewise_host.emulator.catalogue import FILE_SAMPLES, SWITCH_EVERY
from edgewise_host.emulator.injection import Injection, parse_injection
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import Block

LONGEST_LAG = 8
_STRETCH = 1000  # Samples made at a time. The first stretch is thrown away, while the system settles.
_FAULT_SPREADS = 3  # The size of a fault where none is given, in standard deviations of the healthy channel.


class TrueLink(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str
    target: str
    lag: int
    phase: int | None = None
    """In a switching scenario, the link exists only while (sample // SWITCH_EVERY) % 2 equals this."""


@dataclasses.dataclass(frozen=True)
class Scenario:
    """A reading is `offset + scale * path`, plus the sensor's noise."""

    channels: tuple[str, ...]
    links: tuple[TrueLink, ...]
    seed: int
    advance: Callable[[Floats, int, Collection[tuple[int, int]]], None]
    """Turns noise into the path in place, given the first sample's number and each cut (source, target)."""
    noise: Floats | float = 1.0
    offset: Floats | float = 0.0
    scale: Floats | float = 1.0
    sensor_noise: Floats | None = None
    decimals: int = 5
    recovery: Mapping[str, float] = dataclasses.field(default_factory=dict)
    """For each channel that can be loaded, the share of a push that it loses in one sample."""
    period_s: float | None = None
    """Seconds from one sample to the next, if it has a clock."""
    length: int = FILE_SAMPLES
    """Samples enough to show its links."""
    injections: tuple[Injection, ...] = ()

    def blocks(self) -> Iterator[Block]:
        """The endless stream."""
        rng, sensors = np.random.default_rng([self.seed, 1]), np.random.default_rng([self.seed, 3])
        past = rng.normal(size=(LONGEST_LAG, len(self.channels)))
        frozen: dict[Injection, float] = {}
        for start in itertools.count(-_STRETCH, _STRETCH):
            path = np.concatenate([past, self.noise * rng.normal(size=(_STRETCH, len(self.channels)))])
            self._run(path, start)
            past = path[-LONGEST_LAG:]
            if start >= 0:
                readings = self.offset + self.scale * path[LONGEST_LAG:]
                if self.sensor_noise is not None:
                    readings += self.sensor_noise * sensors.normal(size=readings.shape)
                self._misread(readings, start, frozen)
                yield Block(self.channels, readings.round(self.decimals))

    def _run(self, path: Floats, start: int) -> None:
        """Advance in parts, between the samples at which a fault starts or ends."""
        times = {time for fault in self.injections for time in (fault.start, fault.end or fault.start)}
        edges = sorted({0, _STRETCH} | {time - start for time in times if 0 < time - start < _STRETCH})
        scales, index = np.broadcast_to(self.scale, len(self.channels)), self.channels.index
        for first, end in itertools.pairwise(edges):
            part, cuts = path[first : end + LONGEST_LAG], []
            for fault in (fault for fault in self.injections if fault.acts_at(start + first)):
                column = index(fault.channel)
                if fault.source:
                    cuts.append((index(fault.source), column))
                elif fault.kind == "load" and fault.size:
                    part[LONGEST_LAG:, column] += fault.size / scales[column] * self.recovery[fault.channel]
            self.advance(part, start + first, cuts)

    def _misread(self, readings: Floats, start: int, frozen: dict[Injection, float]) -> None:
        for fault in self.injections:
            rows = slice(max(fault.start - start, 0), fault.end and max(fault.end - start, 0))
            values = readings[rows, self.channels.index(fault.channel)]
            if fault.kind == "offset" and fault.size:
                values += fault.size
            elif fault.kind == "frozen" and len(values):
                values[:] = frozen.setdefault(fault, values[0])

    def samples(self, length: int) -> Floats:
        """The first `length` samples, as samples x channels."""
        blocks = itertools.islice(self.blocks(), length // _STRETCH + 1)
        return np.concatenate([block.samples for block in blocks])[:length]

    def links_at(self, sample: int) -> tuple[TrueLink, ...]:
        cut = {(fault.source, fault.channel) for fault in self.injections if fault.acts_at(sample)}
        acting = (link for link in self.links if link.phase in (None, _phase(sample)))
        return tuple(link for link in acting if (link.source, link.target) not in cut)

    def truth(self) -> dict[str, object]:
        """The true graph and faults, ready for JSON."""
        switches = any(link.phase is not None for link in self.links)
        rest = {"switch_every": switches and SWITCH_EVERY, "period_s": self.period_s, "faults": self.injections}
        return {"channels": self.channels, "links": self.links} | {key: value for key, value in rest.items() if value}

    def injecting(self, text: str) -> Self:
        """The same system with one more fault, written as for `--inject`."""
        fault = parse_injection(text, self.channels, self.period_s)
        if fault.kind in ("load", "cut") and fault.channel not in self.recovery:
            raise SettingError(f"Cannot inject {text!r}: {fault.channel} takes only an offset, or can be frozen.")
        sources = [link.source for link in self.links if link.target == fault.channel]
        if fault.source and fault.source not in sources:
            drivers = ", ".join(sources) or "no channel"
            raise SettingError(f"Cannot inject {text!r}: there is no such link. {fault.channel} follows {drivers}.")
        if fault.kind in ("load", "offset") and fault.size is None:
            healthy = dataclasses.replace(self, injections=()).samples(self.length)
            spread = healthy[:, self.channels.index(fault.channel)].std()
            fault = msgspec.structs.replace(fault, size=float(f"{_FAULT_SPREADS * spread:.2g}"))
        return dataclasses.replace(self, injections=(*self.injections, fault))


class Term(NamedTuple):
    """Adds weight * shape(inputs) to the target. An input is (channel, lag)."""

    target: int
    shape: int
    weight: float
    inputs: Sequence[tuple[int, int]]
    phase: int | None = None


def coupled(names: tuple[str, ...], terms: Sequence[Term], seed: int, noise: Floats | float) -> Scenario:
    """The system in which each channel is its noise plus its terms."""
    wiring = np.array([(term.target, term.shape, *term.inputs[0], *term.inputs[-1]) for term in terms], np.int64)
    weights = np.array([[term.weight * (term.phase in (None, phase)) for term in terms] for phase in (0, 1)])
    links = (
        TrueLink(names[source], names[term.target], lag, term.phase)
        for term in terms
        for source, lag in term.inputs
        if source != term.target
    )
    recovery = {names[term.target]: 1 - term.weight for term in terms if term.inputs == [(term.target, 1)]}

    def advance(path: Floats, start: int, cuts: Collection[tuple[int, int]]) -> None:
        wired = wiring.copy()
        sources = wired[:, 2::2]
        for source, target in cuts:
            sources[(sources == source) & (wired[:, :1] == target)] = dynamics.CUT
        dynamics.advance_coupled(path, LONGEST_LAG, wired, weights[_phase(start)])

    return Scenario(names, tuple(dict.fromkeys(links)), seed, advance, noise, recovery=recovery)


def _phase(sample: int) -> int:
    return max(sample, 0) // SWITCH_EVERY % 2
