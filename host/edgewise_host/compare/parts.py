"""The part of a recording or an archive that makes one side: between two times, or two sample numbers."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from datetime import date

from edgewise_host.period import ALWAYS, Period, parse_time
from edgewise_host.recordings import Recording
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import Block

type Moment = str | int | date
"""A date, a date and time, or the number of a sample."""


@dataclasses.dataclass(frozen=True)
class Part:
    period: Period = ALWAYS
    first: int = 0
    end: float = math.inf
    """The first sample that is left out."""

    @classmethod
    def between(cls, ends: str | Sequence[Moment | None] | None) -> Part:
        """From "FROM..TO" or a pair. An end may be left open, and a date counts whole."""
        pair = ends.split("..") if isinstance(ends, str) else (None, None) if ends is None else ends
        if not isinstance(pair, Sequence) or len(pair) != 2:
            raise SettingError(f"{ends!r} is no period. Write it as 2031-05-10..2031-05-17, or in samples as 0..5000.")
        part = cls()._from(_read(pair[0]))._to(_read(pair[1], last=True))
        if part.first >= part.end:
            raise SettingError(f"The period {ends!r} ends before it starts. Swap its ends.")
        return part

    @classmethod
    def around(cls, moment: Moment) -> tuple[Part, Part]:
        """All before a moment, and all from it on."""
        at = _read(moment)
        return cls()._to(type(at)(at - 1e-6) if isinstance(at, float) else at), cls()._from(at)

    def _from(self, at: float | None) -> Part:
        if isinstance(at, float):
            return dataclasses.replace(self, period=Period(since=at))
        return dataclasses.replace(self, first=at or 0)

    def _to(self, at: float | None) -> Part:
        if not isinstance(at, float):
            return self if at is None else dataclasses.replace(self, end=at)
        if at < self.period.since:
            raise SettingError("A period ends before it starts. Swap its ends.")
        return dataclasses.replace(self, period=Period(self.period.since, at))

    def narrow(self, recording: Recording) -> None:
        """Let it give only these samples."""

        def kept(blocks: Iterator[Block]) -> Iterator[Block]:
            done = 0
            for block in blocks:
                rows = slice(max(self.first - done, 0), int(min(self.end - done, len(block.samples))))
                if rows.start < rows.stop:
                    gap, times = block.gap and done > self.first, None if block.times is None else block.times[rows]
                    yield Block(block.channels, block.samples[rows], gap, block.lost * gap, times)
                if (done := done + len(block.samples)) >= self.end:
                    return

        recording.source = kept(recording.source)
        if self.period != ALWAYS:
            if not recording.calendar.dated:
                raise recording.refusal("has no dates. Name its parts by sample numbers, as in --at 5000.")
            recording.keep(self.period)
        if self != Part():
            recording.if_empty = "has no samples in one of the two periods. Choose periods that lie within it."


def _read(moment: Moment | None, last: bool = False) -> float | None:
    """A sample's number as an int, or a time as a float."""
    text = "" if moment is None else str(moment).strip()
    try:
        return None if not text else int(text) if text.isdecimal() else parse_time(text, last)
    except ValueError, OverflowError, OSError:
        raise SettingError(f"{text!r} is no time. Write 2031-05-17, '2031-05-17 14:00' or a sample's number.") from None
