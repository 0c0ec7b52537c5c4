"""Choosing beta from a mean degree, and gamma on held-out data.

The objective itself scores a graph on held-out distances: in expectation it is lowest for the graph that noiseless
distances would give.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from edgewise_host.solver.core.dual import ROUGH, Dual
from edgewise_host.solver.core.problem import Distances, Problem
from edgewise_host.solver.settings import SolverSettings
from edgewise_host.solver.trial import Trial
from edgewise_shared.arrays import Floats

DEGREE_TOLERANCE = 0.15
"""A mean degree that the user asks for is met to this share, or refused."""

_DEGREE_AIM = 0.03
_BETA_BELOW, _BETA_ABOVE = math.log(1e5), math.log(1e25)  # How far from its first guess beta is looked for.
_MAX_CALIBRATIONS = 30
_COUPLING_STEP = 3.0
_COUPLING_STEPS = range(-5, 9)


def mean_degree(distances: Distances, edges: int) -> float:
    """`edges` is their number in all windows together."""
    return 2 * edges / int(distances.present.sum())


def _default_degree(distances: Distances) -> float:
    """Generous, because weights rank the edges that are kept, and say nothing of the others."""
    nodes = int(distances.present.sum(0).max())
    return max(1.0, min(2.5 * math.sqrt(nodes), 0.7 * mean_degree(distances, distances.known)))


class Tuner:
    """Works with `coupling` in place of gamma, which it stands for in a form that does not change with beta."""

    def __init__(self, trial: Trial, distances: Distances, settings: SolverSettings, threads: int) -> None:
        self._trial, self._distances, self._settings, self._threads = trial, distances, settings, threads
        nearest = distances.nearest[distances.present]
        self._typical = float(np.median(nearest[nearest > 0])) if nearest.any() else 1.0
        self._last: Dual | None = None

    def choose(self, densest: float) -> Dual:
        """The problem, with any work already done on it. `densest` bounds the mean degree where that is left open."""
        problem, last = self._chosen(densest), self._last
        if last and last.problem.beta == problem.beta:
            return last
        return Dual(problem, last.multipliers if last else None, self._threads)

    def _chosen(self, densest: float) -> Problem:
        settings, whole, trial = self._settings, self._distances, self._trial.distances
        beta = settings.beta
        if settings.prior == "fixed-total" and settings.alpha and not (beta or settings.degree):
            beta = 2 * settings.alpha
        if beta:
            return self._problem(whole, beta, self._held_out_coupling(beta))
        degree = settings.degree or min(_default_degree(whole), densest)
        unit = self._typical / (settings.alpha or 1) if settings.prior == "log-degree" else 1
        beta = self._calibrate(trial, 0.0, degree, self._typical * unit * degree / 10)
        coupling = self._held_out_coupling(beta)
        if trial is not whole:
            beta = self._calibrate(trial, coupling, degree, beta)
        return self._problem(whole, self._calibrate(whole, coupling, degree, beta), coupling)

    def _problem(self, distances: Distances, beta: float, coupling: float) -> Problem:
        settings = self._settings
        alpha = settings.alpha or (1.0 if settings.prior == "log-degree" else beta / 2)
        gamma = _rounded(coupling * (3 * beta if settings.penalty == "smooth" else self._typical / 3))
        gamma = gamma if settings.gamma is None else settings.gamma
        return Problem(distances, settings.prior, settings.penalty, float(alpha), float(beta), float(gamma))

    def _solve(self, problem: Problem, start: Floats | None) -> Dual:
        return Dual(problem, start, self._threads).refine(ROUGH)

    def _calibrate(self, distances: Distances, coupling: float, degree: float, beta: float) -> float:
        """Secant steps on the logarithms, kept within the bracket found so far. Returns the nearest miss."""
        here = math.log(beta)
        low, high, slope = here - _BETA_BELOW, here + _BETA_ABOVE, 0.35
        tried: list[tuple[float, float]] = []
        start = None
        for _ in range(_MAX_CALIBRATIONS):
            self._last = None  # Its memory is needed.
            self._last = self._solve(self._problem(distances, _rounded(math.exp(here)), coupling), start)
            start = self._last.multipliers
            miss = math.log(mean_degree(distances, self._last.edges.count()) / degree)
            if tried:
                slope = max((miss - tried[-1][0]) / (here - tried[-1][1]), 0.01)
            tried.append((miss, here))
            low, high = (low, here) if miss > 0 else (here, high)
            if abs(miss) <= _DEGREE_AIM or high - low < 0.02:
                break
            here -= min(max(miss / slope, -2.5), 2.5)
            here = here if low < here < high else (low + high) / 2
        return _rounded(math.exp(min(tried, key=lambda trial: round(abs(trial[0]), 2))[1]))

    def _held_out_coupling(self, beta: float) -> float:
        """Fit to one half of the data and score on the other, both ways round."""
        if self._settings.gamma is not None or not self._trial.distances.coupled.any():
            return 0.0
        first, second, halved = self._trial.split
        # A whole window has half the variance, and 0.7 of the deviation, of half of one. Alternate windows lie twice
        # as far apart as the real ones.
        correction = 0.6 if halved else math.sqrt(2)
        held_out = np.hstack([second.values, first.values])
        fitted = np.hstack([first.values, second.values])
        unknown = np.isinf(fitted + held_out)
        fitted[unknown], held_out[unknown] = np.inf, 0.0
        folds = dataclasses.replace(first, values=fitted, coupled=np.tile(first.coupled, 2))
        if not (np.diff(folds.chains[:, 1:]) > 1).any():
            return 0.0
        starts: dict[int, Floats] = {}
        fits: list[float] = []

        def loss(step: int) -> float:
            problem = self._problem(folds, beta, _COUPLING_STEP**step)
            optimum = self._solve(problem, starts.get(step - 1, starts.get(step + 1))).optimum()
            starts[step], prior = optimum.multipliers, problem.degree_prior
            fit = np.einsum("ek,ek->", optimum.weights, 2 * held_out + beta * optimum.weights)
            fits.append(float(fit))  # The first is the unit: the prior's term shifts with the units of the data.
            return (fits[-1] + prior.value(prior.wanted(optimum.multipliers))) / fits[0]

        best = _lowest(loss)
        return 0.0 if best == _COUPLING_STEPS[0] else correction * _COUPLING_STEP**best


def _lowest(loss: Callable[[int], float]) -> float:
    """Walk downhill from step 0, then place the minimum between steps by a parabola."""
    here, losses = 0, {0: loss(0)}
    for direction in (-1, 1):
        while (ahead := here + direction) in _COUPLING_STEPS and ahead not in losses:
            losses[ahead] = loss(ahead)
            # Where the graph is already static, the loss is flat. Go down through that, but not up into it.
            if losses[ahead] < losses[here] - direction * 1e-5:
                here = ahead
    before, after = (losses.get(here + side, math.nan) - losses[here] for side in (-1, 1))
    return here + (before - after) / (2 * (before + after)) if before > 0 and after > 0 else here


def _rounded(value: float) -> float:
    """To the digits that are printed, so that a run can be repeated exactly."""
    return float(f"{value:.3g}")
