"""What is done for one target: a review of all that it believes, and a check of a doubt that a glance has raised."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.evidence.change import ALARM, UNTESTED, compare
from edgewise_device.estimator.evidence.held_out import judge, score_needed
from edgewise_device.estimator.evidence.ledger import Ledger
from edgewise_device.estimator.features.terms import Term
from edgewise_device.estimator.model.fit import Fit
from edgewise_device.estimator.model.models import Models
from edgewise_device.estimator.plan import FEWEST_STEPS, GLANCE, READY_STEPS, Plan
from edgewise_device.estimator.search.improve import improve, select, tidied
from edgewise_device.estimator.search.proposals import Leads
from edgewise_device.estimator.signal.levels import Levels
from edgewise_device.estimator.signal.pace import SMOOTH
from edgewise_shared.arrays import Flags

PATIENCE = 6.0  # What a link's score needs on top when it is tried again and again.
AS_GOOD = 0.7  # A target moves to its own pace if its sources explain at least this share of what they did.
SCANT = 0.02  # If they explain less than this, it also tries a level at which it is not SMOOTH.
AMPLE = 0.3  # If more than this, a noiseless one stays. In a longer step its sources' sources would act too.
RESTLESS = 1.5  # With more wariness, a model is doubted too often to be left alone for long.
GROWTH = 3.0  # Without a lead, better terms are looked for each time that the samples have grown by this factor.

PROGRESS = np.dtype(
    [
        ("start", np.int64),  # the first sample that the target still believes
        ("fitted", np.int64, (2,)),  # the samples that its model rests on, from and to
        ("due", np.int64),  # the sample of its next review
        ("check_due", np.int64),  # and of the check of a doubt; 0 if there is none
        ("paced", np.int64),  # the sample of its last vain trial of another level
        ("searched", np.int64),  # the samples in the last search for better terms
        ("wariness", np.float64),  # each check doubles the doubt that the next needs, until that wears off
        ("fruitless", np.float64),  # the surprise of the last lead that came to nothing
        ("full", np.bool_),
    ],
    align=True,
)


class Finding(NamedTuple):
    leads: Leads
    verdicts: NDArray[np.void]
    kept: Flags
    full: bool

    def explained(self) -> float:
        return float(self.verdicts["gain"][1] @ self.verdicts["passes"][1])


class Reviewer:
    """Work on one target reads the levels and writes only that target's rows, so threads can share them."""

    def __init__(
        self,
        plan: Plan,
        allowed: Flags,
        levels: Levels,
        models: Models,
        ledger: Ledger,
        outlived: Callable[[int, Flags, int, int], None],
    ) -> None:
        """`allowed` is [source][target]. `outlived` hears of each new fit, as `Describer.outlive` does."""
        self._plan, self._levels, self._models, self._ledger, self._outlived = plan, levels, models, ledger, outlived
        self._allowed = np.stack([allowed | allowed.T, allowed.T | np.eye(len(allowed), dtype=bool)], axis=1)
        self._nothing = np.zeros((2, len(allowed)), bool)
        self._bar = score_needed(len(allowed), plan.false_link_rate)
        self.progress = np.zeros(len(allowed), PROGRESS)
        self.progress["due"] = READY_STEPS

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {"progress": self.progress}

    def review(self, target: int) -> None:
        """Refit, improve and judge the model, and try the level that the target's own past asks for."""
        level, progress = int(self._models.state["level"][target]), self.progress[target]
        now, terms = self._levels.pyramid.steps(0), self._models.terms_of(target)
        found = self._search(target, level, terms, self._rows(target, level), self._patience(level))
        explained = max(found.explained() if found else 0, self._explained(target) / 2)
        pace = self._levels.pace(target, level)
        bar = AS_GOOD * explained
        if pace == level and explained < SCANT:  # A slow source does too little within one step to be seen.
            pace, bar = max(self._levels.pace(target, level, quiet=SMOOTH), level), explained + SCANT / 10
        elif explained > AMPLE and found and found.leads.fit.noiseless:
            pace = min(pace, level)
        if pace != level and now >= 2 * progress["paced"] and self._rows(target, pace) >= GLANCE:
            moved = list(dict.fromkeys(_at_level(terms, 2.0 ** (level - pace))))
            other = self._search(target, pace, moved, self._rows(target, pace), self._patience(pace), afresh=True)
            if other and other.explained() >= bar:
                found = other
            else:
                progress["paced"] = now
        if found and found.leads.fit.stretch.level:
            found = self._quick_link(target, max(explained, found.explained())) or found
        self._adopt(target, found)

    def check(self, target: int) -> None:
        """Fit the steps since the largest doubt began. If the plant has changed, forget those before."""
        level, pairs = int(self._models.state["level"][target]), self._ledger.pairs[target]
        doubts, progress = self._ledger.doubts[target].reshape(-1), self.progress[target]
        steps, terms = self._levels.pyramid.steps(level), self._models.terms_of(target)
        rows = min(max(steps - int(doubts["since"][doubts["size"].argmax()]), READY_STEPS), self._rows(target, level))
        progress["wariness"] += 1
        progress["check_due"], doubts["size"] = 0, np.minimum(doubts["size"], ALARM) / 2
        fit = self._fit(target, level, terms, rows)
        if fit.steps < FEWEST_STEPS:
            return
        pairs["turned"] = compare(fit, self._models.coefficients_for(fit), pairs["firm"])[1]
        pairs["firm"] &= pairs["turned"] >= 0  # One that has turned weaker must pass anew.
        progress["fruitless"] = 0
        found = self._search(target, level, terms, rows, PATIENCE)
        if found and (pairs["turned"].any() or (found.verdicts["passes"] & ~pairs["linked"]).any()):
            progress["start"], progress["searched"] = steps - rows << level, 0
            return self._adopt(target, found)
        if level and (found := self._quick_link(target, self._explained(target))):
            return self._adopt(target, found)
        if progress["wariness"] > RESTLESS:
            soon = self._plan.next_review(level, steps << level, int(progress["start"]), steady=False)
            progress["due"] = min(progress["due"], soon)

    def start_over(self, target: int) -> None:
        """A hidden cause has been found to move it, for which its sources may only have stood in."""
        pairs, progress = self._ledger.pairs[target], self.progress[target]
        self._models.state["terms"][target] = pairs["firm"] = pairs["linked"] = 0
        progress["due"] = progress["check_due"] = progress["fruitless"] = progress["searched"] = 0

    def _quick_link(self, target: int, explained: float) -> Finding | None:
        """Averaging hides a quick link, so a slow target keeps an eye on the samples themselves."""
        fit = self._fit(target, 0, [], min(GLANCE, self._rows(target, 0)))
        if fit.steps < FEWEST_STEPS or self._leads(fit).surprise < PATIENCE + explained * fit.steps / 2:
            return None
        found = self._search(target, 0, [], min(3 * GLANCE, self._rows(target, 0)), PATIENCE, afresh=True)
        return found if found and AS_GOOD**2 * found.explained() > explained else None

    def _search(
        self, target: int, level: int, terms: Sequence[Term], rows: int, patience: float, afresh: bool = False
    ) -> Finding | None:
        """`afresh` says that the terms are not those of the remembered model."""
        fit = self._fit(target, level, terms, rows)
        if fit.steps < FEWEST_STEPS:
            return None
        pairs, progress, kept = self._ledger.pairs[target], self.progress[target], self._nothing
        linked, firm = pairs["linked"].copy(), pairs["firm"].copy()
        if not afresh and firm.any():
            expected = compare(fit, self._models.coefficients_for(fit), firm)[0]
            kept = firm & (expected < UNTESTED) & (pairs["turned"] == 0)
        staying = {term for term in terms if term.involves(kept)}
        leads, full = self._leads(fit), bool(progress["full"])
        # A lead that came to nothing is followed again only when it has doubled, or has long been left.
        grown = rows << level > GROWTH * progress["searched"] and (bool(terms) or leads.surprise > 0)
        if afresh or grown or leads.surprise > 2 * progress["fruitless"]:
            progress["fruitless"] = max(leads.surprise, 0)
            progress["searched"] = progress["searched"] if afresh else max(rows << level, progress["searched"])
            leads, full = improve(leads, linked, staying)
        else:
            progress["fruitless"] /= 2
            chosen = select(fit, linked, staying)[0]
            leads = leads if chosen == fit.model() else leads.of(fit.afresh(chosen))
        if leads.fit.steps <= 0:
            return None
        verdicts = judge(leads.fit, self._bar + patience)
        return Finding(leads, verdicts, kept & ~verdicts["passes"], full)

    def _adopt(self, target: int, found: Finding | None) -> None:
        progress, pairs, state = self.progress[target], self._ledger.pairs[target], self._models.state[target]
        now, before = self._levels.pyramid.steps(0), (int(state["level"]), pairs["firm"].tobytes())
        if found:
            fit, leads = found.leads.fit, found.leads
            first = now - (len(fit.scales) << fit.stretch.level)
            self._outlived(target, ~(found.verdicts["passes"] | found.kept), int(progress["fitted"].sum()) // 2, first)
            if fit.model() != self._models.terms_of(target):
                progress["fruitless"] = 0
            self._models.remember(fit, tidied(fit), found.kept)
            self._ledger.enter(target, found.verdicts, np.array([leads.instant, leads.lagged]), found.kept, self._bar)
            progress["full"], progress["fitted"], progress["check_due"] = found.full, (first, now), 0
            # A grave doubt outlives a review, in which the few steps since a change count for little.
            doubts = self._ledger.doubts[target]
            settled = (doubts["size"] < ALARM / 2) | (fit.stretch.level != before[0])
            doubts[settled | (doubts["since"] << before[0] <= first)] = 0, now >> fit.stretch.level
        steady = before == (int(state["level"]), pairs["firm"].tobytes()) and progress["wariness"] <= RESTLESS
        progress["due"] = self._plan.next_review(int(state["level"]), now, int(progress["start"]), steady)

    def _rows(self, target: int, level: int) -> int:
        """The steps of a level that a target believes."""
        pyramid = self._levels.pyramid
        since = pyramid.steps(level) - (int(self.progress["start"][target]) >> level)
        return min(since, pyramid.held(level), self._plan.window(level))

    def _explained(self, target: int) -> float:
        pairs = self._ledger.pairs[target, 1]
        return float(pairs["gain"] @ pairs["linked"])

    def _patience(self, level: int) -> float:
        """Each new window is a new chance for a false link, so the bar rises until one is rare."""
        windows = self._levels.pyramid.steps(level) / self._plan.window(level)
        return min(2 * math.log1p(windows), PATIENCE)

    def _fit(self, target: int, level: int, terms: Sequence[Term], rows: int) -> Fit:
        reach = max((term.lag + term.width for term in terms), default=0)
        stretch = self._levels.stretch(level, rows, reach)
        return Fit.of(stretch, target, terms, min(rows, len(stretch.ages)), self._plan.forgetting(level))

    def _leads(self, fit: Fit) -> Leads:
        allowed, level = self._allowed[fit.target].copy(), fit.stretch.level
        members = self._levels.causes["loadings"][level] != 0
        allowed[0] &= ~members[members[:, fit.target]].any(axis=0)
        return Leads(fit, allowed, self._plan.reach(level))


def _at_level(terms: Sequence[Term], stretch: float) -> list[Term]:
    """The plain lagged terms, with their lags counted in steps that are shorter by the factor `stretch`."""
    return [
        Term(channel, kind, min(math.ceil(lag * stretch), 256), min(math.ceil(width * stretch), 128))
        for channel, kind, lag, width, other, *_ in terms
        if lag and other < 0
    ]
