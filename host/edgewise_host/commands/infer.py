"""`edgewise infer`"""

from typing import Any

import click
import msgspec

from edgewise_device.estimator.options import estimator_options
from edgewise_host.inference import infer
from edgewise_host.recordings import RecordingOptions, open_recording, recording_options
from edgewise_shared.cli import PATH_TEXT


@click.command("infer")
@click.argument("file", type=PATH_TEXT)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the evidence for every pair.")
@recording_options
@estimator_options
def command(file: str, as_json: bool, recording: RecordingOptions, estimator: dict[str, Any]) -> None:
    """Find which channel drives which in a recording.

    Runs the device's estimator over FILE: delimited text, a serial capture, NPY, Parquet or EDF,
    or - for standard input. The graph is directed, and covers the whole recording unless --memory is given.

    \b
    Example:
      edgewise infer plant.csv
      edgewise infer log.txt --drop battery --max-lag 16 --json
    """
    with open_recording(file, recording) as opened:
        result = infer(opened, **estimator)
    click.echo(msgspec.json.encode(result.as_dict()) if as_json else str(result))
