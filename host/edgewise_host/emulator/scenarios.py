"""Seeded systems whose true graph is known.

    plant = scenario("plant", seed=1)
    plant.channels, plant.links, plant.samples(3000)

A seed always gives the same stream, of which a shorter run is the beginning.
"""

import dataclasses
from collections.abc import Iterable

import numpy as np

from edgewise_host.emulator import dynamics as d
from edgewise_host.emulator.catalogue import SCENARIOS
from edgewise_host.emulator.room import room
from edgewise_host.emulator.system import LONGEST_LAG, Scenario, Term, TrueLink, coupled
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import MAX_CHANNELS


def scenario(name: str, channels: int | None = None, seed: int = 0, *, inject: str | Iterable[str] = ()) -> Scenario:
    """One of `SCENARIOS`. Those with no fixed channels have 8 unless told otherwise.

    `inject` is one or more faults, written as for `--inject`: "offset:flow=2.5@4000..5000".
    """
    system = _healthy(name, channels, seed)
    for fault in [inject] if isinstance(inject, str) else inject:
        system = system.injecting(fault)
    return system


def _healthy(name: str, channels: int | None, seed: int) -> Scenario:
    if name not in SCENARIOS:
        raise SettingError(f"No scenario is named {name!r}. Choose from: {', '.join(SCENARIOS)}.")
    if make := {"plant": _plant, "room": room, "lorenz": _lorenz}.get(name):
        fixed = make(seed)
        if channels not in (None, len(fixed.channels)):
            raise SettingError(f"The {name} scenario has {len(fixed.channels)} channels. Leave out --channels.")
        return fixed
    count, fewest = 8 if channels is None else channels, 4 if name in ("lorenz96", "switching") else 3
    if not fewest <= count <= MAX_CHANNELS:
        raise SettingError(f"The {name} scenario takes from {fewest} to {MAX_CHANNELS} channels, not {count}.")
    names = tuple(f"x{n + 1}" for n in range(count))
    return _lorenz96(names, seed) if name == "lorenz96" else _random_graph(name, names, seed)


def _random_graph(kind: str, names: tuple[str, ...], seed: int) -> Scenario:
    """Every channel has two drivers. Linear weights sum to less than 1 in size, so any graph is stable."""
    rng = np.random.default_rng([seed, 0])
    curves = [d.SATURATING, d.VALLEY, d.WAVE, d.THRESHOLD]
    terms = []
    for target in range(len(names)):
        others = (target + 1 + rng.permutation(len(names) - 1)[:3]) % len(names)
        inputs = [(int(source), int(rng.integers(1, 4))) for source in others]
        weights = rng.choice([-1, 1], 3) * rng.uniform(0.85, 1, 3)
        terms.append(Term(target, d.LINEAR, rng.uniform(0.15, 0.3), [(target, 1)]))
        if kind == "interacting":
            shape = int(rng.choice([d.PRODUCT, d.GATED, d.DISTANCE]))
            terms.append(Term(target, shape, 0.65 * weights[0], inputs[:2]))
            continue
        # Under "switching", every other channel trades its second driver for a third and back.
        phases = [None, 0, 1] if kind == "switching" and target % 2 == 0 else [None, None]
        for source, weight, phase in zip(inputs, weights, phases, strict=False):
            shape, size = (d.LINEAR, 0.34) if kind == "linear" else (int(rng.choice(curves)), 0.45)
            terms.append(Term(target, shape, size * weight, [source], phase))
    return coupled(names, terms, seed, noise=0.8 if kind == "linear" else 0.7)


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
    terms = [Term(n, d.LINEAR, kept, [(n, 1)]) for n, kept in enumerate(inertia)] + [
        Term(flow, d.LINEAR, 0.45, [(pump, 2)]),
        Term(flow, d.SATURATING, 0.45, [(valve, 1)]),
        Term(pressure, d.LINEAR, 0.45, [(pump, 1)]),
        Term(pressure, d.THRESHOLD, -0.45, [(valve, 1)]),
        Term(temperature, d.LINEAR, 0.4, [(heater, 4)]),
        Term(temperature, d.SATURATING, -0.35, [(flow, 3)]),
        Term(vibration, d.VALLEY, 0.7, [(pump, 1)]),
    ]
    noise = np.array([0.7, 0.8, 0.7, 0.5, 0.55, 0.5, 0.6, 0.6])
    return dataclasses.replace(coupled(tuple(usual), terms, seed, noise), offset=level, scale=spread)


def _lorenz(seed: int) -> Scenario:
    links = tuple(TrueLink(source, target, 1) for source, target in ("yx", "xy", "zy", "xz", "yz"))
    return Scenario(("x", "y", "z"), links, seed, lambda path, *_: d.advance_lorenz(path, LONGEST_LAG))


def _lorenz96(names: tuple[str, ...], seed: int) -> Scenario:
    ring = len(names)
    links = tuple(TrueLink(names[(n + step) % ring], names[n], 1) for n in range(ring) for step in (-2, -1, 1))
    return Scenario(names, links, seed, lambda path, *_: d.advance_lorenz96(path, LONGEST_LAG), noise=0.2)
