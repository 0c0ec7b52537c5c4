"""One target's regression on the last steps of a stretch.

Its columns stand in four runs: the base (the target, a constant, a trend and its own past), the lagged terms, the terms
of other channels at the same instant, and those channels' last values, which make their present ones tell only what is
new.
"""

import copy
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import LINEAR
from edgewise_device.estimator.features.terms import CONSTANT, OWN_EDGES, TREND, Term, write_columns
from edgewise_device.estimator.model.regression import RIDGE, dot, normalise, sweep_in
from edgewise_device.estimator.model.weights import calmed, skip_unusable
from edgewise_device.estimator.signal.stretch import Stretch
from edgewise_shared.arrays import Floats

REWEIGHTINGS = 2
SAME_WEIGHTS = 0.1  # They are kept while the error changes by less than this share.
PIECE, PIECES = 128, 32  # Drift is slow beside so many steps, and beside a fit cut into so many pieces.
JOLT = 200.0  # Times what the other pieces hold on average.
OWN_PAST = 3
"""The column at which the windows of the target's own past begin."""


@functools.lru_cache(maxsize=2048)
def _base(target: int, longest: int) -> tuple[Term, ...]:
    own = (Term(target, LINEAR, lag, end - lag) for lag, end in itertools.pairwise(OWN_EDGES) if end <= longest)
    return Term(target, LINEAR, 0), Term(CONSTANT, LINEAR, 0), Term(TREND, LINEAR, 0), *own


class Fit:
    """`table` has the base and the lagged terms swept in."""

    def __init__(self, stretch: Stretch, target: int, terms: Sequence[Term], scales: Floats, forgetting: float) -> None:
        """`scales` is the square root of each step's weight."""
        self.stretch, self.target, self.scales, self.forgetting = stretch, target, scales, forgetting
        self.usable = 0.0
        base = _base(target, min(len(scales) // 4 + 1, OWN_EDGES[-1]))
        lagged, instant = [term for term in terms if term.lag], [term for term in terms if not term.lag]
        context = [
            Term(partner, LINEAR, lag) for partner in sorted({term.channel for term in instant}) for lag in (1, 2)
        ]
        self.terms = [*base, *lagged, *instant, *context]
        self.layout = np.array(self.terms)
        self.lagged_from, self.instant_from = len(base), len(base) + len(lagged)
        self.context_from = self.instant_from + len(instant)
        self.columns = np.empty((len(self.terms), len(scales)))

    @classmethod
    def of(cls, stretch: Stretch, target: int, terms: Sequence[Term], rows: int, forgetting: float) -> Fit:
        """Over the last `rows` steps, whose weights fall by the share `forgetting` with each step of age."""
        prior = np.exp(0.5 * forgetting * np.arange(1 - rows, 1)) if forgetting else np.ones(rows)
        fit = cls(stretch, target, terms, prior, forgetting)
        skip_unusable(stretch.raw, stretch.complete, stretch.ages, fit.layout[: fit.context_from], prior)
        weights = prior * prior
        fit.usable = float(weights.sum() ** 2 / (weights @ weights + 1e-300))
        fit.solve()
        for _ in range(REWEIGHTINGS if fit.steps > 0 else 0):
            factors = calmed(fit.errors, fit.scales, prior, stretch.raw[target, -rows:])
            if factors is None:
                break
            fit.scales = prior * factors
            fit.solve()
        return fit

    @property
    def steps(self) -> float:
        """How many steps the fit rests on, less those that its coefficients use up."""
        return max(self.usable - self.instant_from, 0) if self.factors[0] > 0 else 0.0

    @property
    def resting(self) -> float:
        """The share of steps at which the target does not move."""
        return float(self.stretch.scaling[self.target]["resting"])

    @property
    def noiseless(self) -> bool:
        """Whether the target glides with almost no noise of its own, as in a simulation."""
        return bool(self.stretch.scaling[self.target]["dither"] > 0) and self.resting < 0.5

    @property
    def nearest(self) -> int:
        """The shortest lag of a source. A switch's mean hides when it moved in the last step, and its effects tell."""
        return 2 if self.stretch.level and self.resting > 0.5 else 1

    def left(self) -> float:
        """The share of the target that all its terms leave unexplained."""
        return max(float(self.with_present()[0, 0]), RIDGE)

    def model(self) -> list[Term]:
        """The terms that are not in every model."""
        return self.terms[self.lagged_from : self.context_from]

    def runs(self) -> list[tuple[int, int, int]]:
        """The kind, first column and end of the lagged terms and of the instant ones, where there are any."""
        runs = (1, self.lagged_from, self.instant_from), (0, self.instant_from, self.context_from)
        return [run for run in runs if run[1] < run[2]]

    def with_terms(self, terms: Sequence[Term]) -> Fit:
        """Other terms with the same weights."""
        fit = Fit(self.stretch, self.target, terms, self.scales, self.forgetting)
        fit.usable = self.usable
        fit.solve()
        return fit

    def afresh(self, terms: Sequence[Term]) -> Fit:
        """Other terms, with weights of their own unless the errors stay much the same."""
        if all(self.stretch.complete[channel] for term in terms for channel in (term.channel, term.other)):
            fit = self.with_terms(terms)
            if abs(math.log(fit.left() / self.left())) < SAME_WEIGHTS:
                return fit
        return Fit.of(self.stretch, self.target, terms, len(self.scales), self.forgetting)

    def without_drift(self) -> Fit:
        """The same, but blind to all that a straight line explains within each of some long pieces.

        A piece that holds nearly all of a column is left out. One jolt, such as a restart, would bend the whole fit.
        """
        fit, pieces = copy.copy(self), min(max(len(self.scales) // PIECE, 1), PIECES)
        fit.columns, sizes = _straightened(self.columns, self.scales, pieces)
        fit.columns[1:OWN_PAST] = sizes[1:OWN_PAST] = 0
        others = (sizes.sum(axis=1, keepdims=True) - sizes) / max(pieces - 1, 1)
        for piece in np.flatnonzero((sizes > JOLT * others).any(axis=0) & (pieces > 3)):
            fit.columns[:, piece * len(self.scales) // pieces : (piece + 1) * len(self.scales) // pieces] = 0
        fit._regress()
        return fit

    def solve(self) -> None:
        stretch = self.stretch
        write_columns(stretch.features, stretch.atoms, stretch.ages, self.layout, self.scales, self.columns)
        self._regress()

    def _regress(self) -> None:
        self.table = self.columns @ self.columns.T
        self.factors = normalise(self.table)
        sweep_in(self.table, 1, self.instant_from)
        self.errors = self.errors_of(self.table)
        """Weighted, and in the target's standard units."""

    def with_present(self) -> Floats:
        """The table with all columns swept in."""
        table = self.table.copy()
        sweep_in(table, self.instant_from, len(table))
        return table

    def coefficients(self, table: Floats) -> Floats:
        """In standard units. The target's own is -1."""
        coefficients: Floats = table[0] * (table.diagonal() < 0) * self.factors / (self.factors[0] or 1)
        coefficients[0] = -1
        return coefficients

    def errors_of(self, table: Floats) -> Floats:
        errors: Floats = -self.coefficients(table) @ self.columns
        return errors

    def most_promising(self, terms: Sequence[Term], most: int) -> list[Term]:
        """Those of `terms` that would take away most of the error, each on its own."""
        if not terms:
            return []
        stretch, columns = self.stretch, np.empty((len(terms), len(self.scales)))
        write_columns(stretch.features, stretch.atoms, stretch.ages, np.array(terms), self.scales, columns)
        table = self.table
        inside = np.flatnonzero(table.diagonal() < 0)
        shared = (columns @ self.columns.T * self.factors)[:, inside]
        whole = np.einsum("ij,ij->i", columns, columns)
        own = whole + np.einsum("ij,ij->i", shared @ table[np.ix_(inside, inside)], shared)
        gains = (columns @ self.errors) ** 2 / (np.maximum(own, 1e-7 * whole) + 1e-300)
        worthy = gains * self.steps > 6 * (self.errors @ self.errors)
        return [terms[index] for index in np.argsort(-gains)[:most] if worthy[index]]


@kernel
def _straightened(columns: Floats, scales: Floats, pieces: int) -> tuple[Floats, Floats]:
    """The columns less their lines, and the sum of squares that each has left in each piece."""
    out, sizes, ramp = np.empty(columns.shape), np.empty((len(columns), pieces)), np.empty(len(scales))
    for piece in range(pieces):
        begin, end = piece * len(scales) // pieces, (piece + 1) * len(scales) // pieces
        flat, slope = scales[begin:end], ramp[begin:end]
        for row in range(len(flat)):
            slope[row] = flat[row] * row
        weight = dot(flat, flat) + 1e-30
        middle = dot(flat, slope) / weight
        for row in range(len(flat)):
            slope[row] -= middle * flat[row]
        leverage = dot(slope, slope) + 1e-12 * weight
        for index in range(len(columns)):
            column, left = columns[index, begin:end], out[index, begin:end]
            level, rise = dot(column, flat) / weight, dot(column, slope) / leverage
            for row in range(len(flat)):
                left[row] = column[row] - level * flat[row] - rise * slope[row]
            sizes[index, piece] = dot(left, left)
    return out, sizes
