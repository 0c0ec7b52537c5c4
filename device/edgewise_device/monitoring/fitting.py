"""Fit a channel's healthy model to the recent steps of the channel and its sources.

The regressors are means over windows of age, which widen away from where the action is. The channel's own are all kept.
Those of the sources are added one by one while they pay for themselves, so a false link costs nothing. If the errors
then go with a product of two sources, it is fitted again with that product.
"""

import functools
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edgewise_device.monitoring.model import FAR, OWN_TAPS, SHAPES, SHORT_HOLE, SOURCE_TAPS
from edgewise_shared.arrays import Flags, Floats, Ints

type Windows = tuple[tuple[int, int], ...]

OWN_WINDOWS = tuple(pairwise((1, 2, 3, 4, 6, 9, 17, 33, OWN_TAPS + 1)))
EDGES_AROUND_LAG = (-SOURCE_TAPS, -5, -2, -1, 0, 1, 2, 4, 8, 16)
FEWEST_ROWS = 150
WORTH = 12.0  # A window must lower the sum of squared errors by this many mean squares.
FINEST = 1e-4  # No error is taken to be smaller than this share of the channel's spread.
BEYOND = 1.0  # In spreads: how far a healthy course may leave the range that was seen.


class _Solution(NamedTuple):
    partners: Ints
    """Two rows, as a model's `partner` and `partner_age`."""
    weights: Floats
    means: Floats
    errors: Floats
    variance: float


def fit(model: np.void, steps: Floats, lags: Ints) -> int:
    """Set the model's weights and scales. `steps` has a row for each input, and `lags` is in steps.

    Returns the count of steps that it rests on, or 0 if they are too few, and then the model is untouched.
    """
    scaled, usable = _bridged(steps, model["patience"])
    if (rows := int(usable.sum())) < FEWEST_ROWS:
        return 0
    healthy = scaled[:, OWN_TAPS:] if rows == len(usable) else scaled[:, OWN_TAPS:].compress(usable, axis=1)
    centre, low, high = healthy.sum(axis=1) / rows, healthy.min(axis=1), healthy.max(axis=1)
    around = healthy - centre[:, None]
    unit = np.where(high > low, np.sqrt(np.vecdot(around, around) / rows), np.abs(centre) * 1e-3) + 1e-150
    scaled -= centre[:, None]
    scaled *= 1 / unit[:, None]
    scaled.clip(-FAR, FAR, out=scaled)

    windows = [OWN_WINDOWS, *map(_windows_around, lags.tolist())]
    best = _solve(scaled, windows, np.zeros((2, len(scaled)), int), usable)
    if len(lags) > 1 and (partners := _partners(scaled[1:], lags, best.errors)).any():
        best = min(best, _solve(scaled, windows, partners, usable), key=lambda solution: solution.variance)
    partners, weights, means, _, variance = best

    own, sources, place = np.zeros(OWN_TAPS + 1), np.zeros((SOURCE_TAPS, len(lags), SHAPES)), len(OWN_WINDOWS)
    own[1] = 1  # The table predicts the change, so where the data are silent the channel is expected to stay put.
    for (first, end), weight in zip(OWN_WINDOWS, weights, strict=False):
        own[first:end] += weight
    model["constant"] = means[-1] - weights[:place] @ means[:place]
    model["mean_push"] = weights[place:] @ means[place:-1]
    for source, spans in enumerate(windows[1:]):
        for first, end in spans:
            sources[first:end, source], place = weights[place : place + SHAPES], place + SHAPES
    partners[:, 1:] *= sources[..., 2].any(axis=0)
    used = np.union1d(partners[0], 1 + np.flatnonzero(sources.any(axis=(0, 2))))
    model["partner"][: len(scaled)], model["partner_age"][: len(scaled)] = used.searchsorted(partners[0]), partners[1]
    taps = sources[:, used[1:] - 1].ravel()
    model["own_weights"], model["source_weights"][: len(taps)], model["inputs"] = own[1:], taps, len(used)
    model["centre"][: len(centre)], model["per_unit"][: len(unit)] = centre, 1 / unit
    for name in ("input", "patience", "centre", "per_unit", "partner", "partner_age"):
        model[name][: len(used)] = model[name][used]
    model["low"], model["high"] = (low[0] - centre[0]) / unit[0] - BEYOND, (high[0] - centre[0]) / unit[0] + BEYOND
    model["usual"] = max(np.sqrt(variance), FINEST)
    return rows


def _solve(scaled: Floats, windows: list[Windows], partners: Ints, usable: Flags) -> _Solution:
    table, widths = _table(scaled, windows, partners)
    if (rows := int(usable.sum())) < len(usable):
        table *= usable
    sums = table @ table.T
    means = sums[-1, :-1] / rows
    weights, squares, chosen = _select(sums[:-1, :-1] - means[:, None] * sums[-1, :-1], widths, rows)
    errors = np.append(-weights, [1, weights @ means[:-1] - means[-1]]) @ table
    return _Solution(partners, weights, means, errors, max(squares, 0) * (rows + chosen) / rows / (rows - chosen))


def _partners(sources: Floats, lags: Ints, errors: Floats) -> Ints:
    """Pair the sources whose products go with the errors, best first. A partner acts no sooner than its source."""
    values = np.array([row[OWN_TAPS - lag : len(row) - lag] for row, lag in zip(sources, lags.tolist(), strict=True)])
    weighted = errors * values
    gains = (weighted @ values.T) ** 2 / (weighted**2 @ (values**2).T + 1e-300) * (lags >= lags[:, None])
    np.fill_diagonal(gains, 0)
    partners = np.zeros((2, 1 + len(sources)), int)
    while gains.max() > WORTH:
        source, partner = divmod(int(gains.argmax()), len(gains))
        partners[:, 1 + source] = 1 + partner, lags[partner] - lags[source]
        gains[source] = gains[partner, source] = 0
    return partners


@functools.cache
def _windows_around(lag: int) -> Windows:
    return tuple(pairwise(sorted({min(max(lag + edge, min(lag, 1)), SOURCE_TAPS) for edge in EDGES_AROUND_LAG})))


def _bridged(steps: Floats, patience: Ints) -> tuple[Floats, Flags]:
    """A copy with lines drawn across the holes, and which steps from `OWN_TAPS` on have no long hole within reach."""
    bridged, present, places = steps.copy(), np.isfinite(steps), np.arange(steps.shape[1])
    usable = present[0] & present.any(axis=1).all()
    for row in np.flatnonzero(~present.all(axis=1) & usable.any()).tolist():
        holes, known = places[~present[row]], places[present[row]]
        bridged[row, holes] = np.interp(holes, known, steps[row, known])
        last_known = np.append(-1, known)[known.searchsorted(holes)]
        too_long = holes[holes - last_known > max(patience[row], SHORT_HOLE)]
        if len(too_long):
            reach = SOURCE_TAPS if row else OWN_TAPS + 1
            usable &= places - np.append(-reach, too_long)[too_long.searchsorted(places, "right")] >= reach
    return bridged, usable[OWN_TAPS:]


def _table(scaled: Floats, windows: list[Windows], partners: Ints) -> tuple[Floats, Floats]:
    """A row of sums for each window and shape, then the channel's change, then ones. Also each window's width."""
    length, sources = scaled.shape[1], scaled[1:]
    totals = np.zeros((len(scaled), SHAPES, length + 1))
    totals[:, 0, 1:] = scaled
    bent = np.divide(sources, np.sqrt(1 + sources * sources), out=totals[1:, 1, 1:])
    np.square(bent, out=totals[1:, 2, 1:])
    for place in np.flatnonzero(partners[0]).tolist():
        totals[place, 2, 1:] = scaled[place] * np.roll(scaled[partners[0, place]], partners[1, place])
    np.multiply(bent[:, 1:], scaled[0, :-1], out=totals[1:, 3, 2:])
    table = np.empty((len(OWN_WINDOWS) + SHAPES * sum(map(len, windows[1:])) + 2, length - OWN_TAPS))
    widths: list[int] = []
    for lanes, spans in zip([totals[0, :1], *totals[1:]], windows, strict=True):
        lanes.cumsum(axis=1, out=lanes)
        for first, end in spans:
            newer, older = lanes[:, OWN_TAPS + 1 - first : length + 1 - first], lanes[:, OWN_TAPS + 1 - end : -end]
            np.subtract(newer, older, out=table[len(widths) : len(widths) + len(lanes)])
            widths += [end - first] * len(lanes)
    table[-2], table[-1] = scaled[0, OWN_TAPS:] - scaled[0, OWN_TAPS - 1 : -1], 1
    return table, np.array(widths, float)


def _select(moments: Floats, widths: Floats, rows: int) -> tuple[Floats, float, int]:
    """Forward selection, as a pivoted Cholesky factor. Returns the weights, the squared error and the count chosen."""
    count, chosen = len(widths), []
    moments.ravel()[: -1 : count + 2] += rows * (FINEST * widths) ** 2
    factor, left, cross = np.zeros((count, count + 1)), moments.diagonal().copy(), moments[-1].copy()
    for turn in range(count):
        best = turn
        if turn >= len(OWN_WINDOWS):
            gains = cross[:-1] ** 2 / left[:-1]
            best = int(gains.argmax())
            if gains[best] <= WORTH * max(left[-1] / rows, FINEST**2):
                break
        factor[turn] = column = (moments[best] - factor[:turn, best] @ factor[:turn]) / np.sqrt(left[best])
        left -= column * column
        cross -= column * column[-1]
        left[best] = np.inf
        chosen.append(best)
    weights, factor = np.zeros(count), factor[: len(chosen)]
    weights[chosen] = np.linalg.solve(factor[:, chosen], factor[:, -1])
    return weights, left[-1], len(chosen)
