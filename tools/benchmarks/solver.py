"""The time-varying solver beside the published iteration and CVXPY, and on large problems.

Signals are smooth on drifting graphs (smooth penalty) or switching ones, with 20 samples a window. Beta and gamma are
those that `solve` chooses for a mean degree of 5. Times are CPU time on one thread, with the code already compiled.

Our solver stops when it has proved the weights to 1e-4. The published iteration is compiled, makes one pass over
memory for each step, and is stopped as soon as its weights are within 1e-4 of the exact ones, which it could not know
by itself. It runs with the published step, and again with the best of several rebalancings of its primal and dual
steps. CVXPY gets the sparse vector form and Clarabel's default tolerances; only Clarabel's own time counts.

The time per window of 10,000 windows is set against the mean over 25 pieces of 100 windows of the same signals.
Each "default run" is `edgewise_host.solve` on the samples, with distances, tuning and changes, to 1e-5.
"""

import math
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import Row
from edgewise_host import denoise, solve
from edgewise_host.solver.core.dual import solve_dual
from edgewise_host.solver.core.primal_dual import balanced_ratio, iterate
from edgewise_host.solver.core.problem import Problem
from edgewise_host.solver.inputs.allowed import all_pairs
from edgewise_host.solver.inputs.distances import Gauge
from edgewise_host.solver.inputs.sources import sample_timeline

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.changing_graphs import smooth_signals, switching_graphs, waypoint_graphs

WINDOW = 20
ACCURACY = 1e-4
GRAPHS = {"smooth": waypoint_graphs, "switching": switching_graphs}


def signals(penalty: str, nodes: int, windows: int) -> np.ndarray:
    """Made 100 windows at a time, so that the true graphs take no room."""
    parts = range(math.ceil(windows / 100))
    return np.vstack([smooth_signals(GRAPHS[penalty](nodes, min(windows, 100), n), WINDOW, n) for n in parts])


def posed(samples: np.ndarray, penalty: str, like: Problem | None = None) -> Problem:
    timeline = sample_timeline(samples, WINDOW, None, None)
    distances = Gauge(timeline, timeline.cut(WINDOW)[0], scaling=True).measure_all(all_pairs(samples.shape[1]))
    chosen = like or solve(samples, window=WINDOW, penalty=penalty, degree=5).settings
    return Problem(distances, "log-degree", penalty, chosen.alpha, chosen.beta, chosen.gamma)


def timed(work: Callable[[], Any], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def dual_seconds(problem: Problem, repeats: int = 9) -> float:
    """After one run, which also indexes the distances: both solvers need that, and it is timed for neither."""
    solve_dual(problem, 1.0)
    return timed(lambda: solve_dual(problem, ACCURACY), repeats)


def published_seconds(problem: Problem, ratio: float, limit: float) -> float:
    """Infinite past `limit`. The time of the comparisons with the exact weights is left out."""
    exact, spent = solve_dual(problem, 1e-8).weights, 0.0
    next(iterate(problem, ratio))
    start = time.process_time()
    for _, weights, _ in iterate(problem, ratio):
        spent += time.process_time() - start
        if np.linalg.norm(weights - exact) <= ACCURACY * np.linalg.norm(exact):
            return spent
        if spent > limit:
            break
        start = time.process_time()
    return math.inf


def against_published(penalty: str, target: str) -> Iterator[Row]:
    problem, limit = posed(signals(penalty, 76, 100), penalty), 10
    ours, plain = dual_seconds(problem), published_seconds(problem, 1.0, limit)
    best = min(plain, limit)
    for factor in (1, 2, 0.5, 4):
        best = min(best, published_seconds(problem, factor * balanced_ratio(problem), best))
    for step, seconds, goal in (("published step", plain, target), ("best rebalanced step", best, "")):
        over, seconds = "over " * (seconds >= limit), min(seconds, limit)
        figure = f"{over}{seconds / ours:.0f}x ({ours * 1e3:.0f} ms against {over}{seconds:.2f} s)"
        yield Row(f"76 x 100, {penalty}, against primal-dual with the {step}", figure, goal)


def against_cvxpy(penalty: str) -> Row:
    import cvxpy  # The processes that measure memory must not load it.

    from support.convex import stated

    problem = posed(signals(penalty, 40, 50), penalty)
    weights = cvxpy.Variable(problem.distances.values.shape, nonneg=True)
    theirs = stated(problem, weights)
    data, chain, inverse = theirs.get_problem_data(cvxpy.CLARABEL, solver_opts={})
    with warnings.catch_warnings(action="ignore"):  # It doubts its own accuracy, which the row gives.
        seconds = timed(lambda: theirs.unpack_results(chain.solve_via_data(theirs, data), chain, inverse))
    ours, exact = dual_seconds(problem), solve_dual(problem, 1e-8).weights
    apart = np.linalg.norm(weights.value - exact) / np.linalg.norm(exact)
    figure = f"{seconds / ours:,.0f}x ({ours * 1e3:.1f} ms against {seconds:.1f} s; they differ by {apart:.0e})"
    return Row(f"40 x 50, {penalty}, against CVXPY with Clarabel", figure, "200x")


def long_run(penalty: str) -> list[Row]:
    samples = signals(penalty, 76, 10_000)
    first = posed(samples[:2000], penalty)
    runs = [timed(lambda s=s: solve(s, window=WINDOW, penalty=penalty, threads=1)) for s in (samples[:2000], samples)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    short = np.mean([dual_seconds(posed(part, penalty, like=first), 1) for part in np.split(samples, 100)[::4]])
    seconds = dual_seconds(posed(samples, penalty, like=first), 1)
    growth = f"{seconds / 100 / short:.2f}x ({seconds:.1f} s)"
    return [
        Row(f"76 x 10,000, {penalty}, time per window against 76 x 100", growth, "at most 2x"),
        Row(f"76 x 100, {penalty}, default run", f"{runs[0]:.2f} s"),
        Row(f"76 x 10,000, {penalty}, default run", f"{runs[1]:.1f} s, {peak:.2f} GB at the peak", "4.5 s, 0.65 GB"),
    ]


def wide_run() -> list[Row]:
    """A smooth random field, seen with noise at 1,500 places."""
    random = np.random.default_rng(0)
    waves = np.cos(random.random((1500, 2)) @ random.normal(0, 8, (2, 300)) + random.uniform(0, 2 * np.pi, 300))
    samples = random.normal(size=(600, 300)) @ waves.T / 12 + random.normal(0, 0.3, (600, 1500))
    solve(samples[:, :10])
    seconds = timed(lambda: solve(samples, window=50, neighbours=30, threads=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return [Row("1,500 x 12, 30 neighbours, default run", f"{seconds:.1f} s, {peak:.2f} GB at the peak", "runs")]


def commands() -> Iterator[Row]:
    for windows in (100, 1000):
        samples = signals("smooth", 76, windows)
        denoise(samples[:200])
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "in.csv"), samples, "%.5f", ",")
            for command, out in (("solve", "out.npz"), ("denoise", "out.csv")):
                line = [sys.executable, "-m", "edgewise_host", command, "in.csv", "--out", out]
                for _ in range(2):  # The first run may compile the reader.
                    start = time.perf_counter()
                    subprocess.run(line, cwd=folder, check=True, capture_output=True)
                figure = f"{time.perf_counter() - start:.1f} s"
                yield Row(f"`edgewise {command}`, CSV of {len(samples):,} x 76, wall time of the process", figure)


def in_own_process(work: Callable[..., list[Row]], *arguments: str) -> list[Row]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), threadpool_limits, (1,)) as pool:
        return pool.submit(work, *arguments).result()


def measure() -> Iterator[Row]:
    with threadpool_limits(1):
        yield from against_published("smooth", "70x")
        yield from against_published("switching", "5x")
        for penalty in GRAPHS:
            yield from in_own_process(long_run, penalty)
        yield from in_own_process(wide_run)
        yield from commands()
        yield from map(against_cvxpy, GRAPHS)  # Last, because a new process inherits this one's peak memory.
