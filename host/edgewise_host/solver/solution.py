"""The solver's answer: one undirected graph for each window."""

import math
import os
import shlex
from dataclasses import dataclass
from datetime import tzinfo
from typing import Any, BinaryIO

import numpy as np

from edgewise_host.solver.changes import Change
from edgewise_host.solver.settings import SolverSettings
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.text import clock_time, printable, table

FORMAT_VERSION = 1
_EDGES_SHOWN = 15
_NOTES_SHOWN = 20
_MEANING = (
    "These edges are undirected: they join channels that rise and fall together at the same moment.\n"
    "For which channel drives which, and for delayed, opposed or nonlinear links, use 'edgewise infer' or 'show'."
)


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    channels: tuple[str, ...]
    pairs: Ints
    """Allowed edges x 2 channel indices."""
    weights: Floats
    """Windows x allowed edges. An absent edge is exactly 0."""
    window_start: Ints
    window_samples: Ints
    window_time: Floats
    """The time of each window's start, in Unix seconds. NaN where the data have no dates."""
    coupled: Flags
    """For each window, whether it is tied to the one before."""
    settings: SolverSettings
    """With window, alpha, beta and gamma filled in."""
    mean_degree: float
    gap: float
    """The duality gap: the objective is at most this far above its minimum."""
    error: float
    """The bound that follows on |weights - exact weights| / |weights|."""
    iterations: int
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    reading: str = ""
    """The account of how a file was read."""
    zone: tzinfo | None = None
    """That of a recording, if it names one."""
    period_s: float | None = None

    def adjacency(self, window: int) -> Floats:
        """One window's graph as a symmetric matrix, channels x channels."""
        matrix = np.zeros((len(self.channels),) * 2)
        matrix[*self.pairs.T] = matrix.T[*self.pairs.T] = self.weights[window]
        return matrix

    @property
    def options(self) -> str:
        """The command-line options that repeat this run."""
        chosen = self.settings
        words = f"--window {chosen.window} --penalty {chosen.penalty} --prior {chosen.prior}"
        words += "".join(f" --{name} {getattr(chosen, name):.15g}" for name in ("alpha", "beta", "gamma"))
        words += f" --neighbours {chosen.neighbours}" * (chosen.neighbours is not None)
        if isinstance(chosen.edges, str | os.PathLike):
            words += f" --edges {shlex.quote(printable(os.fspath(chosen.edges)))}"
        return words + " --no-scaling" * (not chosen.scaling)

    def _facts(self) -> dict[str, Any]:
        names = ("window", "penalty", "prior", "alpha", "beta", "gamma", "scaling", "solver")
        proof = {"mean_degree": self.mean_degree, "gap": self.gap, "error": self.error, "iterations": self.iterations}
        return {name: getattr(self.settings, name) for name in names} | proof

    def _arrays(self) -> dict[str, Any]:
        names = ("channels", "pairs", "weights", "window_start", "window_samples", "window_time", "coupled")
        return {name: np.asarray(getattr(self, name)) for name in names}

    def save(self, file: BinaryIO | str) -> None:
        """Write an NPZ file, which `numpy.load` reads."""
        changes = np.array([change.sample for change in self.changes], np.int64)
        np.savez_compressed(file, version=FORMAT_VERSION, change_samples=changes, **self._arrays(), **self._facts())

    def as_dict(self) -> dict[str, Any]:
        """Plain lists, strings and numbers. In JSON, an unknown time and an infinite gamma become null."""
        changes = [
            change._asdict()
            | {"time": float(self.window_time[change.window]), "time_text": self._time_text(change)}
            | {"edges": [edge._asdict() for edge in change.edges]}
            for change in self.changes
        ]
        words = {"directed": False, "options": self.options, "changes": changes, "notes": list(self.notes)}
        arrays = {name: array.tolist() for name, array in self._arrays().items()}
        return self._facts() | words | {"period_s": self.period_s} | arrays

    def __str__(self) -> str:
        count = len(self.weights)
        lines = [self.reading, ""] if self.reading else []
        lines += [
            f"{len(self.channels):,} channels, {count:,} window{'s' * (count > 1)} of {self.settings.window:,} "
            f"samples, mean degree {self.mean_degree:.1f}",
            f"Settings: {self.options}",
            f"Duality gap {self.gap:.1e}: the weights are within {self.error:.0e} of the exact ones, relatively",
            "",
            self._strongest(),
            "",
            *(
                [line for change in self.changes for line in self._told(change)]
                or ["No change of the graph stands out from the noise."]
            ),
            "",
            *(printable(f"Note: {note}") for note in self.notes[:_NOTES_SHOWN]),
        ]
        if len(self.notes) > _NOTES_SHOWN:
            lines.append(f"Note: --json lists {len(self.notes) - _NOTES_SHOWN:,} more notes")
        return "\n".join([*lines, _MEANING])

    __repr__ = __str__

    def _strongest(self) -> str:
        means = self.weights.mean(0)
        rows = [
            (" -- ".join(self.channels[end] for end in self.pairs[edge]), f"{means[edge]:.3g}", f"{share:.0%}")
            for edge in np.argsort(-means, kind="stable")[:_EDGES_SHOWN]
            if (share := np.mean(self.weights[:, edge] > 0))
        ]
        return table([("strongest edges", "mean weight", "of windows"), *rows])

    def _time_text(self, change: Change) -> str | None:
        time = self.window_time[change.window]
        return None if math.isnan(time) else clock_time(time // 1, self.zone)

    def _told(self, change: Change) -> list[str]:
        when = f" ({text.replace('T', ' ')})" if (text := self._time_text(change)) else ""
        rows = [(f"  {edge.a} -- {edge.b}", f"{edge.before:.3g}", "to", f"{edge.after:.3g}") for edge in change.edges]
        return [f"Change at sample {change.sample:,}{when}: {change.size:.0%} of the weight moved", table(rows[:4])]
