"""Seeded systems whose true graph is known.

    plant = scenario("plant", seed=1)
    plant.channels, plant.links, plant.samples(3000)

A seed always gives the same stream, of which a shorter run is the beginning.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from edgewise_host.emulator import dynamics as d
from edgewise_host.emulator.settings import SCENARIOS, SWITCH_EVERY
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import MAX_CHANNELS, Block

_LONGEST_LAG = 8
_STRETCH = 1000  # Samples made at a time. The first stretch is thrown away, while the system settles.
_DECIMALS = 5


class TrueLink(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str
    target: str
    lag: int
    phase: int | None = None
    """In a switching scenario, the link exists only while (sample // SWITCH_EVERY) % 2 equals this."""


@dataclasses.dataclass(frozen=True)
class Scenario:
    channels: tuple[str, ...]
    links: tuple[TrueLink, ...]
    seed: int
    advance: Callable[[Floats, int], None]
    """Turns noise into the system's path in place, given the number of the first sample."""
    noise: Floats | float = 1.0
    offset: Floats | float = 0.0
    scale: Floats | float = 1.0

    def blocks(self) -> Iterator[Block]:
        """The endless stream."""
        rng = np.random.default_rng([self.seed, 1])
        past = rng.normal(size=(_LONGEST_LAG, len(self.channels)))
        for start in itertools.count(-_STRETCH, _STRETCH):
            path = np.concatenate([past, self.noise * rng.normal(size=(_STRETCH, len(self.channels)))])
            self.advance(path, start)
            past = path[-_LONGEST_LAG:]
            if start >= 0:
                yield Block(self.channels, (self.offset + self.scale * path[_LONGEST_LAG:]).round(_DECIMALS))

    def samples(self, length: int) -> Floats:
        """The first `length` samples, as samples x channels."""
        blocks = itertools.islice(self.blocks(), length // _STRETCH + 1)
        return np.concatenate([block.samples for block in blocks])[:length]

    def links_at(self, sample: int) -> tuple[TrueLink, ...]:
        return tuple(link for link in self.links if link.phase in (None, _phase(sample)))

    def truth(self) -> dict[str, object]:
        """The true graph, ready for JSON."""
        switches = any(link.phase is not None for link in self.links)
        return {"channels": self.channels, "links": self.links} | ({"switch_every": SWITCH_EVERY} if switches else {})


def scenario(name: str, channels: int | None = None, seed: int = 0) -> Scenario:
    """One of `SCENARIOS`. Those with no fixed channels have 8 unless told otherwise."""
    if name not in SCENARIOS:
        raise SettingError(f"No scenario is named {name!r}. Choose from: {', '.join(SCENARIOS)}.")
    if name in ("plant", "lorenz"):
        fixed = _plant(seed) if name == "plant" else _lorenz(seed)
        if channels not in (None, len(fixed.channels)):
            raise SettingError(f"The {name} scenario has {len(fixed.channels)} channels. Leave out --channels.")
        return fixed
    count, fewest = 8 if channels is None else channels, 4 if name in ("lorenz96", "switching") else 3
    if not fewest <= count <= MAX_CHANNELS:
        raise SettingError(f"The {name} scenario takes from {fewest} to {MAX_CHANNELS} channels, not {count}.")
    names = tuple(f"x{n + 1}" for n in range(count))
    return _lorenz96(names, seed) if name == "lorenz96" else _random_graph(name, names, seed)


class _Term(NamedTuple):
    """Adds weight * shape(inputs) to the target. An input is (channel, lag)."""

    target: int
    shape: int
    weight: float
    inputs: Sequence[tuple[int, int]]
    phase: int | None = None


def _phase(sample: int) -> int:
    return max(sample, 0) // SWITCH_EVERY % 2


def _coupled(names: tuple[str, ...], terms: Sequence[_Term], seed: int, noise: Floats | float) -> Scenario:
    wiring = np.array([(term.target, term.shape, *term.inputs[0], *term.inputs[-1]) for term in terms], np.int64)
    weights = np.array([[term.weight * (term.phase in (None, phase)) for term in terms] for phase in (0, 1)])
    links = tuple(
        TrueLink(names[source], names[term.target], lag, term.phase)
        for term in terms
        for source, lag in term.inputs
        if source != term.target
    )

    def advance(path: Floats, start: int) -> None:
        d.advance_coupled(path, _LONGEST_LAG, wiring, weights[_phase(start)])

    return Scenario(names, links, seed, advance, noise)


def _random_graph(kind: str, names: tuple[str, ...], seed: int) -> Scenario:
    """Every channel has two drivers. Linear weights sum to less than 1 in size, so any graph is stable."""
    rng = np.random.default_rng([seed, 0])
    curves = [d.SATURATING, d.VALLEY, d.WAVE, d.THRESHOLD]
    terms = []
    for target in range(len(names)):
        others = (target + 1 + rng.permutation(len(names) - 1)[:3]) % len(names)
        inputs = [(int(source), int(rng.integers(1, 4))) for source in others]
        weights = rng.choice([-1, 1], 3) * rng.uniform(0.85, 1, 3)
        terms.append(_Term(target, d.LINEAR, rng.uniform(0.15, 0.3), [(target, 1)]))
        if kind == "interacting":
            shape = int(rng.choice([d.PRODUCT, d.GATED, d.DISTANCE]))
            terms.append(_Term(target, shape, 0.65 * weights[0], inputs[:2]))
            continue
        # Under "switching", every other channel trades its second driver for a third and back.
        phases = [None, 0, 1] if kind == "switching" and target % 2 == 0 else [None, None]
        for source, weight, phase in zip(inputs, weights, phases, strict=False):
            shape, size = (d.LINEAR, 0.34) if kind == "linear" else (int(rng.choice(curves)), 0.45)
            terms.append(_Term(target, shape, size * weight, [source], phase))
    return _coupled(names, terms, seed, noise=0.8 if kind == "linear" else 0.7)


def _plant(seed: int) -> Scenario:
    """A pumped heating loop. Flow follows pump and valve together, and the pump shakes off its design speed."""
    usual = {  # Level, spread, and the share of its last value that a channel keeps.
        "pump": (1450, 60, 0.7),
        "valve": (55, 9, 0.6),
        "heater": (12, 1.5, 0.7),
        "flow": (42, 4, 0.3),
        "pressure": (3.2, 0.25, 0.3),
        "temperature": (64, 2.5, 0.45),
        "vibration": (2.8, 0.4, 0.2),
        "ambient": (21, 0.6, 0.8),
    }
    level, spread, inertia = np.array(list(usual.values())).T
    pump, valve, heater, flow, pressure, temperature, vibration, _ = range(len(usual))
    terms = [_Term(n, d.LINEAR, kept, [(n, 1)]) for n, kept in enumerate(inertia)] + [
        _Term(flow, d.LINEAR, 0.45, [(pump, 2)]),
        _Term(flow, d.SATURATING, 0.45, [(valve, 1)]),
        _Term(pressure, d.LINEAR, 0.45, [(pump, 1)]),
        _Term(pressure, d.THRESHOLD, -0.45, [(valve, 1)]),
        _Term(temperature, d.LINEAR, 0.4, [(heater, 4)]),
        _Term(temperature, d.SATURATING, -0.35, [(flow, 3)]),
        _Term(vibration, d.VALLEY, 0.7, [(pump, 1)]),
    ]
    noise = np.array([0.7, 0.8, 0.7, 0.5, 0.55, 0.5, 0.6, 0.6])
    return dataclasses.replace(_coupled(tuple(usual), terms, seed, noise), offset=level, scale=spread)


def _lorenz(seed: int) -> Scenario:
    links = tuple(TrueLink(source, target, 1) for source, target in ("yx", "xy", "zy", "xz", "yz"))
    return Scenario(("x", "y", "z"), links, seed, lambda path, _: d.advance_lorenz(path, _LONGEST_LAG))


def _lorenz96(names: tuple[str, ...], seed: int) -> Scenario:
    ring = len(names)
    links = tuple(TrueLink(names[(n + step) % ring], names[n], 1) for n in range(ring) for step in (-2, -1, 1))
    return Scenario(names, links, seed, lambda path, _: d.advance_lorenz96(path, _LONGEST_LAG), noise=0.2)
