"""The `edgewise` command."""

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
