"""What is remembered of each target's last fit. The first axis of every buffer is the target."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.features.dictionary import LINEAR, SHARED
from edgewise_device.estimator.features.terms import CHANNEL, FEATURE, LAG, OTHER, OTHER_FEATURE, OWN_EDGES, WIDTH, Term
from edgewise_device.estimator.model.derivatives import penalised
from edgewise_device.estimator.model.fit import OWN_PAST, Fit
from edgewise_device.estimator.signal.scaling import SCALING
from edgewise_shared.arrays import Flags, Floats, Ints

MAX_SOURCES = (6, 10)
"""At the same instant, and lagged."""
MAX_TERMS = (12, 44)
CLIP = 6.0

MODEL = np.dtype(
    [
        ("level", np.int64),
        ("terms", np.int64),
        ("steps", np.int64),  # that the fit was made on
        ("own", np.float64, (len(OWN_EDGES) - 1,)),  # the coefficients of its own past
        ("error", np.float64),  # the variance that it leaves, in standard units
        ("clipped", np.float64),  # the same, with no step counting for more than CLIP times that
    ]
)
TERM = np.dtype(
    [
        ("term", np.int16, (len(Term._fields),)),
        ("coefficient", np.float32),  # in standard units
        ("slopes", np.float32, (2,)),  # along each of its factors
        ("worth", np.float32),  # the share of the error that it takes away
    ],
    align=True,
)


class Models:
    def __init__(self, channels: int) -> None:
        self.state = np.zeros(channels, MODEL)
        self.terms = np.zeros((channels, sum(MAX_TERMS)), TERM)
        self.scaling = np.zeros((channels, channels), SCALING)
        """The standard units of the channels in each model."""
        self.strength = np.zeros((channels, 2, channels), np.float32)
        self.derivative_grams = np.zeros((channels, 2 * MAX_TERMS[1] ** 2), np.float32)
        """T-bar of (19) for each source in turn, over the terms that it takes part in."""

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name) for name in ("state", "terms", "scaling", "strength")}

    def adopt(self, old: Models, here: Ints, there: Ints) -> None:
        """Take over the models of the channels `there`, less their terms in channels that are gone."""
        renumbered = np.full(len(old.state) + 1, -2)
        renumbered[there], renumbered[-1] = here, -1
        self.state[here], self.scaling[np.ix_(here, here)] = old.state[there], old.scaling[np.ix_(there, there)]
        self.strength[np.ix_(here, (0, 1), here)] = old.strength[np.ix_(there, (0, 1), there)]
        for target, before in zip(here, there, strict=True):
            records = old.terms[before, : old.state["terms"][before]].copy()
            records["term"][:, ::OTHER] = renumbered[records["term"][:, ::OTHER]]
            records = records[(records["term"][:, ::OTHER] > -2).all(axis=1)]
            self.terms[target, : len(records)], self.state["terms"][target] = records, len(records)

    def sources(self) -> Flags:
        """Those that have a term and were not constant in its fit, as [target, instant or lagged, source]."""
        targets, places = np.nonzero(np.arange(self.terms.shape[1]) < self.state["terms"][:, None])
        terms, found = self.terms["term"][targets, places], np.zeros((len(self.state), 2, len(self.state) + 1), bool)
        found[targets[:, None], np.minimum(terms[:, LAG, None], 1), terms[:, ::OTHER]] = True
        moved = self.scaling["scale"] > 0
        return found[..., :-1] & (moved & moved.diagonal()[:, None])[:, None]

    def terms_of(self, target: int) -> list[Term]:
        return list(map(Term._make, self.terms["term"][target, : self.state["terms"][target]].tolist()))

    def coefficients_for(self, fit: Fit) -> Floats:
        """Those remembered, in the units of the table of a new fit of the same terms."""
        target, coefficients = fit.target, np.zeros(len(fit.terms))
        model = self.state[target], self.terms[target], self.scaling[target]
        coefficients[fit.lagged_from : fit.context_from] = remembered_model(*model, fit.stretch.scaling, target, False)[
            1
        ]
        coefficients *= fit.factors[0] / np.where(fit.factors > 0, fit.factors, np.inf)
        return coefficients

    def remember(self, fit: Fit, tidy: Floats, kept: Flags) -> None:
        """`tidy` is the fit's table without the windows of the target's past that tell nothing.

        Sources that are `kept`, by [instant or lagged, source], keep what was known of them.
        """
        target, state, terms = fit.target, self.state[fit.target], fit.model()
        records, strength = np.zeros(len(fit.terms), TERM), np.zeros(self.strength.shape[1:])
        records["term"] = fit.layout
        own = fit.coefficients(tidy)
        for kind, begin, end in fit.runs():
            table = tidy if kind else fit.with_present()
            coefficients, strength[kind], slopes = penalised(fit, table, begin, end, self.derivative_grams[target])
            records["coefficient"][begin:end], records["slopes"][begin:end] = coefficients[begin:end], slopes
            inside = table.diagonal()[begin:end]
            records["worth"][begin:end] = np.minimum(table[0, begin:end] ** 2 / np.abs(inside * table[0, 0]), 1e9) * (
                inside < 0
            )
            own = coefficients if kind else own
        spreads = fit.stretch.scaling["spread"] / (fit.stretch.scaling["scale"] + 1e-300)
        strength *= np.minimum(spreads, 1e3) / (spreads[target] or 1)
        records, scaling = records[fit.lagged_from : fit.context_from], np.zeros(len(kept[0]), SCALING)
        involved = [target, *(channel for term in terms for channel in (term.channel, term.other) if channel >= 0)]
        scaling[involved] = fit.stretch.scaling[involved]
        if kept.any():
            before = dict(zip(self.terms_of(target), self.terms[target], strict=False))
            for index, term in enumerate(terms):
                if term in before and term.involves(kept):
                    records[index] = before[term]
                    records["coefficient"][index] *= self.scaling["scale"][target, target] / scaling["scale"][target]
            scaling[kept.any(axis=0)], strength[kept] = (
                self.scaling[target, kept.any(axis=0)],
                self.strength[target, kept],
            )
        self.terms[target, : len(terms)], self.scaling[target], self.strength[target] = records, scaling, strength
        state["level"], state["terms"], state["steps"], state["own"] = fit.stretch.level, len(terms), fit.usable, 0
        state["own"][: fit.lagged_from - OWN_PAST] = own[OWN_PAST : fit.lagged_from]
        # New steps are predicted a little worse than those that the fit was made on.
        weights, squares = fit.scales * fit.scales, fit.errors * fit.errors * (fit.usable / fit.steps) ** 2
        state["error"] = error = squares.sum() / weights.sum()
        state["clipped"] = np.minimum(squares, CLIP * error * weights).sum() / weights.sum()


@kernel
def remembered_model(
    state: np.void, records: NDArray[np.void], then: NDArray[np.void], now: NDArray[np.void], target: int, error: bool
) -> tuple[Ints, Floats]:
    """A model's terms, with their coefficients in the standard units of `now`.

    With `error`, they are those that sum to minus the lagged model's error: the target and its own past come first.
    """
    most = len(OWN_EDGES) + state["terms"]
    terms, coefficients, count = np.zeros((most, records[0]["term"].size), np.int64), np.zeros(most), 0
    for window in range(-1, len(OWN_EDGES) - 1 if error else -1):
        coefficients[count] = state["own"][window] if window >= 0 else -1.0
        terms[count, CHANNEL], terms[count, WIDTH], terms[count, OTHER] = target, 1, -1
        if window >= 0:
            terms[count, LAG], terms[count, WIDTH] = OWN_EDGES[window], OWN_EDGES[window + 1] - OWN_EDGES[window]
        count += coefficients[count] != 0
    for index in range(state["terms"]):
        term, coefficient = records[index]["term"], float(records[index]["coefficient"])
        for field in range(len(term)):
            terms[count, field] = term[field]
        for channel, kind in ((term[CHANNEL], term[FEATURE]), (term[OTHER], term[OTHER_FEATURE])):
            if channel >= 0 and kind in (LINEAR, SHARED):
                coefficient *= now[channel]["scale"] / (then[channel]["scale"] + 1e-300)
        coefficients[count] = coefficient * then[target]["scale"] / (now[target]["scale"] + 1e-300)
        count += term[LAG] > 0 or not error
    return terms[:count], coefficients[:count]
