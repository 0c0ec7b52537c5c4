"""The estimator's settings as command-line options, the same for every command that runs it."""

from collections.abc import Callable
from typing import Any

import click

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_shared.option_groups import given, option_group

_DEFAULTS = EstimatorSettings()


def _split_links(_: click.Context, __: click.Parameter, links: tuple[str, ...]) -> list[tuple[str, str]] | None:
    parts = [link.partition("->") for link in links]
    if not all(arrow for _, arrow, _ in parts):
        raise click.BadParameter("write it as 'SOURCE->TARGET', in quotes.")
    return [(source.strip(), target.strip()) for source, _, target in parts] or None


def _option(name: str, text: str, **details: Any) -> Callable[[Any], Any]:
    default = getattr(_DEFAULTS, name)
    details.setdefault("type", int if default is None else type(default))
    return click.option("--" + name.replace("_", "-"), help=f"{text}  [default: {default or 'automatic'}]", **details)


_LINK_OPTIONS = (
    _option("false_link_rate", "Chance that unrelated channels show any link."),
    _option("max_lag", "Longest delay to look for, in samples."),
    click.option(
        "--forbid",
        multiple=True,
        metavar="'A->B'",
        callback=_split_links,
        help="A link known to be impossible; * is any channel. Repeatable.",
    ),
)
_OPTIONS = (
    *_LINK_OPTIONS,
    click.option(
        "--memory",
        type=int,
        help="Samples to remember; 0 never forgets.  [default: automatic on a device, 0 for a recording]",
    ),
    _option("average", "Average this many samples into one, fixing the pace of all channels."),
    _option("budget_mb", "Refuse to start if the buffers need more megabytes."),
    _option("method", "subgradient is the paper's Algorithm 1.", type=click.Choice(["kernel", "subgradient"])),
    _option("step_size", "Subgradient method: mu."),
    _option("sparsity", "Subgradient method: eta."),
    _option("kernel_width", "Subgradient method: sigma."),
    _option("coherence", "Subgradient method: xi."),
    _option("threshold", "Subgradient method: tau."),
    _option("atoms", "Subgradient method: the dictionary's cap."),
)


estimator_options = option_group(_OPTIONS, "estimator", EstimatorSettings.__struct_fields__, given)
"""The command gets those given as `estimator`, a dict for `EstimatorSettings.changed`."""
link_options = option_group(_LINK_OPTIONS, "estimator", ("false_link_rate", "max_lag", "forbid"), given)
"""The same for those alone that say which links count."""
