"""Choosing part of an archive or a recording by its clock."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import click

from edgewise_shared.errors import SettingError


@dataclass(frozen=True)
class Period:
    """In Unix seconds, both ends included."""

    since: float = -math.inf
    until: float = math.inf

    def __post_init__(self) -> None:
        if self.since > self.until:
            raise SettingError("--since is later than --until. Swap them.")

    def __contains__(self, time: float | None) -> bool:
        return time is None or self.since <= time <= self.until

    @property
    def advice(self) -> str:
        """What to do when an archive has nothing in this period."""
        return "Pull again later." if self == ALWAYS else "Widen --since and --until."


ALWAYS = Period()


class WallTime(float):
    """Unix seconds from a time that was typed without a zone. A recording that has a zone reads it in that one."""


def parse_time(text: str, last: bool = False) -> float:
    """With `last`, a date stands for its end."""
    moment = datetime.fromisoformat(text)
    if last and len(text) <= len("2031-05-17"):
        moment = datetime.combine(moment, datetime.max.time())
    return moment.timestamp() if moment.tzinfo else WallTime(moment.timestamp())


def _seconds(_: click.Context, option: click.Parameter, text: str | None) -> float:
    if text is None:
        return float(getattr(ALWAYS, str(option.name)))
    try:
        return parse_time(text, option.name == "until")
    except ValueError, OverflowError, OSError:
        raise click.BadParameter("write it as 2031-05-17 or '2031-05-17 14:00'.") from None


def period_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --since and --until, which the command gets as the two ends of a `Period`."""
    since = click.option("--since", metavar="TIME", callback=_seconds, help="From this date, or date and time.")
    until = click.option("--until", metavar="TIME", callback=_seconds, help="Up to this one; a date counts whole.")
    return since(until(command))
