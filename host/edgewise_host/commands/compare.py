"""`edgewise compare`"""

import dataclasses
from typing import Any

import click
import msgspec

from edgewise_device.estimator.command_line import link_options
from edgewise_host.recordings import RecordingOptions, recording_options
from edgewise_shared.cli import PATH_TEXT


@click.command("compare")
@click.argument("before", type=PATH_TEXT)
@click.argument("after", type=PATH_TEXT, required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with each side's figures for every link.")
@click.option("--at", metavar="TIME|SAMPLE", help="Compare all before this moment with all from it on.")
@click.option("--before", "before_period", metavar="FROM..TO", help="Use only this period of BEFORE.")
@click.option("--after", "after_period", metavar="FROM..TO", help="And this one of AFTER. An end may be left open.")
@click.option("--device", metavar="NAME", help="Only this device of an archive, by name or identity.")
@recording_options
@link_options
def command(as_json: bool, recording: RecordingOptions, estimator: dict[str, Any], **sides: Any) -> None:
    """Find the links that appeared, vanished or changed.

    BEFORE and AFTER are recordings or archives. Without AFTER, two periods of BEFORE are compared. A link that one side
    merely fails to show is listed as undecided.

    \b
    Example:
      edgewise compare monday.csv friday.csv
      edgewise compare plant.db --at '2031-05-17 14:00'
      edgewise compare run.csv --before ..4000 --after 5000..
    """
    from edgewise_host.compare.comparing import compare

    found = compare(**sides, **dataclasses.asdict(recording), **estimator)
    click.echo(msgspec.json.encode(found.as_dict()) if as_json else str(found))
