"""`edgewise-device probe`"""

from typing import Any

import click
import msgspec

from edgewise_device.sensors.options import sensor_options
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.text import printable, table


@click.command("probe")
@click.argument("port", type=PATH_TEXT, required=False)
@click.option(
    "--seconds", type=click.FloatRange(0.1, 3600), default=10, show_default=True, help="Listen at most this long."
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@sensor_options
def command(port: str | None, seconds: float, as_json: bool, sensor: dict[str, Any]) -> None:
    """List the serial ports, or show what PORT sends and how it is read.

    If PORT gives only noise, the other common baud rates are tried. Nothing is sent to the sensor.

    \b
    Example:
      edgewise-device probe /dev/ttyUSB0 --baud 9600
    """
    from edgewise_device.sensors.probe import find_ports, probe

    if port is None:
        ports = find_ports()
        listing = table([(found.port, found.device, found.description) for found in ports])
        click.echo(
            msgspec.json.encode(ports) if as_json else listing or "No serial port found. Is the sensor plugged in?"
        )
        return
    settings = SensorSettings().changed(**sensor)
    findings = probe(port, settings, seconds, lambda message: click.echo(printable(message), err=True))
    click.echo(msgspec.json.encode(findings) if as_json else str(findings))
    if findings.problem:
        raise EdgewiseError(findings.problem)
