"""Channels that are computed from others, as a copy or a total. They would hide the links of their parts."""

import numpy as np

from edgewise_shared.arrays import Floats, Singles

SAME = 1e-6  # The share of variance by which a copy may differ from its original.
SUMMED = 0.03  # The same for a total, which is often rounded.
NEEDED = 5.0  # Without any one of a total's parts, this many times as much is left.
MAX_PARTS = 6
FEWEST_MOVES = 8  # Two switches that moved together once are not yet one.


def find_redundant(changes: Singles, surprise: Floats) -> dict[int, list[int]]:
    """The parts of each channel that is made of others, from their changes from step to step.

    A sum can be solved for any of its members. The one that is left out has the largest `surprise` in it, which is the
    spread of what its own past does not foresee: those of the parts add up to the total's.
    """
    moving = np.count_nonzero(changes, axis=1) >= FEWEST_MOVES
    wide = changes.astype(float) * moving[:, None]
    products = wide @ wide.T
    spread = np.sqrt(products.diagonal()) + 1e-150
    related = products / np.outer(spread, spread)
    same = np.tril(related**2 > 1 - SAME, -1)
    parts = {int(copy): [int(same[copy].argmax())] for copy in np.flatnonzero(same.any(axis=1))}
    moving[list(parts)] = False
    related = related * np.outer(moving, moving) + np.diag(np.where(moving, 1e-9, 1))
    for channel in np.flatnonzero(np.linalg.inv(related).diagonal() > 1 / SUMMED)[::-1].tolist():
        members = _sum_with(related, channel) if moving[channel] else []
        if len(members) > 2:
            weights = np.linalg.inv(related[np.ix_(members, members)])[0]
            total = members[int(np.argmax(np.abs(weights) * surprise[members] / spread[members]))]
            parts[total] = sorted(set(members) - {total})
            moving[total], related[total], related[:, total], related[total, total] = False, 0, 0, 1
    return parts


def _sum_with(related: Floats, channel: int) -> list[int]:
    """The channel and the few others that together explain it, or nothing if there are none."""
    members, rest = [channel], related.copy()
    while rest[channel, channel] > SUMMED and len(members) <= min(MAX_PARTS, len(related) - 1):
        gains = rest[channel] ** 2 / (rest.diagonal() + 1e-12)
        gains[members] = -1
        members.append(best := int(gains.argmax()))
        rest -= np.outer(rest[best], rest[best] / (rest[best, best] + 1e-12))
    inverse = np.linalg.inv(related[np.ix_(members, members)])
    needed = inverse[0, 1:] ** 2 / (inverse[0, 0] * inverse.diagonal()[1:]) > 1 - 1 / NEEDED
    return members if rest[channel, channel] <= SUMMED and needed.all() else []
