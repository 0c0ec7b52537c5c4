"""Which terms are worth a trial in a model, from the screens and from what the model has already."""

import copy
import itertools
import math
from collections.abc import Iterator

import numpy as np

from edgewise_device.estimator.features.dictionary import BUMP, FEATURES, LINEAR, RIPPLE, SCREENED, SHARED, SOFT
from edgewise_device.estimator.features.terms import EDGES, OWN_EDGES, Term
from edgewise_device.estimator.model.fit import Fit
from edgewise_device.estimator.search.products import SIGN, SMALL, Words, best_partners, pack_inputs
from edgewise_device.estimator.search.screen import screen
from edgewise_device.estimator.signal.stretch import Stretch
from edgewise_shared.arrays import Flags, Floats

PRODUCT_LAGS = 8  # Products are looked for at single lags up to this, or up to the user's `max_lag`.
PRODUCT_WORDS = 16  # Their screen reads this many times 64 steps ...
PRODUCTS_PER_STEP = 100  # ... and tries this many products for each step of the fit, those with short lags first.
FROM_SCREEN, FROM_ONE = 24, 6  # The most proposals that come from the screen, and from one channel in it.
WORTH_A_TRIAL = 6.0  # The squared z-score that a proposal needs there.
LATEST = 4  # Channels whose last values are multiplied in pairs.
REFINED = 8  # The most terms whose variants are tried in one round.
_BENDS = (SOFT, BUMP, RIPPLE)


class Leads:
    """What the screens show of a model's error. `allowed` is [instant or lagged, source]."""

    def __init__(self, fit: Fit, allowed: Flags, max_lag: int | None) -> None:
        self.fit, self._allowed, self._max_lag = fit, allowed, max_lag
        rows = len(fit.scales)
        self._reach = min(max_lag or EDGES[-1], rows // 6)
        self._scores = screen(fit, self._reach)
        self._scores[:, :, 0] *= allowed[0, :, None]
        self._scores[:, :, 1:] *= allowed[1, :, None, None]
        self._scores[:, :, 1 : fit.nearest] *= np.arange(len(self._scores))[:, None, None] == fit.target
        self._scores[fit.stretch.straight, LINEAR + 1 :] = 0
        self.lagged: Floats = self._scores[:, :, 1:].max(axis=(1, 2))
        """The best squared z-score of each channel."""
        self.instant: Floats = self._scores[:, :, 0].max(axis=1)
        channels, steps = fit.stretch.raw.shape
        lags = min(max_lag or PRODUCT_LAGS, self._reach, 64)
        self._bits = _packed(fit.stretch, lags, min(PRODUCT_WORDS, rows // 64, steps // 64 - 1))
        self._signs = fit.errors.astype(np.float32)
        inputs = np.arange(min(lags * channels, math.isqrt(2 * PRODUCTS_PER_STEP * rows)))
        self._partners, self._products = best_partners(self._signs, self._bits, SIGN, inputs, True, allowed[1])
        self.surprise = max(
            max(self.lagged.max(), self.instant.max()) / 2 - math.log(self._scores.size),
            self._products.max() / 2 - math.log(len(inputs) ** 2 / 2),
        )
        """By how much the best lead is less likely than the best that chance gives, as a logarithm."""

    def of(self, fit: Fit) -> Leads:
        return Leads(fit, self._allowed, self._max_lag)

    def for_much_the_same(self, fit: Fit) -> Leads:
        """Without a new screen, for a fit whose error differs little."""
        leads = copy.copy(self)
        leads.fit = fit
        return leads

    def without(self, source: int) -> Leads:
        fit, allowed = self.fit, self._allowed.copy()
        allowed[1, source] = False
        rest = [term for term in fit.model() if term.lag and source not in (term.channel, term.other)]
        return Leads(fit.with_terms(rest), allowed, self._max_lag)

    def proposals(self) -> list[Term]:
        fit = self.fit
        found = [*self._from_screen(), *self._from_products(), *self._refinements()]
        # A product must beat its factors alone, or it would stand in for one where the other barely moves.
        found += [
            Term(*factor) for term in (*found, *fit.model()) if term.other >= 0 for factor in (term[:3], term[4:])
        ]
        proposed = dict.fromkeys([*map(self._straightened, found), *self._from_causes()])
        had = set(fit.terms[: fit.context_from])
        return [term for term in proposed if term not in had]

    def _straightened(self, term: Term) -> Term:
        straight = self.fit.stretch.straight
        if straight[term.channel]:
            term = term._replace(feature=LINEAR)
        return term._replace(other_feature=LINEAR) if term.other >= 0 and straight[term.other] else term

    def _from_screen(self) -> Iterator[Term]:
        by_channel = self._scores.reshape(len(self._scores), -1)
        channels = np.argsort(-by_channel.max(axis=1))[:FROM_SCREEN]
        by_channel = by_channel[channels]
        places = np.argsort(-by_channel, axis=1)[:, :FROM_ONE]
        scores = np.take_along_axis(by_channel, places, axis=1) / np.sqrt(np.arange(1, places.shape[1] + 1))
        for best in np.argsort(-scores, axis=None)[:FROM_SCREEN].tolist():
            row, rank = divmod(best, places.shape[1])
            if scores[row, rank] < WORTH_A_TRIAL:
                break
            kind, window = divmod(int(places[row, rank]), self._scores.shape[2])
            lag, end = EDGES[window : window + 2].tolist()
            for feature in (kind,) if rank else (kind, LINEAR):
                yield Term(int(channels[row]), feature, lag, min(end, self._reach + 1) - lag)

    def _from_products(self) -> Iterator[Term]:
        channels = len(self._scores)

        def product(one: int, other: int, first: int, second: int) -> Term:
            return _product(
                (one % channels, first, one // channels + 1), (other % channels, second, other // channels + 1)
            )

        for one in np.argsort(-self._products)[:3].tolist():
            if self._products[one] > 2 * math.log(len(self._products) ** 2):
                yield product(one, int(self._partners[one]), SOFT, SOFT)
                yield product(one, int(self._partners[one]), LINEAR, LINEAR)
        numbers = {(lag - 1) * channels + channel for channel, lag in self._inputs()}
        used = np.array(sorted(number for number in numbers if number < self._bits.shape[2]), np.int64)
        for plane, bend in ((SIGN, SOFT), (SMALL, BUMP)):
            partners, scores = best_partners(self._signs, self._bits, plane, used, False, self._allowed[1])
            best = int(scores.argmax())
            if scores[best] > 2 * math.log(len(used) * self._bits.shape[2]):
                yield product(int(used[best]), int(partners[best]), SOFT, bend)

    def _from_causes(self) -> Iterator[Term]:
        """What hidden causes added to the target, wherever the model looks at its past or at a source's."""
        fit = self.fit
        if fit.stretch.features[SHARED, fit.target, -1]:
            windows = [(lag, end - lag) for lag, end in itertools.pairwise(OWN_EDGES) if end <= self._reach]
            windows += [(term.lag, term.width) for term in fit.model() if term.lag]
            yield from (Term(fit.target, SHARED, *window) for window in windows)

    def _refinements(self) -> Iterator[Term]:
        """Parts of a window, other features and products of inputs, as far as the error leans their way."""
        fit = self.fit
        terms = [term for term in fit.model() if term.feature != SHARED]
        trials = set()
        for term in [term for term in self._by_worth(fit.context_from) if term.feature != SHARED][:REFINED]:
            if term.other >= 0:
                pairs = [*itertools.product(_BENDS, _BENDS), (LINEAR, LINEAR)]
                trials |= {term._replace(feature=one, other_feature=other) for one, other in pairs}
            else:
                trials |= {term._replace(feature=kind) for kind in range(SCREENED, FEATURES)}
            if term.lag and term.other < 0 and term.lag + 2 * term.width <= self._reach:
                trials.add(term._replace(width=2 * term.width))
            if term.lag and term.other < 0 and fit.stretch.straight[term.channel]:  # All its lags are much alike.
                edges = EDGES[fit.nearest : EDGES.searchsorted(self._reach + 1, "right")].tolist()
                trials |= {term._replace(lag=lag, width=end - lag) for lag, end in itertools.pairwise(edges)}
            for parts in (2, 4) if term.width > 1 else ():
                edges = sorted({term.lag + term.width * part // parts for part in range(parts + 1)})
                trials |= {term._replace(lag=lag, width=end - lag) for lag, end in itertools.pairwise(edges)}
        for (one, lag), (other, other_lag) in itertools.combinations(self._inputs()[:5], 2):
            if one != other:
                trials |= {_product((one, kind, lag), (other, kind, other_lag)) for kind in (LINEAR, SOFT)}
        if fit.noiseless:  # Its equation may multiply the latest values, of which none need show alone.
            likely = dict.fromkeys([*dict(self._inputs()), *np.argsort(-self.lagged)[:LATEST].tolist()])
            latest = [(channel, LINEAR, 1) for channel in likely if self._allowed[1, channel]][:LATEST]
            trials |= {_product(*pair) for pair in itertools.combinations(latest, 2)}
        for newer, older in itertools.pairwise(sorted(term for term in terms if term.lag and term.other < 0)):
            if newer[:2] == older[:2] and newer.lag + newer.width == older.lag:
                yield newer._replace(width=newer.width + older.width)
        yield from fit.most_promising(sorted(trials - set(terms)), FROM_SCREEN // 2)

    def _inputs(self) -> list[tuple[int, int]]:
        """The target's last value and each source's main one, the strongest first."""
        lags = {self.fit.target: 1}
        for term in self._by_worth(self.fit.instant_from):
            lags.setdefault(term.channel, term.lag + term.width // 2)
            if term.other >= 0:
                lags.setdefault(term.other, term.other_lag)
        return list(lags.items())

    def _by_worth(self, end: int) -> list[Term]:
        """The model's terms before the column `end`, the strongest first."""
        fit = self.fit
        worth = fit.table[0] ** 2 / np.minimum(fit.table.diagonal(), -1e-300)
        return [fit.terms[column] for column in sorted(range(fit.lagged_from, end), key=worth.__getitem__)]


def _packed(stretch: Stretch, lags: int, words: int) -> Words:
    if (lags, words) not in stretch.packed:
        stretch.packed[lags, words] = pack_inputs(stretch.features, lags, words)
    return stretch.packed[lags, words]


def _product(one: tuple[int, int, int], other: tuple[int, int, int]) -> Term:
    """Of two factors, each a channel, a feature and a lag."""
    return Term(*min(one, other), 1, *max(one, other))
