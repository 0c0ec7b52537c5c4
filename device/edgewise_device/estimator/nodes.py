"""The buffers of every node's model, sized once. The first axis of each is the node, that is, the target channel."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.history import KERNEL, SLOPE
from edgewise_device.estimator.scatter import SCATTER_SUMS
from edgewise_device.estimator.terms import Shape, Term, columns_of
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

LAGGED, INSTANT = 0, 1
MAX_SOURCES = (10, 6)
"""Of each kind."""
SLOTS = sum(MAX_SOURCES)
MAX_COLUMNS = 120
MAX_SOURCE_COLUMNS = 36
MAX_TERMS = 72
TERM_CHARGE = 2.0
SCREENED = KERNEL + 2 - SLOPE
"""The screen covers this many streams of each channel, from SLOPE on."""

# A node has four fits. The lagged one uses the past alone. The instant one adds other channels' errors and functions
# of their present values. The retest adds their present values alone, and the slow means of its sources, to see if a
# lagged link only stood in for those. The last uses nothing but the node's own past.
IN_LAGGED, IN_INSTANT, IN_RETEST, IN_OWN = 1, 2, 4, 8

NODE = np.dtype(
    [(name, np.int64) for name in ("terms", "columns", "slots", "retested", "reach", "next_row")]
    + [
        (name, np.float64)
        for name in (
            "count",  # samples in the sums, each by how well it is remembered
            "count_squares",
            "moves",  # those of them at which the target changed
            "derivative_count",
            "local_variance",
            "usual_variance",
            "variance",  # of the lagged model's error
            "screen_top",
            "screen_bar",  # what the screen must show to call for a search
            "credit",  # multiply-adds that searches may still spend
            "start",  # the first sample that the node still believes
            "next_search",
            "fruitless",  # searches in a row that changed nothing
            "restart_from",  # a change was seen to begin at this sample; 0 if none
            "full",
            "sparse",  # most of its own values are missing, so it does without the last one
        )
    ]
)
SLOT = np.dtype([("source", np.int64), ("kind", np.int64), ("columns", np.int64), ("charge", np.float64)])
"""The charge is what a source's score owes to its terms having been picked from many."""
PAIR = np.dtype(
    [(name, np.float32) for name in ("score", "evidence", "gain", "strength", "screen", "doubt", "usual_strength")]
    + [("echoing", np.float32)]  # the share of recent time for which it was taken for an echo
    + [("doubt_since", np.int64), ("silent", np.bool_), ("linked", np.bool_), ("active", np.bool_)],
    align=True,
)


class Nodes(NamedTuple):
    state: NDArray[np.void]
    terms: Ints
    term_starts: Ints
    columns: Ints
    """Column 0 is the target."""
    fits: Ints
    """For each column, the fits that it is in."""
    sums: Floats
    """The weighted sums of products of the columns, lower triangle: R and r."""
    filters: Floats
    """For each kind of fit, the combination of columns that is its error."""
    slots: NDArray[np.void]
    """One for each source channel and kind of link."""
    slot_columns: Ints
    derivative_gram: Singles
    """T-bar of (19) for each slot, over the slot's columns, times `derivative_count`."""
    reduced_filters: Floats
    """For each slot, the error of the fit without it."""
    scatter: Floats
    """For each slot, how its evidence is spread over time."""
    screen: Singles
    """For each channel and screened stream: its weighted sums with the error at each lag, with 1, and with itself."""
    screen_totals: Floats
    """The sums of w, w e and w e^2, and the screen's own `count` and `count_squares`."""
    pairs: NDArray[np.void]
    """What is known of each link, by [target, kind, source]."""
    allowed: Flags
    """Likewise, whether the user allows it."""
    max_lag: int


def allocate_nodes(allowed: Flags, max_lag: int) -> Nodes:
    """`allowed` is [source][target], and false on its diagonal."""
    channels = len(allowed)
    return Nodes(
        state=np.zeros(channels, NODE),
        terms=np.zeros((channels, MAX_TERMS, len(Term._fields)), np.int64),
        term_starts=np.zeros((channels, MAX_TERMS + 1), np.int64),
        columns=np.zeros((channels, MAX_COLUMNS, 4), np.int64),
        fits=np.zeros((channels, MAX_COLUMNS), np.int64),
        sums=np.zeros((channels, MAX_COLUMNS, MAX_COLUMNS)),
        filters=np.zeros((channels, 2, MAX_COLUMNS)),
        slots=np.zeros((channels, SLOTS), SLOT),
        slot_columns=np.zeros((channels, SLOTS, MAX_SOURCE_COLUMNS), np.int64),
        derivative_gram=np.zeros((channels, SLOTS, MAX_SOURCE_COLUMNS, MAX_SOURCE_COLUMNS), np.float32),
        reduced_filters=np.zeros((channels, SLOTS, MAX_COLUMNS)),
        scatter=np.zeros((channels, SLOTS, SCATTER_SUMS)),
        screen=np.zeros((channels, channels, SCREENED, max_lag + 3), np.float32),
        screen_totals=np.zeros((channels, 5)),
        pairs=np.zeros((channels, 2, channels), PAIR),
        allowed=np.ascontiguousarray(np.stack([allowed.T | np.eye(channels, dtype=bool), allowed | allowed.T], axis=1)),
        max_lag=max_lag,
    )


def terms_of(nodes: Nodes, node: int) -> list[Term]:
    return [Term(*term) for term in nodes.terms[node, : nodes.state[node]["terms"]].tolist()]


def lay_out(terms: list[Term]) -> tuple[Ints, Ints]:
    """The columns of some terms, and where each term's begin."""
    parts = [columns_of(term) for term in terms]
    return np.concatenate(parts), np.cumsum([0, *map(len, parts)])


@functools.lru_cache(maxsize=4096)
def fits_of(term: Term) -> int:
    if term.shape == Shape.SLOW:
        return IN_RETEST
    if term.lag > 0:
        return IN_LAGGED | IN_INSTANT | IN_RETEST
    only: dict[int, int] = {Shape.ERROR: IN_INSTANT, Shape.LINE: IN_RETEST}
    return only.get(term.shape, IN_INSTANT | IN_RETEST)


def install(nodes: Nodes, node: int, terms: list[Term]) -> None:
    """Give a node these terms. Its sums are then the caller's to set."""
    columns, starts = lay_out(terms)
    state = nodes.state[node]
    nodes.terms[node, : len(terms)] = terms
    nodes.term_starts[node, : len(starts)] = starts
    nodes.columns[node, : len(columns)] = columns
    fits = [fits_of(term) | IN_OWN * all(channel == node for channel, _ in term.inputs) for term in terms]
    nodes.fits[node, : len(columns)] = np.repeat(fits, np.diff(starts))
    by_slot: dict[tuple[int, int], list[int]] = {}
    for index, term in enumerate(terms):
        if fits_of(term) != IN_RETEST:
            for channel in {channel for channel, _ in term.inputs} - {node}:
                by_slot.setdefault((channel, LAGGED if term.lag else INSTANT), []).append(index)
    pairing = math.log(len(nodes.state) * nodes.max_lag)
    for slot, ((source, kind), members) in enumerate(by_slot.items()):
        places = [place for index in members for place in range(starts[index], starts[index + 1])]
        nodes.slot_columns[node, slot, : len(places)] = places
        charge = TERM_CHARGE * (len(members) - 1) + pairing * any(terms[i].other_channel >= 0 for i in members)
        nodes.slots[node, slot] = source, kind, len(places), charge
    state["terms"], state["columns"], state["slots"] = len(terms), len(columns), len(by_slot)
    state["retested"] = IN_RETEST in fits
    state["reach"] = columns[:, 1::2].max()
    nodes.scatter[node] = 0


def clear_sums(nodes: Nodes, node: int) -> None:
    state = nodes.state[node]
    state["count"] = state["count_squares"] = state["moves"] = state["derivative_count"] = state["usual_variance"] = 0
    nodes.sums[node, : state["columns"]] = nodes.derivative_gram[node, : state["slots"]] = 0
    nodes.scatter[node] = nodes.screen[node] = nodes.screen_totals[node] = 0
