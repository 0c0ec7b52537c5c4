"""`edgewise show`"""

import click
import msgspec

from edgewise_host.link.baud_option import baud_option
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.link.messages import MAX_EVENTS


@click.command("show")
@click.argument("source", type=PATH_TEXT, metavar="DEVICE|ARCHIVE")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the evidence for every pair.")
@click.option("--device", metavar="NAME", help="Only this device of an archive, by name or identity.")
@click.option(
    "--events",
    type=click.IntRange(0, MAX_EVENTS),
    default=1000,
    show_default=True,
    help="How many recent events to fetch.",
)
@baud_option
def command(source: str, as_json: bool, device: str | None, events: int, baud: int) -> None:
    """Show recent incidents, the latest graph and recent events.

    Reads a device (see 'edgewise status --help') or an archive, and prints in the form of 'edgewise infer'.

    \b
    Example:
      edgewise show /dev/ttyUSB0
      edgewise show plant.db --json
    """
    from edgewise_host.link.latest import latest_dict, latest_text, read_latest

    devices = read_latest(source, events=events, device=device, whole=as_json, baud=baud)
    click.echo(msgspec.json.encode(latest_dict(devices)) if as_json else latest_text(devices))
