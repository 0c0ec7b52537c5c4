"""Signs as events and cases as incidents, in the sensors' own units."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from edgewise_device.monitoring import signs
from edgewise_device.monitoring.casebook import PLANT, SENSOR, moved, ranked
from edgewise_shared.events import Event, EventType
from edgewise_shared.incidents import Incident, Trace

NAMED = 3  # Channels that a sentence lists by name.
SUSPECTS = 5
ORIGINS: dict[int, Literal["sensor", "plant"]] = {SENSOR: "sensor", PLANT: "plant"}


def event(sign: signs.Sign, names: Sequence[str], trouble_since: int) -> Event | None:
    """The end of a deviation is no event."""
    event_type: EventType = "channel_deviates"
    before, after = _figures(sign.before, sign.after)
    match sign.kind:
        case signs.MISSING:
            event_type, detail = "channel_missing", f"no usable value for {sign.sample - sign.since:,} samples"
        case signs.STUCK:
            event_type, detail = "channel_stuck", f"at {sign.after:.10g} for {sign.sample - sign.since:,} samples"
        case signs.RECOVERED:
            event_type = "channel_recovered"
            detail = f"reads {sign.after:.10g} after {sign.since - trouble_since:,} samples"
        case signs.WOKE | signs.SHIFTED:
            detail = f"level {'rose' if sign.after > sign.before else 'fell'} from {before} to {after}"
        case signs.DRIFTED:
            detail = f"level is {after}, where {before} was expected"
        case signs.NOISIER:
            detail = f"prediction error grew from {sign.before:.3g} to {sign.after:.3g} rms"
        case signs.UNCOUPLED:
            detail = "no longer follows its sources"
        case _:
            return None
    return Event(sign.sample, event_type, channel=names[sign.channel], detail=detail)


def incident(case: np.void, names: Sequence[str]) -> Incident:
    sources = np.flatnonzero(case["sources"]).tolist()
    # A source may be at fault without having shown it yet, unless the cause's sensor has plainly failed.
    suspects = list(dict.fromkeys(ranked(case) + sources * (case["kind"] not in signs.ABSENCES)))[:SUSPECTS]
    length = int(case["trace_length"])
    traces = tuple(
        Trace(
            names[channel],
            int(case["trace_first"]),
            int(case["trace_step"]),
            tuple(float(f"{value:.9g}") if math.isfinite(value) else None for value in values[:length]),
        )
        for channel, values in zip(case["traced"].tolist(), case["traces"].tolist(), strict=True)
        if length and channel >= 0
    )
    return Incident(
        sample=int(case["sample"]),
        cause=names[case["cause"]],
        suspects=tuple(names[channel] for channel in suspects),
        channels=tuple(names[channel] for channel in moved(case)),
        detail=_sentence(case, names, [names[source] for source in sources]),
        end=None if case["active"].any() else int(case["end"]),
        origin=ORIGINS.get(int(case["origin"])),
        traces=traces,
    )


def _sentence(case: np.void, names: Sequence[str], sources: list[str]) -> str:
    parts = [f"{names[case['cause']]} {_what_it_did(case, sources)}"]
    others = [names[channel] for channel in moved(case)[1:]]
    if case["kind"] in signs.ABSENCES:
        parts += [f"it also concerns {_listed(others)}"] * bool(others)
    elif case["origin"] == SENSOR:
        parts.append("what it drives did not follow, so suspect the sensor")
    elif others:
        parts.append(f"{_listed(others)} followed")
    if case["accepted"] and not case["active"].any():
        parts.append("this has lasted, and now counts as normal")
    return "; ".join(parts)


def _what_it_did(case: np.void, sources: list[str]) -> str:
    before, after = _figures(case["before"], case["after"])
    rose = case["after"] > case["before"]
    move = f"{'rose' if rose else 'fell'} from {before} to {after}"
    unexplained = f", which {_listed(sources)} {'do' if sources[1:] else 'does'} not explain" if sources else ""
    match case["kind"]:
        case signs.MISSING:
            return "stopped giving readings"
        case signs.STUCK:
            return f"froze at {case['after']:.10g}"
        case signs.WOKE:
            return f"{move} after a long rest"
        case signs.SHIFTED:
            return move + unexplained
        case signs.DRIFTED:
            expected = f"{_listed(sources)} would give {before}" if sources else f"{before} was expected"
            return f"ran {'high' if rose else 'low'}, at {after} where {expected}"
        case signs.UNCOUPLED:
            return f"stopped following {_listed(sources)}"
    return f"became erratic, straying by {case['after']:.2g} where {case['before']:.2g} is usual{unexplained}"


def _listed(names: Sequence[str]) -> str:
    shown = [*names[:NAMED], f"{len(names) - NAMED} more"] if len(names) > NAMED + 1 else names
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def _figures(one: float, other: float) -> list[str]:
    """Both, rounded to two digits of their difference."""
    decimals = 1 - math.floor(math.log10(abs(other - one) + 1e-300))
    return [f"{round(float(value), decimals) + 0.0:.12g}" for value in (one, other)]
