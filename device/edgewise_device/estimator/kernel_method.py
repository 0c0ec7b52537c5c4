"""The default method: the path of a sample.

Samples go into the pyramid. Each target gets a glance at the newest steps of its level, a check when that raises a
doubt, and now and then a review. Then the links are settled. All of it is timed by the sample count alone, so neither
block sizes nor threads can change the result.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.describe.graph import Describer
from edgewise_device.estimator.describe.links import main_lag
from edgewise_device.estimator.evidence.change import ALARM, HINT, glance, glimpse
from edgewise_device.estimator.evidence.ledger import Ledger
from edgewise_device.estimator.features.terms import LAG, WIDTH
from edgewise_device.estimator.model.models import Models
from edgewise_device.estimator.plan import GLANCE, READY_STEPS, Plan
from edgewise_device.estimator.reviewer import Reviewer
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.estimator.signal.hidden import triangles
from edgewise_device.estimator.signal.levels import Levels
from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_device.estimator.wiring import Wiring
from edgewise_device.estimator.workers import Workers, single_threaded_blas
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph

WEARING = 1 / 32  # Of a target's wariness, at each glance. In the long run it gets a check in so many glances.
TURN, PAIRS = 8, 200
"""In so many samples a device works on targets with about so many possible sources, so that no update takes long."""


class KernelMethod:
    def __init__(self, channels: tuple[str, ...], settings: EstimatorSettings, allowed: Flags, threads: int) -> None:
        """`allowed` is [source][target]."""
        count = len(channels)
        self.events: list[Event] = []
        self._channels, self._plan = channels, Plan(settings, count)
        self.pyramid = Pyramid(count, self._plan.ring, self._plan.levels)
        self.levels, self.models, self.ledger = Levels(self.pyramid, self._plan), Models(count), Ledger(count)
        self.describer = Describer(channels, settings, allowed, self.levels, self.models, self.ledger)
        self._reviewer = Reviewer(self._plan, allowed, self.levels, self.models, self.ledger, self.describer.outlive)
        self._progress, self._workers = self._reviewer.progress, Workers(threads, count)
        self._wiring: Wiring | None = None
        self._next = np.array([READY_STEPS])
        """The sample at which there is something to do."""

    def buffers(self) -> dict[str, NDArray[Any]]:
        stages = self.pyramid, self.levels, self.models, self.ledger, self._reviewer
        return {name: part for stage in stages for name, part in stage.buffers().items()} | {"next": self._next}

    def begin_at(self, sample: int) -> None:
        """Count on from so many samples, of which nothing is known."""
        self.pyramid.begin_at(sample)
        self._progress["start"], self._progress["due"] = sample, sample + READY_STEPS
        self._next[0] = sample + TURN

    def adopt(self, old: KernelMethod, here: Ints, there: Ints) -> None:
        """Go on from where `old` stands. Its channels `there` are those `here`, and the others start now."""
        self.begin_at(old.pyramid.steps(0))
        self._progress[here] = old._progress[there]
        self.pyramid.adopt(old.pyramid, here, there)
        self.models.adopt(old.models, here, there)
        self.ledger.adopt(old.ledger, here, there)
        self.describer.adopt(old.describer, here, there)
        self.levels.measure(range(self.pyramid.levels))
        self._settle()

    def gap(self, lost: int | None = None) -> None:
        self.pyramid.gap(lost)

    def update(self, samples: Floats) -> None:
        while len(samples):
            room = int(self._next[0] - self.pyramid.clock[0])
            self.pyramid.add(samples[:room])
            if len(samples) >= room:
                with single_threaded_blas():
                    self._attend(int(self._next[0]))
            samples = samples[room:]

    def conclude(self) -> None:
        """Review each target that has new samples to speak of. One that never forgets takes in all that are held."""
        now, progress = self.pyramid.steps(0), self._progress
        if now < READY_STEPS:
            return
        first, last = progress["fitted"].T
        cut = (progress["start"] > 0) & self._plan.never_forgets
        progress["start"][cut] = progress["searched"][:] = 0
        with single_threaded_blas():
            self.levels.measure(range(self.pyramid.levels))
            self._review(np.flatnonzero(cut | (8 * (now - last) > last - first)), np.zeros(0, int))
            self._review(np.flatnonzero(progress["due"] == 0), np.zeros(0, int))
        self.levels.forget_stretches()
        self._announce()

    def graph(self) -> Graph:
        return self.describer.graph(self._progress["full"])

    def wiring(self) -> Wiring:
        if self._wiring is None:
            lags, levels = np.zeros((len(self._channels),) * 2, np.int64), self.models.state["level"].copy()
            for target, source in np.argwhere(self.ledger.pairs["shown"][:, 1]).tolist():
                lags[source, target] = main_lag(self.models, target, 1, source) << levels[target]
            self._wiring = Wiring(levels, lags, self.levels.redundant() | ~self.levels.scaling["scale"].any(axis=0))
        return self._wiring

    def _attend(self, now: int) -> None:
        levels = self.models.state["level"]
        for level in sorted(set(levels.tolist())):
            if now % (GLANCE << level) == 0:
                self._glance(level, now)
        due = self._due()
        if due.min() <= now:
            targets = np.argsort(due, kind="stable")[: np.count_nonzero(due <= now)]
            if not self._plan.never_forgets:
                targets = targets[: max(PAIRS // len(due), 1)]
            self._take_turn(targets)
            due = self._due()
        self.levels.forget_stretches()
        every = GLANCE << int(levels.min())
        self._next[0] = min(max(due.min(), now + TURN), now - now % every + every)

    def _due(self) -> Ints:
        review, check = self._progress["due"], self._progress["check_due"]
        return np.where((check > 0) & (check < review), check, review)

    def _take_turn(self, targets: Ints) -> None:
        doubted = self._progress["check_due"][targets] > 0
        stale = self.levels.stale(self.models.state["level"][targets], others=not doubted.all())
        room = len(stale) if self._plan.never_forgets else max(PAIRS // len(self._channels), 1)
        self.levels.measure(stale[:room])
        if len(stale) <= room // 2 or self._plan.never_forgets:
            self._review(targets[~doubted], targets[doubted])
            self._announce()

    def _announce(self) -> None:
        self._settle()
        sample = self.pyramid.steps(0) + 1
        for event_type, detail, target, kind, source in self.ledger.news():
            ends = self._channels[source], self._channels[target]
            self.events.append(Event(sample, event_type, *ends, detail=detail, directed=bool(kind)))

    def _glance(self, level: int, now: int) -> None:
        progress, models, doubts, end = self._progress, self.models, self.ledger.doubts, now >> level
        at_level = models.state["level"] == level
        progress["due"][at_level & self.levels.woken(level)] = now
        progress["wariness"] = np.maximum(progress["wariness"] - WEARING * at_level, 0)
        targets = np.flatnonzero(at_level & (progress["due"] > now) & (models.state["steps"] >= READY_STEPS))
        if len(targets) and self.pyramid.held(level) >= 2 * GLANCE:
            terms = models.terms["term"]
            stretch = self.levels.stretch(level, GLANCE, int((terms[:, :, LAG] + terms[:, :, WIDTH]).max()))
            parts = stretch.features, stretch.raw, stretch.complete, stretch.ages, stretch.atoms, stretch.scaling
            errors = glance(*parts, (models.state, models.terms, models.scaling), targets, (end - GLANCE, end), doubts)
            surprises = glimpse(stretch.features, errors) / (1 + stretch.scaling["resting"][targets])
            hints = ALARM * np.minimum(surprises / HINT, 4)
            for target, hint in zip(targets[hints > ALARM].tolist(), hints[hints > ALARM].tolist(), strict=True):
                own = doubts[target, target, 1]
                own["size"], own["since"] = own["size"] + hint, min(own["since"], end - GLANCE)
            sizes = doubts["size"].max(axis=(1, 2))[targets]
            for target in targets[sizes >= ALARM * 2 ** progress["wariness"][targets]].tolist():
                own = doubts[target].reshape(-1)
                progress["check_due"][target] = max(own["since"][own["size"].argmax()] + READY_STEPS, end) << level

    def _review(self, reviewed: Ints, checked: Ints) -> None:
        levels = self.models.state["level"]
        for targets, work in ((reviewed, self._reviewer.review), (checked, self._reviewer.check)):
            self._workers.for_each(work, targets[np.argsort(levels[targets], kind="stable")].tolist())
            self.describer.forget(targets.tolist())
        for level in sorted(set(levels[reviewed].tolist())):
            pairs = self.ledger.instant_pairs(levels == level, level > 0) & ~self.levels.together(level)
            trios = triangles(pairs) + self.levels.causes_elsewhere(level, reviewed[levels[reviewed] == level])
            if trios:
                for target in np.flatnonzero(self.levels.suspect(level, trios) & (levels == level)).tolist():
                    self._reviewer.start_over(target)

    def _settle(self) -> None:
        self._wiring = None
        self.ledger.keep_only(self.models.sources())
        self.ledger.settle(~self.levels.redundant(), self.models.state["level"], self.levels.together())
