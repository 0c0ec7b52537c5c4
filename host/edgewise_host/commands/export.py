"""`edgewise export`"""

from pathlib import Path
from typing import Any

import click

from edgewise_device.estimator.command_line import estimator_options
from edgewise_host.period import Period, period_options
from edgewise_host.recordings import RecordingOptions, recording_options
from edgewise_shared.errors import SettingError
from edgewise_shared.text import printable


def _ends(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    source, arrow, target = text.partition("->" if "->" in text else "--")
    if not arrow:
        raise click.BadParameter("write it in quotes, as 'pump->flow'.")
    return source.strip(), target.strip()


@click.command("export")
@click.argument(
    "sources", metavar="ARCHIVE|FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True)
)
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="Its ending picks the format: .csv, .graphml, .dot, .json or .npz, or for a figure .svg, .pdf or .png.",
)
@click.option("--history", is_flag=True, help="Write the graphs over time; as a figure, the links' strengths.")
@click.option("--events", is_flag=True, help="Write the events instead (.csv or .json).")
@click.option("--incidents", is_flag=True, help="Write the incidents instead (.csv or .json).")
@click.option("--link", metavar="'A->B'", callback=_ends, help="Draw this link's step response and shape.")
@click.option("--device", help="Which device, by name or identity, if the archive has several.")
@period_options
@recording_options
@estimator_options
def command(
    sources: tuple[Path, ...],
    out: Path,
    link: tuple[str, str] | None,
    device: str | None,
    since: float,
    until: float,
    recording: RecordingOptions,
    estimator: dict[str, Any],
    **flags: bool,
) -> None:
    """Write the latest graph for other programs, or as a figure.

    The options from --pick on apply to a recording, as for infer.

    \b
    Example:
      edgewise export plant.db --out links.graphml
      edgewise export plant.db --history --since 2031-05-17 --out links.csv
      edgewise export run.csv --link 'pump->flow' --out step.pdf
    """
    from edgewise_host.export.write import export

    chosen = [name for name, given in (flags | {"link": link}).items() if given]
    if len(chosen) > 1:
        raise SettingError(f"Give --{chosen[0]} or --{chosen[1]}, not both.")
    subject: Any = chosen[0] if chosen and not link else "graph"
    export(
        sources, out, subject, link=link, device=device, period=Period(since, until), recording=recording, **estimator
    )
    click.echo(f"Wrote the {chosen[0] if chosen else 'latest graph'} to {printable(str(out))}.", err=True)
