"""Faults of the simulated plant and its sensors, as users write them. Those of the wire are in `faults`."""

import math
import re
from collections.abc import Sequence

import msgspec

from edgewise_host.emulator.catalogue import INJECTIONS
from edgewise_shared.errors import SettingError

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400}
_FORM = re.compile(r"(?P<kind>\w+):(?:(?P<source>\w+):)?(?P<channel>\w+)(?:=(?P<size>[^@]+))?@(?P<times>.+)")
_TIME = re.compile(rf"(\d{{1,12}})|(\d{{1,12}}(?:\.\d+)?)({'|'.join(_SECONDS)})")


class Injection(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: str
    """One of `INJECTIONS`."""
    channel: str
    start: int
    """The first sample that it acts on."""
    end: int | None = None
    """The first sample that it no longer acts on."""
    source: str | None = None
    """Of the link to `channel` that is cut."""
    size: float | None = None
    """Of a load or an offset, in the channel's units."""

    def acts_at(self, sample: int) -> bool:
        return self.start <= sample < (self.end or math.inf)


def parse_injection(text: str, channels: Sequence[str], period_s: float | None) -> Injection:
    """Read KIND:CHANNEL[=SIZE]@START[..END], or cut:SOURCE:TARGET@START[..END]."""
    try:
        if not (parts := _FORM.fullmatch("".join(text.split()))):
            raise ValueError("write it like offset:flow=2.5@4000, or cut:pump:flow@4000..5000")
        kind, source, channel = parts["kind"], parts["source"], parts["channel"]
        if kind not in INJECTIONS:
            raise ValueError(f"choose its kind from {', '.join(INJECTIONS)}")
        if (kind == "cut") != bool(source):
            raise ValueError("a cut names two channels, as in cut:pump:flow, and other kinds name one")
        if not {source or channel, channel} <= set(channels):
            raise ValueError(f"choose its channel from {', '.join(channels[:20])}{', ...' * (len(channels) > 20)}")
        first, _, last = parts["times"].partition("..")
        start, end = _sample(first, period_s), _sample(last, period_s) if last else None
        if end is not None and end <= start:
            raise ValueError("it must end after it starts")
        return Injection(kind, channel, start, end, source, _size(parts["size"], kind))
    except ValueError as error:
        raise SettingError(f"Cannot inject {text!r}: {error}.") from None


def _sample(text: str, period_s: float | None) -> int:
    if not (time := _TIME.fullmatch(text)):
        raise ValueError(f"a time is a sample's number, or has one of the units {', '.join(_SECONDS)}")
    if time[1]:
        return int(time[1])
    if period_s is None:
        raise ValueError("this scenario has no clock, so give a sample's number")
    return round(float(time[2]) * _SECONDS[time[3]] / period_s)


def _size(text: str | None, kind: str) -> float | None:
    if text is None:
        return None
    if kind not in ("load", "offset"):
        raise ValueError("only a load or an offset has a size")
    if not re.fullmatch(r"[+-]?(\d{1,12}(\.\d*)?|\.\d+)", text):
        raise ValueError("its size must be a plain number, such as -2.5")
    return float(text)
