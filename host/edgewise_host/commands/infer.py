"""`edgewise infer`"""

import contextlib
from pathlib import Path
from typing import Any

import click
import msgspec

from edgewise_device.estimator.command_line import estimator_options
from edgewise_host.inference import infer
from edgewise_host.period import Period, period_options
from edgewise_host.recordings import RecordingOptions, open_recording, recording_options
from edgewise_shared.cli import PATH_TEXT


@click.command("infer")
@click.argument("files", type=PATH_TEXT, nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the evidence for every pair.")
@click.option(
    "--out", metavar="FIGURE", type=click.Path(path_type=Path), help="Also draw the graph: .svg, .pdf or .png."
)
@period_options
@recording_options
@estimator_options
def command(
    files: tuple[str, ...],
    as_json: bool,
    out: Path | None,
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
      edgewise infer plant.csv --out plant.svg
      edgewise infer monday.csv tuesday.csv --period 10s
      edgewise infer log.txt --drop battery --max-lag 16 --json
    """
    from edgewise_host.export.pictures import figure_file

    with contextlib.ExitStack() as stack:
        save = None if out is None else stack.enter_context(figure_file(out, files))
        result = infer(stack.enter_context(open_recording(files, recording, Period(since, until))), **estimator)
        if save:
            save(result.plot())
    click.echo(msgspec.json.encode(result.as_dict()) if as_json else str(result))
