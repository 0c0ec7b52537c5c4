"""`edgewise infer`"""

from typing import Any

import click
import msgspec

from edgewise_device.estimator.options import estimator_options
from edgewise_host.inference import infer
from edgewise_host.period import Period, period_options
from edgewise_host.recordings import RecordingOptions, open_recording, recording_options
from edgewise_shared.cli import PATH_TEXT


@click.command("infer")
@click.argument("files", type=PATH_TEXT, nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the evidence for every pair.")
@period_options
@recording_options
@estimator_options
def command(
    files: tuple[str, ...],
    as_json: bool,
    since: float,
    until: float,
    recording: RecordingOptions,
    estimator: dict[str, Any],
) -> None:
    """Find which channel drives which in a recording.

    Runs the device's estimator over FILE: a table, JSON, a serial capture, NPY, Parquet or EDF, or - for standard
    input. Several files are trials of one system. The graph covers the whole recording unless --memory is given.

    \b
    Example:
      edgewise infer plant.csv
      edgewise infer monday.csv tuesday.csv --period 10s
      edgewise infer log.txt --drop battery --max-lag 16 --json
    """
    with open_recording(files, recording, Period(since, until)) as opened:
        result = infer(opened, **estimator)
    click.echo(msgspec.json.encode(result.as_dict()) if as_json else str(result))
