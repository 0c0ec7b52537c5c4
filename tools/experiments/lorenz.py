"""The Lorenz experiment of Moscu, Borsoi and Richard (2020): edge identification error rate against samples.

    python tools/experiments/lorenz.py [--figure FILE.png]

The paper does not print its system's parameters, so this is a reconstruction: the emulator's Euler steps of 0.01 with
sigma 10, rho 28 and beta 8/3, from the paper's start of 1e-10. Every ordered pair is a link but z -> x. The error rate
(EIER) is the share of the six pairs that are wrong, and a graph that is not ready has no links. As one path of a
chaotic system says little, it is also run from the emulator's seeded starts on the attractor.

Both methods run on their defaults for a recording. The paper instead gives each node the threshold that does best
against the true graph, so Algorithm 1 is scored that way too, with one threshold for each node and run.
"""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from edgewise_device import OnlineEstimator
from edgewise_host.emulator.dynamics import advance_lorenz
from edgewise_host.emulator.scenarios import scenario

LENGTH, STEP, STARTS = 5000, 50, 20
COUNTS = np.arange(STEP, LENGTH + 1, STEP)
QUOTED = (250, 500, 1000, 2000, 3000, 5000)
SYSTEM = scenario("lorenz")
COLOURS = {"default method": "#0072b2", "Algorithm 1": "#d55e00", "Algorithm 1, best thresholds": "#009e73"}


def adjacency(links):
    pairs = {(link.source, link.target) for link in links}
    return np.array([[(source, target) in pairs for target in SYSTEM.channels] for source in SYSTEM.channels])


TRUTH = adjacency(SYSTEM.links)


def papers_path():
    path = np.full((LENGTH, 3), 1e-10)
    advance_lorenz(path, 1)
    return path


def graphs(path, method):
    estimator = OnlineEstimator(SYSTEM.channels, method=method, memory=0)
    for block in np.split(path, len(COUNTS)):
        estimator.update(block)
        yield estimator.graph()


def at_best_thresholds(norms):
    """The links that the best threshold for each target gives. `norms` is [time][source][target]."""
    found = np.zeros(norms.shape, bool)
    for target in range(3):
        trials = norms[:, :, target] > np.unique(norms[:, :, target])[:, None, None]
        found[:, :, target] = trials[(trials != TRUTH[:, target]).sum(axis=(1, 2)).argmin()]
    return found


def run(path):
    """Each method's EIER over time in percent, and the means of Lambda for y -> x and z -> x as shares of their sum."""
    default, paper = list(graphs(path, "kernel")), list(graphs(path, "subgradient"))
    norms = np.array([graph.evidence.instant for graph in paper])
    found = [[adjacency(link for link in graph.links if link.directed) for graph in all_] for all_ in (default, paper)]
    errors = (np.array([*found, at_best_thresholds(norms)]) != TRUTH).sum(axis=(2, 3)) / 6 * 100
    into_x = norms[norms[:, :, 0].any(axis=1), 1:, 0]
    return errors, (into_x / into_x.sum(axis=1, keepdims=True)).mean(axis=0), default[-1], paper[-1]


def print_tables(runs):
    print("| EIER in %, after samples |", " | ".join(f"{count:,}" for count in QUOTED), "|")
    print("|---" * (len(QUOTED) + 1) + "|")
    for start, results in runs.items():
        for method, curve in zip(COLOURS, np.mean([errors for errors, *_ in results], axis=0), strict=True):
            print(f"| {start}: {method} |", " | ".join(f"{e:.0f}" for e in curve[np.isin(COUNTS, QUOTED)]), "|")
    results = [result for some in runs.values() for result in some]
    print(f"\n| Of all {len(results)} runs | Default method | Algorithm 1 |\n|---|---|---|")
    last = np.array([[adjacency(link for link in g.links if link.directed) for g in result[2:]] for result in results])
    for what, counts in (
        ("End with the true graph", (last == TRUTH).all(axis=(2, 3)).sum(axis=0)),
        ("End with the true link y -> x", last[:, :, 1, 0].sum(axis=0)),
        ("End with the false link z -> x", last[:, :, 2, 0].sum(axis=0)),
    ):
        print(f"| {what} | {counts[0]} | {counts[1]} |")
    lags = [link.lag for result in results for link in result[2].links if link.directed]
    print(f"| Last links with the true lag of 1 | {lags.count(1)} of {len(lags)} | |")
    shares = np.array([result[1] for result in results])
    print(f"| Mean Lambda is larger for y -> x than for z -> x | | {np.sum(shares[:, 0] > shares[:, 1])} |")
    print("| Their shares of its sum | | {:.2f} and {:.2f} |".format(*shares.mean(axis=0)))


def draw(runs, file):
    figure = Figure(figsize=(8, 2.8), layout="constrained")
    for axes, (start, results) in zip(figure.subplots(1, 2, sharey=True), runs.items(), strict=True):
        curves = np.mean([errors for errors, *_ in results], axis=0)
        for (method, colour), curve, style in zip(COLOURS.items(), curves, ("-", "--", ":"), strict=True):
            axes.plot(COUNTS, curve, style, color=colour, label=method)
        axes.set(title=start, xlabel="samples", ylabel="EIER (%)")
        axes.label_outer()
    axes.legend(frameon=False)
    figure.savefig(file, dpi=90)


@click.command(help=__doc__)
@click.option("--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the curves to this file.")
def main(figure):
    runs = {
        "The paper's start": [run(papers_path())],
        f"Mean of {STARTS} starts": [run(scenario("lorenz", seed=seed).samples(LENGTH)) for seed in range(STARTS)],
    }
    print_tables(runs)
    if figure:
        draw(runs, figure)


if __name__ == "__main__":
    main()
