"""An open recording, whatever its format, and the account of how it was read."""

import contextlib
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from edgewise_host.period import Period
from edgewise_host.recordings.clock import Calendar, Clock
from edgewise_host.recordings.options import period_text
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.samples import Block
from edgewise_shared.text import printable

ON_CHANGE = "held until the next reading"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


@dataclass
class Recording:
    """Use it in a `with` block. The counts and notes are complete once `blocks()` has run out."""

    name: str
    form: str = ""
    """The format, in words."""
    channels: tuple[str, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    """For each column that is not a channel, why."""
    notes: dict[str, str] = field(default_factory=dict)
    """By topic, all else that was skipped or assumed."""
    filled: dict[str, str] = field(default_factory=dict)
    """How each channel was put on the grid, where that took more than reading rows."""
    period_s: float | None = None
    """Seconds from one sample to the next, where a clock or the user tells."""
    clock: Clock = field(default_factory=Clock, repr=False)
    """Gives the time of each sample read so far: `clock.time(sample)` or `clock.text(sample)`, and `clock.zone`."""
    calendar: Calendar = field(default_factory=Calendar, repr=False)
    samples: int = 0
    gaps: int = 0
    lost: int = 0
    share_read: Callable[[], float] | None = None
    """From 0 to 1. None if the length is not known, as on a pipe."""
    source: Iterator[Block] = field(default_factory=lambda: iter(()), repr=False)
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, repr=False)
    if_empty: str | None = field(default="has no readings. Check that the export is complete.", repr=False)
    """The refusal, should it turn out to have no samples."""

    def blocks(self) -> Iterator[Block]:
        """The samples, oldest first. They can be gone through once."""
        with self, self.reading():
            for block in self.source:
                self.clock.mark(self.samples, block.times, self.calendar)
                self.samples += len(block.samples)
                self.gaps += block.gap
                self.lost += block.lost
                yield block
        if not self.samples and self.if_empty:
            raise self.refusal(self.if_empty)
        if self.calendar.dated and (order := self.calendar.doubt):
            self.notes["dates"] = f"dates were taken to start with the {order}; if they do not, give --date-order"

    def keep(self, period: Period) -> None:
        """Give only the samples within `period`."""
        if not self.calendar.dated:
            raise self.refusal("has no dates. Leave out --since and --until.")
        if self.calendar.doubt:
            raise self.refusal("leaves open whether its dates start with day, month or year. Give --date-order.")

        def kept(blocks: Iterator[Block]) -> Iterator[Block]:
            started = skipped = False
            for block in blocks:
                times = np.full(len(block.samples), np.nan) if block.times is None else block.times
                since, until = map(self.calendar.seconds, (period.since, period.until))
                if len(rows := np.flatnonzero((times >= since) & (times <= until))):
                    part, gap = slice(rows[0], rows[-1] + 1), started and (block.gap or skipped)
                    yield Block(block.channels, block.samples[part], gap, block.lost * gap, times[part])
                started, skipped = started or len(rows) > 0, not len(rows)

        self.source, self.if_empty = kept(self.source), f"has no samples in that period. {period.advice}"

    @property
    def grid(self) -> str:
        """The grid, and how the channels were put on it, in one line."""
        ways = {how: [name for name in self.filled if self.filled[name] == how] for how in self.filled.values()}
        told = [f"{_listed(names, 4)} {how}" for how, names in ways.items()]
        return "; ".join([*([f"a sample every {period_text(self.period_s)}"] if self.period_s else []), *told])

    def as_dict(self) -> dict[str, Any]:
        start, end = self.clock.span() or (None, None)
        return {
            "form": self.form,
            "used": list(self.channels),
            "set_aside": self.set_aside,
            "grid": self.grid,
            "filled": self.filled,
            "start": start,
            "end": end,
            "gaps": self.gaps,
            "lost_samples": self.lost,
            "notes": list(self.notes.values()),
        }

    def summary(self) -> str:
        """Which columns are used, which are set aside and why, and what else was skipped."""
        lines = [f"{self.name}: {self.form}", f"  Channels: {_listed(self.channels, 12)}"]
        lines += [f"  Set aside: {name} ({why})" for name, why in self.set_aside.items()]
        if self.grid:
            lines += [f"  Grid: {self.grid}"]
        if span := self.clock.span():
            lines += [f"  Time: {' to '.join(span)}"]
        if self.gaps:
            lines += [f"  Gaps: {self.gaps:,}" + f", with {counted(self.lost, 'sample')} lost" * (self.lost > 0)]
        lines += [f"  Note: {note}" for note in self.notes.values()]
        return "\n".join(map(printable, lines))

    def refusal(self, reason: str) -> EdgewiseError:
        """`reason` follows the file's name."""
        return EdgewiseError(f"{self.name} {reason}")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, UnicodeError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise EdgewiseError(f"Cannot read {self.name}: {cause}. Check the path and the file.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()
