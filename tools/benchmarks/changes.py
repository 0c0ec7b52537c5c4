"""How often `solve` lists a change where there is none, and finds one where there is.

Signals are smooth on a random graph. A slow plant passes them through a first-order lag of 30 samples. Each steady case
has 200 seeds. Each changing case has 40, and counts as found within 2.5% of the recording's length.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import lfilter

from benchmarks import Row
from edgewise_host import solve

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.changing_graphs import smooth_signals, switching_graphs

STEADY: list[tuple[int, int, str, dict[str, Any]]] = [
    (8, 100, "white", {}),
    (4, 500, "white", {"gamma": 0}),
    (12, 5000, "white", {"penalty": "switching"}),
    (8, 4000, "white", {"window": 1000, "prior": "fixed-total"}),
    (8, 1000, "white", {"window": 5}),
    (8, 3000, "heavy-tailed", {}),
    (8, 3000, "slow", {}),
    (8, 3000, "slow", {"scaling": False}),
    (8, 3000, "on/off", {}),
]
CHANGING = [(8, 400, "white"), (20, 2000, "white"), (10, 12_000, "slow")]


def signals(channels: int, length: int, kind: str, seed: int, regimes: int = 1) -> np.ndarray:
    samples = smooth_signals(switching_graphs(channels, regimes, seed, regimes, degree=3), length // regimes, seed + 1)
    if kind == "heavy-tailed":
        return samples * np.random.default_rng(seed + 2).standard_t(2, (length, 1))
    slow = lfilter([1], [31, -30], samples, axis=0)
    return {"white": samples, "slow": slow, "on/off": 1.0 * (slow > 0)}[kind]


def measure() -> Iterator[Row]:
    for channels, length, kind, settings in STEADY:
        runs = [bool(solve(signals(channels, length, kind, n), **settings).changes) for n in range(1000, 1600, 3)]
        given = "".join(f", {name}={value}" for name, value in settings.items())
        yield Row(f"Steady, {channels} x {length:,}, {kind}{given}: runs with a change", f"{np.mean(runs):.1%}", "2%")
    for channels, length, kind in CHANGING:
        found = (solve(signals(channels, length, kind, n, 2)).changes for n in range(1000, 1120, 3))
        runs = [any(abs(change.sample / length - 0.5) <= 0.025 for change in changes) for changes in found]
        yield Row(f"A new graph halfway, {channels} x {length:,}, {kind}: found", f"{np.mean(runs):.0%}")
