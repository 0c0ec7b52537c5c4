"""The links of either side, fitted to both with the same terms, pace and units."""

import functools
import itertools
import math

import numpy as np

from edgewise_device.estimator.features.dictionary import BUMP, LINEAR, RIPPLE, SOFT, STORED
from edgewise_device.estimator.features.terms import CONSTANT, OWN_EDGES, TREND, Term, write_columns
from edgewise_device.estimator.model.weights import skip_unusable
from edgewise_device.estimator.plan import READY_STEPS
from edgewise_device.estimator.signal.scaling import find_scaling, standardise
from edgewise_device.estimator.signal.stretch import Stretch
from edgewise_host.compare.contrast import Contrast, TwoFits
from edgewise_host.compare.learning import Learned
from edgewise_shared.graph import Link


class Refitter:
    """Each link is read in two ways, so that a change in something else does not pass for one in the link.

    In the first, the sides share the target's own past and the channels' zeros, so a noisier sensor or another working
    point changes nothing. In the second each has its own, so neither does a drifting sensor or a slower target.
    """

    def __init__(self, before: Learned, after: Learned) -> None:
        self._sides, self._channels = (before, after), before.graph.channels
        self._stretches = functools.cache(self._cut)
        self._fits = functools.lru_cache(8)(self._fit)

    def readings(self, before: Link | None, after: Link | None) -> list[list[Contrast]]:
        """The contrasts of each way. There are none if the sides hold too few usable steps."""
        shown = [(side, link) for side, link in zip(self._sides, (before, after), strict=True) if link]
        link = shown[0][1]
        source, target = self._channels.index(link.source), self._channels.index(link.target)
        level = max(int(side.models.state["level"][target]) for side, _ in shown)
        while level and min(len(side.steps[level][1]) for side in self._sides) < READY_STEPS:
            level -= 1
        terms = self._terms(target, level, link.directed)
        if not any(_is_of(term, source, link.directed) for term in terms):  # It rests on an earlier model.
            terms += (Term(source, LINEAR, math.ceil(link.lag / 2**level)),)
        own = np.flatnonzero([_is_own(term, target) for term in terms])
        group = np.flatnonzero([_is_of(term, source, link.directed) for term in terms])
        fits = self._fits(terms, level)
        return [fit.contrasts(group, own) for fit in fits]

    def _terms(self, target: int, level: int, lagged_only: bool) -> tuple[Term, ...]:
        """The target, and then all that either side's model holds."""
        steps = min(len(side.steps[level][1]) for side in self._sides)
        terms = [Term(target, LINEAR, 0), Term(CONSTANT, LINEAR, 0), Term(TREND, LINEAR, 0)]
        terms += [Term(target, LINEAR, lag, end - lag) for lag, end in itertools.pairwise(OWN_EDGES) if end < steps / 8]
        for side in self._sides:
            stretch = 2.0 ** (side.models.state["level"][target] - level)
            for term in side.models.terms_of(target):
                lag, width, other_lag = (math.ceil(n * stretch) for n in (term.lag, term.width, term.other_lag))
                term = term._replace(lag=lag, width=width if lag and term.other < 0 else 1, other_lag=other_lag)
                if lag + width > steps / 4 or (lagged_only and not lag):
                    continue
                terms.append(term)
                # A side's features were centred on its own values, so here they need their neighbours.
                if term.other >= 0:
                    terms += [Term(*term[:3]), Term(*term[4:])]
                elif term.feature != LINEAR:
                    terms += [term._replace(feature=kind) for kind in (LINEAR, SOFT, BUMP, RIPPLE)]
                if not lag:
                    terms += [Term(term.channel, LINEAR, earlier) for earlier in (1, 2)]
        return tuple(dict.fromkeys(terms))

    def _fit(self, terms: tuple[Term, ...], level: int) -> list[TwoFits]:
        layout, fits = np.array(terms), []
        for apart in (False, True):
            columns = []
            for stretch in self._stretches(level, apart):
                scales = np.ones(len(stretch.ages))
                scales[: min(max(term.lag + term.width for term in terms), len(scales) // 8)] = 0
                skip_unusable(stretch.raw, stretch.complete, stretch.ages, layout, scales)
                own = np.empty((len(terms), len(scales)))
                write_columns(stretch.features, stretch.atoms, stretch.ages, layout, scales, own)
                columns.append(own[:, scales > 0])
            if min(own.shape[1] for own in columns) < 3 * len(terms):
                return []
            shared = np.array([not apart and _is_own(term, terms[0].channel) for term in terms])
            shared[0] = True
            fits.append(TwoFits(columns, shared))
        return fits

    def _cut(self, level: int, apart: bool) -> list[Stretch]:
        held = [side.steps[level] for side in self._sides]
        joint, stretches = find_scaling(np.hstack([raw for raw, _ in held]), 0, level), []
        joint["trend"] = 0
        for raw, joints in held:
            scaling, features = joint.copy(), np.empty((STORED, *raw.shape), np.float32)
            if apart:
                own = find_scaling(raw, 0, level)
                scaling["centre"], scaling["middle"] = own["centre"], own["middle"]
                scaling["trend"] = own["trend"] * own["scale"] / (joint["scale"] + 1e-300)
            standardise(raw, scaling, 0, features[LINEAR])
            stretches.append(Stretch(level, len(joints), features, raw, joints, scaling))
        return stretches


def _is_of(term: Term, source: int, lagged: bool) -> bool:
    return source in (term.channel, term.other) and bool(term.lag) == lagged


def _is_own(term: Term, target: int) -> bool:
    return term.lag > 0 and term.channel == target and term.other in (-1, target)
