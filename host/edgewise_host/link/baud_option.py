"""The option of every command that talks to a device."""

import click

from edgewise_shared.ports import DEFAULT_BAUD

baud_option = click.option(
    "--baud",
    type=click.IntRange(300, 20_000_000),
    default=DEFAULT_BAUD,
    show_default=True,
    help="Speed of a serial link.",
)
