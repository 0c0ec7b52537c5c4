"""The sensor's settings as command-line options."""

import csv
from collections.abc import Callable
from typing import Any

import click

from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.option_groups import given, option_group
from edgewise_shared.ports import DEFAULT_BAUD


def split_names(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    """The callback of a repeatable option that takes names between commas. A name in double quotes may hold commas."""
    return tuple(name.strip() for row in csv.reader(lists, skipinitialspace=True) for name in row)


def _split_each(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    return tuple(split_names(context, option, (names,)) for names in lists)


def _names_option(name: str, text: str, callback: Callable[..., object] = split_names) -> Callable[[Any], Any]:
    return click.option(name, multiple=True, metavar="A,B,...", callback=callback, help=text)


_OPTIONS = (
    click.option(
        "--baud",
        type=int,
        multiple=True,
        help=f"The baud rate, for all sensors or once for each.  [default: {DEFAULT_BAUD}]",
    ),
    _names_option("--names", "Name the columns, in order. Once for each sensor.", _split_each),
    _names_option("--pick", "Use only these columns."),
    _names_option("--drop", "Leave these columns out."),
    click.option(
        "--failure-code", "failure_codes", type=float, multiple=True, help="A value that means no reading. Repeatable."
    ),
    click.option(
        "--silence", type=float, help="Reopen the port after this many silent seconds.  [default: by the sensor's pace]"
    ),
)


sensor_options = option_group(_OPTIONS, "sensor", SensorSettings.__struct_fields__, given)
"""The command gets those given as `sensor`, a dict for `Rig.with_options`."""
