"""What is known about each level of the pyramid as a whole, and the stretches that are cut from it."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.features.dictionary import LINEAR, SHARED, STORED
from edgewise_device.estimator.features.terms import EDGES, OWN_EDGES
from edgewise_device.estimator.plan import PACE_STEPS, READY_STEPS, REST, Plan
from edgewise_device.estimator.signal.cycles import MAX_CYCLES, find_cycles, remove_cycle, steps_needed
from edgewise_device.estimator.signal.hidden import MAX_CAUSES, cause_type, find_causes, shared_parts
from edgewise_device.estimator.signal.pace import FORESIGHT, QUIET, SMOOTH, best_level, innovations, measure_foresight
from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_device.estimator.signal.redundancy import MAX_PARTS, find_redundant
from edgewise_device.estimator.signal.relations import relatedness
from edgewise_device.estimator.signal.scaling import SCALING, find_scaling, keep_units, standardise
from edgewise_device.estimator.signal.stretch import Stretch
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

RECENT = 4096  # The steps that are enough to find totals.


class Levels:
    def __init__(self, pyramid: Pyramid, plan: Plan) -> None:
        self.pyramid, self._plan = pyramid, plan
        shape = levels, channels = pyramid.rings.shape[:2]
        self.measured = np.zeros(levels, np.int64)
        """Each level's count of steps when it was last measured."""
        self.scaling = np.zeros(shape, SCALING)
        self.foresight = np.zeros(shape, FORESIGHT)
        self.frequencies = np.zeros((levels, MAX_CYCLES))
        self.carriers = np.zeros((levels, MAX_CYCLES, channels), bool)
        self.causes = np.zeros((levels, MAX_CAUSES), cause_type(channels))
        self.parts = np.full((channels, MAX_PARTS), -1)
        """The channels that each is a copy or a total of."""
        self.related = np.zeros((channels, channels), np.float32)
        """For each pair, the evidence that the two move together at the same instant."""
        self._stretches: dict[tuple[int, int], Stretch] = {}

    def buffers(self) -> dict[str, NDArray[Any]]:
        names = ("measured", "scaling", "foresight", "frequencies", "carriers", "causes", "parts", "related")
        return {f"levels_{name}": getattr(self, name) for name in names}

    def redundant(self) -> Flags:
        redundant: Flags = self.parts[:, 0] >= 0
        return redundant

    def together(self, level: int | slice = slice(None)) -> Flags:
        """The pairs of channels that a hidden cause moves."""
        members = (self.causes["loadings"][level] != 0).reshape(-1, len(self.related))
        members = members[members.any(axis=1)]
        together: Flags = members.T @ members
        return together

    def causes_elsewhere(self, level: int, channels: Ints) -> list[tuple[int, int, int]]:
        """Three members of each cause that moves one of these channels at another level only."""
        members = self.causes["loadings"][..., channels] != 0
        return list(map(tuple, self.causes["seeds"][(members & ~members[level].any(axis=0)).any(axis=2)].tolist()))

    def suspect(self, level: int, trios: Sequence[Sequence[int]]) -> Flags:
        """Look for hidden causes behind these trios of channels, and return the channels that had none before."""
        before = self.together(level)
        standard = np.empty((len(before), min(self._rows(level), RECENT)), np.float32)
        scaling = self._standardise(level, standard)[1]
        find_causes(standard, (scaling["scale"] > 0) & (scaling["resting"] < 0.5), trios, self.causes[level])
        self.forget_stretches()
        changed: Flags = self.together(level).any(axis=1) & ~before.any(axis=1)
        return changed

    def woken(self, level: int) -> Flags:
        """The channels that were constant when the level was measured, and have moved since."""
        habits, since = self.pyramid.habits, self.pyramid.steps(level) - self.measured[level] << level
        moved = (habits["moves"] > 0) & (habits["rest"] + habits["absent"] < since)
        woken: Flags = moved & (self.scaling["scale"][level] == 0)
        self.measured[level] *= not woken.any()
        return woken

    def pace(self, channel: int, present: int, fewest: int = PACE_STEPS, quiet: float = QUIET) -> int:
        """The level that a channel's own past asks for, of those that have had the `fewest` steps."""
        usable = max(np.count_nonzero(self.measured - self.pyramid.oldest >= fewest), present + 1)
        return best_level(self.foresight[:usable, channel], present, quiet)

    def is_too_slow(self, channel: int, present: int, explained: bool) -> bool:
        """Whether it asks for a level that has too few steps as yet."""
        quiet = QUIET if explained else SMOOTH
        return self.pace(channel, present, READY_STEPS, quiet) > self.pace(channel, present, PACE_STEPS, quiet)

    def cycles(self, used: Ints) -> list[float]:
        """The periods in samples of those that are taken out at the `used` levels."""
        periods: list[float] = []
        for level in np.unique(used).tolist():
            found = (2 ** (level + 1) * np.pi / self.frequencies[level, self.frequencies[level] > 0]).tolist()
            periods += [period for period in found if all(abs(period / other - 1) > 0.05 for other in periods)]
        return periods

    def stale(self, needed: Ints, others: bool) -> list[int]:
        """The `needed` levels of which a good part is new since they were measured, and `others` long overdue."""
        rows = np.array([self._rows(level) for level in range(self.pyramid.levels)])
        new = (self.pyramid.steps(0) >> np.arange(len(rows))) - self.measured
        due = others & (new > np.minimum(self.measured / 2, REST / 2 * rows))
        due[needed] |= new[needed] > 0.3 * rows[needed]
        return list(np.flatnonzero(due & (rows >= READY_STEPS)).tolist())

    def measure(self, levels: Iterable[int]) -> None:
        for level in levels:
            if self._rows(level) >= READY_STEPS:
                self._measure(level, self._rows(level))

    def _rows(self, level: int) -> int:
        return min(self.pyramid.held(level), self._plan.window(level))

    def _measure(self, level: int, steps: int) -> None:
        raw, end = self.pyramid.recent(level, steps), self.pyramid.steps(level)
        self.measured[level], before = end, self.scaling[level].copy()
        self.scaling[level] = find_scaling(raw, end - raw.shape[1], level)
        standard = np.empty(raw.shape, np.float32)
        standardise(raw, self.scaling[level], end - raw.shape[1], standard)
        if level == 0:
            self._find_redundant(raw[:, -RECENT:], standard[:, -RECENT:].copy())
        standard[self.redundant()] = 0
        self.frequencies[level], self.carriers[level] = find_cycles(standard, self.frequencies[level])
        self._remove_cycles(level, standard)
        if self.carriers[level].any():  # What is left of a carrier sets its scale.
            scaling, carrying = self.scaling[level], self.carriers[level].any(axis=0)
            left = np.where(np.isnan(raw), np.nan, standard * scaling["scale"][:, None] + scaling["centre"][:, None])
            scaling[carrying] = find_scaling(left[carrying], end - raw.shape[1], level)
        measure_foresight(standard, self.foresight[level])
        if level == 0:
            self.related[:] = relatedness(standard, innovations(standard, self.foresight[0]))
        keep_units(self.scaling[level], before)
        if self.causes["loadings"][level].any():
            self.suspect(level, [])

    def stretch(self, level: int, rows: int, reach: int) -> Stretch:
        """Enough for a fit of so many steps whose terms look `reach` steps back, as far as the level holds them.

        Stretches are shared until `forget_stretches`, so their lengths are rounded up.
        """
        steps = rows + (OWN_EDGES[-1] if reach <= OWN_EDGES[-1] else 2 * EDGES[-1])
        if self.frequencies[level, 0]:
            steps = max(steps, steps_needed(self.frequencies[level]))
        key = level, min(-(-int(steps) // 32) * 32, self.pyramid.held(level))
        if (stretch := self._stretches.get(key)) is None:
            if len(self._stretches) > 2:
                self.forget_stretches()
            stretch = self._stretches[key] = self._cut(*key)
        return stretch

    def forget_stretches(self) -> None:
        self._stretches = {}

    def _cut(self, level: int, steps: int) -> Stretch:
        features = np.empty((STORED + 1, len(self.related), steps), np.float32)
        (raw, scaling), joints = self._standardise(level, features[LINEAR]), self.pyramid.recent_joints(level, steps)
        features[SHARED] = shared_parts(features[LINEAR], joints > level, self.causes[level])
        return Stretch(level, self.pyramid.steps(level), features, raw, joints, scaling)

    def _standardise(self, level: int, out: Singles) -> tuple[Floats, NDArray[np.void]]:
        """Fill `out` with the last steps, less their cycles. Returns their raw values and the units."""
        raw, scaling = self.pyramid.recent(level, out.shape[1]), self.scaling[level].copy()
        scaling["scale"][self.redundant()] = 0
        standardise(raw, scaling, self.pyramid.steps(level) - raw.shape[1], out)
        self._remove_cycles(level, out)
        return raw, scaling

    def _remove_cycles(self, level: int, standard: Singles) -> None:
        for index in range(np.count_nonzero(self.frequencies[level])):
            remove_cycle(standard, self.frequencies[level, index], self.carriers[level, index])

    def _find_redundant(self, raw: Floats, standard: Singles) -> None:
        scale, foresight = self.scaling[0]["scale"], np.zeros(len(raw), FORESIGHT)
        measure_foresight(standard, foresight)
        with np.errstate(all="ignore"):
            changes = np.diff(raw, axis=1) / scale[:, None]
        known = np.abs(changes) < 20
        # A step at which any usually present channel is missing is left out, or a copy's holes would tell it apart.
        known &= known[known.mean(axis=1) > 0.9].all(axis=0)
        self.parts[:] = -1
        for channel, parts in find_redundant(np.where(known, changes, 0), np.sqrt(foresight["error"])).items():
            self.parts[channel, : len(parts)] = parts
