"""Improves a model: propose, choose, and again while that changes something."""

import collections
import math

import numpy as np

from edgewise_device.estimator.features.dictionary import LINEAR
from edgewise_device.estimator.features.terms import CHANNEL, FEATURE, LAG, OTHER, Term
from edgewise_device.estimator.model.fit import OWN_PAST, Fit
from edgewise_device.estimator.model.models import MAX_SOURCES, MAX_TERMS
from edgewise_device.estimator.model.regression import RIDGE, sweep_in
from edgewise_device.estimator.search.proposals import Leads
from edgewise_device.estimator.search.stepwise import choose
from edgewise_shared.arrays import Flags, Floats

ROUNDS = 4
PROGRESS = 0.01  # A round that takes away less than this share of the error is the last, unless it adds a source.
CHALLENGED = 3
TERM_COST = 11.0  # In chi-squared ...
LEAST_SHARE = 1e-3  # ... or as a share of the error, if that is more.
TIE = 0.1  # Of two sources whose worth differs by less than this share, the one that acts sooner is the nearer cause.


def select(fit: Fit, known: Flags, kept: set[Term]) -> tuple[list[Term], bool]:
    """The terms that pay, and whether a source found no room.

    Sources that are `known`, by [instant or lagged, source], pay no entry. The `kept` terms stay.
    """
    layout, channels = fit.layout, known.shape[1]
    costs = _costs(fit)
    entries = np.where(known, 0, _entry(channels))
    entries[:, fit.target] = 0
    stays = np.array([term in kept for term in fit.terms])
    costs[stays] = -np.inf
    table, full = fit.table.copy(), False
    for kind, begin, end in fit.runs():
        sweep_in(table, fit.instant_from, len(table) * (kind == 0))
        room = np.array([MAX_TERMS[kind], MAX_SOURCES[kind]])
        full |= choose(table, layout, begin, end, costs, entries[kind], fit.steps, room)
    stays |= table.diagonal() < 0
    return [fit.terms[column] for column in range(fit.lagged_from, fit.context_from) if stays[column]], full


def improve(leads: Leads, known: Flags, kept: set[Term]) -> tuple[Leads, bool]:
    """The leads of a better fit than that of `leads`, and whether a source found no room."""
    full = False
    for _ in range(ROUNDS):
        fit = leads.fit
        terms, full = select(fit.with_terms(fit.model() + leads.proposals()), known, kept)
        if terms == fit.model():
            break
        better = fit.afresh(terms)
        newcomer = {term.channel for term in terms if term.width > 1} - {term.channel for term in fit.model()}
        if set(terms) <= set(fit.model()) or (not newcomer and abs(math.log(better.left() / fit.left())) < PROGRESS):
            leads = leads.for_much_the_same(better)
            break
        leads = leads.of(better)
    return challenge(leads, known, kept), full


def challenge(leads: Leads, known: Flags, kept: set[Term]) -> Leads:
    """Try to do without the sources that are spread over most lags. One may only stand in for one of its effects."""
    lags = {(term.channel, term.lag) for term in leads.fit.model() if term.lag and term.other < 0}
    lags = {(channel, lag) for channel, lag in lags if channel != leads.fit.target}
    for source, count in collections.Counter(channel for channel, _ in sorted(lags)).most_common(CHALLENGED):
        fit = leads.fit
        if count > 1 and all(source not in (term.channel, term.other) for term in kept):
            rival = leads.without(source)
            price, bare = _price(fit), _price(rival.fit)
            for _ in range(2):
                terms = [term for term in rival.proposals() if term.lag and source not in (term.channel, term.other)]
                chosen = rival.fit.with_terms(select(rival.fit.with_terms(rival.fit.model() + terms), known, kept)[0])
                added = [term.lag for term in set(chosen.model()) - set(fit.model())]
                sooner = np.sign(min(lag for channel, lag in lags if channel == source) - min(added, default=math.inf))
                if _price(chosen) < price + sooner * TIE * max(bare - price, 0):
                    leads = leads.of(fit.afresh(chosen.model() + fit.terms[fit.instant_from : fit.context_from]))
                if leads.fit is not fit or 2 * _price(chosen) > bare + price:
                    break
                rival = rival.of(chosen)
    return leads


def _costs(fit: Fit) -> Floats:
    """A switch tells something only at the steps at which it moves."""
    layout = fit.layout
    cost = max(TERM_COST / max(1 - fit.resting, 0.1), LEAST_SHARE * fit.steps)
    costs: Floats = cost + (layout[:, FEATURE] > LINEAR) + 2.0 * (layout[:, OTHER] >= 0)
    if fit.nearest > 1:
        for channel, lag in (layout[:, CHANNEL : LAG + 1 : LAG].T, layout[:, OTHER::2].T):
            costs[(lag == 1) & (channel != fit.target)] = np.inf
    return costs


def _entry(channels: int) -> float:
    return 2 * math.log(3 * channels)


def _price(fit: Fit) -> float:
    """Of the lagged model, in chi-squared."""
    lagged = slice(fit.lagged_from, fit.instant_from)
    sources = set(fit.layout[lagged, ::OTHER].flat) - {-1, fit.target}
    fees = float(_costs(fit)[lagged].sum()) + len(sources) * _entry(len(fit.stretch.raw))
    return fit.usable * math.log(max(fit.table[0, 0], RIDGE)) + fees


def tidied(fit: Fit) -> Floats:
    """The fit's table without the windows of the target's own past that tell nothing, which would blur its dynamics."""
    table, costs, channels = fit.table.copy(), np.full(len(fit.terms), TERM_COST / 2), len(fit.stretch.raw)
    choose(table, fit.layout, OWN_PAST, fit.lagged_from, costs, np.zeros(channels), fit.steps, np.array([99, 99]))
    return table
