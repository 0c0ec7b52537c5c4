"""Channel events and incidents from a stream, in fixed memory.

samples -> readings -> model and watches -> signs -> casebook -> wording
wiring, pyramid -> upkeep (fits the models) and review (looks back at a case)
"""

from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgewise_device.monitoring import wording
from edgewise_device.monitoring.casebook import Casebook
from edgewise_device.monitoring.model import MODEL
from edgewise_device.monitoring.past import Pyramid, Wiring
from edgewise_device.monitoring.readings import LOOKAHEAD, SENSOR, clean
from edgewise_device.monitoring.review import review
from edgewise_device.monitoring.signs import ABSENCES, CALMED, ENDINGS, RECOVERED, WOKE, Sign
from edgewise_device.monitoring.upkeep import Upkeep
from edgewise_device.monitoring.watches import WATCH, watch
from edgewise_shared.arrays import Floats, Ints
from edgewise_shared.events import Event
from edgewise_shared.incidents import Incident

BATCH = 256  # Rows for one call of the kernels.
SIGNS_PER_CHANNEL = 64  # More than fit in a batch.
MAX_INCIDENTS = 1000  # That wait to be taken. Beyond this the oldest go.
TAKEN, WAITING, KNOWN = range(3)
TROUBLE = np.dtype(
    [("absent", np.bool_), ("deviating", np.bool_), ("absent_since", np.int64), ("well_since", np.int64)]
)


class Monitor:
    def __init__(self, channels: tuple[str, ...]) -> None:
        count = len(channels)
        self._channels = channels
        self._sensors, self._models, self._watches = (np.zeros(count, kind) for kind in (SENSOR, MODEL, WATCH))
        self._troubles = np.zeros(count, TROUBLE)
        self._clock = np.zeros(3, np.int64)
        self._waiting = np.zeros((LOOKAHEAD, count))
        self._upkeep = Upkeep(self._sensors, self._models, self._watches)
        self._casebook = Casebook(self._models, self._watches)
        self._values, self._grains = np.zeros((count, BATCH)), np.zeros((count, BATCH))
        self._known = np.zeros(1 + BATCH, np.int64)
        self._signs = np.zeros((1 + SIGNS_PER_CHANNEL * count, len(Sign._fields)))
        self.events: list[Event] = []
        self.incidents: dict[int, Incident] = {}
        """Those that wait to be taken, by their `sample`."""

    def update(self, samples: Floats) -> None:
        """Take raw rows. The result does not depend on how they are cut into blocks."""
        waiting = self._clock[WAITING]
        rows = np.concatenate([self._waiting[:waiting], samples]) if waiting else np.ascontiguousarray(samples)
        self._take(rows, len(rows))

    def gap(self, lost: int | None = None) -> None:
        """The next sample does not follow the last one. A model whose step is much longer than `lost` samples goes on."""
        waiting = int(self._clock[WAITING])
        self._take(np.concatenate([self._waiting[:waiting], np.full_like(self._waiting, np.nan)]), waiting)
        broken = self._models["level"] <= (lost.bit_length() if lost else np.inf)
        for name, blank in (
            ("own_past", np.nan),
            ("source_past", np.nan),
            ("held", np.nan),
            ("total", 0),
            ("count", 0),
        ):
            self._models[name][broken] = blank

    def begin_at(self, sample: int) -> None:
        """Count on from so many samples, of which nothing is known."""
        self._clock[:] = sample, 0, sample
        self._sensors["seen_at"] = self._upkeep.plans["born"] = sample

    def adopt(self, old: Monitor, here: Ints, there: Ints) -> None:
        """Go on from where `old` stands. Its channels `there` are those `here`, and the others start now."""
        self.begin_at(int(old._clock[TAKEN]))
        self._clock[:], self._waiting[:] = old._clock, np.nan
        self._waiting[:, here] = old._waiting[:, there]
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
                self._upkeep.plans["due"][channel] = 0
        for slot in np.flatnonzero(old._casebook.cases["active"].any(axis=1)):
            before = old._casebook.cases[slot]
            if renumbered[before["cause"]] >= 0 and before["active"][there].any():
                self._hand_over(self._casebook.adopt(slot, before, renumbered))
            else:
                said = wording.incident(before, old._channels)
                detail = f"{said.detail}; the channel is no longer read"
                self.incidents[said.sample] = replace(said, end=max(said.sample, int(old._clock[TAKEN])), detail=detail)
        for channel in np.flatnonzero(self._troubles["deviating"] & ~self._watches["deviating"]).tolist():
            now = int(self._clock[KNOWN])
            self._note(Sign(now, channel, CALMED, now, 0.0, 0.0))

    def follow(self, wiring: Wiring, pyramid: Pyramid) -> None:
        """Fit the models that are due, and review the incidents that are."""
        now, cases = int(self._clock[TAKEN]), self._casebook.cases
        if now < pyramid.steps(0):  # A leap awaits its verdict.
            return
        for slot in np.flatnonzero(cases["review_at"] <= now):
            case = cases[slot]
            said = wording.incident(case, self._channels)
            review(case, self._models, int(self._watches["hold"][case["cause"]]), pyramid, now)
            if wording.incident(case, self._channels) != said:
                self._hand_over(case)
        self._upkeep.refit(wiring, pyramid, now)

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
        }

    def _take(self, rows: Floats, wanted: int) -> None:
        clock, known, signs, done = self._clock, self._known, self._signs, 0
        while done < wanted:
            start, asked = int(clock[TAKEN]), min(wanted - done, BATCH)
            known[0] = clock[KNOWN]
            count = clean(self._sensors, rows[done:], asked, start, known, self._values, self._grains, signs)
            watch(self._models, self._watches, self._values, self._grains, count, start, known, signs)
            clock[TAKEN], clock[KNOWN], done = start + count, known[count], done + count
            if signs[0, 0]:
                for row in sorted(signs[1 : 1 + int(signs[0, 0])].tolist(), key=lambda row: (row[0], row[3], row[1])):
                    self._note(Sign(int(row[0]), int(row[1]), int(row[2]), int(row[3]), row[4], row[5]))
                signs[0, 0] = 0
            if count < asked:
                self._waiting[: wanted - done] = rows[done:wanted]
                break
        clock[WAITING] = wanted - done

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
