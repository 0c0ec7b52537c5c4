"""What a user can say about a recording, the same for every command that reads one."""

import dataclasses
import math
import numbers
import re

import click

from edgewise_device.readings.clocks import UNITS
from edgewise_device.sensors.command_line import split_names
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.errors import SettingError
from edgewise_shared.option_groups import option_group
from edgewise_shared.text import time_unit

_UNITS = UNITS | {"d": UNITS["days"]}
_CHOICES = {"date_order": ("day", "month", "year"), "decimal": ("point", "comma"), "channels_in": ("columns", "rows")}


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordingOptions:
    """None of these is needed unless the reader asks for it, or you want other columns."""

    pick: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    failure_codes: tuple[float, ...] = ()
    period_s: float | None = None
    """Seconds from one sample to the next: the grid to put readings on or, without a clock, what the rows have."""
    split_by: tuple[str, ...] = ()
    """Columns that tell devices apart. Each device's readings become channels of their own."""
    date_order: str | None = None
    """What dates start with: "day", "month" or "year"."""
    decimal: str | None = None
    """The decimal mark: "point" or "comma"."""
    header_line: int | None = None
    """The line that names the columns, counted from 1; 0 if none does."""
    encoding: str = "utf-8"
    channels_in: str | None = None
    """Whether an array holds a channel in each of its "columns" or "rows"."""
    use_time: bool = True
    """Whether times and counters set the order of a table's rows, and its gaps."""

    def __post_init__(self) -> None:
        if self.period_s is not None and not (isinstance(self.period_s, numbers.Real) and 0 < self.period_s < math.inf):
            raise SettingError(f"The period is {self.period_s!r}, but must be a number of seconds above 0.")
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) not in (None, *choices):
                raise SettingError(f"{name} is {given!r}, but must be one of: {', '.join(choices)}.")
        try:
            "".encode(self.encoding)  # Refuses codecs that are not for text.
        except LookupError:
            raise SettingError(f"No text encoding is named {self.encoding!r}. Try utf-8, cp1252 or utf-16.") from None

    def named(self, found: tuple[str, ...]) -> tuple[str, ...]:
        """The names that `pick` and `drop` refer to."""
        return self.names if len(self.names) == len(found) else found

    @property
    def columns(self) -> SensorSettings:
        """The choices that mean the same for a file as for a live sensor."""
        return SensorSettings(names=self.names, pick=self.pick, drop=self.drop, failure_codes=self.failure_codes)


def period_text(seconds: float) -> str:
    """As `--period` takes it."""
    length, unit = time_unit(seconds)
    return f"{seconds / length:.6g} {unit}"


def _seconds(_: click.Context, __: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (match := re.fullmatch(rf"(\d*\.?\d+) ?({'|'.join(_UNITS)}|hz)?", text.lower())) or not float(match[1]):
        raise click.BadParameter("write it as 10s, 250ms, 5min, 1h, 1d or 50Hz.")
    return 1 / float(match[1]) if match[2] == "hz" else float(match[1]) * _UNITS[match[2] or "s"]


_OPTIONS = (
    click.option("--pick", multiple=True, metavar="A,B,...", callback=split_names, help="Use only these columns."),
    click.option("--drop", multiple=True, metavar="A,B,...", callback=split_names, help="Leave these columns out."),
    click.option("--names", multiple=True, metavar="A,B,...", callback=split_names, help="Name the columns, in order."),
    click.option("--failure-code", "failure_codes", type=float, multiple=True, help="A value that means no reading."),
    click.option("--period", "period_s", metavar="10s", callback=_seconds, help="The time between samples."),
    click.option(
        "--split-by", multiple=True, metavar="COLUMN", callback=split_names, help="The column that names the device."
    ),
    click.option("--date-order", type=click.Choice(_CHOICES["date_order"]), help="What 01/02/03 starts with."),
    click.option(
        "--decimal", type=click.Choice(_CHOICES["decimal"]), help="The decimal mark, if the file leaves doubt."
    ),
    click.option("--header-line", type=click.IntRange(min=0), metavar="N", help="The line of names; 0 for none."),
    click.option(
        "--channels-in", type=click.Choice(_CHOICES["channels_in"]), help="Of an array that is wider than long."
    ),
    click.option("--encoding", default="utf-8", metavar="NAME", help="Of a text file, such as cp1252."),
    click.option(
        "--ignore-time", "use_time", flag_value=False, default=True, help="Take the rows as evenly spaced and in order."
    ),
)


recording_options = option_group(_OPTIONS, "recording", RecordingOptions.__dataclass_fields__, RecordingOptions)
"""The command gets them as `recording`, a `RecordingOptions`."""
