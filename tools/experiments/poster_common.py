"""What the experiments of the time-varying solver share: the tests' graph generators, and the look of a figure."""

import sys
from pathlib import Path

import click
from matplotlib import pyplot, style

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support import changing_graphs

__all__ = ["changing_graphs", "figure_option", "print_table", "subplots"]

figure_option = click.option("--figure", type=click.Path(path_type=Path), required=True, help="The PNG file to write.")


def subplots(columns: int, width: float, height: float):
    style.use("tableau-colorblind10")
    pyplot.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False})
    return pyplot.subplots(1, columns, figsize=(width, height), layout="constrained")


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
