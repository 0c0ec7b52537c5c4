"""`edgewise denoise`"""

from pathlib import Path
from typing import Any

import click
import numpy as np

from edgewise_host.output import output_file
from edgewise_host.recordings import RecordingOptions, recording_options
from edgewise_host.solver.command_line import solver_options
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.text import printable


@click.command("denoise")
@click.argument("file", type=PATH_TEXT)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="FILE.csv|FILE.npy")
@click.option("--coordinates", default=1, metavar="D", help="Take each D consecutive columns for one point.")
@click.option("--strength", type=float, help="How hard to smooth.  [default: by cross-validation]")
@solver_options
@recording_options
def command(
    file: str,
    out: Path,
    coordinates: int,
    strength: float | None,
    settings: dict[str, Any],
    recording: RecordingOptions,
) -> None:
    """Remove noise from a recording with the graphs that solve learns.

    Each channel is pulled towards those that move with it at that time. The output has the channels alone, with
    one row for each sample that was read.

    \b
    Example:
      edgewise denoise array.csv --out clean.csv
      edgewise denoise markers.csv --coordinates 3 --out clean.npy
    """
    from edgewise_host.solver.denoise import denoise

    with output_file(out, [file, settings["edges"] or file], (".csv", ".txt", ".npy")) as written:
        result = denoise(file, strength=strength, coordinates=coordinates, recording=recording, **settings)
        if out.suffix.lower() == ".npy":
            np.save(written, result.samples)
        else:
            result.write_csv(written)
    solution = result.solution
    click.echo(solution.reading)
    points = f" --coordinates {coordinates}" * (coordinates > 1)
    click.echo(f"Settings: {solution.options} --strength {result.strength:.15g}{points}")
    for note in solution.notes:
        click.echo(printable(f"Note: {note}"))
    click.echo(printable(f"Wrote {len(result.samples):,} samples to {out}."))
