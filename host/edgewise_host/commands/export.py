"""`edgewise export`"""

from pathlib import Path

import click

from edgewise_host.period import Period, period_options
from edgewise_shared.errors import SettingError
from edgewise_shared.text import printable


@click.command("export")
@click.argument("archive", type=click.Path(path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    help="Its ending picks the format: .csv, .graphml, .dot, .json or .npz.",
)
@click.option("--history", is_flag=True, help="Write the graph of every snapshot (.csv, .json or .npz).")
@click.option("--events", is_flag=True, help="Write the events instead (.csv or .json).")
@click.option("--device", help="Which device, by name or identity, if the archive has several.")
@period_options
def command(
    archive: Path, out: Path, history: bool, events: bool, device: str | None, since: float, until: float
) -> None:
    """Write an archive's latest graph for other programs.

    \b
    Example:
      edgewise export plant.db --out links.graphml
      edgewise export plant.db --history --since 2031-05-17 --out links.csv
    """
    from edgewise_host.export.write import Subject, export

    if history and events:
        raise SettingError("Give --history or --events, not both.")
    subject: Subject = "history" if history else "events" if events else "graph"
    export(archive, out, subject, device=device, period=Period(since, until))
    click.echo(f"Wrote the {'latest graph' if subject == 'graph' else subject} to {printable(str(out))}.", err=True)
