"""The edges' half of the dual. Given the nodes' multipliers, each edge is its own problem, so threads share them."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edgewise_host.solver.core.chains import Chain
from edgewise_host.solver.core.problem import Distances, Problem
from edgewise_host.solver.core.sweeps import Anchor, Share, respond, sweep
from edgewise_shared.arrays import Floats, Ints

_NOTHING = np.zeros((0, 0))
NO_ANCHOR = Anchor(_NOTHING, _NOTHING, np.zeros((1, 1)))
_ENTRIES_PER_THREAD = 500_000  # With fewer, waking a thread takes about as long as its work.


class Edges:
    """The best weights for the multipliers last given to `solve`."""

    degrees: Floats
    norm: float
    solved = False

    def __init__(self, problem: Problem, threads: int) -> None:
        distances = problem.distances
        self._problem, self._beta = problem, float(problem.beta)
        self._smooth = problem.penalty == "smooth" and problem.gamma < math.inf
        self._tie = float(problem.gamma * (4 if self._smooth else 2))
        threads = max(1, min(threads, distances.values.size // _ENTRIES_PER_THREAD))
        self._shares = [_share(distances, distances.chains[n::threads].copy()) for n in range(threads)]
        self._pool = ThreadPoolExecutor(threads)  # Its threads end when it is dropped.

    def _each[Result](self, work: Callable[[Share], Result]) -> list[Result]:
        others = self._pool.map(work, self._shares[1:]) if len(self._shares) > 1 else ()
        return [work(self._shares[0]), *others]

    def _sweep(self, dense: Floats) -> list[float]:
        multipliers, anchor = self._solved_for
        return self._each(lambda share: sweep(share, multipliers, self._beta, self._tie, self._smooth, anchor, dense))

    def solve(self, multipliers: Floats, anchor: Anchor = NO_ANCHOR) -> None:
        self.solved, self._solved_for = True, (multipliers, anchor)
        self.norm = math.sqrt(sum(self._sweep(_NOTHING)))
        self.degrees = _total([share.degrees for share in self._shares])

    def count(self) -> int:
        """How many weights are positive."""
        return sum(int(share.counts.sum()) for share in self._shares)

    def slopes(self) -> Floats:
        return _total([share.slopes for share in self._shares])

    def respond(self, step: Floats, change: Floats) -> Floats:
        """`change`, which is overwritten, plus the change in the degrees for a step in the multipliers."""

        def add(share: Share) -> Floats:
            part = change if share is self._shares[0] else np.zeros_like(step)
            respond(share, step, self._beta, part)
            return part

        return _total(self._each(add))

    def weights(self, overwrite: bool = False) -> Floats:
        """Edges x windows. With `overwrite` they take the place of the problem's distances, which halves the memory."""
        distances = self._problem.distances
        dense = distances.values if overwrite else np.zeros(distances.values.shape)
        self._sweep(dense)
        if overwrite and distances.known < dense.size:
            dense[np.isinf(dense)] = 0
        return dense

    def certificate(self, multipliers: Floats, edge_gap: float = 0.0) -> tuple[float, float]:
        """The duality gap, and the bound on the weights' relative error that follows from strong convexity."""
        prior = self._problem.degree_prior
        gap = max(prior.gap(multipliers, self.degrees), 0.0) + edge_gap
        distance = math.sqrt(gap / self._problem.beta) + prior.violation(self.degrees)
        return gap, distance / self.norm if self.norm else math.inf


def _total(parts: list[Floats]) -> Floats:
    return functools.reduce(np.add, parts)


def _share(distances: Distances, chains: Ints) -> Share:
    entries, windows = int((chains[:, 2] - chains[:, 1]).sum()), len(distances.coupled)
    lists = np.empty(entries, np.uint32), np.empty(entries, np.float32), np.empty(entries, np.float32)
    counts, (degrees, slopes) = np.empty(len(chains), np.uint32), np.empty((2, distances.nodes, windows))
    return Share(distances.pairs, distances.values, chains, counts, *lists, degrees, slopes, Chain.empty(windows))
