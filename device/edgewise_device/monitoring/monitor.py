"""Channel events and incidents from a stream, in fixed memory.

samples -> stream (readings, model, watches) -> deviations -> signs -> casebook -> wording
wiring, pyramid -> upkeep (fits the models) and review (looks back at a case)
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgewise_device.estimator.plan import LEVELS
from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_device.estimator.wiring import Wiring
from edgewise_device.monitoring import wording
from edgewise_device.monitoring.casebook import Casebook
from edgewise_device.monitoring.deviations import signs_of
from edgewise_device.monitoring.model import MODEL
from edgewise_device.monitoring.readings import LOOKAHEAD, SENSOR
from edgewise_device.monitoring.review import review
from edgewise_device.monitoring.signs import ABSENCES, CALMED, ENDINGS, RECOVERED, WOKE, Sign
from edgewise_device.monitoring.stream import JUDGED, KNOWN, NEWS, judge
from edgewise_device.monitoring.upkeep import FEWEST_STEPS, Upkeep
from edgewise_device.monitoring.watches import WATCH
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.events import Event
from edgewise_shared.incidents import Incident

TURN = 16  # The fewest samples between two calls of `follow`.
MAX_INCIDENTS = 1000  # That wait to be taken. Beyond this the oldest go.
TAKEN, DUE = NEWS + 1, NEWS + 2
"""More of the clock: the samples that were taken in, and the count at which `follow` is due."""
TROUBLE = np.dtype(
    [("absent", np.bool_), ("deviating", np.bool_), ("absent_since", np.int64), ("well_since", np.int64)]
)


class Monitor:
    def __init__(self, channels: tuple[str, ...]) -> None:
        count = len(channels)
        self._channels = channels
        self._sensors, self._models, self._watches = (np.zeros(count, kind) for kind in (SENSOR, MODEL, WATCH))
        self._troubles = np.zeros(count, TROUBLE)
        self._clock = np.zeros(DUE + 1, np.int64)
        self._waiting, self._steps = np.zeros((LOOKAHEAD, count)), np.full((LEVELS, 2, count), np.nan)
        self._upkeep = Upkeep(self._sensors, self._models, self._watches, self._steps)
        self._casebook = Casebook(self._models, self._watches)
        self.events: list[Event] = []
        self.incidents: dict[int, Incident] = {}
        """Those that wait to be taken, by their `sample`."""
        self.begin_at(0)

    def update(self, samples: Floats) -> int:
        """Take raw, contiguous rows until `follow` is due, and return how many. Block sizes change nothing."""
        judged, _, _, taken, due = self._clock.tolist()
        samples = samples[: due - taken]
        rows = np.concatenate([self._waiting[: taken - judged], samples]) if taken > judged else samples
        return self._judge(rows, len(rows)) - taken

    def is_due(self) -> bool:
        return bool(self._clock[TAKEN] >= self._clock[DUE])

    def gap(self, lost: int | None = None) -> None:
        """The next sample does not follow the last. A model whose step is much longer than `lost` samples goes on."""
        waiting = int(self._clock[TAKEN] - self._clock[JUDGED])
        self._judge(np.concatenate([self._waiting[:waiting], np.full_like(self._waiting, np.nan)]), waiting)
        coarsest = lost.bit_length() if lost else LEVELS
        self._steps[:coarsest] = np.nan
        for name in ("own_past", "source_past", "held"):
            self._models[name][self._models["level"] <= coarsest] = np.nan

    def begin_at(self, sample: int) -> None:
        """Count on from so many samples, of which nothing is known."""
        self._clock[[JUDGED, KNOWN, TAKEN]] = self._sensors["seen_at"] = self._upkeep.plans["born"] = sample
        self._clock[DUE] = self._upkeep.plans["due"] = sample + FEWEST_STEPS

    def adopt(self, old: Monitor, here: Ints, there: Ints) -> None:
        """Go on from where `old` stands. Its channels `there` are those `here`, and the others start now."""
        self.begin_at(int(old._clock[TAKEN]))
        self._clock[:], self._waiting[:] = old._clock, np.nan
        self._clock[DUE] = self._clock[TAKEN] + TURN
        self._waiting[:, here], self._steps[..., here] = old._waiting[:, there], old._steps[..., there]
        self.events[:], self.incidents = old.events, dict(old.incidents)
        for part in ("sensors", "models", "watches", "troubles", "plans"):
            self.buffers()[f"monitor_{part}"][here] = old.buffers()[f"monitor_{part}"][there]
        renumbered = np.full(len(old._channels), -1)
        renumbered[there] = here
        for channel in here.tolist():
            inputs = self._models["input"][channel, : self._models["inputs"][channel]]
            inputs[:] = renumbered[inputs]
            if inputs.min(initial=0) < 0:  # Without its model it could never be found well again.
                self._watches[channel], self._models["inputs"][channel] = 0, 0
                self._upkeep.plans["stale"][channel] = 0
        for slot in np.flatnonzero(old._casebook.cases["active"].any(axis=1)).tolist():
            before = old._casebook.cases[slot]
            if renumbered[before["cause"]] >= 0 and before["active"][there].any():
                self._hand_over(self._casebook.adopt(slot, before, renumbered))
            else:
                said = wording.incident(before, old._channels)
                detail = f"{said.detail}; the channel is no longer read"
                self.incidents[said.sample] = replace(said, end=max(said.sample, int(old._clock[TAKEN])), detail=detail)
        for channel in np.flatnonzero(self._troubles["deviating"] & ~self._watches["deviating"]).tolist():
            now = int(self._clock[KNOWN])
            self._note(Sign(now, channel, CALMED, now))

    def follow(self, wiring: Callable[[], Wiring], pyramid: Pyramid) -> None:
        """Review an incident that is due, and fit some of the models that are."""
        now, cases, plans = int(self._clock[JUDGED]), self._casebook.cases, self._upkeep.plans
        if now >= pyramid.steps(0):  # Otherwise a leap awaits its verdict.
            if (case := cases[cases["review_at"].argmin()])["review_at"] <= now:
                said = wording.incident(case, self._channels)
                review(case, self._models, int(self._watches["hold"][case["cause"]]), pyramid, now)
                if wording.incident(case, self._channels) != said:
                    self._hand_over(case)
            if plans["due"].min() <= now:
                self._upkeep.refit(wiring(), pyramid, now)
        self._clock[DUE] = max(min(cases["review_at"].min(), plans["due"].min()), self._clock[TAKEN] + TURN)

    def take_incidents(self) -> list[Incident]:
        """Those opened, changed or closed since the last call, as they now stand."""
        incidents, self.incidents = self.incidents, {}
        return [incidents[sample] for sample in sorted(incidents)]

    def buffers(self) -> dict[str, NDArray[Any]]:
        """The whole state, but for what waits to be taken. Writing to these arrays restores it."""
        return {
            "monitor_sensors": self._sensors,
            "monitor_models": self._models,
            "monitor_watches": self._watches,
            "monitor_troubles": self._troubles,
            "monitor_plans": self._upkeep.plans,
            "monitor_cases": self._casebook.cases,
            "monitor_clock": self._clock,
            "monitor_waiting": self._waiting,
            "monitor_steps": self._steps,
        }

    def _judge(self, rows: Floats, wanted: int) -> int:
        """Returns the count of samples that are taken in. A sign can make `follow` due before the `wanted` rows end."""
        clock, first, done = self._clock, int(self._clock[JUDGED]), 0
        while True:
            done += judge(self._sensors, self._models, self._watches, self._steps, clock, rows[done:], wanted - done)
            if not clock[NEWS]:
                break
            clock[NEWS], clock[DUE] = 0, min(clock[DUE], clock[KNOWN] + TURN)
            for sign in sorted(self._signs(), key=lambda sign: (sign.since, sign.channel)):
                self._note(sign)
            if first + wanted > clock[DUE]:
                wanted = int(clock[DUE]) - first
                rows = rows[:wanted]
        if done < wanted:
            self._waiting[: wanted - done] = rows[done:wanted]
        clock[TAKEN] = first + wanted
        return first + wanted

    def _signs(self) -> Iterator[Sign]:
        judged, known = int(self._clock[JUDGED]), int(self._clock[KNOWN])
        for channel in np.flatnonzero(self._sensors["news"]).tolist():
            yield Sign(known, channel, *self._sensors[["news", "since", "before", "value"]][channel].item())
        self._sensors["news"] = 0
        for channel in np.flatnonzero(self._watches["news"]).tolist():
            yield from signs_of(self._models[channel], self._watches[channel], judged, known)

    def _note(self, sign: Sign) -> None:
        """A channel can be absent and deviating at once. It is well again when it is neither."""
        trouble = self._troubles[sign.channel]
        if event := wording.event(sign, self._channels, int(trouble["absent_since"])):
            self.events.append(event)
        if sign.kind in ABSENCES:
            trouble["absent_since"] = sign.since
        if sign.kind != WOKE:
            trouble["absent" if sign.kind in (*ABSENCES, RECOVERED) else "deviating"] = sign.kind not in ENDINGS
        if sign.kind not in ENDINGS:
            self._upkeep.note(sign)
            self._hand_over(self._casebook.begin(sign, self._troubles["deviating"]))
            return
        trouble["well_since"] = max(trouble["well_since"], sign.since)
        if not (trouble["absent"] or trouble["deviating"]):
            if trouble["well_since"] > sign.since:
                sign = sign._replace(since=int(trouble["well_since"]), kind=RECOVERED)
            self._upkeep.note(sign)
            if (case := self._casebook.end(sign)) is not None:
                self._hand_over(case)

    def _hand_over(self, case: np.void) -> None:
        self.incidents[int(case["sample"])] = wording.incident(case, self._channels)
        if len(self.incidents) > MAX_INCIDENTS:
            del self.incidents[next(iter(self.incidents))]
