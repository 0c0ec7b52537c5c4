"""The solver's automatic settings beside the best hand-picked ones, which are found by looking at the true graph.

    python tools/experiments/automatic_settings.py

The score is average precision, the mean over windows and seeds. "Best" searches a grid of beta and gamma around the
automatic ones for each seed; "Independent" searches beta with gamma 0.
"""

import numpy as np
from poster_common import changing_graphs, print_table

from edgewise_host import solve

WINDOWS, SEEDS = 40, range(100, 103)
SIZES = ((12, 50), (20, 20), (40, 10))
BETA_FACTORS, GAMMA_FACTORS = (0.1, 0.3, 1, 3, 10, 30), (0, 0.1, 0.3, 0.6, 1, 1.7, 3, 10, 30)
CASES = (
    ("drifting", changing_graphs.waypoint_graphs, "smooth"),
    ("switching", changing_graphs.switching_graphs, "switching"),
    ("switching", changing_graphs.switching_graphs, "smooth"),
)


def scores(truth: np.ndarray, window: int, penalty: str, seed: int) -> list[float]:
    samples = changing_graphs.smooth_signals(truth, window, seed)
    automatic = solve(samples, window=window, penalty=penalty)
    beta, gamma = automatic.settings.beta, automatic.settings.gamma

    def score(weights: np.ndarray) -> float:
        return changing_graphs.average_precision(weights, truth)

    grid = [
        [
            score(solve(samples, window=window, penalty=penalty, beta=b * beta, gamma=g * gamma).weights)
            for b in BETA_FACTORS
        ]
        for g in GAMMA_FACTORS
    ]
    correlations = np.array([np.corrcoef(part.T)[*automatic.pairs.T] for part in np.split(samples, len(truth))])
    return [score(correlations), max(grid[0]), score(automatic.weights), np.max(grid)]


def main() -> None:
    rows = []
    for kind, graphs, penalty in CASES:
        for nodes, window in SIZES:
            runs = np.array([scores(graphs(nodes, WINDOWS, seed), window, penalty, seed) for seed in SEEDS])
            figures = (*runs.mean(0), (runs[:, 3] - runs[:, 2]).max())
            rows.append([kind, penalty, str(nodes), str(window), *(f"{figure:.2f}" for figure in figures)])
    header = ["Graph", "Penalty", "Channels", "Window", "Correlation", "Independent", "Automatic", "Best"]
    print_table([*header, "Largest shortfall"], rows)


if __name__ == "__main__":
    main()
