"""From a sample's number to its time, as the recording itself tells it."""

import bisect
import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone, tzinfo

import numpy as np

from edgewise_host.period import WallTime
from edgewise_shared.arrays import Floats
from edgewise_shared.text import clock_time

_START = datetime(1970, 1, 1)
_MOST_MARKS = 256  # In a block. Times between marks are interpolated.


@dataclass(frozen=True)
class _Zone(tzinfo):
    """A zone that is known only by the offsets that a file shows, each from some Unix time on."""

    offsets: tuple[tuple[float, float], ...]

    def _at(self, time: float) -> float:
        return self.offsets[max(bisect.bisect(self.offsets, (time, math.inf)) - 1, 0)][1]

    def fromutc(self, moment: datetime) -> datetime:
        offset = timedelta(seconds=self._at((moment.replace(tzinfo=None) - _START).total_seconds()))
        return (moment + offset).replace(tzinfo=timezone(offset))

    def utcoffset(self, moment: datetime | None) -> timedelta:
        wall = (moment.replace(tzinfo=None) - _START).total_seconds() if moment else 0
        return timedelta(seconds=self._at(wall - self._at(wall - self._at(wall))))

    def dst(self, _: datetime | None) -> None:
        return None

    def tzname(self, _: datetime | None) -> None:
        return None


@dataclass
class Calendar:
    """What the seconds in one file's blocks stand for."""

    dated: bool = False
    """They count from 1970. If not, they count from midnight or from some start."""
    unix: bool = False
    """They are Unix time. If not, they are what a wall clock showed, which is taken to be in this computer's zone."""
    offsets: list[tuple[float, float]] = field(default_factory=list)
    """The zone's offset from each of these times on, where the file tells."""
    shift: float = 0.0
    """What they are too large by, once later dates have shown that earlier ones were read in the wrong order."""
    doubt: str = ""
    """The order in which dates are read, if another fits as well."""

    def time(self, seconds: float) -> float | None:
        if not self.dated or not -1e10 < (seconds := round(seconds - self.shift, 6)) < 1e10:
            return None
        return seconds if self.unix else (_START + timedelta(seconds=seconds)).timestamp()

    def seconds(self, time: float) -> float:
        """The other way. A time that was typed without a zone is in the file's own."""
        if math.isfinite(time) and not self.unix:
            time = (datetime.fromtimestamp(time) - _START).total_seconds()
        elif self.offsets and isinstance(time, WallTime):
            time = datetime.fromtimestamp(time).replace(tzinfo=_Zone(tuple(self.offsets))).timestamp()
        return time + self.shift


class Clock:
    """The time of each sample that has been read so far. Samples count from 0, and on through gaps and files.

    An event's `sample` is how many had been taken in, so its time is that of sample `event.sample - 1`.
    """

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._marks: list[tuple[Floats, Floats, Calendar] | None] = []
        self._calendars: dict[int, Calendar] = {}

    @property
    def zone(self) -> tzinfo | None:
        """The recording's own, with any change to summer time. None, for this computer's, where it names none."""
        offsets = sorted(offset for calendar in self._calendars.values() for offset in calendar.offsets)
        return _Zone(tuple(offsets)) if offsets else None

    def time(self, sample: float) -> float | None:
        """In Unix seconds, or None where the recording has no dates."""
        marks = self._marks[max(bisect.bisect(self._starts, sample) - 1, 0)] if self._marks else None
        return marks[2].time(float(np.interp(sample, *marks[:2]))) if marks else None

    def text(self, sample: float) -> str | None:
        """The same in ISO 8601, in `zone`."""
        return None if (time := self.time(sample)) is None else clock_time(time, self.zone)

    def span(self) -> tuple[str, str] | None:
        """The earliest and the latest time as `text`. Trials may have come in any order."""
        ends = [self.time(sample) for marks in self._marks if marks for sample in marks[0][[0, -1]]]
        times = [time for time in ends if time is not None]
        return (clock_time(min(times), self.zone), clock_time(max(times), self.zone)) if times else None

    def mark(self, first: int, times: Floats | None, calendar: Calendar) -> None:
        """Note the times of the samples from `first` on. Evenly spaced ones take no room."""
        marks = None
        if calendar.dated and times is not None and len(known := np.flatnonzero(np.isfinite(times))):
            bends = known[1:-1][np.abs(np.diff(times[known], 2)) > 2e-6]
            rows = np.concatenate([known[:1], bends[:: 1 + len(bends) // _MOST_MARKS], known[-1:]])
            marks, self._calendars[id(calendar)] = (rows + float(first), times[rows], calendar), calendar
        if marks or self._marks[-1:] != [None]:
            self._starts.append(first)
            self._marks.append(marks)
