"""Plants whose links have known figures, and the same plant before and after a known change.

`pace` is a time constant in samples. Sources are a switch, a set point and a wandering input.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import signal

from benchmarks._systems import Random, past
from edgewise_shared.arrays import Floats
from edgewise_shared.graph import Link


class Figures(NamedTuple):
    gain: float | None
    delay: float
    response: float
    """To 63%, with the delay. Where there is no gain, it only sets the error allowed in the delay."""
    character: str = ""

    def match(self, link: Link) -> bool:
        """The gain within 15%, and the times within a sample and a half, or 15% and 20% of the response time."""
        if link.character != self.character or (link.gain is None) != (self.gain is None):
            return False
        return abs((link.delay_samples or 0) - self.delay) <= max(1.5, 0.15 * self.response) and (
            self.gain is None
            or (
                abs((link.gain or 0) / self.gain - 1) <= 0.15
                and abs((link.response_samples or 0) - self.response) <= max(1.5, 0.2 * self.response)
            )
        )


def lag(drive: Floats, pace: float) -> Floats:
    """Of gain 1."""
    pole = np.exp(-1 / pace)
    lagged: Floats = signal.lfilter([1 - pole], [1, -pole], drive)
    return lagged


def switch(rng: Random, length: int, pace: float) -> Floats:
    return 2.0 * (np.cumsum(rng.random(length) < 1 / (6 * pace)) % 2) - 1


def set_point(rng: Random, length: int, pace: float, rest: float = 6) -> Floats:
    return rng.uniform(-1.7, 1.7, length)[np.cumsum(rng.random(length) < 1 / (rest * pace))]


def wandering(rng: Random, length: int, pace: float) -> Floats:
    values = lag(rng.normal(size=length), 2 * pace)
    return (values - values.mean()) / values.std()


SOURCES = switch, set_point, wandering

# Each takes the delayed source, a second one and the pace. It gives the target, the gain, and the time to 63% in paces.
RESPONSES: dict[str, tuple[Callable[[Floats, Floats, float], Floats], float | None, float, str]] = {
    "first order": (lambda u, v, pace: lag(-2 * u + v, pace), -2, 1, ""),
    "second order": (lambda u, _, pace: lag(lag(3 * u, pace), pace / 2), 3, 1.585, ""),
    "slower than its neighbour": (lambda u, v, pace: lag(u, 3 * pace) + lag(v, pace), 1, 3, ""),
    "seldom moved": (lambda u, _, pace: lag(u, pace), 1, 1, ""),
    "integrating": (lambda u, _, pace: np.cumsum(u - u.mean()) / pace, None, 2, "keeps rising"),
    "U-shaped": (lambda u, _, pace: lag(u * u, pace), None, 2, "U-shaped"),
    "gated": (lambda u, v, pace: lag(u * (0.8 + 0.5 * v), pace), None, 2, "depends on ch2"),
}


def known_link(rng: Random, kind: str, pace: float) -> tuple[Floats, Figures]:
    """Three channels read to 1%, and the figures of the link from the first to the last."""
    respond, gain, response, character = RESPONSES[kind]
    length, delay = int(2000 * pace), 1 + int(pace * rng.uniform(0.1, 0.8))
    if kind == "seldom moved":
        source = set_point(rng, 4 * length, pace, rest=80)
    else:
        source = SOURCES[rng.integers(kind == "U-shaped", 3)](rng, length, pace)
    other, upsets = switch(rng, len(source), pace), 0.15 * wandering(rng, len(source), pace / 2)
    target = respond(past(source, delay), past(other, delay), pace) + upsets
    samples = np.column_stack([source, other, target]) + 0.01 * rng.normal(size=(len(source), 3))
    return samples, Figures(gain, delay, delay + response * pace, character)


CHANGES = {
    "cut": "vanished",
    "new": "appeared",
    "halved": "changed",
    "reversed": "changed",
    "later": "changed",
    "noisier target": "same",
}
"""And the verdict that each calls for."""


def changed_link(rng: Random, change: str, pace: float, span: int = 600) -> tuple[Floats, Floats]:
    """Before and after the link from the first channel to the third changes. Those of the others do not."""
    length, sides = int(span * pace), []
    first, second = (SOURCES[index] for index in rng.permutation(3)[:2])
    bend = (np.tanh, np.positive)[rng.integers(2)]
    for state in ("cut", "") if change == "new" else ("", change):
        gain = {"cut": 0, "halved": 0.5, "reversed": -1}.get(state, 1)
        source, other = first(rng, length, pace), second(rng, length, pace)
        delay = 1 + round(pace * (0.8 if state == "later" else 0.3))
        drive = gain * bend(past(source, delay)) - 0.8 * past(other, 2)
        target = lag(drive + 0.5 * wandering(rng, length, pace / 4), pace)
        noise = np.array([0, 0, 0.09 if state == "noisier target" else 0.03]) * rng.normal(size=(length, 3))
        sides.append(np.column_stack([source, other, target]) + noise)
    return sides[0], sides[1]
