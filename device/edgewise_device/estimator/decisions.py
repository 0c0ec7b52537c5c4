"""From each node's scores to the links that are reported, and to news of them."""

import math

from edgewise_device.compiled import kernel
from edgewise_device.estimator.nodes import INSTANT, LAGGED, Nodes
from edgewise_device.estimator.thresholds import Thresholds
from edgewise_shared.arrays import Flags, Ints

APPEARED, VANISHED, STRONGER, WEAKER = 1, 2, 3, 4
ECHO = 0.1
"""Sensor noise and model error leave a faint copy of a two-step path. A link that explains less than this share of what
each step does is taken for one."""
REVERSE_ECHO = 0.25  # The same for a link against a stronger one, times ECHO. It is low, to spare control loops.
LOUDEST_ECHO = 0.4  # As a gain: a third of the error variance.
KNOWN_ECHO = 1.5  # One that has long been an echo needs this much ECHO on top, or chance would bring it back.
MARKED_CHANGE = math.log(1.7)


@kernel
def decide(nodes: Nodes, limits: Thresholds, held: Flags, usable: Flags, drift: float, news: Ints) -> int:
    """Update which links are reported. Rows of `news` get (what, kind, source, target); returns how many.

    A `held` node keeps its links unjudged. A link's usual strength follows the present one by the share `drift`.
    """
    pairs, channels, count = nodes.pairs, len(nodes.pairs), 0
    for target in range(channels):
        for kind in (LAGGED, INSTANT):
            for source in range(channels):
                pair = pairs[target, kind, source]
                if pair["gain"] == 0 and not pair["linked"]:
                    continue
                was = pair["linked"]
                linked = pair["score"] >= (limits.vanish if was else limits.appear)
                share = ECHO * (limits.grip if was else 1 + KNOWN_ECHO * pair["echoing"])
                echo = linked and _is_echo(nodes, kind, source, target, share)
                if drift < 1:
                    pair["echoing"] += drift * (echo - pair["echoing"])
                linked = linked and not echo
                pair["linked"] = (
                    (linked or (was and held[target])) and pair["gain"] > 0 and usable[source] and usable[target]
                )
                if not pair["linked"]:
                    pair["silent"], pair["doubt"], pair["usual_strength"] = False, 0, 0
    for target in range(channels):
        for kind in (LAGGED, INSTANT):
            for source in range(channels if kind == LAGGED else target):
                pair = pairs[target, kind, source]
                mirror = pairs[source, kind, target] if kind == INSTANT else pair
                active = (pair["linked"] and not pair["silent"]) or (mirror["linked"] and not mirror["silent"])
                active = active and (pair["active"] or max(pair["score"], mirror["score"]) >= limits.announce)
                what = 0
                if active != pair["active"]:
                    pair["active"], what = active, APPEARED if active else VANISHED
                elif active and pair["linked"] and not held[target]:
                    what = _strength_news(nodes, kind, source, target, drift)
                if what:
                    news[count, 0], news[count, 1], news[count, 2], news[count, 3] = what, kind, source, target
                    count += 1
    return count


@kernel
def _is_echo(nodes: Nodes, kind: int, source: int, target: int, share: float) -> bool:
    pairs = nodes.pairs
    gain = pairs[target, kind, source]["gain"]
    if gain > LOUDEST_ECHO:
        return False
    if kind == LAGGED and gain < REVERSE_ECHO * share * min(pairs[source, LAGGED, target]["gain"], 1.0):
        return True
    needed = math.log1p(math.expm1(gain) / share)
    if kind == INSTANT and max(pairs[target, LAGGED, source]["gain"], pairs[source, LAGGED, target]["gain"]) > needed:
        return True
    for between in range(len(pairs)):
        last_step = max(
            pairs[target, LAGGED, between]["gain"],
            pairs[target, INSTANT, between]["gain"],
            pairs[between, INSTANT, target]["gain"],
        )
        if last_step > needed and between != source:
            for other_kind in (LAGGED, INSTANT):
                if max(pairs[between, other_kind, source]["gain"], pairs[source, other_kind, between]["gain"]) > needed:
                    return True
    return False


@kernel
def _strength_news(nodes: Nodes, kind: int, source: int, target: int, drift: float) -> int:
    pair = nodes.pairs[target, kind, source]
    if pair["usual_strength"] == 0 or drift == 1:
        pair["usual_strength"] = pair["strength"]
    change = math.log((pair["strength"] + 1e-30) / (pair["usual_strength"] + 1e-30))
    # The larger of the two strengths is known to a relative error of 1 / sqrt(2 score).
    error = math.exp(min(change, 0.0)) / math.sqrt(2 * pair["score"] + 1e-9)
    if abs(change) > MARKED_CHANGE and 1 - math.exp(-abs(change)) > 7 * error:
        pair["usual_strength"] = pair["strength"]
        return STRONGER if change > 0 else WEAKER
    pair["usual_strength"] += drift * (pair["strength"] - pair["usual_strength"])
    return 0
