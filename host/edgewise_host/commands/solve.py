"""`edgewise solve`"""

import contextlib
from pathlib import Path
from typing import Any

import click
import msgspec

from edgewise_host.output import output_file, progress
from edgewise_host.period import Period, period_options
from edgewise_host.recordings import RecordingOptions, recording_options
from edgewise_host.solver.command_line import solver_options
from edgewise_shared.cli import PATH_TEXT


@click.command("solve")
@click.argument("source", type=PATH_TEXT, metavar="ARCHIVE|FILE")
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE.npz", help="Write every window's weights.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every window's weights.")
@solver_options
@click.option("--device", help="Which device of an archive, by name or the start of its identity.")
@period_options
@recording_options
def command(
    source: str,
    out: Path | None,
    as_json: bool,
    settings: dict[str, Any],
    device: str | None,
    since: float,
    until: float,
    recording: RecordingOptions,
) -> None:
    """Find which channels move together, and when that changes.

    Learns one undirected graph for each window of an archive or a recording, each tied to its neighbours in time.
    Settings that you leave out are chosen from the data, and printed. For which channel drives which, use infer.

    \b
    Example:
      edgewise solve plant.db
      edgewise solve plant.csv --window 500 --penalty switching --degree 3 --out graphs.npz
    """
    from edgewise_host.solver.learn import solve

    inputs = [source, settings["edges"] or source]
    with output_file(out, inputs, [".npz"]) if out else contextlib.nullcontext() as file:
        solution = solve(source, recording=recording, device=device, period=Period(since, until), **settings)
        if file:
            with progress("Writing"):
                solution.save(file)
    click.echo(msgspec.json.encode(solution.as_dict()) if as_json else str(solution))
