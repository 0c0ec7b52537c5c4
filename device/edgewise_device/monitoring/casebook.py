"""Signs become incidents: one for each fault, however many channels it moves.

A channel's model is given its sources, so a channel that merely follows a fault shows no sign. Where several do, the
first is blamed, unless another went wrong as early, and is either its source or further astray. The start of a faint
sign is a guess, and a drifting sensor often shows first in what it drives, so there the source is blamed.
"""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.monitoring.model import sources_of, targets_of
from edgewise_device.monitoring.signs import ABSENCES, ACCEPTED, NEVER, WOKE, Sign
from edgewise_shared.arrays import Ints

CASES = 16  # Incidents that can be open at once. Further faults join the newest.
TRACES, TRACE_LENGTH = 4, 96
FAINT = 2.0  # A sign of less strength, soon after its channel's last, is the same fault heard again.
UNKNOWN, SENSOR, PLANT = range(3)
FLAGS = ("active", "followed", "sources")


def case_type(channels: int) -> np.dtype[np.void]:
    """`sample` is 0 in a free slot, and `joined` for a channel that has shown no sign.

    `kind`, `since`, `before` and `after` are those of the cause's sign, and `sources` are the cause's.
    """
    return np.dtype(
        [(name, np.int64) for name in ("sample", "end", "cause", "kind", "since", "origin", "review_at")]
        + [(name, np.float64) for name in ("before", "after", "strength")]
        + [("accepted", np.bool_), ("joined", np.int64, channels)]
        + [(name, np.bool_, channels) for name in FLAGS]
        + [(name, np.int64) for name in ("trace_first", "trace_step", "trace_length")]
        + [("traced", np.int64, TRACES), ("traces", np.float64, (TRACES, TRACE_LENGTH))]
    )


class Casebook:
    def __init__(self, models: NDArray[np.void], watches: NDArray[np.void]) -> None:
        self._models, self._watches = models, watches
        self.cases = np.zeros(CASES, case_type(len(models)))
        self.cases["review_at"] = NEVER

    def begin(self, sign: Sign, deviating: NDArray[np.bool_]) -> np.void:
        """File a sign of trouble, and return its case."""
        slot = self._related(sign, deviating)
        if slot is None:
            slot = int(np.lexsort((self.cases["sample"], self.cases["active"].any(axis=1)))[0])
            if self.cases["active"][slot].any():
                slot = int(self.cases["sample"].argmax())
            else:
                self.cases[slot] = 0
                self.cases["sample"][slot] = sign.sample
        case: np.void = self.cases[slot]
        if not case["joined"].any() or self._explains(sign, case):
            case["cause"], case["kind"], case["since"] = sign.channel, sign.kind, sign.since
            case["before"], case["after"], case["strength"] = sign.before, sign.after, sign.strength
            case["review_at"] = sign.sample
            case["origin"], case["followed"], case["sources"] = SENSOR * (sign.kind in ABSENCES), False, False
            case["sources"][sources_of(self._models[sign.channel])] = True
        case["joined"][sign.channel] = case["joined"][sign.channel] or sign.sample
        case["active"][sign.channel] |= sign.kind != WOKE
        case["end"] = max(case["end"], sign.sample)
        return case

    def end(self, sign: Sign) -> np.void | None:
        """A channel is well again. Returns its case if that closes it."""
        for case in self.cases:
            if case["active"][sign.channel]:
                case["active"][sign.channel], case["end"] = False, max(case["end"], sign.since)
                case["accepted"] |= sign.kind == ACCEPTED
                if not case["active"].any():
                    case["review_at"] = sign.sample
                    return case
        return None

    def adopt(self, slot: int, old: np.void, renumbered: Ints) -> np.void:
        """Take over a case from other channels. `renumbered` is -1 for one that is gone."""
        case: np.void = self.cases[slot]
        kept = renumbered >= 0
        for name in case.dtype.fields or ():
            if name in ("joined", *FLAGS):
                case[name][renumbered[kept]] = old[name][kept]
            else:
                case[name] = old[name]
        case["cause"], case["traced"] = renumbered[old["cause"]], np.append(renumbered, -1)[old["traced"]]
        return case

    def _related(self, sign: Sign, deviating: NDArray[np.bool_]) -> int | None:
        """A case that holds the channel, that grew just as its trouble began, or that holds a deviating neighbour.

        A faint sign returns to a case that is still astray or has just ended. A clear one may be a new fault.
        The longer a case has been spreading, the longer it may pause.
        """
        models, channel, cases = self._models, sign.channel, self.cases
        latest = cases["joined"].max(axis=1)
        moment = max(self._watches["hold"][channel] << models["level"][channel], 48) // 4
        lull, spread = sign.since - cases["end"], latest - cases["sample"]
        member, astray = cases["joined"][:, channel] > 0, cases["active"] & deviating
        neighbours = np.zeros(len(models), bool)
        neighbours[targets_of(models, channel)] = sign.strength < FAINT
        neighbours[sources_of(models[channel])] = True
        for fitting in (
            cases["active"][:, channel] | (cases["sample"] == sign.sample),
            member & astray.any(axis=1) & (sign.strength < FAINT),
            member & (lull > 0) & (lull <= 8 * moment) & (0 < sign.strength < FAINT),
            (latest > 0)
            & (cases["sample"] - 4 * moment <= sign.since)
            & (sign.since <= latest + np.maximum(moment, spread // 2)),
            (astray & neighbours).any(axis=1) & (sign.kind not in ABSENCES),
        ):
            if fitting.any():
                return int((latest * fitting).argmax())
        return None

    def _explains(self, sign: Sign, case: np.void) -> bool:
        if sign.since >= case["sample"] or case["kind"] in (*ABSENCES, WOKE):
            return False
        if sign.channel == case["cause"]:
            return sign.kind in ABSENCES
        drives, driven = case["sources"][sign.channel], case["cause"] in sources_of(self._models[sign.channel])
        stronger = sign.strength > case["strength"]
        if drives and case["strength"] < FAINT:
            return bool(stronger or not driven)
        likelier = drives or (stronger and not (driven and sign.strength < FAINT))
        return bool(sign.kind == WOKE or (likelier and sign.since <= case["since"]))


def ranked(case: np.void) -> list[int]:
    """The cause, then the other channels that showed a sign, in the order in which they did."""
    members = np.flatnonzero(case["joined"])
    order = members[np.argsort(case["joined"][members], kind="stable")].tolist()
    return list(dict.fromkeys([int(case["cause"]), *order]))


def moved(case: np.void) -> list[int]:
    return list(dict.fromkeys([*ranked(case), *np.flatnonzero(case["followed"]).tolist()]))
