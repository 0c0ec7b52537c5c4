"""Whether a link's coefficients differ between two regressions on the same terms.

The distance between them is measured along what both sides' data can tell. Its scatter comes from leaving out one block
of time after another, so it holds for noise that is slow, uneven or not normal, and for a switch that seldom moves.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from edgewise_shared.arrays import Flags, Floats, Ints

BLOCKS = 16  # On each side.
WILD = 4.0  # A step counts less if its error is over this many times that which one step in a hundred reaches.
SLACK = 0.1  # No model is exact, so this share of a link's size is no evidence of a change.
RIDGE = 1e-8


class Contrast(NamedTuple):
    chance: float
    """Of so large a distance, were the link the same."""
    distance: float
    """As a share of the link's size on the side where it is larger, like the next three."""
    scatter: float
    """The distance that chance alone gives."""
    before: float
    after: float
    agreement: float
    """1 if the two differ only in size, and -1 if in sign too."""


class TwoFits:
    """Each side's `columns` are [term, step], with the target first. `shared` terms have one coefficient for both."""

    def __init__(self, columns: list[Floats], shared: Flags) -> None:
        count, self._shared = len(shared), shared
        self._places = np.array([np.arange(count), np.where(shared, np.arange(count), count - 1 + np.cumsum(~shared))])
        size = self._places.max() + 1
        products = np.zeros((2, BLOCKS, size, size))
        self._grams = []
        for side, own, places in zip(products, map(_weighted, columns), self._places, strict=True):
            blocks = np.array([block @ block.T for block in np.array_split(own, BLOCKS, axis=1)])
            side[:, places[:, None], places] = blocks
            self._grams.append(_ridged(blocks.sum(axis=0)))
        products = products.reshape(-1, size, size)
        whole = _ridged(products.sum(axis=0))
        tables = np.concatenate([whole[None], whole - products])
        self._fits = np.pad(np.linalg.solve(tables[:, 1:, 1:], tables[:, 1:, :1])[:, :, 0], ((0, 0), (1, 0)))
        """That of all blocks, then those that lack one."""

    def contrasts(self, link: Ints, own_past: Ints) -> list[Contrast]:
        """Over all that the terms `link` add, which shows a gain, and over what is new in it, which shows timing."""
        return [self._contrast(link, ignored) for ignored in (own_past, own_past[:0])]

    def _contrast(self, link: Ints, ignored: Ints) -> Contrast:
        given = np.setdiff1d(np.arange(1, len(self._shared)), ignored)
        at = np.searchsorted(given, link)
        spread = sum(np.linalg.inv(gram[np.ix_(given, given)])[np.ix_(at, at)] for gram in self._grams)
        values, vectors = np.linalg.eigh(spread)
        before, after = (self._fits[:, places[link]] @ vectors / np.sqrt(np.abs(values)) for places in self._places)
        squared = float(np.sum((after[0] - before[0]) ** 2))
        wobble = _wobble(after - before)
        noise = float(np.sum(wobble**2)) + 1e-300
        # Satterthwaite's degrees of freedom: of the distance, and of the blocks that its scatter rests on.
        ways = max(noise**2 / (np.sum((wobble.T @ wobble) ** 2) + 1e-300), 1)
        blocks = min(3 * noise**2 / (np.sum(np.sum(wobble**2, axis=1) ** 2) + 1e-300), 2 * BLOCKS - 2)
        sizes = [math.sqrt(max(fits[0] @ fits[0] - np.sum(_wobble(fits) ** 2), 0)) for fits in (before, after)]
        unit = max(sizes) + 1e-100
        beyond = max(math.sqrt(squared) - SLACK * unit, 0)
        return Contrast(
            chance=float(special.fdtrc(ways, ways * max(blocks, 1), beyond**2 / noise)),
            distance=math.sqrt(max(squared - noise, 0)) / unit,
            scatter=math.sqrt(noise) / unit,
            before=sizes[0] / unit,
            after=sizes[1] / unit,
            agreement=float(before[0] @ after[0] / (np.linalg.norm(before[0]) * np.linalg.norm(after[0]) + 1e-300)),
        )


def _wobble(fits: Floats) -> Floats:
    """Rows whose products sum to the jackknife's covariance."""
    wobble: Floats = (fits[1:] - fits[0]) * np.sqrt(1 - 1 / BLOCKS)
    return wobble


def _ridged(gram: Floats) -> Floats:
    ridged: Floats = gram + RIDGE * np.diag(gram.diagonal() + gram[0, 0] + RIDGE)
    return ridged


def _weighted(columns: Floats) -> Floats:
    """In units of this side's own error, so that the noisier side counts less."""
    gram = _ridged(columns @ columns.T)
    errors = np.abs(columns[0] - np.linalg.solve(gram[1:, 1:], gram[1:, 0]) @ columns[1:])
    weights = np.minimum(WILD * np.quantile(errors, 0.99) / (errors + 1e-300), 1)
    weighted: Floats = columns * (weights / (np.sqrt(np.mean((weights * errors) ** 2)) + 1e-6))
    return weighted
