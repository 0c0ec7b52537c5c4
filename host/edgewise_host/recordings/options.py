"""What a user can say about a recording, the same for every command that reads one."""

import dataclasses

import click

from edgewise_device.sensors.options import split_names
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.option_groups import option_group


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordingOptions:
    """None of these is needed unless the reader asks for it, or you want other columns."""

    pick: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    failure_codes: tuple[float, ...] = ()
    decimal: str | None = None
    """The decimal mark: "point" or "comma"."""
    header_line: int | None = None
    """The line that names the columns, counted from 1; 0 if none does."""
    encoding: str = "utf-8"
    channels_in: str | None = None
    """Whether an NPY array holds a channel in each of its "columns" or "rows"."""
    use_time: bool = True
    """Whether times and counters set the order of a table's rows, and its gaps."""

    def named(self, found: tuple[str, ...]) -> tuple[str, ...]:
        """The names that `pick` and `drop` refer to."""
        return self.names if len(self.names) == len(found) else found

    @property
    def columns(self) -> SensorSettings:
        """The choices that mean the same for a file as for a live sensor."""
        return SensorSettings(names=self.names, pick=self.pick, drop=self.drop, failure_codes=self.failure_codes)


_OPTIONS = (
    click.option("--pick", multiple=True, metavar="A,B,...", callback=split_names, help="Use only these columns."),
    click.option("--drop", multiple=True, metavar="A,B,...", callback=split_names, help="Leave these columns out."),
    click.option("--names", multiple=True, metavar="A,B,...", callback=split_names, help="Name the columns, in order."),
    click.option("--failure-code", "failure_codes", type=float, multiple=True, help="A value that means no reading."),
    click.option(
        "--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, if the file leaves doubt."
    ),
    click.option("--header-line", type=click.IntRange(min=0), metavar="N", help="The line of names; 0 for none."),
    click.option("--channels-in", type=click.Choice(["columns", "rows"]), help="Of an array that is wider than long."),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Of a text file, such as cp1252."),
    click.option(
        "--ignore-time", "use_time", flag_value=False, default=True, help="Take the rows as evenly spaced and in order."
    ),
)


recording_options = option_group(_OPTIONS, "recording", RecordingOptions.__dataclass_fields__, RecordingOptions)
"""The command gets them as `recording`, a `RecordingOptions`."""
