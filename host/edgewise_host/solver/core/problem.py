"""The one definition of the problem that both solvers solve.

    minimise  sum_k ( |W_k o Z_k|_1 + prior(W_k 1) + beta/2 |W_k|_F^2 )  +  gamma sum_k f(W_k - W_{k-1})

over symmetric, non-negative W_k. The code keeps each edge once, as w, so in its terms this is

    2 z'w + prior(degrees) + beta |w|^2 + 2 gamma f(differences of w along time)

where f sums squares (smooth) or magnitudes (switching).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgewise_host.solver.core.priors import PRIORS, DegreePrior
from edgewise_host.solver.settings import Penalty, Prior
from edgewise_shared.arrays import Flags, Floats, Ints

_ENTRIES_AT_ONCE = 500_000
_NODES_IN_CACHE = 4


@dataclass(frozen=True)
class Distances:
    """Z: how far apart the two ends of each allowed edge are in each window."""

    nodes: int
    pairs: Ints
    """Edges x 2."""
    values: Floats
    """Edges x windows. Infinity means unknown: the edge is then absent, and not tied to its neighbours in time."""
    coupled: Flags
    """For each window, whether it is tied to the one before."""

    @cached_property
    def chains(self) -> Ints:
        """Rows of (edge, first window, end window): the stretches over which an edge is tied along time."""
        found, rows = [], max(_ENTRIES_AT_ONCE // max(len(self.coupled), 1), 1)
        for first_edge in range(0, len(self.values), rows):
            known = np.isfinite(self.values[first_edge : first_edge + rows])
            tied = known[:, 1:] & known[:, :-1] & self.coupled[1:]
            starts, stops = known.copy(), known
            starts[:, 1:] &= ~tied
            stops[:, :-1] &= ~tied
            edges, first = np.divmod(np.flatnonzero(starts), known.shape[1])
            found.append(np.column_stack([first_edge + edges, first, np.flatnonzero(stops) % known.shape[1] + 1]))
        chains = np.vstack(found)
        # In this order, the rows of a few nodes stay in the processor's cache while each other node's are read once.
        low, high = self.pairs[chains[:, 0]].T
        return chains[np.lexsort((high, low // _NODES_IN_CACHE))]

    @cached_property
    def known(self) -> int:
        """How many values are."""
        return int((self.chains[:, 2] - self.chains[:, 1]).sum())

    @cached_property
    def nearest(self) -> Floats:
        """Nodes x windows: the distance to the nearest allowed neighbour."""
        nearest = np.full((self.nodes, len(self.coupled)), np.inf)
        order = np.argsort(self.pairs, axis=None, kind="stable")
        for node, edges in enumerate(np.split(order // 2, np.bincount(self.pairs.ravel()).cumsum()[:-1])):
            nearest[node] = self.values[edges].min(0, initial=np.inf)
        return nearest

    @cached_property
    def present(self) -> Flags:
        """Nodes x windows. A node with no possible edge is left out of that window's prior."""
        return np.isfinite(self.nearest)


@dataclass(frozen=True)
class Problem:
    distances: Distances
    prior: Prior
    penalty: Penalty
    alpha: float
    beta: float
    gamma: float
    """0 makes the windows independent, and infinity makes the graph static."""

    @cached_property
    def degree_prior(self) -> DegreePrior:
        return PRIORS[self.prior](self.alpha, self.distances.present)

    def first_guess(self) -> Floats:
        """At the multipliers."""
        return self.degree_prior.first_guess(self.distances.nearest, self.beta)


class Optimum(NamedTuple):
    """A solver's answer, with its proof."""

    weights: Floats
    """Edges x windows."""
    multipliers: Floats
    """Nodes x windows: the dual variables of the constraint that ties the degrees to the weights."""
    gap: float
    """The duality gap: the objective is at most this far above its minimum."""
    error: float
    """The bound that follows on |weights - exact weights| / |weights|."""
    iterations: int
