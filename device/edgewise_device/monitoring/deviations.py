"""The start and the end of a deviation: which sign it is, and what the channel did, in its own units."""

from collections.abc import Iterator

import numpy as np

from edgewise_device.monitoring.model import OWN_TAPS, newest_first
from edgewise_device.monitoring.signs import ACCEPTED, CALMED, DRIFTED, FLUKE, NOISIER, SHIFTED, UNCOUPLED, Sign
from edgewise_device.monitoring.upkeep import LASTING
from edgewise_device.monitoring.watches import CUT, JITTER, JUMP, MARGIN, NOISE, RENEWAL

SLIGHT = 2.0  # A short deviation that passed fewer bars than this was a fluke, and its like is not raised again.


def signs_of(model: np.void, state: np.void, judged: int, known: int) -> Iterator[Sign]:
    """Act on a watch's `news`."""
    channel, step, lasted = int(model["input"][0]), 1 << int(model["level"]), state["lasted"] - state["quiet"]
    state["news"] = False
    if state["deviating"] and lasted > state["longest"]:
        state["deviating"], state["bar"] = False, np.inf
        yield Sign(known, channel, ACCEPTED, judged)
    elif state["deviating"] and state["quiet"]:
        # A channel that strays to both sides while its normal is young has a habit of bursts.
        habit = state["young"] and abs(state["offsets"]) < state["distances"] / 2
        fluke = lasted < state["hold"] and (state["bars_passed"] < SLIGHT or habit)
        if fluke:
            state["bar"][state["first_test"]] = MARGIN * state["first_evidence"]
        state["deviating"] = False
        yield Sign(known, channel, FLUKE if fluke else CALMED, judged - int(state["quiet"]) * step)
    else:
        bars = state["evidence"] / state["bar"]
        test = int(np.flatnonzero(bars >= min(RENEWAL if state["deviating"] else 1, bars.max()))[-1])
        age = 3 if test == JUMP else int(state["age"][test])
        if state["deviating"]:  # A far greater fault is not to hide behind a mild one.
            yield Sign(known, channel, CALMED, judged - age * step)
        errors = np.sqrt(np.mean(newest_first(model, state["astray"])[:age].astype(float) ** 2))
        kind, before, after = _begin(model, state, test, age, errors)
        state["first_test"], state["first_evidence"], state["bars_passed"] = test, state["evidence"][test], bars[test]
        state["deviating"] = True
        state["quiet_needed"] = max(state["hold"], min(age, LASTING))
        for name in ("evidence", "top", "age", "lasted", "quiet", "distances"):
            state[name] = 0
        yield Sign(known, channel, kind, judged - age * step, before, after, errors / model["spread"])


def _begin(model: np.void, state: np.void, test: int, age: int, spread: float) -> tuple[int, float, float]:
    """Work out what the channel has done in the last `age` steps, in which its errors had this `spread`."""
    unit, span = 1 / model["per_unit"][0], min(max(age // 2, 2), 16)
    scaled, astray = (newest_first(model, ring).astype(float) for ring in (model["own_past"], state["astray"]))
    if not state["deviating"]:
        astray[age:] = 0
        for back in reversed(range(min(age, OWN_TAPS - 1))):
            astray[back] += astray[back + 1 :] @ model["own_weights"][: -1 - back]
        astray = astray.clip(np.fmin(scaled - model["high"], 0), np.fmax(scaled - model["low"], 0))
        state["astray"] = np.tile(np.roll(astray, -model["steps"]), 2)
    offset, values = astray[:span].mean(), model["centre"][0] + scaled * unit
    state["offset"], state["offsets"], state["offset_steps"] = offset, offset * span, span
    after = values[:span].mean()
    before = values[age : age + span].mean() if age + span <= OWN_TAPS else np.nan
    if test == JITTER:
        return NOISIER, 1 / state["per_move"], state["moved"] / state["per_move"]
    if test == CUT:
        return UNCOUPLED, 0.0, 0.0
    if abs(offset) < spread * (test == NOISE) or not offset:
        return NOISIER, model["usual"] * unit, spread * unit
    if 0.5 < (after - before) / (offset * unit) < 2:
        return SHIFTED, before, after
    return DRIFTED, after - offset * unit, after
