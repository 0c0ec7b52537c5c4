"""The poster's two priors on the degrees, each with what the solvers need of it and of its conjugate.

Arrays are nodes x windows. For multipliers m, the degrees that a prior wants are those that minimise m'd + prior(d).
The optimum is where these equal the degrees that the edges give.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from edgewise_shared.arrays import Flags, Floats

Operator = Callable[[Floats], Floats]


class DegreePrior(ABC):
    def __init__(self, alpha: float, present: Flags) -> None:
        self.alpha = alpha
        self.present = present

    @abstractmethod
    def first_guess(self, nearest: Floats, beta: float) -> Floats:
        """Multipliers from each node's distance to its nearest neighbour."""

    @abstractmethod
    def wanted(self, multipliers: Floats) -> Floats:
        """The degrees that minimise m'd + prior(d)."""

    @abstractmethod
    def stiffness(self, multipliers: Floats) -> Floats:
        """The prior's second derivative at the wanted degrees."""

    @abstractmethod
    def linearised(self, multipliers: Floats, degrees: Floats, damping: Floats) -> tuple[Floats, Operator]:
        """How fast the wanted degrees fall as the multipliers rise, plus `damping`: the diagonal, and the map."""

    @abstractmethod
    def longest_step(self, multipliers: Floats, step: Floats) -> float:
        """The largest multiple of `step` that keeps the multipliers well inside their domain."""

    @abstractmethod
    def gap(self, multipliers: Floats, degrees: Floats) -> float:
        """How far m'd + prior(d) is above its minimum, computed without cancellation."""

    @abstractmethod
    def violation(self, degrees: Floats) -> float:
        """How far the weights are from meeting the prior's constraint."""

    @abstractmethod
    def proximal(self, degrees: Floats, step: float) -> Floats:
        """The d that minimises step * prior(d) + |d - degrees|^2 / 2."""

    @abstractmethod
    def value(self, degrees: Floats) -> float:
        """The prior's term of the objective."""


class LogDegree(DegreePrior):
    """-alpha sum log(d), after Kalofolias. Every node keeps an edge."""

    def first_guess(self, nearest: Floats, beta: float) -> Floats:
        half = np.where(self.present, nearest / 2, 0)
        # Enough for a few edges at each node: with none, Newton's method has no sense of scale.
        return np.asarray(1.35 * (half + np.sqrt(half**2 + self.alpha * beta / 4)))

    def wanted(self, multipliers: Floats) -> Floats:
        return self.present * (self.alpha / multipliers)

    def stiffness(self, multipliers: Floats) -> Floats:
        return self.present * multipliers**2 / self.alpha

    def linearised(self, multipliers: Floats, degrees: Floats, damping: Floats) -> tuple[Floats, Operator]:
        # Where the degree is too high, linearising m d = alpha in place of d = alpha / m keeps m from overshooting 0.
        # Where it is far too low, edges are about to appear that the Hessian knows nothing of, so steps are shortened.
        reached = degrees * multipliers / self.alpha
        slope = np.where(reached > 1, reached, 1 + 3 * (1 - reached) ** 2) * self.alpha / multipliers**2 + damping
        return slope, lambda step: slope * step

    def longest_step(self, multipliers: Floats, step: Floats) -> float:
        return 0.9 / max(float(-(step / multipliers).min()), 1e-9)

    def gap(self, multipliers: Floats, degrees: Floats) -> float:
        excess = self.present * (multipliers * degrees / self.alpha - 1)
        return self.alpha * float((excess - np.log1p(excess)).sum()) if excess.min() > -1 else np.inf

    def violation(self, degrees: Floats) -> float:
        return 0.0

    def proximal(self, degrees: Floats, step: float) -> Floats:
        return np.asarray((degrees + np.sqrt(degrees**2 + 4 * self.alpha * step)) / 2)

    def value(self, degrees: Floats) -> float:
        return -self.alpha * float(np.log(degrees[self.present]).sum())


class FixedTotal(DegreePrior):
    """alpha |d|^2, with each window's degrees adding up to its number of nodes, after Hu et al. and Dong et al."""

    # The dual is flat along a window's mean multiplier. This share of the other curvature keeps Newton's step finite.
    _MEAN_SHARE = 1e-6

    def _centred(self, values: Floats, share: float = 1.0) -> Floats:
        kept = self.present * values
        return np.asarray(kept - self.present * (share * kept.sum(0) / np.maximum(self.present.sum(0), 1)))

    def first_guess(self, nearest: Floats, beta: float) -> Floats:
        closest = np.where(self.present.any(0), nearest.min(0), 0)
        return np.asarray(np.minimum(nearest, closest + self.alpha) + beta / 4)

    def wanted(self, multipliers: Floats) -> Floats:
        return self.present - self._centred(multipliers) / (2 * self.alpha)

    def stiffness(self, multipliers: Floats) -> Floats:
        return np.where(self.present, 2.0 * self.alpha, 0.0)

    def linearised(self, multipliers: Floats, degrees: Floats, damping: Floats) -> tuple[Floats, Operator]:
        slope = 1 / (2 * self.alpha)
        return slope + damping, lambda step: slope * self._centred(step, 1 - self._MEAN_SHARE) + damping * step

    def longest_step(self, multipliers: Floats, step: Floats) -> float:
        return np.inf

    def gap(self, multipliers: Floats, degrees: Floats) -> float:
        return self.alpha * float(np.square(self._centred(degrees - self.wanted(multipliers))).sum())

    def violation(self, degrees: Floats) -> float:
        return float(np.linalg.norm((degrees - self.present).sum(0)))

    def proximal(self, degrees: Floats, step: float) -> Floats:
        return self.present + self._centred(degrees) / (1 + 2 * self.alpha * step)

    def value(self, degrees: Floats) -> float:
        return self.alpha * float(np.square(degrees).sum())


PRIORS: dict[str, Callable[[float, Flags], DegreePrior]] = {"log-degree": LogDegree, "fixed-total": FixedTotal}
