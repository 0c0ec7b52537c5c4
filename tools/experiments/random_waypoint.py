"""The poster's random waypoint experiment: TCER against the samples in a window.

    python tools/experiments/random_waypoint.py --figure random-waypoint.png

The graph moves at every sample, so a short window is noisy and a long one is blurred. Each method gives a basis for
each window, which is scored against the true covariance at evenly spread moments. The graphical lasso gets the best of
several penalties, judged by the truth. The solver gets the samples in their own units, and tunes itself.
"""

import warnings
from pathlib import Path

import click
import numpy as np
from poster_common import changing_graphs, figure_option, print_table, subplots
from sklearn.covariance import graphical_lasso

from edgewise_host import solve
from edgewise_host.solver.quality import basis_tcer, laplacian

NODES, SAMPLES, SPEED, SEEDS = 30, 1200, 0.002, range(3)
WINDOWS = (2, 6, 12, 24, 60, 120, 300)
MOMENTS = range(41, SAMPLES, 97)
LASSO_PENALTIES = (0.05, 0.15, 0.4)
METHODS = ("Covariance", "Graphical lasso", "Independent graphs", "Coupled graphs")


def lasso_precision(scatter: np.ndarray, penalty: float) -> np.ndarray:
    """The penalty is relative to the mean variance, and a small ridge keeps a rank-deficient window solvable."""
    scaled = scatter / scatter.diagonal().mean() + 0.05 * np.eye(NODES)
    with warnings.catch_warnings(action="ignore"):
        try:
            return graphical_lasso(scaled, penalty, max_iter=20, tol=1e-2)[1]
        except FloatingPointError:
            return np.linalg.inv(scaled)


def residuals(graphs: np.ndarray, samples: np.ndarray, window: int) -> list[float]:
    truths = [np.linalg.inv(changing_graphs.precision(graphs[moment])) for moment in MOMENTS]
    held = [moment // window for moment in MOMENTS]
    scatters = [part.T @ part / window for part in samples.reshape(-1, window, NODES)[held]]

    def score(matrices: list[np.ndarray]) -> float:
        """Each matrix's eigenvectors, from the lowest eigenvalue up."""
        return np.mean([basis_tcer(np.linalg.eigh(m)[1], truth) for m, truth in zip(matrices, truths, strict=True)])

    solutions = [solve(samples, window=window, gamma=gamma, scaling=False) for gamma in (0, None)]
    return [
        score([-scatter for scatter in scatters]),
        min(score([lasso_precision(scatter, penalty) for scatter in scatters]) for penalty in LASSO_PENALTIES),
        *(score([laplacian(solution.adjacency(k)) for k in held]) for solution in solutions),
    ]


@click.command(help=__doc__)
@figure_option
def main(figure: Path) -> None:
    scores = []
    for seed in SEEDS:
        graphs = changing_graphs.waypoint_graphs(NODES, SAMPLES, seed, SPEED, degree=6)
        samples = changing_graphs.smooth_signals(graphs, 1, seed)
        scores.append([residuals(graphs, samples, window) for window in WINDOWS])
    means = np.mean(scores, 0)
    drawing, axes = subplots(1, 6, 3.8)
    for method, curve, marker in zip(METHODS, means.T, "s^vo", strict=True):
        axes.semilogx(WINDOWS, curve, marker=marker, label=method)
    axes.set(xlabel="samples in a window", ylabel="TCER (lower is better)", ylim=0)
    axes.set_xticks(WINDOWS, map(str, WINDOWS))
    axes.legend()
    drawing.savefig(figure)
    rows = [[str(window), *(f"{score:.3f}" for score in row)] for window, row in zip(WINDOWS, means, strict=True)]
    print_table(["Samples in a window", *METHODS], rows)


if __name__ == "__main__":
    main()
