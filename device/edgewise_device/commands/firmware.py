"""`edgewise-device firmware`"""

import shlex
from pathlib import Path

import click

from edgewise_device.sensors.firmware import write_firmware


@click.command("firmware")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write the MicroPython sensor node's files into FOLDER.

    \b
    Example:
      edgewise-device firmware node
    """
    paths = write_firmware(folder)
    click.echo(f"Set the pins and the rate in {folder / 'main.py'}, then copy the files to the board:")
    click.echo(f"  mpremote cp {shlex.join(map(str, paths))} : + reset")
