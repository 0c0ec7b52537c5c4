"""When each channel's healthy model is fitted, at which pace, to which sources, and on which stretch of the past."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_device.estimator.wiring import Wiring
from edgewise_device.monitoring.fitting import fit
from edgewise_device.monitoring.model import INPUTS, SHORT_HOLE, SOURCE_TAPS, sources_of
from edgewise_device.monitoring.past import joints, recent
from edgewise_device.monitoring.signs import ACCEPTED, ENDINGS, FLUKE, NEVER, WOKE, Sign
from edgewise_device.monitoring.stream import rehearse
from edgewise_device.monitoring.watches import CREEPING, MARGIN
from edgewise_shared.arrays import Floats, Ints

WINDOW = 4096  # Steps that a fit looks at.
LONGEST_KEPT = 16 * WINDOW  # Steps after which any model is fitted again.
SPANS = 24  # Unhealthy stretches that are remembered for a channel.
WORK = 8 * WINDOW  # Values fitted in one call, so that acquisition is never held up for long.
FEWEST_STEPS = 256
LASTING = 1024  # Steps after which a deviation is the new normal. It is sooner if the old one was seen for fewer.
REACH = SOURCE_TAPS // 2  # A level suits a channel if its lags and its memory are at most so many steps.
COARSER = 2  # A channel that only wanders suits no level, and gets this many more than the estimator gave it.
CAUTION = 40  # A model that has seen only so many of the channel's memories doubles the error that it expects.
BAR = 11  # The lowest, as a log-likelihood ratio, for one channel alone.
WIDEST = 3  # The most by which a long tail widens the margin of a bar.
FORGIVEN = 8  # The errors' mean and size are followed over one part in so many of the present normal.
HOLD = 40  # Quiet steps that end a deviation, for a channel without memory.

PLAN = np.dtype(
    [("unhealthy", np.int64, (SPANS, 2)), ("offered", np.uint64)]
    + [(name, np.int64) for name in ("born", "fitted", "stale", "due")]
)
"""In samples: `born` starts the present normal, and at `due` the model is fitted if it is `stale` or has a new source.
`offered` has a bit for each source that the last fit could choose. `unhealthy` holds starts and ends, newest first.
"""


class _Trial(NamedTuple):
    model: np.void
    watch: np.void
    seen: float
    """The highest evidence in its own past, with the margin."""


class Upkeep:
    def __init__(
        self, sensors: NDArray[np.void], models: NDArray[np.void], watches: NDArray[np.void], steps: Floats
    ) -> None:
        self._sensors, self._models, self._watches, self._steps = sensors, models, watches, steps
        self.plans = np.zeros(len(models), PLAN)
        self._lowest = BAR + np.log(len(models))
        self._bits = np.uint64(1) << np.arange(len(models), dtype=np.uint64) % np.uint64(64)

    def note(self, sign: Sign) -> None:
        """Keep faults out of later fits."""
        plan = self.plans[sign.channel]
        spans = plan["unhealthy"]
        if sign.kind == ACCEPTED:
            # A clear change replaces an established normal. Otherwise the normal was too narrow, and is widened.
            established = spans[0, 0] - plan["born"] > WINDOW // 2 << self._models["level"][sign.channel]
            if established and self._watches["first_test"][sign.channel] not in CREEPING:
                plan["born"] = spans[0, 0]
            spans[:], plan["stale"], plan["due"] = 0, 0, 0
        elif sign.kind == FLUKE:
            spans[:-1], plan["stale"], plan["due"] = spans[1:], 0, 0
        elif sign.kind in ENDINGS:
            spans[0, 1], plan["due"] = sign.since, 0
        elif sign.kind != WOKE and spans[0, 1] != NEVER:
            spans[1:] = spans[:-1]
            spans[0], plan["due"] = (sign.since, NEVER), NEVER
        if sign.kind not in ENDINGS:
            known = spans[0, 0] - plan["born"] >> self._models["level"][sign.channel]
            state = self._watches[sign.channel]
            state["longest"], state["young"] = min(max(known, FEWEST_STEPS), LASTING), known < WINDOW

    def refit(self, wiring: Wiring, pyramid: Pyramid, now: int) -> None:
        """Fit some of the models that are due, the longest overdue first."""
        plans, work = self.plans, 0
        due = np.flatnonzero(plans["due"] <= now)
        lags = wiring.lag[:, due] * ~(self._sensors["missing"] | self._sensors["stuck"])[:, None]
        lags[due, np.arange(len(due))] = 0
        offered = np.bitwise_or.reduce(self._bits[:, None] * (lags > 0))
        idle = wiring.left_out[due]  # A copy of another channel would be blamed for that one's moves.
        self._models["inputs"][due[idle]] = plans["stale"][due[idle]] = 0
        needed = np.maximum(np.ceil(lags.max(axis=0) / REACH), self._sensors["spacing"][due].round()).clip(1)
        finest = np.ceil(np.log2(needed)).astype(int)  # The level that reaches a channel's lags, and has no holes.
        too_coarse = self._models["level"][due] > np.maximum(finest, wiring.level[due] + COARSER)
        wanted = ~idle & ((plans["stale"][due] <= now) | (offered & ~plans["offered"][due] > 0) | too_coarse)
        done = ~wanted
        for place in sorted(np.flatnonzero(wanted).tolist(), key=lambda place: plans["due"][due[place]]):
            channel, done[place] = int(due[place]), True
            plan, age = plans[channel], now - int(plans["born"][channel])
            level, memory = self._pace(channel, int(wiring.level[channel]), int(finest[place]), pyramid, age)
            if self._renew(channel, lags[:, place], level, memory, pyramid, now):
                plan["offered"], plan["fitted"] = offered[place], now
                plan["stale"] = now + min(age * (1 if age < WINDOW << level else 3), LONGEST_KEPT << level) * 7 // 8
            work += min(age >> level, WINDOW) * (1 + min(int(np.count_nonzero(lags[:, place])), INPUTS)) + WINDOW // 2
            if work >= WORK:
                break
        ages = np.maximum(now - plans["born"][due[done]], FEWEST_STEPS)
        waits = np.minimum(1 << np.log2(ages / 4).astype(int), WINDOW << self._models["level"][due[done]])
        plans["due"][due[done]] = now - now % waits + waits

    def _pace(self, channel: int, wired: int, finest: int, pyramid: Pyramid, age: int) -> tuple[int, int]:
        """The first level from `finest` on whose model reaches the channel's memory, and that memory in steps."""
        coarsest = min(max((age // FEWEST_STEPS).bit_length() - 1, 0), pyramid.levels - 1)
        level = min(max(finest, min(int(self._models["level"][channel]) - 1, wired)), coarsest)
        while True:
            memory = _memory(self._healthy(pyramid, level, np.array([channel]))[0])
            if memory <= REACH or level >= min(coarsest, wired + COARSER):
                return level, memory
            level += 1

    def _healthy(self, pyramid: Pyramid, level: int, inputs: Ints, pardoned: bool = False) -> Floats:
        """The recent steps of the first input's present normal. Faults are blanked, but not its own if `pardoned`."""
        total = pyramid.steps(level)
        steps = recent(pyramid, level, min(max(total - (self.plans["born"][inputs[0]] >> level), 1), WINDOW), inputs)
        first = total - steps.shape[1]
        for row, spans in zip(steps[pardoned:], self.plans["unhealthy"][inputs[pardoned:]], strict=True):
            for start, end in spans[spans[:, 1] >> level > first].tolist():
                row[max((start >> level) - first - 1, 0) : (end >> level) - first + 1] = np.nan
        for row, channel in enumerate(inputs.tolist()):
            for start in self._sensors["spiked_at"][channel, : self._sensors["spikes"][channel]].tolist():
                steps[row, max((start >> level) - first, 0) : max((start + 1 >> level) - first + 1, 0)] = np.nan
        for joint in joints(pyramid, level, steps.shape[1]).tolist():
            steps[:, joint : joint + SHORT_HOLE + 2] = np.nan  # Too long a hole to be bridged.
        return steps

    def _renew(self, channel: int, lags: Ints, level: int, memory: int, pyramid: Pyramid, now: int) -> bool:
        plan, sources = self.plans[channel], np.flatnonzero(lags)
        inputs = np.append(channel, sources)
        trial = functools.partial(self._trial, inputs, np.minimum(lags[inputs] >> level, REACH), level, memory, now)
        best = trial(self._healthy(pyramid, level, inputs), pyramid)
        unused = set(sources.tolist()).difference(sources_of(best.model).tolist() if best else ())
        if unused and plan["unhealthy"][0, 1] > max(now - (WINDOW << level), 0):
            # A source that only moved during the channel's incidents may explain them. Then they were no faults.
            other = trial(self._healthy(pyramid, level, inputs, pardoned=True), pyramid)
            if other and unused.intersection(sources_of(other.model).tolist()) and other.seen <= MARGIN * self._lowest:
                best, plan["unhealthy"] = other, 0
        if not best:
            return False
        if self._models["level"][channel] == level and plan["fitted"] - plan["born"] > WINDOW << level:
            fading = 0.5 ** ((now - plan["fitted"] >> level) / (4 * LONGEST_KEPT))
            best.watch["bar"] = np.maximum(best.watch["bar"], fading * self._watches["bar"][channel])
        self._models[channel], self._watches[channel] = best.model, best.watch
        return True

    def _trial(
        self, inputs: Ints, lags: Ints, level: int, memory: int, now: int, steps: Floats, pyramid: Pyramid
    ) -> _Trial | None:
        """Fit a model to the steps, and run it over them to set its bars."""
        places, sensor = _likeliest(steps, lags), self._sensors[inputs[0]]
        models, watches = np.zeros(1, self._models.dtype), np.zeros(1, self._watches.dtype)
        model, state = models[0], watches[0]
        model["level"], model["input"][: len(places)] = level, inputs[places]
        model["patience"] = SHORT_HOLE + (self._sensors["spacing"][model["input"]].round().astype(int) - 1 >> level)
        if not (rows := fit(model, steps[places], lags[places[1:]])):
            return None
        model["own_past"] = model["source_past"] = np.nan
        model["spread"] = model["usual"] * (1 + (CAUTION * memory / rows) ** 2)
        state["bar"], state["power"], state["last_value"] = self._lowest, 1, sensor["value"]
        state["per_move"] = 1 / (sensor["move"] + 1e-150)
        state["rate"] = FORGIVEN / max((now - self.plans["born"][inputs[0]]) >> level, 16 * FORGIVEN)
        state["hold"] = HOLD * (1 + min(memory, REACH) / 8)
        used = model["input"][: model["inputs"]]
        steps = steps[(used[:, None] == inputs).argmax(axis=1)]
        if now >> level > pyramid.steps(level):  # The pyramid is a sample behind.
            steps = np.column_stack([steps, self._steps[level, now >> level & 1, used]])
        rehearse(models, watches, steps, sensor["grain"], np.empty((2, steps.shape[1])))
        seen = np.maximum(state["bar"], MARGIN * state["top"])
        # Evidence that rose beyond what chance allows has a long tail, and needs a wider margin.
        state["bar"] = seen * np.minimum(seen / self._lowest, WIDEST)
        state["evidence"] = state["top"] = state["age"] = 0
        return _Trial(model, state, seen.max())


def _memory(steps: Floats) -> int:
    """The age, roughly and up to twice `REACH`, at which the channel's correlation with its past has halved."""
    present = np.isfinite(steps)
    deviations = np.where(present, steps - steps[present].sum() / max(int(present.sum()), 1), 0)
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
    matches[0] = np.inf
    return np.sort(np.argsort(matches, kind="stable")[-INPUTS:])
