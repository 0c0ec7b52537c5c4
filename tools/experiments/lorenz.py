"""The Lorenz experiment of Moscu, Borsoi and Richard (2020): edge identification error rate against samples.

    python tools/experiments/lorenz.py [--figure FILE.png]

The paper does not print its system's parameters, so this is a reconstruction: the emulator's Euler steps of 0.01 with
sigma 10, rho 28 and beta 8/3, from the paper's start of 1e-10. Every ordered pair is a link but z -> x. The error rate
(EIER) is the share of the six pairs that are wrong, and a graph that is not ready has no links. As one path of a
chaotic system says little, it is also run from the emulator's seeded starts on the attractor.

Both methods run on their defaults for a recording, and the default one also with every channel held at the full pace.
The paper instead gives each node the threshold that does best against the true graph, so Algorithm 1 is scored that way
too, with one threshold for each node and run.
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
QUOTED = (500, 1000, 5000)
SYSTEM = scenario("lorenz")
SETTINGS = {"Default method": {}, "With `--average 1`": {"average": 1}, "Algorithm 1": {"method": "subgradient"}}
METHODS = [*SETTINGS, "Algorithm 1, best thresholds"]


def adjacency(links):
    pairs = {(link.source, link.target) for link in links}
    return np.array([[(source, target) in pairs for target in SYSTEM.channels] for source in SYSTEM.channels])


TRUTH = adjacency(SYSTEM.links)


def papers_path():
    path = np.full((LENGTH, 3), 1e-10)
    advance_lorenz(path, 1)
    return path


def graphs(path, settings):
    estimator = OnlineEstimator(SYSTEM.channels, memory=0, **settings)
    for block in np.split(path, len(COUNTS)):
        estimator.update(block)
        if estimator.samples == len(path):
            estimator.conclude()
        yield estimator.graph()


def at_best_thresholds(norms):
    """The links that the best threshold for each target gives. `norms` is [time][source][target]."""
    found = np.zeros(norms.shape, bool)
    for target in range(3):
        trials = norms[:, :, target] > np.unique(norms[:, :, target])[:, None, None]
        found[:, :, target] = trials[(trials != TRUTH[:, target]).sum(axis=(1, 2)).argmin()]
    return found


def run(path):
    """The links that were found, as [method][time][source][target]."""
    followed = [list(graphs(path, settings)) for settings in SETTINGS.values()]
    found = [[adjacency(link for link in graph.links if link.directed) for graph in some] for some in followed]
    return [*found, at_best_thresholds(np.array([graph.evidence.instant for graph in followed[-1]]))]


def error_rates(found):
    """In percent, as [method][time], over all runs."""
    return 100 * (found != TRUTH).sum(axis=(3, 4)).mean(axis=0) / 6


def print_table(found):
    print(f"| Of {len(found)} runs | End with the true graph | End with z -> x |", end=" ")
    print("".join(f"EIER after {count:,} | " for count in QUOTED) + "\n" + "|---" * (len(QUOTED) + 3) + "|")
    for method, last, curve in zip(METHODS, found[:, :, -1].swapaxes(0, 1), error_rates(found), strict=True):
        rates = "".join(f"{rate:.0f}% | " for rate in curve[np.isin(COUNTS, QUOTED)])
        print(f"| {method} | {(last == TRUTH).all(axis=(1, 2)).sum()} | {last[:, 2, 0].sum()} | {rates}")


def draw(found, file):
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.subplots()
    for method, curve, style in zip(METHODS, error_rates(found), ("-", "-.", "--", ":"), strict=True):
        axes.plot(COUNTS, curve, style, label=method)
    axes.set(xlabel="samples", ylabel="EIER (%)")
    axes.legend(frameon=False)
    figure.savefig(file, dpi=90)


@click.command(help=__doc__)
@click.option("--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the curves to this file.")
def main(figure):
    paths = [papers_path(), *(scenario("lorenz", seed=seed).samples(LENGTH) for seed in range(STARTS))]
    found = np.array([run(path) for path in paths])
    print_table(found)
    if figure:
        draw(found, figure)


if __name__ == "__main__":
    main()
