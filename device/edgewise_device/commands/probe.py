"""`edgewise-device probe`"""

from typing import Any

import click
import msgspec

from edgewise_device.sensors.command_line import sensor_options
from edgewise_device.sensors.rig import make_rig
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.text import printable, table


@click.command("probe")
@click.argument("ports", type=PATH_TEXT, nargs=-1, metavar="[PORT]...")
@click.option(
    "--seconds", type=click.FloatRange(0.1, 3600), default=10, show_default=True, help="Listen at most this long."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@sensor_options
def command(ports: tuple[str, ...], seconds: float, as_json: bool, sensor: dict[str, Any]) -> None:
    """List the serial ports, or show what each PORT sends and how it is read.

    If PORT gives only noise, the other common baud rates are tried. Nothing is sent to the sensor.

    \b
    Example:
      edgewise-device probe /dev/ttyUSB0 --baud 9600
    """
    from edgewise_device.sensors.probe import find_ports, probe_rig

    if not ports:
        found = find_ports()
        listing = table([(one.port, one.device, one.description) for one in found])
        click.echo(
            msgspec.json.encode(found) if as_json else listing or "No serial port found. Is the sensor plugged in?"
        )
        return
    survey = probe_rig(
        make_rig(ports).with_options(sensor), seconds, lambda message: click.echo(printable(message), err=True)
    )
    shown = survey if len(ports) > 1 else survey.sensors[0]
    click.echo(msgspec.json.encode(shown) if as_json else str(shown))
    if survey.problems:
        raise EdgewiseError(" ".join(survey.problems))
