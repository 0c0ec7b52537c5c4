"""The recent past of every channel, as raw values and as the feature streams that all nodes share.

Time runs along the last axis, so a lagged feature is a plain slice. Full buffers slide their content left.
"""

from typing import NamedTuple

import numpy as np

from edgewise_shared.arrays import Floats, Ints, Singles

# The streams of one channel. Row `channel * STREAMS + stream` of `History.streams` holds each.
VALUE = 0  # in the channel's unit, less shared cycles
LINEAR = 1  # the value less its slow level
SLOPE = 2  # the change of LINEAR since the sample before
ERROR = 3  # the error of the channel's lagged model
SOFT = 4  # the standardised value u, softly bounded
KERNEL = 5  # for each atom: k(u, atom), then its derivative feature
ATOMS = 3
LEVEL = KERNEL + 2 * ATOMS
RECENT = LEVEL + 1  # a short moving mean of LINEAR
SCALE = LEVEL + 2  # the change of LINEAR for a unit change of u
PRESENCE = LEVEL + 3
STREAMS = LEVEL + 4
ONES = -1  # the last row

# The values of PRESENCE. A model skips a sample whose input is BRIDGED, but carries on without an ABSENT one.
PRESENT, BRIDGED, ABSENT = 1.0, 0.0, -1.0

MARGIN = 72
"""Positions left of the oldest usable sample: more than any lag."""


class History(NamedTuple):
    raw: Floats
    streams: Singles
    errors: Singles
    """Each node's own copy of its ERROR stream, which it may rewrite while other nodes read the shared one."""
    weights: Singles
    """Each sample's weight in each node's sums; 0 where the node cannot use it."""
    age: Ints
    """Samples since the last gap."""


def allocate_history(channels: int, length: int) -> History:
    history = History(
        raw=np.zeros((channels, length)),
        streams=np.zeros((channels * STREAMS + 1, length), np.float32),
        errors=np.zeros((channels, length), np.float32),
        weights=np.zeros((channels, length), np.float32),
        age=np.zeros(length, np.int64),
    )
    history.streams[ONES] = 1
    return history


def slide(history: History, by: int) -> None:
    """Drop the oldest `by` positions."""
    for buffer in history:
        flat = buffer.reshape(-1)
        flat[:-by] = flat[by:]  # One move for all rows. What spills into the end of a row is overwritten before use.
    history.streams[ONES] = 1
