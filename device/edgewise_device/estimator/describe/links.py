"""One target's remembered model as links, in the channels' own units and in samples."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.describe.dynamics import dynamics
from edgewise_device.estimator.features.dictionary import feature
from edgewise_device.estimator.features.terms import OWN_EDGES
from edgewise_device.estimator.model.models import Models
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.graph import Link, Response, StepResponse

RESPONSE_POINTS = 13
TURNS = 0.3  # A curve that gives back this share of its rise has no one gain.
DEPENDS = 0.5  # Nor has one that differs by this share over the range of another input.

_OWN_WINDOWS = [(lag, end - lag) for lag, end in itertools.pairwise(OWN_EDGES)]


def describe_link(
    channels: tuple[str, ...], models: Models, target: int, kind: int, source: int, support: float, average: int
) -> Link:
    """`average` is the samples in one step of level 0."""
    state, scaling = models.state[target], models.scaling[target]
    records = models.terms[target, : state["terms"]]
    records = records[np.minimum(records["term"][:, 2], 1) == kind]
    terms, step = records["term"].astype(np.int64), average << int(state["level"])
    windows, lag = _windows(records, source), main_lag(models, target, kind, source)
    low, high = scaling["low"][source], scaling["high"][source]
    curves = _curves(terms, records["coefficient"].astype(float), scaling, source)
    partners = np.where(terms[:, 0] == source, terms[:, 4], np.where(terms[:, 4] == source, terms[:, 0], -1))
    partner = partners[np.argmax(records["worth"] * (partners >= 0) * (partners != source))]
    # A source that changes how fast the target settles, as an open window does, still moves it one way.
    one_way = partner == target and abs(np.sign(curves[:, -1] - curves[:, 0]).sum()) == len(curves)
    character = _character(curves[[1, 1]] if one_way else curves, channels[partner])
    unit = float(scaling["scale"][target]) / float(scaling["scale"][source])
    strength = max(
        float(models.strength[target, kind, source]), abs(float(windows[:, 2].sum())) / math.sqrt(len(windows))
    )
    facts: dict[str, Any] = {}
    if kind:
        own = np.vstack([np.column_stack([_OWN_WINDOWS, state["own"]]), _windows(records, target)])
        moved = dynamics(own[own[:, 2] != 0], windows, int(state["steps"]))
        if moved.gain is None:
            character = character or ("keeps rising" if moved.changes[-1] > 0 else "keeps falling")
        elif moved.response is None:
            character = character or "fades away"
        else:
            curves /= 1 - own[:, 2].sum()
        # A step of the model is the mean of its samples, so it stands for their middle.
        delay, response = ((time or 0) * step + (step + 1) / 2 for time in (moved.delay, moved.response))
        facts["delay_samples"] = _rounded(delay) if character != "U-shaped" else lag * step
        if moved.gain is not None and not character and math.isfinite(unit):
            facts |= {"gain": _rounded(moved.gain * unit), "response_samples": _rounded(max(response, delay))}
        if math.isfinite(unit) and not character.endswith("shaped"):
            times = tuple((moved.times * step + (step - 1) // 2).tolist())
            facts["step_response"] = StepResponse(times, _all_rounded(moved.changes * unit))
    elif not character:
        character = "move together" if curves[1, -1] > curves[1, 0] else "move oppositely"
    shape = Response(float(low), float(high), tuple(map(_all_rounded, curves * scaling["scale"][target])))
    return Link(
        *(channels[source], channels[target], "lagged" if kind else "instant", bool(kind), lag * step),
        strength=round(strength, 4),
        response=shape,
        character=character,
        support=round(support, 2),
        **facts,
    )


def main_lag(models: Models, target: int, kind: int, source: int) -> int:
    """In steps: the earliest that matters at least half as much as the best."""
    records, worths = models.terms[target, : models.state["terms"][target] * kind], {0: -1.0}
    for term, worth in zip(records["term"].tolist(), records["worth"].tolist(), strict=True):
        for channel, lag in (term[0:3:2], term[4:7:2]):
            if channel == source and lag:
                worths[lag] = worths.get(lag, 0.0) + worth
    return min((lag for lag, worth in worths.items() if worth >= max(worths.values()) / 2), default=0)


def _windows(records: NDArray[np.void], channel: int) -> Floats:
    """The lag, width and mean slope of each factor in a channel."""
    terms = records["term"]
    rows, factors = np.nonzero(terms[:, ::4] == channel)
    slopes = records["coefficient"][rows] * records["slopes"][rows, factors]
    return np.column_stack([terms[rows, 4 * factors + 2], terms[rows, 3], slopes]).astype(float)


@kernel
def _curves(terms: Ints, coefficients: Floats, scaling: NDArray[np.void], source: int) -> Floats:
    """The source's terms along its range, with the other inputs low, typical and high. Each is 0 in the middle."""
    curves = np.zeros((3, RESPONSE_POINTS))
    along = np.linspace(scaling[source]["low"], scaling[source]["high"], RESPONSE_POINTS)
    for curve in range(3):
        for index in range(len(terms)):
            for point in range(len(along) if terms[index, 0] == source or terms[index, 4] == source else 0):
                value = coefficients[index]
                for factor in range(1 + (terms[index, 4] >= 0)):
                    channel = terms[index, 4 * factor]
                    own = scaling[channel]
                    at = along[point] if channel == source else (own["low"], own["centre"], own["high"])[curve]
                    u = (at - own["centre"]) / (own["scale"] + 1e-300)
                    value *= feature(terms[index, 4 * factor + 1], u, own["atoms"])[0]
                curves[curve, point] += value
        middle = curves[curve, len(along) // 2]
        for point in range(len(along)):
            curves[curve, point] -= middle
    return curves


def _character(curves: Floats, partner: str) -> str:
    extent, typical = np.ptp(curves, axis=1).max(), curves[1]
    if np.ptp(curves - np.roll(curves, 1, axis=0), axis=1).max() > DEPENDS * extent:
        return f"depends on {partner}"
    fall, rise = (np.max(np.maximum.accumulate(curve) - curve) for curve in (typical, -typical))
    if min(fall, rise) <= TURNS * max(fall, rise):
        return ""
    ends = (typical[0] + typical[-1]) / 2
    below, above = ends - typical.min(), typical.max() - ends
    return "wave-shaped" if min(below, above) > TURNS * extent else "U-shaped" if below > above else "hump-shaped"


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _all_rounded(values: Floats) -> tuple[float, ...]:
    """To four digits of the largest."""
    digits = 3 - math.floor(math.log10(np.abs(values).max() + 1e-300))
    return tuple(round(value, digits) + 0.0 for value in values.tolist())
