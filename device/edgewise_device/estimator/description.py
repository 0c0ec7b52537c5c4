"""The kernel method's buffers as a `Graph`: strengths, lags, link shapes, evidence and notes on channels."""

import math
from collections.abc import Iterator

import numpy as np

from edgewise_device.estimator.conditioning import DITHER, PATIENCE, is_stuck, write_features
from edgewise_device.estimator.derivatives import derivative_norm
from edgewise_device.estimator.history import ERROR, LINEAR, SLOPE, STREAMS
from edgewise_device.estimator.nodes import IN_INSTANT, IN_LAGGED, INSTANT, LAGGED, MAX_SOURCES, Nodes, terms_of
from edgewise_device.estimator.regression import normalised, sweep, term_scores
from edgewise_device.estimator.stream import Stream
from edgewise_shared.arrays import Floats
from edgewise_shared.graph import ChannelNote, Evidence, Graph, Link, Response

SPARSITY = 0.5
"""eta of (8), in standard errors. It is small because the search, not this penalty, decides the links."""
REWEIGHTINGS = 2
RESPONSE_POINTS = 13


def describe(channels: tuple[str, ...], stream: Stream, nodes: Nodes, ready: bool) -> Graph:
    pairs = nodes.pairs
    shown = pairs["linked"] & ~(pairs["silent"] & (stream.forgetting > 0)) & ready
    scores = (
        np.maximum(pairs["score"], pairs["screen"] * (pairs["gain"] == 0)) * ~np.eye(len(channels), dtype=bool)[:, None]
    )
    # An instant link is told by the end whose model is surer of it.
    rank = np.where(shown[:, INSTANT], scores[:, INSTANT], -1)
    shown[:, INSTANT] &= (rank > rank.T) | np.tril(rank == rank.T)
    links = [
        link
        for target in np.flatnonzero(shown.any(axis=(1, 2))).tolist()
        for link in _links(channels, stream, nodes, target, shown[target])
    ]
    order = {name: index for index, name in enumerate(channels)}
    links.sort(key=lambda link: (link.kind == "instant", order[link.source], order[link.target]))
    frequencies = stream.conditioner.frequencies
    return Graph(
        channels=channels,
        samples=int(stream.now["filled"]),
        ready=ready,
        links=tuple(links),
        evidence=Evidence(np.ascontiguousarray(scores[:, LAGGED].T), (scores[:, INSTANT] + scores[:, INSTANT].T) / 2),
        notes=tuple(_notes(channels, stream, nodes)) if stream.now["learned"] else (),
        cycles=tuple((2 * np.pi / frequencies[frequencies > 0]).tolist()),
    )


def _links(channels: tuple[str, ...], stream: Stream, nodes: Nodes, target: int, shown: np.ndarray) -> Iterator[Link]:
    state, trackers = nodes.state[target], stream.conditioner.trackers
    slots = nodes.slots[target, : state["slots"]].tolist()
    for kind in np.flatnonzero(shown.any(axis=1)).tolist():
        coefficients = _penalised_fit(nodes, target, kind)
        lags = _lags(nodes, target) if kind == LAGGED else {}
        for slot, (source, slot_kind, *_) in enumerate(slots):
            if slot_kind == kind and shown[kind, source]:
                spread = math.sqrt(trackers["power"][source] / (trackers["power"][target] + 1e-300))
                strength = derivative_norm(nodes, target, slot, coefficients) * spread
                lag = lags.get(source, 0)
                response = _response(stream, nodes, target, slot, lag, coefficients)
                yield Link(
                    channels[source],
                    channels[target],
                    "instant" if kind else "lagged",
                    not kind,
                    lag,
                    round(strength, 4),
                    response,
                )


def _penalised_fit(nodes: Nodes, node: int, kind: int) -> Floats:
    """Objective (8) by reweighting: gamma = (R + eta sum_m T-bar_m / Lambda_m)^-1 r, from the plain fit."""
    state = nodes.state[node]
    size = state["columns"]
    table, factors = normalised(nodes.sums[node], size)
    used = np.flatnonzero(nodes.fits[node, :size] & (IN_INSTANT if kind else IN_LAGGED))[1:]
    eta = (
        SPARSITY
        * math.sqrt(state["variance"] * state["count_squares"])
        / (state["count"] + 1e-9)
        * nodes.sums[node, 1, 1]
    )
    coefficients = -nodes.filters[node, kind]
    for _ in range(REWEIGHTINGS):
        penalised = table.copy()
        for slot, (source, slot_kind, count, _) in enumerate(nodes.slots[node, : state["slots"]].tolist()):
            if slot_kind == kind:
                places, lower = (
                    nodes.slot_columns[node, slot, :count],
                    nodes.derivative_gram[node, slot, :count, :count],
                )
                norm = derivative_norm(nodes, node, slot, coefficients) * max(state["derivative_count"], 1.0) + 1e-30
                gram = (lower + lower.T - np.diag(lower.diagonal())) * np.outer(factors[places], factors[places])
                penalised[places[:, None], places] += eta * math.sqrt(nodes_power(nodes, source)) / norm * gram
        coefficients = np.zeros_like(coefficients)
        solved = np.linalg.solve(penalised[used[:, None], used], table[used, 0])
        coefficients[used] = solved * factors[used] / (factors[0] + 1e-300)
    return coefficients


def nodes_power(nodes: Nodes, source: int) -> float:
    """The variance of the part of a source that its own model cannot foresee, which is the part that informs."""
    return float(nodes.state[source]["variance"])


def _lags(nodes: Nodes, node: int) -> dict[int, int]:
    """For each source, the earliest lag whose terms matter at least half as much as those of its best lag."""
    terms, starts = terms_of(nodes, node), nodes.term_starts[node]
    table = normalised(nodes.sums[node], nodes.state[node]["columns"])[0]
    lagged = np.array([term.lag > 0 for term in terms])
    for index in np.flatnonzero(lagged).tolist():
        sweep(table, max(starts[index], 1), starts[index + 1])
    lagged[0] = False
    worth: dict[int, dict[int, float]] = {}
    for term, score in zip(terms, term_scores(table, starts, lagged, 1e4).tolist(), strict=True):
        for channel, lag in term.inputs if term.lag else ():
            by_lag = worth.setdefault(channel, {})
            by_lag[lag] = by_lag.get(lag, 0.0) + score
    return {
        channel: min(lag for lag, score in by_lag.items() if score >= max(by_lag.values()) / 2)
        for channel, by_lag in worth.items()
    }


def _response(stream: Stream, nodes: Nodes, node: int, slot: int, lag: int, coefficients: Floats) -> Response:
    """The slot's terms along the source at `lag`, over two scales either side of its present level."""
    source, _, count, _ = nodes.slots[node, slot].item()
    trackers, atoms = stream.conditioner.trackers, stream.conditioner.atoms

    def features(channel: int, standard: Floats) -> Floats:
        streams = np.zeros((STREAMS, len(standard)), np.float32)
        for at, value in enumerate(standard.tolist()):
            write_features(streams, 0, at, value, atoms[channel], int(trackers["atoms"][channel]))
        streams[[LINEAR, SLOPE, ERROR]] = standard * math.sqrt(trackers["variance"][channel])
        return streams.astype(float)

    along = features(source, np.linspace(-2, 2, RESPONSE_POINTS))
    curves = np.zeros((3, RESPONSE_POINTS))
    others: dict[int, Floats] = {-1: np.ones((STREAMS, 3))}
    for place in nodes.slot_columns[node, slot, :count].tolist():
        one, other = nodes.columns[node, place].reshape(2, 2).tolist()
        for (row, row_lag), (other_row, _) in ((one, other), (other, one)):
            if row // STREAMS == source and row_lag == lag:
                channel = other_row // STREAMS
                if channel not in others:
                    others[channel] = features(channel, np.array([-1.0, 0.0, 1.0]))
                curves += coefficients[place] * others[channel][other_row % STREAMS, :, None] * along[row % STREAMS]
    curves = (curves - curves[:, RESPONSE_POINTS // 2, None]) * trackers["unit"][node]
    zero, unit, level = (float(trackers[name][source]) for name in ("zero", "unit", "level"))
    low, high = (zero + unit * (level + float(along[LINEAR, end])) for end in (0, -1))
    return Response(low, high, tuple(tuple(float(f"{value:.4g}") for value in curve) for curve in curves.tolist()))


def _notes(channels: tuple[str, ...], stream: Stream, nodes: Nodes) -> Iterator[ChannelNote]:
    for index, (name, tracker) in enumerate(zip(channels, stream.conditioner.trackers, strict=True)):
        state, original = nodes.state[index], stream.duplicate_of[index]
        if original >= 0:
            yield ChannelNote(name, "duplicate", f"repeats {channels[original]} and is left out")
        elif tracker["unit"] == 0:
            if np.isfinite(stream.history.raw[index, stream.window_begin() : stream.position("filled")]).any():
                yield ChannelNote(name, "constant", "is constant and is left out")
            else:
                yield ChannelNote(name, "missing", "has no values and is left out")
        elif is_stuck(tracker):
            yield ChannelNote(
                name, "stuck", f"has been stuck at {tracker['last_raw']:g} for {tracker['repeats']:,.0f} samples"
            )
        elif tracker["missing"] >= PATIENCE:
            yield ChannelNote(name, "missing", f"has had no usable value for {tracker['missing']:,.0f} samples")
        elif state["full"]:
            yield ChannelNote(
                name,
                "full",
                f"has more sources than fit ({MAX_SOURCES[LAGGED]} lagged, {MAX_SOURCES[INSTANT]} instant); the strongest are shown",
            )
        elif state["count"] > PATIENCE and state["variance"] < 8 * DITHER**2 * tracker["variance"]:
            yield ChannelNote(name, "noiseless", "is almost fully predictable, so its links are less certain")
