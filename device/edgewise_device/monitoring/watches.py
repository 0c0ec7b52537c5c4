"""Sequential tests on each channel's prediction errors.

Every test is Page's CUSUM: a running log-likelihood ratio of one kind of fault against health, which never falls below
zero. A test rings when it passes its bar. All tests then start again, so a lasting fault keeps ringing, and the
deviation has ended when the ringing has. A bar lies above the highest that its test has risen in health, so heavy
tails and slow wander cost time, not false alerts. Nothing is learned during a deviation.
"""

import math

import numpy as np

from edgewise_device.compiled import lean_kernel
from edgewise_device.monitoring.model import OWN_TAPS, own_part

STRONG, MILD, SLIGHT = 2.0, 0.5, 0.125  # Six tests: the mean error rises or falls by so many standard deviations.
CREEPING = range(2, 6)  # Those that are not strong.
CUT, NOISE, JUMP, JITTER, TESTS = range(6, 11)
NOISE_FACTOR = 2.5  # Of the variance.
CLIP = 4.0  # In standard deviations, so that no one error decides.
MARGIN = 1.5  # Of a bar over the highest evidence in health.
SUSPICION = 0.6  # Of a bar. What lies beyond it adds up over the channels, so that several ring sooner than one.
RENEWAL = 0.8  # During a deviation, this share of a bar is enough.
ABATED = 1.0  # With more evidence of noise than this, a deviation must be quiet for twice as long.
FLARE = 6  # A deviation that grows by this factor is a new one.
SLACK = 0.2  # The share of a sudden push from the sources that a model may get wrong.
TINY = 1e-30  # Keeps fading sums from becoming subnormal numbers, which are slow.

WATCH = np.dtype(
    [(name, np.float64, TESTS) for name in ("evidence", "top", "bar", "age")]
    + [(name, np.float64) for name in ("rate", "bias", "power", "tolerance", "last_push", "last_error", "error_before")]
    + [(name, np.float64) for name in ("per_move", "moved", "jitter", "last_value", "last_move")]
    + [(name, np.float64) for name in ("first_evidence", "bars_passed", "distances", "offset", "offsets")]
    + [(name, np.int64) for name in ("hold", "quiet_needed", "longest", "lasted", "quiet", "offset_steps")]
    + [("first_test", np.int64)]
    + [(name, np.bool_) for name in ("deviating", "news", "suspect", "young", "despiked")]
    + [("astray", np.float32, 2 * OWN_TAPS)],
    align=True,
)
"""`age` counts the steps since the evidence was last zero. `top` is its highest since then, if that was `suspect`.
`bias` and `power` follow the errors' mean and mean square at `rate`. A deviation has `lasted` so many steps, of which
the last were `quiet`. In a step that was `despiked`, the spike may have been the true answer to a sudden push.

In health, `astray` is a ring of the errors. In a deviation it holds how far the channel is from the course that it
would have taken; `offset` is that smoothed, and `offsets` its sum over `offset_steps`.
"""


@lean_kernel
def add_jitter(state: np.void, value: float) -> None:
    """A step's mean hides a sensor's noise, so that is measured sample by sample, by how sharply the reading turns."""
    if not math.isnan(value):
        move, last = (value - state["last_value"]) * state["per_move"], state["last_move"]
        state["jitter"] += (min(min(abs(move), abs(last)), CLIP) * (move * last < 0) - 1.25) / 2
        state["moved"] += (min(abs(move), 1e6) + TINY - state["moved"]) / 16
        state["last_value"], state["last_move"] = value, move


@lean_kernel
def weigh(model: np.void, state: np.void, error: float, push: float, grain: float) -> float:
    """Add one step's evidence to each test. Returns the greatest share of a bar, and at least `SUSPICION`."""
    evidence, top, bar, age = state["evidence"], state["top"], state["bar"], state["age"]
    at, error, known = -model["steps"] & (OWN_TAPS - 1), error - state["bias"], not math.isnan(error)
    state["astray"][at] = state["astray"][at + OWN_TAPS] = error if known else 0.0
    slack, state["despiked"] = (1.0 if state["despiked"] else SLACK) * (push - state["last_push"]), False
    if not known:
        state["jitter"] = 0
        return SUSPICION
    power, grain = max(state["power"], 1.0), grain * model["per_unit"][0]
    state["tolerance"], state["last_push"] = state["tolerance"] / 2 + slack * slack + TINY, push
    spread = math.sqrt(max(model["spread"] * model["spread"] * power, grain * grain) + state["tolerance"])
    error /= spread
    z, lost = min(max(error, -CLIP), CLIP), min(max(-0.7 * push / spread, -STRONG), STRONG)
    evidence[JUMP] = 0
    gains = (
        STRONG * (z - STRONG / 2),
        STRONG * (-z - STRONG / 2),
        MILD * (z - MILD / 2),
        MILD * (-z - MILD / 2),
        SLIGHT * (z - SLIGHT / 2),
        SLIGHT * (-z - SLIGHT / 2),
        lost * (z - lost / 2),
        (z * z * (1 - 1 / NOISE_FACTOR) - math.log(NOISE_FACTOR)) / 2,
        _jump(model, state, error),
        state["jitter"],
    )
    healthy, suspect, state["jitter"] = 1.0 - state["deviating"], state["suspect"], 0
    state["bias"] += healthy * state["rate"] * z * spread
    state["power"] += healthy * state["rate"] * (z * z * power - state["power"])
    for test in range(TESTS):
        evidence[test] = risen = max(evidence[test] + gains[test], 0.0)
        age[test] = (age[test] + 1) * (risen > 0)
        suspect |= risen > bar[test] * SUSPICION
    share, state["suspect"] = SUSPICION, False
    for test in range(TESTS * suspect):
        share = max(share, evidence[test] / bar[test])
        if not evidence[test]:
            bar[test], top[test] = max(bar[test], top[test] * healthy * MARGIN), 0
        elif evidence[test] > bar[test] * SUSPICION:
            top[test] = max(top[test], evidence[test])
        state["suspect"] |= top[test] > 0
    return share


@lean_kernel
def _jump(model: np.void, state: np.void, error: float) -> float:
    """The evidence that the reading stepped two steps ago, and has stayed there as a spike would not."""
    jump, later = state["error_before"], state["last_error"]
    state["error_before"], state["last_error"] = later, error
    first, second = model["own_weights"][0], model["own_weights"][1]
    off_later = later + first * jump
    off_now = error + first * off_later + second * jump
    evidence, echo, last_echo = 0.0, 1.0 - first, 1.0 - first - second
    if abs(jump) > STRONG and min(off_later * jump, off_now * jump) > 0.4 * jump * jump:
        for _ in range(2):  # At the start of a step, and in the middle of one.
            energy = 1 + echo * echo + last_echo * last_echo
            size = min(abs(jump + echo * later + last_echo * error) / energy, 1.5 * abs(jump))
            evidence, echo, last_echo = max(evidence, size * size * energy / 2), 1 + echo, echo + last_echo
    return evidence


@lean_kernel
def prolong(model: np.void, state: np.void, rings: bool) -> bool:
    """Take one more step of a deviation. Returns whether it is over, or has flared up into another.

    A model that leans on the channel's past soon stops erring after a shift, though the shift is still there. So the
    errors are added up into a distance from the healthy course, and the deviation lasts while that does.
    """
    at, astray, value = -model["steps"] & (OWN_TAPS - 1), state["astray"], model["held"][0]
    distance = astray[at] + own_part(model, astray, at)
    distance = min(max(distance, min(0.0, value - model["high"])), max(0.0, value - model["low"]))
    astray[at] = astray[at + OWN_TAPS] = distance
    state["lasted"] += 1
    if rings and state["lasted"] > state["hold"] and abs(distance) * state["lasted"] > FLARE * state["distances"]:
        state["quiet"] = 0
        return True
    state["distances"] += abs(distance)
    state["offset"] += (distance - state["offset"]) / 8
    offset = state["offset"] * state["offset_steps"] / state["offsets"] > 1 / 3
    state["offsets"], state["offset_steps"] = state["offsets"] + distance, (state["offset_steps"] + 1) * offset
    state["quiet"] = 0 if rings or offset else state["quiet"] + 1
    if rings:
        state["bars_passed"] += 1
        for test in range(TESTS):
            state["evidence"][test] = state["top"][test] = state["age"][test] = 0
    over = state["quiet"] > state["quiet_needed"] * (2 if state["evidence"][NOISE] > ABATED else 1)
    return bool(over or state["lasted"] - state["quiet"] > state["longest"])
