"""The poster's Gaussian Markov chain: recover a drifting graph from samples that depend on the one before.

    python tools/experiments/markov_chain.py --figure markov-chain.png

x_t has a density proportional to N(0, (L_t + sigma^2 I)^-1) N(x_{t-1}, I / mu), where L_t is the Laplacian of a
random waypoint graph that moves a little at every sample. The poster gives no sizes; those here are ours.
"""

from pathlib import Path

import click
import numpy as np
from poster_common import changing_graphs, figure_option, print_table, subplots

from edgewise_host import solve

NODES, WINDOWS, WINDOW, SEEDS = 20, 60, 40, range(5)
SIGMA_SQUARED = 0.1
MEMORIES = (0, 1, 5)
GAMMAS = np.logspace(-2, 3, 11)


def chain(mu: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples, and the true graph in the middle of each window."""
    graphs = changing_graphs.waypoint_graphs(NODES, WINDOWS * WINDOW, seed, speed=0.02 / WINDOW)
    random, samples = np.random.default_rng(seed), [np.zeros(NODES)]
    for graph in graphs:
        precision = changing_graphs.precision(graph, SIGMA_SQUARED + mu)
        shock = np.linalg.cholesky(precision) @ random.normal(size=NODES)
        samples.append(np.linalg.solve(precision, mu * samples[-1] + shock))
    return np.array(samples[1:]), graphs[WINDOW // 2 :: WINDOW]


@click.command(help=__doc__)
@figure_option
def main(figure: Path) -> None:
    drawing, (curves, traces) = subplots(2, 10, 3.6)
    rows = []
    for mu in MEMORIES:
        scores, chosen = [], []
        for seed in SEEDS:
            samples, truth = chain(mu, seed)
            solutions = [solve(samples, window=WINDOW, gamma=gamma) for gamma in (np.inf, 0, None, *GAMMAS)]
            scores.append([changing_graphs.average_precision(solution.weights, truth) for solution in solutions])
            chosen.append(solutions[2].settings.gamma)
        means = np.mean(scores, 0)
        rows.append([str(mu), *(f"{score:.2f}" for score in (*means[:3], means[3:].max()))])
        (line,) = curves.semilogx(GAMMAS, means[3:], label=f"mu = {mu}")
        curves.plot(np.median(chosen), means[2], "o", color=line.get_color())
    curves.set(xlabel="gamma (dots: chosen automatically)", ylabel="average precision")
    curves.legend()

    samples, truth = chain(1, 0)
    true = truth[:, *np.triu_indices(NODES, 1)]
    edge = true.std(0).argmax()
    traces.plot(true[:, edge] / true.sum(1).mean(), "k--", label="true")
    for gamma, label in ((0, "independent"), (None, "coupled")):
        weights = solve(samples, window=WINDOW, gamma=gamma).weights
        traces.plot(weights[:, edge] / weights.sum(1).mean(), label=label)
    traces.set(xlabel="window", ylabel="share of the graph's weight", title="The edge that changes most, mu = 1")
    traces.legend()
    drawing.savefig(figure)
    print_table(["mu", "Static", "Independent", "Coupled, automatic", "Coupled, best gamma"], rows)


if __name__ == "__main__":
    main()
