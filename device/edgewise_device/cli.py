"""The `edgewise-device` command."""

import click

from edgewise_shared.cli import CommandPackage


@click.group("edgewise-device", cls=CommandPackage, package="edgewise_device.commands", companion="edgewise")
@click.version_option(package_name="edgewise")
def main() -> None:
    """Run the online estimator beside the sensors.

    \b
    Example:
      edgewise-device run --sensor /dev/ttyACM0 --state ~/edgewise-state
    """
