"""Fit a channel's healthy model to the recent steps of the channel and its sources.

The regressors are means over windows of age, which widen away from where the action is. The channel's own are all kept.
Those of the sources are added one by one while they pay for themselves, so a false link costs nothing.
"""

from itertools import pairwise

import numpy as np

from edgewise_device.monitoring.model import FAR, OWN_TAPS, SHAPES, SHORT_HOLE, SOURCE_TAPS
from edgewise_shared.arrays import Floats, Ints

OWN_WINDOWS = tuple(pairwise((1, 2, 3, 4, 6, 9, 17, 33, OWN_TAPS + 1)))
EDGES_AROUND_LAG = (-SOURCE_TAPS, -5, -2, -1, 0, 1, 2, 4, 8, 16)
FEWEST_ROWS = 150
WORTH = 12.0  # A window must lower the sum of squared errors by this many mean squares.
FINEST = 1e-4  # No error is taken to be smaller than this share of the channel's spread.


def fit(model: np.void, steps: Floats, lags: Ints) -> int:
    """Set the model's weights and scales. `steps` has a row for each input, and `lags` is in steps.

    Returns the count of steps that it rests on, or 0 if they are too few, and then the model is untouched.
    """
    usable = np.isfinite(steps[0])
    if usable.sum() < FEWEST_ROWS + OWN_TAPS or not np.isfinite(steps).any(axis=1).all():
        return 0
    bridged, reach = steps.copy(), np.full(len(steps), SOURCE_TAPS)
    reach[0] = OWN_TAPS + 1
    for row, span, patience in zip(bridged, reach, model["patience"], strict=False):
        usable &= _bridge(row, span, max(patience, SHORT_HOLE))
    usable[:OWN_TAPS] = False
    rows = int(usable.sum())
    if rows < FEWEST_ROWS:
        return 0
    healthy = bridged[:, usable]
    centre = healthy.mean(axis=1)
    unit = np.where(np.ptp(healthy, axis=1) > 0, healthy.std(axis=1), np.abs(centre) * 1e-3 + 1e-30)
    scaled = np.clip((bridged - centre[:, None]) / unit[:, None], -FAR, FAR)

    windows = [(0, *window) for window in OWN_WINDOWS]
    for source, lag in enumerate(lags):
        edges = np.unique(np.clip(lag + np.array(EDGES_AROUND_LAG), min(lag, 1), SOURCE_TAPS)).tolist()
        windows += [(1 + SHAPES * source + shape, *window) for shape in range(SHAPES) for window in pairwise(edges)]
    table = _table(scaled, windows, usable[OWN_TAPS:])
    means = table.sum(axis=1) / rows
    weights, squares, chosen = _select(table @ table.T - rows * np.outer(means, means), rows)

    own, sources = np.zeros(OWN_TAPS + 1), np.zeros((SOURCE_TAPS, SHAPES * len(lags)))
    own[1] = 1  # The table predicts the change, so where the data are silent the channel is expected to stay put.
    for (lane, first, end), weight in zip(windows, weights, strict=True):
        (sources[:, lane - 1] if lane else own)[first:end] += weight / (end - first)
    count = len(OWN_WINDOWS)
    used = np.append(True, sources.reshape(SOURCE_TAPS, len(lags), SHAPES).any(axis=(0, 2)))
    sources = sources[:, used[1:].repeat(SHAPES)]
    model["own_weights"], model["source_weights"][: sources.size] = own[1:], sources.ravel()
    model["inputs"] = used.sum()
    for name, values in (
        ("input", model["input"]),
        ("patience", model["patience"]),
        ("centre", centre),
        ("per_unit", 1 / unit),
    ):
        model[name][: used.sum()] = values[: len(steps)][used]
    model["constant"] = means[-1] - weights[:count] @ means[:count]
    model["mean_push"] = weights[count:] @ means[count:-1]
    model["usual"] = max(np.sqrt(max(squares, 0) * (rows + chosen) / rows / (rows - chosen)), FINEST)
    return rows


def _bridge(row: Floats, reach: int, patience: int) -> np.ndarray:
    """Draw lines across the holes, in place. Returns which steps have no long hole within `reach`."""
    present = np.isfinite(row)
    if present.all():
        return present
    places = np.arange(len(row))
    row[:] = np.interp(places, places[present], row[present])
    long_hole = places - np.maximum.accumulate(np.where(present, places, -1)) > patience
    return places - np.maximum.accumulate(np.where(long_hole, places, -reach)) >= reach


def _table(scaled: Floats, windows: list[tuple[int, int, int]], usable: np.ndarray) -> Floats:
    """A row for each window, and last the channel's change. Steps that are not usable are zero throughout."""
    length = scaled.shape[1]
    bent = scaled[1:] / np.sqrt(1 + scaled[1:] ** 2)
    lanes = np.concatenate([scaled[:1], np.stack([scaled[1:], bent, bent**2], axis=1).reshape(-1, length)])
    totals = np.zeros((len(lanes), length + 1))
    np.cumsum(lanes, axis=1, out=totals[:, 1:])
    table = np.empty((len(windows) + 1, length - OWN_TAPS))
    for row, (lane, first, end) in zip(table, windows, strict=False):
        newer, older = (totals[lane, OWN_TAPS + 1 - age : length + 1 - age] for age in (first, end))
        np.subtract(newer, older, out=row)
        row *= 1 / (end - first)
    table[-1] = np.diff(scaled[0, OWN_TAPS - 1 :])
    table[:, ~usable] = 0
    return table


def _select(moments: Floats, rows: int) -> tuple[Floats, float, int]:
    """Forward selection by the sweep operator. Returns the weights, the squared error and the count chosen."""
    free = np.arange(len(moments) - 1)
    moments[free, free] += rows * FINEST**2
    chosen = np.zeros(len(free), bool)
    for turn in range(len(free)):
        gains = np.where(chosen, -1, moments[-1, :-1] ** 2 / moments[free, free])
        best = turn if turn < len(OWN_WINDOWS) else int(gains.argmax())
        if turn >= len(OWN_WINDOWS) and gains[best] <= WORTH * max(moments[-1, -1] / rows, FINEST**2):
            break
        row = moments[best] / moments[best, best]
        moments -= np.outer(moments[:, best], row)
        moments[best], moments[best, best], chosen[best] = row, 1, True
    return np.where(chosen, moments[:-1, -1], 0), moments[-1, -1], int(chosen.sum())
