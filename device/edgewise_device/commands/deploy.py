"""`edgewise-device deploy`"""

import getpass
from pathlib import Path

import click

from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.ports import DEFAULT_BAUD
from edgewise_shared.text import printable


@click.command("deploy")
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--sensor",
    "ports",
    required=True,
    multiple=True,
    type=PATH_TEXT,
    metavar="[NAME=]PORT",
    help="A sensor's port; best one under /dev/serial/by-id. Repeat it for each sensor.",
)
@click.option(
    "--baud", default=[DEFAULT_BAUD], multiple=True, show_default=True, help="For all sensors, or once for each."
)
@click.option("--link", type=PATH_TEXT, metavar="PORT", help="The serial port on which to answer the host.")
@click.option(
    "--user", default=getpass.getuser, envvar="SUDO_USER", help="The account that runs the service.  [default: yours]"
)
def command(folder: Path, ports: tuple[str, ...], baud: tuple[int, ...], link: str | None, user: str) -> None:
    """Write a settings file, a systemd unit, a udev rule and a setting for the journal.

    They go into FOLDER, for you to read. It then prints the commands that install them.

    \b
    Example:
      edgewise-device deploy setup --sensor /dev/ttyACM0
    """
    from edgewise_device.service.deploy import write_deploy_files

    commands = write_deploy_files(folder, ports=ports, bauds=baud, link=link, user=user)
    click.echo("# To install the files and start the service:")
    for line in commands:
        click.echo(printable(line))
