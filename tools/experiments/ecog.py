"""The ECoG study of Moscu, Borsoi and Richard (2020) with the default method: graphs before and during seizures.

    python tools/experiments/ecog.py FOLDER [--figure FILE.png]

FOLDER holds a pair NAME_pre.csv and NAME_ict.csv for each seizure of Kramer, Kolaczyk and Kirsch's recordings (2008):
the 10 s before it and its first 10 s, with a header row and the 76 electrodes as columns in their original order. Each
file gets a graph of its own, exactly as from `edgewise infer`. In- and out-degrees count lagged links, as only they
have a direction. A node's degree counts all its links. Nodes are numbered from 1, as in the paper.

As a control, the table also counts the links of a linear Granger test: a vector autoregression on 8 lags of all
channels, and a Wald test of each ordered pair at 0.05 over the number of pairs.
"""

from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from edgewise import infer

NODES, LAGS = 76, 8
PHASES = {"pre": "before", "ict": "during"}
KINDS = ("lagged", "instant")


def strengths(file):
    """[kind][source][target], with NaN where there is no link. An instant link stands once."""
    graph = infer(file).graph
    if len(graph.channels) != NODES:
        raise click.ClickException(f"{file} has {len(graph.channels)} channels, not the study's {NODES}.")
    matrix = np.full((len(KINDS), NODES, NODES), np.nan)
    for link in graph.links:
        source, target = graph.channels.index(link.source), graph.channels.index(link.target)
        matrix[KINDS.index(link.kind), source, target] = link.strength
    return matrix


def granger_links(file):
    samples = np.loadtxt(file, delimiter=",", skiprows=1)
    windows = np.lib.stride_tricks.sliding_window_view(samples - samples.mean(axis=0), LAGS + 1, axis=0)
    past, present = windows[:, :, :LAGS].reshape(len(windows), -1), windows[:, :, LAGS]
    inverse = np.linalg.inv(past.T @ past)
    weights = inverse @ past.T @ present
    variances = ((present - past @ weights) ** 2).sum(axis=0) / (len(past) - len(weights))
    blocks = np.einsum("sasb->sab", inverse.reshape(NODES, LAGS, NODES, LAGS))
    weights = weights.reshape(NODES, LAGS, NODES)
    wald = (weights * np.linalg.solve(blocks, weights)).sum(axis=1) / variances
    return np.sum(wald[~np.eye(NODES, dtype=bool)] > stats.chi2.isf(0.05 / (NODES * (NODES - 1)), LAGS))


def degrees(linked):
    return linked.sum(axis=(-3, -1)) + linked.sum(axis=(-3, -2))


def print_table(seizures, strength, controls):
    """`strength` is [seizure][phase][kind][source][target]."""
    linked = ~np.isnan(strength)
    lagged, degree = linked[:, :, 0], degrees(linked)
    out_degree, in_degree = lagged.sum(axis=-1), lagged.sum(axis=-2)
    relative = degree / degree.mean(axis=-1, keepdims=True)

    def row(what, pairs, claim, holds, form="{:.0f} -> {:.0f}"):
        seen = f"{np.sum(holds(pairs[:, 0], pairs[:, 1]))} of {len(seizures)}"
        print(f"| {what} |", " | ".join(form.format(*pair) for pair in pairs), f"| {claim} | {seen} |")

    print("| Before -> during |", " | ".join(seizures), "| The paper | Seen in |")
    print("|---" * (len(seizures) + 3) + "|")
    row("Lagged links", lagged.sum(axis=(2, 3)), "falls", np.greater)
    row("Same-instant links", linked[:, :, 1].sum(axis=(2, 3)), "falls", np.greater)
    row("Summed strength of all links", np.nansum(strength, axis=(2, 3, 4)), "falls", np.greater)
    row("Control: linear Granger links", controls, "falls", np.greater)
    row("In-degree of nodes 30 to 50, summed", in_degree[:, :, 29:50].sum(axis=-1), "falls", np.greater)
    for node, claim, holds in ((26, "falls", np.greater), (73, "rises", np.less)):
        row(f"Degree of node {node}", degree[:, :, node - 1], claim, holds)
        row("... over the mean degree", relative[:, :, node - 1], claim, holds, "{:.2f} -> {:.2f}")
    for node in (75, 76):
        for phase, name in enumerate(PHASES.values()):
            pairs = np.stack([out_degree[:, phase, node - 1], in_degree[:, phase, node - 1]], axis=1)
            row(f"Node {node}, {name}", pairs, "more out", np.greater, "{} out, {} in")


def draw(linked, file):
    figure = Figure(figsize=(8, 6), layout="constrained")
    axes = figure.subplot_mosaic([["before", "during"], ["degrees", "degrees"]], height_ratios=(2, 1))
    nodes = np.arange(1, NODES + 1)
    for phase, (name, colour, style) in enumerate(zip(PHASES.values(), ("#0072b2", "#d55e00"), "os", strict=True)):
        lagged, instant = linked[:, phase, 0], linked[:, phase, 1]
        counts = (lagged | instant | instant.swapaxes(1, 2)).sum(axis=0)
        extent = (0.5, NODES + 0.5, NODES + 0.5, 0.5)
        image = axes[name].imshow(counts, "Greys", vmin=0, vmax=len(linked), extent=extent, interpolation="nearest")
        axes[name].set(title=f"{name.capitalize()} the seizure", xlabel="target", ylabel="source")
        degree = degrees(linked[:, phase]).mean(axis=0)
        axes["degrees"].plot(nodes, degree, style + "-", color=colour, label=name, markersize=3, linewidth=0.8)
    figure.colorbar(image, ax=axes["during"], label="seizures with the link", ticks=range(len(linked) + 1), shrink=0.8)
    axes["degrees"].set(xlabel="node", ylabel="mean degree", xticks=(1, 10, 20, 26, 30, 40, 50, 60, 73, 76), ylim=0)
    axes["degrees"].grid(axis="x", color="0.9")
    axes["degrees"].legend(frameon=False, ncols=2)
    figure.savefig(file, dpi=90)


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw graphs and degrees to this file.")
def main(folder, figure):
    names = (file.name.removesuffix("_pre.csv") for file in sorted(folder.glob("*_pre.csv")))
    seizures = [name for name in names if (folder / f"{name}_ict.csv").exists()]
    if not seizures:
        raise click.ClickException(f"{folder} holds no pair of files NAME_pre.csv and NAME_ict.csv.")
    files = [[folder / f"{name}_{phase}.csv" for phase in PHASES] for name in seizures]
    strength = np.array([[strengths(file) for file in pair] for pair in files])
    print_table(seizures, strength, np.array([[granger_links(file) for file in pair] for pair in files]))
    if figure:
        draw(~np.isnan(strength), figure)


if __name__ == "__main__":
    main()
