"""The edges' half of the dual. Given the nodes' multipliers, each edge is its own problem, so threads share them."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edgewise_host.solver.core.chains import Chain
from edgewise_host.solver.core.problem import Distances, Problem
from edgewise_host.solver.core.sweeps import Anchor, Share, respond, sweep, unpack
from edgewise_shared.arrays import Floats, Ints

NO_ANCHOR = Anchor(np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((1, 1)))
_ENTRIES_PER_THREAD = 500_000  # With fewer, waking a thread takes about as long as its work.


class Edges:
    """The best weights for the multipliers last given to `solve`. Use it in a `with` block."""

    degrees: Floats
    norm: float

    def __init__(self, problem: Problem, threads: int) -> None:
        distances = problem.distances
        self._problem = problem
        self._smooth = problem.penalty == "smooth" and problem.gamma < math.inf
        self._tie = float(problem.gamma * (4 if self._smooth else 2))
        threads = max(1, min(threads, distances.values.size // _ENTRIES_PER_THREAD))
        self._shares = [_share(distances, distances.chains[n::threads].copy()) for n in range(threads)]
        self._counts = (0,) * threads
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Edges:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def _each[Result](self, work: Callable[[Share, int], Result]) -> list[Result]:
        others = self._pool.map(work, self._shares[1:], self._counts[1:]) if len(self._shares) > 1 else ()
        return [work(self._shares[0], self._counts[0]), *others]

    def solve(self, multipliers: Floats, anchor: Anchor = NO_ANCHOR) -> None:
        beta = float(self._problem.beta)
        swept = self._each(lambda share, _: sweep(share, multipliers, beta, self._tie, self._smooth, anchor))
        self._counts, squares = zip(*swept, strict=True)
        self.norm = math.sqrt(sum(squares))
        self.degrees = _total([share.degrees for share in self._shares])

    def slopes(self) -> Floats:
        return _total([share.slopes for share in self._shares])

    def respond(self, step: Floats, change: Floats) -> Floats:
        """`change`, which is overwritten, plus the change in the degrees for a step in the multipliers."""

        def add(share: Share, count: int) -> Floats:
            part = change if share is self._shares[0] else np.zeros_like(step)
            respond(share, count, step, self._tie, self._smooth, part)
            return part

        return _total(self._each(add))

    def weights(self) -> Floats:
        dense = np.zeros(self._problem.distances.values.shape)
        self._each(lambda share, count: unpack(share, count, dense))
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
    pull, curvature, weights, pivots = np.empty((4, windows))
    runs, pending = np.empty((2, windows, 2), np.int64)
    degrees, slopes = np.empty((2, distances.nodes, windows))
    chain = Chain(pull, curvature, weights, pivots, runs, pending)
    buffers = np.empty((entries, 3), np.int32), np.empty(entries), np.empty(entries)
    return Share(distances.pairs, distances.values, chains, *buffers, degrees, slopes, chain)
