"""Sequential tests on each channel's prediction errors.

Every test is Page's CUSUM: a running log-likelihood ratio of one kind of fault against health, which never falls below
zero. A test rings when it passes its bar. All tests then start again, so a lasting fault keeps ringing, and the
deviation has ended when the ringing has. A bar lies above the highest that its test has risen in health, so heavy
tails and slow wander cost time, not false alerts. Nothing is learned during a deviation.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.monitoring.model import OWN_TAPS, dot, offer, own_mean, predict
from edgewise_device.monitoring.signs import ACCEPTED, CALMED, DRIFTED, FLUKE, NOISIER, SHIFTED, UNCOUPLED, tell
from edgewise_shared.arrays import Floats, Ints

SHIFTS = (2.0, -2.0, 0.5, -0.5, 0.125, -0.125)  # The first tests: the mean error moves by so many standard deviations.
CUT, NOISE, JUMP, JITTER, TESTS = range(len(SHIFTS), len(SHIFTS) + 5)
NOISE_FACTOR = 2.5  # Of the variance.
CLIP = 4.0  # In standard deviations, so that no one error decides.
MARGIN = 1.5
RENEWAL = 0.8  # During a deviation, this share of a bar is enough.
FLARE = 6
SLIGHT = 2.0
SLACK = 0.2
LASTING = 1024  # Steps, at the least, after which a deviation is the new normal.

WATCH = np.dtype(
    [(name, np.float64, TESTS) for name in ("evidence", "top", "peak", "gain")]
    + [("rising_since", np.int64, TESTS), ("astray", np.float32, 2 * OWN_TAPS)]
    + [
        (name, np.float64)
        for name in ("bar", "rate", "bias", "power", "last_error", "error_before", "offset", "offsets")
    ]
    + [(name, np.float64) for name in ("peak_if_fluke", "bars_passed", "distances", "tolerance", "last_push")]
    + [(name, np.float64) for name in ("move", "moved", "jitter", "last_value", "last_move")]
    + [(name, np.int64) for name in ("hold", "quiet_needed", "began", "rang", "offset_steps", "first_test")]
    + [("deviating", np.bool_)],
    align=True,
)
"""`top` is the highest evidence since it was last zero, and `peak` the highest such top in health. `bias` and `power`
follow the errors' mean and mean square at `rate`. `hold` is the usual count of quiet steps that ends a deviation.
`began` and `rang` are sample counts.

In health, `astray` is a ring of the errors. In a deviation it holds how far the channel is from the course that it
would have taken; `offset` is that smoothed, and `offsets` its sum over `offset_steps`.
"""


@kernel
def watch(
    models: NDArray[np.void],
    watches: NDArray[np.void],
    values: Floats,
    grains: Floats,
    rows: int,
    start: int,
    known: Ints,
    signs: Floats,
) -> None:
    """Take the first `rows` columns of the cleaned `values`, which follow sample `start`."""
    for channel in range(len(models)):
        model, state = models[channel], watches[channel]
        step, row = 1 << model["level"], 0
        while row < rows and model["inputs"] > 0:
            end = min(((start + row) | (step - 1)) + 1 - start, rows)
            for place in range(model["inputs"]):
                source = model["input"][place]
                for column in range(row, end):
                    if not math.isnan(values[source, column]):
                        model["total"][place] += values[source, column]
                        model["count"][place] += 1
            for column in range(row, end * (step > 1)):
                _add_jitter(state, values[channel, column])
            row, sample = end, start + end
            if sample & (step - 1) == 0:
                test = _weigh(model, state, grains[channel, row - 1], sample)
                if test >= 0 or state["deviating"]:
                    _judge(model, state, test, sample, signs, known[row], channel)


@kernel
def rehearse(
    models: NDArray[np.void], watches: NDArray[np.void], channel: int, steps: Floats, samples: Floats, grain: float
) -> None:
    """Run a new model over the healthy `steps` of its inputs, and the `samples` after them.

    That fills its past, and finds each test's peak.
    """
    model, state = models[channel], watches[channel]
    for column in range(steps.shape[1]):
        offer(model, steps, column)
        _weigh(model, state, grain, 0)
    for column in range(samples.shape[1]):
        offer(model, samples, column)
        if (column + 1) & ((1 << model["level"]) - 1) == 0:
            _weigh(model, state, grain, 0)


@kernel
def _add_jitter(state: np.void, value: float) -> None:
    """A step's mean hides a sensor's noise, so that is measured sample by sample, by how sharply the reading turns."""
    if not math.isnan(value):
        move, last = value - state["last_value"], state["last_move"]
        turn = (move * last < 0) * min(abs(move), abs(last))
        state["jitter"] += (min(turn / (state["move"] + 1e-300), CLIP) - 1.25) / 2
        state["moved"] += (min(abs(move), 1e6 * state["move"]) - state["moved"]) / 16
        state["last_value"], state["last_move"] = value, move


@kernel
def _weigh(model: np.void, state: np.void, grain: float, sample: int) -> int:
    """Add one step's evidence to each test. Returns a test that rings, or -1."""
    error, push = predict(model)
    healthy, at = not state["deviating"], -model["steps"] & (OWN_TAPS - 1)
    state["astray"][at] = state["astray"][at + OWN_TAPS] = 0 if math.isnan(error) else error - state["bias"]
    state["gain"][JITTER], state["jitter"] = state["jitter"], 0
    if math.isnan(error):
        return -1
    spread = max(model["spread"] * math.sqrt(max(state["power"], 1.0)), grain * model["per_unit"][0])
    state["tolerance"] += (SLACK * (push - state["last_push"])) ** 2 - state["tolerance"] / 2
    state["last_push"] = push
    per_spread = 1 / math.sqrt(spread**2 + state["tolerance"])
    error = (error - state["bias"]) * per_spread
    z, gain = min(max(error, -CLIP), CLIP), state["gain"]
    for test in range(CUT):
        gain[test] = SHIFTS[test] * (z - SHIFTS[test] / 2)
    lost = min(max(-0.7 * push * per_spread, -SHIFTS[0]), SHIFTS[0])
    gain[CUT] = lost * (z - lost / 2)
    gain[NOISE] = (z * z * (1 - 1 / NOISE_FACTOR) - math.log(NOISE_FACTOR)) / 2
    gain[JUMP] = _jump(model, state, error) - state["evidence"][JUMP]
    state["bias"] += healthy * state["rate"] * z * spread
    state["power"] += healthy * state["rate"] * (z * z * max(state["power"], 1.0) - state["power"])

    ringing = -1
    share = 1.0 if healthy else RENEWAL
    for test in range(TESTS):
        evidence = max(state["evidence"][test] + gain[test], 0.0)
        top, rising = max(state["top"][test], evidence), evidence > 0
        state["evidence"][test], state["top"][test] = evidence, top * rising
        state["peak"][test] = max(state["peak"][test], top * (healthy and not rising))
        state["rising_since"][test] = state["rising_since"][test] if rising else sample
        if evidence > share * max(state["bar"], MARGIN * state["peak"][test]):
            ringing = test
    return ringing


@kernel
def _jump(model: np.void, state: np.void, error: float) -> float:
    """The evidence that the reading stepped two steps ago, and has stayed there as a spike would not."""
    jump, later = state["error_before"], state["last_error"]
    state["error_before"], state["last_error"] = later, error
    first, second = model["own_weights"][0], model["own_weights"][1]
    off_later = later + first * jump
    off_now = error + first * off_later + second * jump
    echo, last_echo = 1 - first, 1 - first - second
    energy = 1 + echo**2 + last_echo**2
    size = min(abs(jump + echo * later + last_echo * error) / energy, 1.5 * abs(jump))
    return float((min(off_later * jump, off_now * jump) > 0.4 * jump**2) * size**2 * energy / 2)


@kernel
def _judge(model: np.void, state: np.void, test: int, sample: int, signs: Floats, now: int, channel: int) -> None:
    """Begin, prolong or end a deviation. `test` is the one that rings, or -1."""
    step, begins = 1 << model["level"], not state["deviating"]
    since = sample - 3 * step if test == JUMP else state["rising_since"][test]
    age = max((sample - since) // step, 1)
    if begins:
        state["peak_if_fluke"], state["first_test"] = state["evidence"][test], test
    else:
        distance, lasted = _go_astray(model, state, 0), (sample - state["began"]) // step
        begins = test >= 0 and lasted > state["hold"] and abs(distance) > FLARE * state["distances"] / lasted
        if begins:  # A far greater fault is not to hide behind a mild one.
            tell(signs, now, channel, CALMED, since, 0.0, 0.0)
        state["distances"] += abs(distance)
        if _still_offset(state, distance) or test >= 0:
            state["rang"] = sample
    if begins:
        kind, before, after = _begin(model, state, test, age)
        tell(signs, now, channel, kind, since, before, after)
        state["deviating"], state["began"], state["rang"] = True, sample, sample
        state["quiet_needed"], state["bars_passed"], state["distances"] = max(state["hold"], min(age, LASTING)), 0, 0
    if test >= 0:
        state["bars_passed"] += state["evidence"][test] / max(state["bar"], MARGIN * state["peak"][test])
        for other in range(TESTS):
            state["evidence"][other], state["top"][other], state["rising_since"][other] = 0, 0, sample
    lasted = (state["rang"] - state["began"]) // step
    if lasted > LASTING:
        tell(signs, now, channel, ACCEPTED, sample, 0.0, 0.0)
        state["deviating"], state["bar"] = False, np.inf
    elif sample - state["rang"] > state["quiet_needed"] * step:
        fluke = state["bars_passed"] < SLIGHT and lasted < state["hold"]
        if fluke:
            state["peak"][state["first_test"]] = state["peak_if_fluke"]
        tell(signs, now, channel, FLUKE if fluke else CALMED, state["rang"], 0.0, 0.0)
        state["deviating"] = False


@kernel
def _begin(model: np.void, state: np.void, test: int, age: int) -> tuple[int, float, float]:
    """Work out what the channel has done in the last `age` steps."""
    at, astray, unit = -model["steps"] & (OWN_TAPS - 1), state["astray"], 1 / model["per_unit"][0]
    span, reach, squares, offset = min(max(age // 2, 2), 16), min(age, OWN_TAPS), 0.0, 0.0
    for back in range(OWN_TAPS - 1, -1, -1):
        place = (at + back) & (OWN_TAPS - 1)
        squares += astray[place] ** 2 * (back < reach)
        if not state["deviating"]:
            astray[place] = astray[place + OWN_TAPS] = astray[place] * (back < reach)
            _go_astray(model, state, back)
        offset += astray[place] * (back < span) / span
    state["offset"], state["offsets"], state["offset_steps"] = offset, offset * span, span
    after = own_mean(model, 0, span)
    before = own_mean(model, age, span) if age + span <= OWN_TAPS else np.nan
    spread = math.sqrt(squares / reach)
    if test == NOISE and abs(offset) < spread:
        return NOISIER, model["usual"] * unit, spread * unit
    if test == JITTER:
        return NOISIER, state["move"], state["moved"]
    if test == CUT:
        return UNCOUPLED, 0.0, 0.0
    if 0.5 < (after - before) / (offset * unit) < 2:
        return SHIFTED, before, after
    return DRIFTED, after - offset * unit, after


@kernel
def _go_astray(model: np.void, state: np.void, age: int) -> float:
    """Turn the error of that age into a distance from the healthy course, given the distances before it."""
    at, astray = (age - model["steps"]) & (OWN_TAPS - 1), state["astray"]
    distance = astray[at] + dot(model["own_weights"], astray, at + 1, OWN_TAPS - age)
    astray[at] = astray[at + OWN_TAPS] = distance
    return float(distance)


@kernel
def _still_offset(state: np.void, distance: float) -> bool:
    """A model that leans on the channel's past soon stops erring after a shift, though the shift is still there."""
    state["offset"] += (distance - state["offset"]) / 8
    if state["offset_steps"] and state["offset"] * state["offset_steps"] / state["offsets"] > 1 / 3:
        state["offsets"] += distance
        state["offset_steps"] += 1
    else:
        state["offset_steps"] = 0
    return bool(state["offset_steps"] > 0)
