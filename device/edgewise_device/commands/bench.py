"""`edgewise-device bench`"""

from typing import Any

import click
import msgspec

from edgewise_device.estimator.command_line import estimator_options
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.service.board import prepare_process


@click.command("bench")
@click.option(
    "--channels", type=click.IntRange(min=2), default=8, show_default=True, help="How many channels the sensor has."
)
@click.option("--seconds", type=click.FloatRange(0.1, 600), default=10, show_default=True, help="How long to measure.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@estimator_options
def command(channels: int, seconds: float, as_json: bool, estimator: dict[str, Any]) -> None:
    """Find the highest sample rate that this board holds.

    \b
    Example:
      edgewise-device bench --channels 16
    """
    settings = EstimatorSettings().changed(**estimator)
    prepare_process()
    click.echo("Measuring. The first run compiles the estimator, which takes minutes on a small board.", err=True)

    from edgewise_device.service.capacity import measure_capacity

    capacity = measure_capacity(channels, settings, seconds)
    click.echo(msgspec.json.encode(capacity) if as_json else str(capacity))
