"""Standardises a stream for Algorithm 1, whose kernel width, step size and threshold all assume units near 1."""

import numpy as np

from edgewise_shared.arrays import Floats

REACH = 6.0
"""Values are clipped at this many standard deviations."""
LARGEST = 1e150  # Larger values count as missing, since their squares overflow.
COLLAPSE = 1e-4  # A channel whose spread falls to this share has left its old range behind, and starts afresh.
MOMENTS = np.dtype([(name, np.float64) for name in ("count", "mean", "variance", "last", "unchanged", "absent")])
"""A channel's running moments, its last value, and for how many samples it has not changed or has had no value."""


def standardise(moments: np.ndarray, block: Floats, memory: int) -> Floats:
    """Take a block into `moments`, and return it in their units. NaN stands for missing values and idle channels.

    A channel that has not changed for `memory` samples is idle until it does.
    """
    present = np.abs(block) < LARGEST
    block, counts = np.where(present, block, np.nan), present.sum(axis=0)
    middle = _median(block)
    offsets = block - middle
    spread = 1.4826 * _median(np.abs(offsets))
    moved = (np.abs(block - moments["last"]) > 0).any(axis=0)
    moments["unchanged"] = np.where(moved, 0, moments["unchanged"] + len(block))
    moments["absent"] = np.where(counts > 0, 0, moments["absent"] + len(block))
    moments["last"] = np.where(counts > 0, middle, moments["last"])
    stale = (spread > 0) & (spread < COLLAPSE * np.sqrt(moments["variance"]))
    stale |= moments["unchanged"] >= (memory or np.inf)
    for name in ("count", "mean", "variance"):
        moments[name][stale] = 0

    # Clipping about the block's own median tames spikes, yet lets a change of level through.
    reach = REACH * np.fmax(spread, np.sqrt(moments["variance"]))
    reach[reach == 0] = np.inf
    offsets = np.where(present, np.clip(offsets, -reach, reach), 0)
    shift = offsets.sum(axis=0) / np.maximum(counts, 1)
    variance = ((offsets - shift) ** 2 * present).sum(axis=0) / np.maximum(counts, 1)
    moments["count"] = np.minimum(moments["count"] + counts, memory or np.inf)
    share, step = counts / np.maximum(moments["count"], 1), np.nan_to_num(middle + shift - moments["mean"])
    moments["mean"] += share * step
    moments["variance"] = (1 - share) * (moments["variance"] + share * step**2) + share * variance

    unit = np.where(moments["variance"] > 0, np.sqrt(moments["variance"]), np.nan)
    standard: Floats = np.clip(block - moments["mean"], -REACH * unit, REACH * unit) / unit
    return standard


def _median(block: Floats) -> Floats:
    """Of each column's numbers. Unlike `np.nanmedian`, it gives NaN for a column with none and does not warn."""
    counts, columns, ordered = (~np.isnan(block)).sum(axis=0), np.arange(block.shape[1]), np.sort(block, axis=0)
    median: Floats = (ordered[(counts - 1) // 2, columns] + ordered[counts // 2, columns]) / 2
    return median
