"""What stands decided about every pair of channels, and the news of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.evidence.change import DOUBT
from edgewise_device.estimator.evidence.echoes import echoes
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.events import EventType

FIRM, HOLD = 2.0, 0.25
"""A link is firm from when its score passes the first share of the bar until it falls under the second."""

PAIR = np.dtype(
    [(name, np.float32) for name in ("score", "gain", "support")]
    + [
        ("evidence", np.float32),  # ranks it, whether it is in the target's model or only on its screen
        ("linked", np.bool_),  # by the target's own model
        ("firm", np.bool_),
        ("shown", np.bool_),  # it is linked, and no echo
        ("told", np.bool_),  # an event has said that it is there
        ("turned", np.int8),  # -1 or 1 if it has just become weaker or stronger
    ],
    align=True,
)


class Ledger:
    def __init__(self, channels: int) -> None:
        self.pairs = np.zeros((channels, 2, channels), PAIR)
        """As [target, instant or lagged, source]."""
        self.doubts = np.zeros((channels, channels, 2), DOUBT)

    def buffers(self) -> dict[str, NDArray[Any]]:
        return {"pairs": self.pairs, "doubts": self.doubts}

    def adopt(self, old: Ledger, here: Ints, there: Ints) -> None:
        self.pairs[np.ix_(here, (0, 1), here)] = old.pairs[np.ix_(there, (0, 1), there)]

    def enter(self, target: int, verdicts: NDArray[np.void], screened: Floats, kept: Flags, bar: float) -> None:
        """The outcome of a review. `kept` links could not be tested in it."""
        pairs, score = self.pairs[target], verdicts["score"]
        before = pairs[kept]
        pairs["score"], pairs["gain"], pairs["support"] = score, verdicts["gain"], verdicts["support"]
        pairs["firm"] = np.where(pairs["firm"], score > HOLD * bar, verdicts["passes"] & (score > FIRM * bar))
        pairs["linked"] = verdicts["passes"] | pairs["firm"]
        pairs["evidence"] = np.maximum(score, np.minimum(screened / 2, bar) * (verdicts["gain"] == 0))
        pairs["evidence"][:, target] = 0
        pairs[kept] = before

    def keep_only(self, modelled: Flags) -> None:
        """A link ends with its last term, as when a product loses its other factor."""
        for name in ("linked", "firm"):
            self.pairs[name] &= modelled

    def instant_pairs(self, targets: Flags, coarse: bool) -> Flags:
        """Those that the models of these targets link at the same instant, unless a lagged link explains it."""
        linked = self.pairs["linked"]
        instant = linked[:, 0] & targets[:, None] & ~((linked[:, 1] | linked[:, 1].T) & coarse)
        pairs: Flags = instant | instant.T
        return pairs

    def settle(self, usable: Flags, levels: Ints, together: Flags) -> None:
        """Decide which links are shown.

        `together` says which pairs a hidden cause moves. An instant link is shown at the end that is surer of it.
        """
        pairs = self.pairs
        linked = pairs["linked"] & usable & usable[:, None, None]
        either = linked[:, 1] | linked[:, 1].T
        # Within one step of a slow channel, a lagged link acts at the same instant too. So the quicker end decides.
        linked[:, 0] &= ~together & ~(either & (levels > 0)[:, None]) & (levels[:, None] <= levels)
        rank = np.where(linked[:, 0], pairs["score"][:, 0], -np.inf)
        linked[:, 0] &= (rank > rank.T) | np.tril(rank == rank.T)
        held = pairs["shown"].copy()
        held[:, 0] |= pairs["shown"][:, 0].T
        pairs["shown"] = linked & ~echoes(pairs["gain"].astype(float), linked, held, together)

    def news(self) -> Iterator[tuple[EventType, str, int, int, int]]:
        """An event's type and detail, then its link's place in `pairs`. Only a firm link is worth one."""
        pairs = self.pairs
        told, active = pairs["told"].copy(), pairs["shown"].copy()
        firm = active & pairs["firm"]
        for flags in (told, active, firm):
            flags[:, 0] = np.tril(flags[:, 0] | flags[:, 0].T)
        pairs["told"] = active = active & (told | firm)
        for target, kind, source in np.argwhere(active != told).tolist():
            yield "link_appeared" if active[target, kind, source] else "link_vanished", "", target, kind, source
        for target, kind, source in np.argwhere(pairs["turned"] * active * told).tolist():
            yield (
                "link_changed",
                "weaker" if pairs["turned"][target, kind, source] < 0 else "stronger",
                target,
                kind,
                source,
            )
        pairs["turned"] = 0
