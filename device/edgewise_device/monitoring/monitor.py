"""Events about single channels. Each sample goes to three watches: for absence, level and prediction error.

The watches work in the sensor's own units, so they carry on when the estimator conditions a channel afresh.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.conditioning import PATIENCE
from edgewise_device.estimator.history import ABSENT, PRESENCE, PRESENT, STREAMS, History
from edgewise_device.estimator.stream import Stream
from edgewise_device.monitoring.errors import ERRORS, errors_grew
from edgewise_device.monitoring.habits import EPISODE, close, grows_into_news
from edgewise_device.monitoring.level import LEVEL, level_shifted
from edgewise_shared.arrays import Floats
from edgewise_shared.events import Event, EventType

NOTHING, MISSING, STUCK, RECOVERED, SHIFTED, NOISIER = range(6)
SAME_CAUSE = 96  # A channel deviates at most once in this many samples.
RELEARNING = 1024  # For this long after a shift or a reported absence, larger errors are only to be expected.
LARGEST = 1e140  # Larger values count as missing, since sums of their squares could overflow.
NEWS_PER_CHANNEL = 16  # More than fit between two ticks.

WATCH = np.dtype(
    [("errors", ERRORS), ("level", LEVEL), ("absence", EPISODE)]
    + [
        (name, np.float64)
        for name in (
            "value",
            "value_at",
            "changed_at",
            "usable_at",
            "deviated_at",
            "excused_until",
            "resolution",  # the smallest step so far
        )
    ]
)


class ChannelMonitor:
    def __init__(self, channels: tuple[str, ...], stream: Stream) -> None:
        self._channels, self._stream = channels, stream
        self._watches = np.zeros(len(channels), WATCH)
        self._started = np.zeros(1, bool)
        self._news = np.zeros((NEWS_PER_CHANNEL * len(channels), 5))

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {"watches": self._watches, "watching": self._started}

    def observe(self, begin: int, end: int) -> list[Event]:
        """Look at positions `begin:end` of the history, which have just been conditioned and predicted."""
        stream, origin = self._stream, int(self._stream.now["origin"])
        if not self._started[0]:  # The samples before the first prediction teach too.
            self._started[0], begin = True, -origin
        count = _watch(stream.history, stream.conditioner.trackers, self._watches, begin, end, origin, self._news)
        return [self._event(*row) for row in sorted(self._news[:count].tolist())] if count else []

    def _event(self, sample: float, channel: float, what: float, one: float, other: float) -> Event:
        event_type, detail = _words(what, one, other)
        if what == NOISIER:  # The model may only be short of an input.
            stream = self._stream
            presence = stream.history.streams[PRESENCE::STREAMS, int(sample) - 1 - stream.now["origin"]]
            absent = np.flatnonzero((presence == ABSENT) & (stream.conditioner.trackers["unit"] > 0))
            if len(absent):
                detail += f", while {self._channels[absent[0]]} is stuck or missing"
        return Event(int(sample), event_type, channel=self._channels[int(channel)], detail=detail)


def _words(what: float, one: float, other: float) -> tuple[EventType, str]:
    if what == MISSING:
        return "channel_missing", f"no usable value for {one:,.0f} samples"
    if what == STUCK:
        return "channel_stuck", f"at {other:.10g} for {one:,.0f} samples"
    if what == RECOVERED:
        return "channel_recovered", f"reads {other:.10g} after {one:,.0f} samples"
    if what == SHIFTED:
        decimals = 1 - math.floor(math.log10(abs(other - one) + 1e-300))  # Two digits of the shift.
        before, after = (f"{round(level, decimals) + 0.0:.12g}" for level in (one, other))
        return "channel_deviates", f"level {'rose' if other > one else 'fell'} from {before} to {after}"
    return "channel_deviates", f"prediction error grew from {one:.3g} to {other:.3g} rms"


@kernel
def _watch(
    history: History,
    trackers: NDArray[np.void],
    watches: NDArray[np.void],
    begin: int,
    end: int,
    origin: int,
    news: Floats,
) -> int:
    """Rows of `news` get (sample, channel, what, two figures); returns how many."""
    count = 0
    for channel in range(len(watches)):
        watch, unit = watches[channel], trackers[channel]["unit"]
        errors, level = watch["errors"], watch["level"]
        for at in range(begin, end):
            sample, value = origin + at + 1, history.raw[channel, at]
            presence = history.streams[channel * STREAMS + PRESENCE, at]
            if abs(value) < LARGEST:
                _note_value(watch, sample, value)
            what, one, other = _judge_absence(watch, sample, presence, unit == 0)
            if presence == ABSENT:
                level["run"] = 0
            elif watch["value_at"] == sample:
                shifted, grew = level_shifted(level, sample, value, watch["resolution"]), False
                if history.weights[channel, at] > 0:
                    # A resting value says nothing against the model, and may yet prove stuck.
                    error = history.errors[channel, at] * unit if sample - watch["changed_at"] < 2 else 0.0
                    grew = errors_grew(errors, sample, error, watch["resolution"] ** 2 / 12)
                    grew = grew and sample > watch["excused_until"]
                if (shifted or grew) and what == NOTHING and sample - watch["deviated_at"] > SAME_CAUSE:
                    watch["deviated_at"] = sample
                    what, one, other = SHIFTED, level["before"], level["after"]
                    if not shifted:
                        what, one = NOISIER, math.sqrt(errors["usual"])
                        other = math.sqrt(errors["run_squares"] / errors["run"])
            if what == RECOVERED or level["episode"]["size"] > 0:
                watch["excused_until"] = sample + RELEARNING
            if what != NOTHING:
                news[count, 0], news[count, 1], news[count, 2] = sample, channel, what
                news[count, 3], news[count, 4] = one, other
                count += 1
    return count


@kernel
def _note_value(watch: np.void, sample: int, value: float) -> None:
    step = abs(value - watch["value"])
    if step > 0:
        watch["changed_at"] = sample
        if watch["value_at"] > 0 and not 0 < watch["resolution"] <= step:
            watch["resolution"] = step
    watch["value"], watch["value_at"] = value, sample


@kernel
def _judge_absence(watch: np.void, sample: int, presence: float, left_out: bool) -> tuple[int, float, float]:
    """The conditioner decides that a channel is absent; this only tells why, and for how long.

    A constant or duplicated channel is `left_out`, and always absent to the conditioner. It can still go missing.
    """
    absence, has_value = watch["absence"], watch["value_at"] == sample
    away, still = sample - watch["usable_at"], sample - watch["changed_at"]
    if presence == PRESENT or (left_out and has_value):
        watch["usable_at"] = sample
        if absence["size"] > 0:
            what, length = RECOVERED if absence["told"] else NOTHING, absence["size"]
            close(absence, sample)
            return what, length, watch["value"]
    elif presence == ABSENT and away >= PATIENCE:
        stuck = watch["value_at"] - watch["changed_at"] >= PATIENCE and sample - watch["value_at"] < away / 2
        if grows_into_news(absence, sample, still if stuck else away):
            return STUCK if stuck else MISSING, absence["size"], watch["value"]
    return NOTHING, 0.0, 0.0
