"""`edgewise report`"""

from pathlib import Path
from typing import Any

import click

from edgewise_device.estimator.command_line import estimator_options
from edgewise_host.output import HTML_ENDINGS, output_file
from edgewise_host.period import Period, period_options
from edgewise_host.recordings import RecordingOptions, recording_options
from edgewise_shared.text import printable


@click.command("report")
@click.argument(
    "sources", metavar="ARCHIVE|FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
@click.option("--out", required=True, metavar="FILE.html", type=click.Path(path_type=Path), help="Where to write it.")
@click.option("--device", help="Only this device of an archive, by name or identity.")
@period_options
@recording_options
@estimator_options
def command(
    sources: tuple[Path, ...],
    out: Path,
    device: str | None,
    since: float,
    until: float,
    recording: RecordingOptions,
    estimator: dict[str, Any],
) -> None:
    """Write one HTML file that shows incidents, graphs, events and health over time.

    It opens in any browser, with no network. The options from --pick on apply to a recording, as for infer.

    \b
    Example:
      edgewise report plant.db --out plant.html
      edgewise report run.csv --memory 1000 --out run.html
    """
    from edgewise_host.reporting import make_report
    from edgewise_host.sources import input_files

    with output_file(out, input_files(sources), HTML_ENDINGS) as file:
        file.write(make_report(sources, device=device, period=Period(since, until), recording=recording, **estimator))
    click.echo(f"Wrote {printable(str(out))}. Open it in a browser.", err=True)
