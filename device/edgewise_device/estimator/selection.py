"""Stepwise choice of a node's terms from one table of sums over its present terms and the nominees."""

from collections import Counter

import numpy as np

from edgewise_device.estimator.nodes import (
    IN_RETEST,
    INSTANT,
    LAGGED,
    MAX_COLUMNS,
    MAX_SOURCE_COLUMNS,
    MAX_SOURCES,
    MAX_TERMS,
    fits_of,
)
from edgewise_device.estimator.regression import normalised, sweep, term_scores
from edgewise_device.estimator.terms import Shape, Term
from edgewise_device.estimator.thresholds import Thresholds
from edgewise_shared.arrays import Floats, Ints

OWN_PAST = 3.5  # The target's own past cannot make a false link, but leaving it out can.
SLACK = 2.0  # A term leaves only this far below the score at which it came in.
MAX_STEPS = 40
COLUMNS = (MAX_COLUMNS - 20 - MAX_SOURCES[INSTANT] - 2 * MAX_SOURCES[LAGGED], MAX_COLUMNS - MAX_SOURCES[INSTANT])
TERMS = (MAX_TERMS - 12 - sum(MAX_SOURCES), MAX_TERMS - MAX_SOURCES[INSTANT])
"""The room for the lagged terms, and for all; each source may need one more term for the retest."""


class Selection:
    """`terms[0]` is the base. `stay` gives, by (kind, source), the score that keeps a reported link in the model."""

    def __init__(
        self,
        terms: list[Term],
        starts: Ints,
        sums: Floats,
        samples: float,
        limits: Thresholds,
        stay: dict[tuple[int, int], float],
    ) -> None:
        self._terms, self._starts, self._samples, self._limits, self._stay = terms, starts, samples, limits, stay
        self._table = normalised(sums, len(sums))[0]
        self._sizes: list[int] = np.diff(starts).tolist()
        self._sources = [{channel for channel, _ in term.inputs} - {terms[0].channel} for term in terms]
        self._chosen = {0}
        self._columns: Counter[int] = Counter()  # by source, of the kind being chosen
        self.full = False
        """Whether a source that deserved a place was left out."""
        sweep(self._table, 1, starts[1])

    def choose(self, present: int) -> list[int]:
        """The indices of the best terms, starting from the first `present`. The past is explained first."""
        for kind in (LAGGED, INSTANT):
            self._columns = Counter()
            of_kind = [
                index for index, term in enumerate(self._terms) if index and (term.lag == 0) == (kind == INSTANT)
            ]
            pool = [index for index in of_kind if fits_of(self._terms[index]) != IN_RETEST]
            for index in pool:
                if index < present:
                    self._toggle(index)
            self._step(kind, pool)
            self._chosen.update(i for i in of_kind if i not in pool and self._columns[self._terms[i].channel])
        return sorted(self._chosen)

    def _step(self, kind: int, pool: list[int]) -> None:
        wanted = np.zeros(len(self._terms), np.bool_)
        wanted[pool] = True
        additions = 0
        while pool:
            scores = term_scores(self._table, self._starts, wanted, self._samples).tolist()
            inside = [(scores[i] - self._price(i, kind), i) for i in pool if i in self._chosen]
            margin, index = min(inside, default=(0.0, 0))
            if margin >= 0 and (crowding := self._crowding(kind, scores, [i for _, i in inside])):
                pool = [i for i in pool if i not in crowding]
                for index in crowding:
                    self._toggle(index)
                continue
            if margin >= 0:
                outside = [
                    (scores[i] - self._price(i, kind), i)
                    for i in pool
                    if scores[i] > OWN_PAST and i not in self._chosen
                ]
                margin, index = max(outside, default=(0.0, 0))
                additions += 1
                if margin <= 0 or additions > MAX_STEPS:
                    return
            self._toggle(index)

    def _price(self, index: int, kind: int) -> float:
        """The score that a term needs to come in, or to stay."""
        inside, sources, limits = index in self._chosen, self._sources[index], self._limits
        alone = [source for source in sources if self._columns[source] == inside * self._sizes[index]]
        if not alone:
            price = OWN_PAST if self._terms[index].shape == Shape.OWN else limits.refine
            held = inside and any(self._stay.get((kind, source)) == 0 for source in sources)
            return 0 if held else price - SLACK * inside
        price = limits.enter + limits.pairing * (len(alone) - 1) - SLACK * inside
        return min(price, *(self._stay.get((kind, source), price) for source in alone)) if inside else price

    def _crowding(self, kind: int, scores: list[float], inside: list[int]) -> list[int]:
        """The least useful terms whose going makes room, if the model has outgrown its buffers."""
        sources = [source for source, columns in self._columns.items() if columns]
        if len(sources) > MAX_SOURCES[kind]:
            self.full = True
            weakest = min(sources, key=lambda source: sum(scores[i] for i in inside if source in self._sources[i]))
            return [i for i in inside if weakest in self._sources[i]]
        if sum(self._sizes[i] for i in self._chosen) <= COLUMNS[kind] and len(self._chosen) <= TERMS[kind]:
            inside = [i for i in inside if any(self._columns[s] > MAX_SOURCE_COLUMNS for s in self._sources[i])]
        return [min(inside, key=lambda i: (scores[i] - self._price(i, kind)) / self._sizes[i])] if inside else []

    def _toggle(self, index: int) -> None:
        sweep(self._table, self._starts[index], self._starts[index + 1])
        self._chosen ^= {index}
        for source in self._sources[index]:
            self._columns[source] += self._sizes[index] if index in self._chosen else -self._sizes[index]
