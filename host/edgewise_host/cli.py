"""The `edgewise` command."""

import atexit
import gc

import click

from edgewise_shared.cli import CommandPackage


@click.group("edgewise", cls=CommandPackage, package="edgewise_host.commands", companion="edgewise-device")
@click.version_option(package_name="edgewise")
def main() -> None:
    """Learn which sensor channel drives which.

    \b
    Example:
      edgewise demo
    """
    # Numba's objects all live to the end. Searching them for garbage took a seventh of a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
