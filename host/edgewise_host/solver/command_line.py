"""The solver's settings as command-line options, the same for every command that runs it."""

from collections.abc import Callable
from typing import Any, get_args

import click

from edgewise_host.solver.settings import Penalty, Prior, Solver, SolverSettings
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.option_groups import option_group


def _choice(name: str, kind: Any, text: str) -> Callable[[Any], Any]:
    default = getattr(SolverSettings, name)
    return click.option(f"--{name}", type=click.Choice(get_args(kind)), default=default, show_default=True, help=text)


_OPTIONS = (
    click.option("--window", type=int, metavar="SAMPLES", help="The length of a window.  [default: about 100 windows]"),
    _choice("penalty", Penalty, "Whether edges drift, or switch at moments."),
    click.option(
        "--degree", type=float, help="The mean number of edges at a channel.  [default: by the channel count]"
    ),
    click.option(
        "--gamma", type=float, help="Time coupling; 0: independent, inf: static.  [default: on held-out data]"
    ),
    click.option("--neighbours", type=int, metavar="K", help="Allow edges only to each channel's K nearest."),
    click.option(
        "--edges", type=PATH_TEXT, metavar="FILE.csv", help="Allow only these edges: two channel names a line."
    ),
    _choice("prior", Prior, "Kalofolias's, or that of Hu and Dong."),
    click.option("--alpha", type=float, help="The weight of the prior on the degrees."),
    click.option("--beta", type=float, help="The weight of the squared edges, in place of --degree."),
    click.option("--scaling/--no-scaling", default=True, help="Standardise the channels, or use their own units."),
    _choice("solver", Solver, "primal-dual is the published, slower iteration."),
    click.option("--threads", type=int, help="[default: all cores]"),
)


solver_options = option_group(_OPTIONS, "settings", SolverSettings.__dataclass_fields__, dict)
"""The command gets them as `settings`, a dict of the fields of `SolverSettings`."""
