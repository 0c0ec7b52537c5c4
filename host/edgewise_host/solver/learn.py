"""From data to a solution: cut windows, measure distances, choose settings, solve, and find the changes."""

import dataclasses
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgewise_host.output import progress
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings import RecordingOptions
from edgewise_host.solver.changes import find_changes
from edgewise_host.solver.core.dual import Dual
from edgewise_host.solver.core.primal_dual import solve_primal_dual
from edgewise_host.solver.core.problem import Distances, Optimum
from edgewise_host.solver.inputs.allowed import all_pairs, given_pairs, nearest_pairs
from edgewise_host.solver.inputs.archive import spans_timeline
from edgewise_host.solver.inputs.distances import Gauge
from edgewise_host.solver.inputs.sources import open_timeline
from edgewise_host.solver.inputs.timeline import Timeline
from edgewise_host.solver.settings import SolverSettings
from edgewise_host.solver.shifts import find_shifts
from edgewise_host.solver.solution import Solution
from edgewise_host.solver.trial import Trial
from edgewise_host.solver.tuning import DEGREE_TOLERANCE, Tuner, mean_degree
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.snapshot import Span
from edgewise_shared.window_sums import WindowSums

TOLERANCE = 1e-5
MAX_CHANNELS = 5_000
MAX_ENTRIES = 100_000_000
"""Allowed edges times windows."""

_DEFAULT_WINDOWS = 100
_DEFAULT_ENTRIES = 5_000_000


def solve(
    data: Any,
    *,
    channels: Sequence[str] | None = None,
    recording: RecordingOptions | None = None,
    device: str | None = None,
    period: Period = ALWAYS,
    **settings: Any,
) -> Solution:
    """Learn which channels move together, as one undirected graph for each window of time.

    `data` is an array (samples x channels, or samples x points x coordinates; NaN is missing), a DataFrame, or the
    path of a recording or an archive. `channels` names an array's columns, `recording` says how to read a file, and
    `device` and `period` choose a part. `settings` are the fields of `SolverSettings`; none is needed.

    >>> samples = np.random.default_rng(0).normal(size=(2000, 6)).cumsum(axis=1)
    >>> solve(samples, window=100, degree=2).weights.shape
    (20, 15)

    The model is that of Kalofolias, Loukas, Thanou and Frossard, "Learning time varying graphs".
    """
    chosen = SolverSettings.given(**settings)
    with open_timeline(data, chosen.window, channels, recording, device, period) as timeline:
        return learn(timeline, chosen)[0]


def solve_windows(windows: Sequence[tuple[Span, WindowSums]]) -> Solution:
    """The same for window sums that are already in memory, oldest first."""
    windows = [(span, sums) for span, sums in windows if span.samples]
    if not windows:
        raise EdgewiseError("There are no samples to solve. Record more.")
    timeline = spans_timeline([span for span, _ in windows], lambda index: windows[index][1])
    return learn(timeline, SolverSettings())[0]


def learn(timeline: Timeline, settings: SolverSettings, densest: float = 20) -> tuple[Solution, Gauge]:
    with progress("Measuring distances (a first run also compiles, for some seconds)"):
        window, gauge, distances, notes = _measure(timeline, settings)
    _check_degree_possible(settings.degree, distances)
    threads = settings.threads or os.process_cpu_count() or 1
    with progress("Choosing settings"):
        shifts = find_shifts(timeline, gauge, distances)
        dual = Tuner(Trial(gauge, distances), distances, settings, threads).choose(densest)
    problem = dual.problem
    optimum = _optimise(dual, settings)
    degree = mean_degree(distances, int(np.count_nonzero(optimum.weights)))
    if settings.degree and abs(degree / settings.degree - 1) > DEGREE_TOLERANCE:
        raise EdgewiseError(
            f"A mean degree of {settings.degree:g} cannot be reached with these data and settings: "
            f"the nearest is {degree:.2g}. Ask for that, or leave out --degree{' or --gamma' * bool(settings.gamma)}."
        )
    with progress("Finding changes"):
        changes = find_changes(distances, optimum.weights, shifts, timeline.channels, gauge.windows)
    windows = gauge.windows
    solution = Solution(
        channels=timeline.channels,
        pairs=distances.pairs,
        weights=optimum.weights.T,
        window_start=windows.first_sample,
        window_samples=windows.samples,
        window_time=timeline.times(windows.first_sample),
        coupled=windows.coupled,
        settings=dataclasses.replace(
            settings, window=window, degree=None, alpha=problem.alpha, beta=problem.beta, gamma=problem.gamma
        ),
        mean_degree=degree,
        gap=optimum.gap,
        error=optimum.error,
        iterations=optimum.iterations,
        changes=changes,
        notes=(*timeline.notes, *notes, *gauge.notes),
        reading=timeline.reading,
        zone=timeline.recorded.zone,
        period_s=timeline.period_s,
    )
    return solution, gauge


def _measure(timeline: Timeline, settings: SolverSettings) -> tuple[int, Gauge, Distances, list[str]]:
    nodes = len(timeline.channels)
    if not 2 <= nodes <= MAX_CHANNELS:
        raise EdgewiseError(f"The solver takes 2 to {MAX_CHANNELS:,} channels, not {nodes:,}. Check the data's shape.")
    given = None if settings.edges is None else given_pairs(settings.edges, timeline.channels)
    neighbours = min(settings.neighbours or nodes, nodes - 1)
    edges = min(nodes * neighbours, math.comb(nodes, 2)) if given is None else len(given)
    window = int(settings.window or timeline.default_window(min(_DEFAULT_WINDOWS, max(_DEFAULT_ENTRIES // edges, 4))))
    windows, notes = timeline.cut(window)
    if max(edges, 10 * nodes) * len(windows.coupled) > MAX_ENTRIES:
        raise SettingError(
            f"{edges:,} allowed edges in {len(windows.coupled):,} windows are more than the solver takes. "
            "Give a longer --window, or fewer edges with --neighbours."
        )
    gauge = Gauge(timeline, windows, settings.scaling)
    if given is None:
        given = all_pairs(nodes) if neighbours == nodes - 1 else nearest_pairs(gauge, nodes, neighbours)
    return window, gauge, gauge.measure_all(given), notes


def _check_degree_possible(degree: float | None, distances: Distances) -> None:
    if degree and degree * (1 - DEGREE_TOLERANCE) > (most := mean_degree(distances, distances.known)):
        raise SettingError(
            f"A mean degree of {degree:g} is more than the allowed edges give. Ask for {most:.3g} or less."
        )


def _optimise(dual: Dual, settings: SolverSettings) -> Optimum:
    """The distances may be overwritten."""
    digits = -math.log10(TOLERANCE)
    with progress("Solving", digits) as advance:

        def watch(error: float) -> None:
            advance(-math.log10(min(max(error, TOLERANCE), 1)))

        if settings.solver == "primal-dual":
            return solve_primal_dual(dual.problem, TOLERANCE, watch=watch)
        return dual.refine(TOLERANCE, watch).optimum(overwrite=True)
