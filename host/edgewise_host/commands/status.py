"""`edgewise status`"""

import click
import msgspec

from edgewise_host.link.baud_option import baud_option
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.errors import EdgewiseError


@click.command("status")
@click.argument("device", type=PATH_TEXT)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--check", is_flag=True, help="Also exit with 1 if the service is down or has a problem.")
@click.option("--incidents", is_flag=True, help="Like --check, and also exit with 1 while an incident is open.")
@baud_option
def command(device: str, as_json: bool, check: bool, incidents: bool, baud: int) -> None:
    """Show a device's health and counters.

    DEVICE is a serial port or pyserial URL, ssh://[user@]host/state-folder, or a local state folder.
    The last two also work while the service is down. Exits with 1 if the device cannot be read.

    \b
    Example:
      edgewise status /dev/ttyUSB0
      edgewise status ssh://pi@rig/var/lib/edgewise --check
    """
    from edgewise_host.link.client import connect
    from edgewise_host.link.health import failures, open_incidents, status_dict, status_text

    with connect(device, baud) as client:
        status = client.status()
    click.echo(msgspec.json.encode(status_dict(status)) if as_json else status_text(status))
    reasons = [*failures(status), *(f"Open incident: {line}" for line in open_incidents(status) if incidents)]
    if (check or incidents) and reasons:
        raise EdgewiseError(" ".join(reasons))
