"""The buffers of every node's model, sized once. The first axis of each is the node, that is, the target channel."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.history import KERNEL, SLOPE
from edgewise_device.estimator.terms import Shape, Term, columns_of
from edgewise_shared.arrays import Flags, Floats, Ints, Singles

LAGGED, INSTANT = 0, 1
MAX_SOURCES = (10, 6)
"""Of each kind."""
SLOTS = sum(MAX_SOURCES)
MAX_COLUMNS = 112
MAX_SOURCE_COLUMNS = 36
MAX_TERMS = 64
SCREENED = KERNEL + 2 - SLOPE
"""The screen covers this many streams of each channel, from SLOPE on."""

# A node has three fits. The lagged one uses the past alone. The instant one adds other channels' errors and functions of
# their present values. The retest adds their present values alone, to see if a lagged link only stood in for them.
IN_LAGGED, IN_INSTANT, IN_RETEST = 1, 2, 4

NODE = np.dtype(
    [(name, np.int64) for name in ("terms", "columns", "slots", "reach")]
    + [
        (name, np.float64)
        for name in (
            "count",  # samples in the sums, each by how well it is remembered
            "count_squares",
            "derivative_count",
            "local_variance",
            "usual_variance",
            "recent_weight",
            "variance",  # of the lagged model's error
            "screen_top",
            "screen_bar",  # what the screen showed when the last search found no more
            "credit",  # multiply-adds that searches may still spend
            "start",  # the first sample that the node still believes
            "next_search",
            "next_pair",
            "restart_from",  # a change was seen to begin at this sample; 0 if none
            "full",
            "sparse",  # most of its own values are missing, so it does without the last one
        )
    ]
)
SLOT = np.dtype([(name, np.int64) for name in ("source", "kind", "columns", "only_paired")])
PAIR = np.dtype(
    [(name, np.float32) for name in ("score", "gain", "strength", "screen", "doubt", "usual_strength")]
    + [("doubt_since", np.int64), ("lag", np.int16), ("silent", np.bool_), ("linked", np.bool_), ("active", np.bool_)],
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
    screen: Singles
    """For each channel and screened stream: its weighted sums with the error at each lag, with 1, and with itself."""
    screen_totals: Floats
    pairs: NDArray[np.void]
    """What is known of each link, by [target, kind, source]."""
    allowed: Flags
    """Likewise, whether the user allows it."""


def allocate_nodes(channels: int, max_lag: int) -> Nodes:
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
        screen=np.zeros((channels, channels, SCREENED, max_lag + 3), np.float32),
        screen_totals=np.zeros((channels, 3)),
        pairs=np.zeros((channels, 2, channels), PAIR),
        allowed=np.ones((channels, 2, channels), np.bool_),
    )


def terms_of(nodes: Nodes, node: int) -> list[Term]:
    return [Term(*term) for term in nodes.terms[node, : nodes.state[node]["terms"]].tolist()]


def lay_out(terms: list[Term]) -> tuple[Ints, Ints]:
    """The columns of some terms, and where each term's begin."""
    parts = [columns_of(term) for term in terms]
    return np.concatenate(parts), np.cumsum([0, *map(len, parts)])


def fits_of(term: Term) -> int:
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
    nodes.fits[node, : len(columns)] = np.repeat([fits_of(term) for term in terms], np.diff(starts))
    by_slot: dict[tuple[int, int], list[int]] = {}
    for index, term in enumerate(terms):
        if fits_of(term) != IN_RETEST:
            for channel in {channel for channel, _ in term.inputs} - {node}:
                by_slot.setdefault((channel, LAGGED if term.lag else INSTANT), []).append(index)
    single = {term.channel for term in terms if term.other_channel < 0 and term.lag}
    for slot, ((source, kind), members) in enumerate(by_slot.items()):
        places = [place for index in members for place in range(starts[index], starts[index + 1])]
        nodes.slot_columns[node, slot, : len(places)] = places
        only_paired = kind == LAGGED and not any(c in single for index in members for c, _ in terms[index].inputs)
        nodes.slots[node, slot] = source, kind, len(places), only_paired
    state["terms"], state["columns"], state["slots"] = len(terms), len(columns), len(by_slot)
    state["reach"] = columns[:, 1::2].max()
    nodes.derivative_gram[node, : len(by_slot)] = 0
    state["derivative_count"] = 0
