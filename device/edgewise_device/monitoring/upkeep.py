"""When each channel's healthy model is fitted, at which pace, to which sources, and on which stretch of the past."""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.monitoring.fitting import fit
from edgewise_device.monitoring.model import INPUTS, SHORT_HOLE, SOURCE_TAPS
from edgewise_device.monitoring.past import Pyramid, Wiring, joints, recent
from edgewise_device.monitoring.signs import ACCEPTED, ENDINGS, FLUKE, WOKE, Sign
from edgewise_device.monitoring.watches import rehearse
from edgewise_shared.arrays import Floats, Ints

WINDOW = 4096  # Steps that a fit looks at.
LONGEST_KEPT = 16 * WINDOW  # Steps after which any model is fitted again.
SPANS = 24  # Unhealthy stretches that are remembered for a channel.
WORK = 12 * WINDOW  # Steps fitted in one call, so that acquisition is never held up for long.
FEWEST_STEPS = 256
REACH = SOURCE_TAPS // 2  # A level suits a channel if its lags and its memory are at most so many steps.
COARSER = 2  # A channel that only wanders suits no level, and gets this many more than the estimator gave it.
CAUTION = 40  # A model that has seen only so many of the channel's memories doubles the error that it expects.
BAR = 11
FORGIVEN = 8
HOLD = 40  # Quiet steps that end a deviation, for a channel without memory.
OPEN = np.iinfo(np.int64).max

PLAN = np.dtype(
    [("unhealthy", np.int64, (SPANS, 2)), ("offered", np.uint64)]
    + [(name, np.int64) for name in ("born", "fitted", "due", "settled")]
)
"""In samples: `born` starts the present normal, `due` is the next fit, and before `settled` a change of wiring waits."""


class Upkeep:
    def __init__(self, sensors: NDArray[np.void], models: NDArray[np.void], watches: NDArray[np.void]) -> None:
        self._sensors, self._models, self._watches = sensors, models, watches
        self.plans = np.zeros(len(models), PLAN)

    def note(self, sign: Sign) -> None:
        """Keep faults out of later fits."""
        plan = self.plans[sign.channel]
        spans = plan["unhealthy"]
        if sign.kind == ACCEPTED:
            plan["born"], plan["due"], plan["settled"] = spans[0, 0], 0, 0
            spans[:] = 0
        elif sign.kind == FLUKE:
            spans[:-1], plan["due"] = spans[1:], 0
        elif sign.kind in ENDINGS:
            spans[0, 1] = sign.since
        elif sign.kind != WOKE and spans[0, 1] != OPEN:
            spans[1:] = spans[:-1]
            spans[0] = sign.since, OPEN

    def refit(self, wiring: Wiring, pyramid: Pyramid, now: int) -> None:
        plans = self.plans
        well = plans["unhealthy"][:, 0, 1] != OPEN
        if (idle := well & wiring.left_out).any():  # A copy of another channel would be blamed for that one's moves.
            self._models["inputs"][idle] = plans["due"][idle] = 0
        free = well & ~idle & (plans["settled"] <= now)
        if not free.any():
            return
        lags = wiring.lag * ~(self._sensors["missing"] | self._sensors["stuck"])[:, None]
        np.fill_diagonal(lags, 0)
        marks = np.arange(1, len(plans) + 1, dtype=np.uint64) ** np.uint64(5)
        offered = marks @ (lags > 0) * np.uint64(64) + wiring.level.astype(np.uint64)
        wanted = np.flatnonzero(free & ((plans["due"] <= now) | (offered != plans["offered"])))
        work = 0
        for channel in wanted[np.argsort(plans["fitted"][wanted], kind="stable")].tolist():
            plan, age = plans[channel], now - int(plans["born"][channel])
            level, memory = self._pace(channel, int(wiring.level[channel]), int(lags[:, channel].max()), pyramid, age)
            plan["settled"] = now + min(age // 8, WINDOW << level)
            if self._renew(channel, lags[:, channel], level, memory, pyramid, now):
                plan["offered"], plan["fitted"] = offered[channel], now
                plan["due"] = now + min(age * (1 if age < WINDOW << level else 3), LONGEST_KEPT << level)
            work += min(age >> level, WINDOW) + WINDOW // 4
            if work >= WORK:
                break

    def _pace(self, channel: int, wired: int, longest_lag: int, pyramid: Pyramid, age: int) -> tuple[int, int]:
        """The finest level whose model reaches the channel's lags and its memory, and that memory in steps."""
        needed = max(-(-longest_lag // REACH), round(self._sensors["spacing"][channel]), 1)
        coarsest = min(max((age // FEWEST_STEPS).bit_length() - 1, 0), pyramid.levels - 1)
        level = min((needed - 1).bit_length(), coarsest)
        while True:
            memory = _memory(self._healthy(pyramid, level, np.array([channel]))[0])
            if memory <= REACH or level >= min(coarsest, wired + COARSER):
                return level, memory
            level += 1

    def _healthy(self, pyramid: Pyramid, level: int, inputs: Ints) -> Floats:
        """The recent steps of the first input's present normal, with each input's faults blanked."""
        total = pyramid.steps(level)
        steps = recent(pyramid, level, min(max(total - (self.plans["born"][inputs[0]] >> level), 1), WINDOW), inputs)
        first = total - steps.shape[1]
        for row, spans in zip(steps, self.plans["unhealthy"][inputs], strict=True):
            for start, end in spans[spans[:, 1] >> level > first].tolist():
                row[max((start >> level) - first - 1, 0) : (end >> level) - first + 1] = np.nan
        for joint in joints(pyramid, level, steps.shape[1]).tolist():
            steps[:, joint : joint + SHORT_HOLE + 2] = np.nan  # Too long a hole to be bridged.
        return steps

    def _renew(self, channel: int, lags: Ints, level: int, memory: int, pyramid: Pyramid, now: int) -> bool:
        inputs = np.array([channel, *np.flatnonzero(lags)])
        steps, lags = self._healthy(pyramid, level, inputs), np.minimum(lags[inputs] >> level, REACH)
        places = _likeliest(steps, lags)
        trial = np.zeros(1, self._models.dtype)[0]
        trial["level"], trial["input"][: len(places)] = level, inputs[places]
        trial["patience"] = SHORT_HOLE + (self._sensors["spacing"][trial["input"]].round().astype(int) - 1 >> level)
        rows = fit(trial, steps[places], lags[places[1:]])
        if not rows:
            return False
        model, state, plan = self._models[channel], self._watches[channel], self.plans[channel]
        outlived = model["level"] == level and plan["fitted"] - plan["born"] > WINDOW << level
        kept = state["peak"] * outlived * 0.5 ** ((now - plan["fitted"] >> level) / (4 * LONGEST_KEPT))
        self._models[channel], self._watches[channel] = trial, 0
        used = np.isin(inputs, model["input"][: model["inputs"]])
        model["own_past"] = model["source_past"] = np.nan
        model["spread"] = model["usual"] * (1 + (CAUTION * memory / rows) ** 2)
        state["bar"], state["power"], state["move"] = np.inf, 1, self._sensors["move"][channel]
        state["rate"] = FORGIVEN / max((now - plan["born"]) >> level, 16 * FORGIVEN)
        state["hold"] = HOLD * (1 + min(memory, REACH) / 8)
        late = self._unpooled(pyramid, level, inputs[used], now)
        rehearse(self._models, self._watches, channel, steps[used], late, self._sensors["grain"][channel])
        state["peak"] = np.maximum(np.maximum(state["peak"], state["top"]), kept)
        state["evidence"] = state["top"] = 0
        state["rising_since"], state["bar"] = now, BAR + np.log(len(self.plans))
        return True

    def _unpooled(self, pyramid: Pyramid, level: int, inputs: Ints, now: int) -> Floats:
        """The samples after the level's last step. The pyramid lags the stream, so the newest are the monitor's own."""
        first, pooled = pyramid.steps(level) << level, pyramid.steps(0)
        latest = self._sensors["latest"][inputs]
        samples = np.hstack(
            [recent(pyramid, 0, pooled - first, inputs), latest[:, latest.shape[1] - max(now - pooled, 0) :]]
        )
        return np.ascontiguousarray(samples[:, : max(now - first, 0)])


def _memory(steps: Floats) -> int:
    """The age, roughly and up to twice `REACH`, at which the channel's correlation with its past has halved."""
    deviations = np.where(np.isfinite(steps), steps - np.nansum(steps) / max(np.isfinite(steps).sum(), 1), 0)
    half = deviations @ deviations / 2
    return next((age for age in (1, 2, 4, 6, 8, 12, REACH) if deviations[age:] @ deviations[:-age] <= half), 2 * REACH)


def _likeliest(steps: Floats, lags: Ints) -> Ints:
    """The first row, and as many others as a model takes: those whose changes go best with its own."""
    if len(steps) <= INPUTS:
        return np.arange(len(steps))
    changes = np.nan_to_num(np.diff(steps))
    matches = [
        abs(np.roll(row, lag) @ changes[0]) / (np.linalg.norm(row) or 1) for row, lag in zip(changes, lags, strict=True)
    ]
    return np.sort(np.argsort(matches, kind="stable")[-INPUTS:] if changes[0].any() else np.arange(1))
