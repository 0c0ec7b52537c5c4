"""`edgewise-device run`"""

import logging
from pathlib import Path
from typing import Any

import click

from edgewise_device.estimator.command_line import estimator_options
from edgewise_device.sensors.command_line import sensor_options
from edgewise_device.service.board import prepare_process
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.paths import expand_home
from edgewise_shared.ports import DEFAULT_BAUD
from edgewise_shared.text import printable


class _PlainLines(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(record.message)


@click.command("run")
@click.option(
    "--sensor",
    "ports",
    type=PATH_TEXT,
    multiple=True,
    metavar="[NAME=]PORT",
    help="A sensor's serial port or pyserial URL. Repeat it for each sensor.",
)
@click.option("--state", type=PATH_TEXT, metavar="DIR", help="The folder for the snapshots and the model.")
@click.option("--link", type=PATH_TEXT, metavar="PORT", help="A second serial port, on which to answer the host.")
@click.option("--config", type=click.Path(path_type=Path), metavar="FILE.toml", help="Settings. Options override them.")
@click.option("--link-baud", type=int, help=f"The link's baud rate.  [default: {DEFAULT_BAUD}]")
@click.option("--window", type=int, help="Samples in a snapshot.  [default: 200 for every 8 channels]")
@click.option(
    "--period", type=float, metavar="SECONDS", help="Join the sensors at this step.  [default: the fastest one's]"
)
@sensor_options
@estimator_options
def command(
    ports: tuple[str, ...],
    state: str | None,
    config: Path | None,
    sensor: dict[str, Any],
    estimator: dict[str, Any],
    **service: Any,
) -> None:
    """Read sensors and learn their graph, until stopped.

    It waits for a port that is absent, and goes on from where it stopped the last time.

    \b
    Example:
      edgewise-device run --sensor /dev/ttyACM0 --state ~/edgewise-state
      edgewise-device run --sensor boiler=/dev/ttyACM0 --sensor room=/dev/ttyUSB0 --state ~/edgewise-state
    """
    from edgewise_device.service.settings_file import load_settings

    service |= {"sensor": ports or None, "state": state and str(expand_home(state).absolute())}
    given = {name: value for name, value in service.items() if value is not None}
    settings = load_settings(config, service=given, estimator=estimator)
    rig = settings.rig(ports).with_options(sensor)
    prepare_process()
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainLines())
    logging.getLogger("edgewise").addHandler(handler)
    logging.getLogger("edgewise").setLevel(logging.INFO)

    from edgewise_device.service.running import run_service

    run_service(settings, rig)
