"""A stretch as the plain lists that the page's scripts draw. Channels go by their index."""

import itertools
from collections import Counter
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.sparse.csgraph import shortest_path

from edgewise_host.report.stretch import Stretch
from edgewise_host.report.together import together
from edgewise_shared.events import Event
from edgewise_shared.graph import Link
from edgewise_shared.text import printable

Plain = dict[str, Any]
LinkRow = tuple[int, int, int, int, float]
"""Source, target, 1 if directed, lag and strength."""

MAX_SHAPES = 1000
_CHANNEL_TROUBLES = {"channel_deviates": "deviated", "channel_stuck": "stuck", "channel_missing": "missing"}


def content(stretch: Stretch) -> Plain:
    index = {name: number for number, name in enumerate(stretch.channels)}
    latest = stretch.moments[-1].graph
    notes = [printable(note) for note in stretch.notes]
    if latest.cycles:
        notes.append(f"Shared cycles were set aside: {', '.join(f'{period:.4g}' for period in latest.cycles)} samples.")
    graphs = [[_row(link, index) for link in moment.graph.links] for moment in stretch.moments]
    strengths = [row[-1] for row in itertools.chain(*graphs) if row[-1] > 0]
    types: Counter[str] = Counter()
    for (kind, _), count in stretch.event_tally.items():
        types[kind.replace("_", " ")] += count
    return {
        "device": printable(stretch.device),
        "channels": [printable(name) for name in stretch.channels],
        "order": _ring_order(len(index), graphs),
        "start": stretch.start,
        "samples": [moment.sample for moment in stretch.moments],
        "times": [moment.time for moment in stretch.moments],
        "ready": [moment.graph.ready for moment in stretch.moments],
        "graphs": graphs,
        # A rare huge strength must not turn every other link pale.
        "strong": float(np.quantile(strengths, 0.98)) if strengths else 1.0,
        "shapes": _shapes(latest.links, index, notes),
        "events": [_event(event, index) for event in stretch.events],
        "event_types": dict(types.most_common()),
        "event_total": len(stretch.event_samples),
        "event_counts": stretch.per_moment(stretch.event_samples).tolist(),
        "gaps": [gap._asdict() for gap in stretch.gaps],
        "gap_total": len(stretch.gap_samples),
        "gap_counts": stretch.per_moment(stretch.gap_samples).tolist(),
        "lost": stretch.lost,
        "health": _health(stretch),
        "notes": notes,
        **together(stretch),
    }


def _short(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def _rounded(values: Any, span: float) -> list[Any]:
    """To a thousandth of the range that is drawn. NaN becomes null in the page."""
    decimals = 3 - int(np.floor(np.log10(span))) if 1e-200 < span < np.inf else 6
    plain: list[Any] = np.round(values, decimals).tolist()
    return plain


def _row(link: Link, index: dict[str, int]) -> LinkRow:
    return index[link.source], index[link.target], int(link.directed), link.lag, _short(link.strength)


def _ring_order(channels: int, graphs: list[list[LinkRow]]) -> list[int]:
    """An order that keeps channels near each other that are strongly or often linked, so that few edges cross."""
    closeness = np.zeros((channels, channels))
    for source, target, *_, strength in itertools.chain(*graphs):
        closeness[source, target] += strength
    if channels < 4 or not closeness.any():
        return list(range(channels))
    lengths = np.divide(closeness.max(), closeness, np.zeros_like(closeness), where=closeness > 0)
    distances = np.minimum(shortest_path(lengths, directed=False), 10 * channels)
    tree = linkage(distances[np.triu_indices(channels, 1)], "average", optimal_ordering=True)
    return [int(channel) for channel in leaves_list(tree)]


def _shapes(links: tuple[Link, ...], index: dict[str, int], notes: list[str]) -> list[Plain]:
    shapes = [
        {"link": _row(link, index), "low": shape.low, "high": shape.high}
        | {"curves": _rounded(shape.curves, np.ptp(shape.curves))}
        for link in sorted(links, key=lambda link: -link.strength)
        if (shape := link.response)
    ]
    if len(shapes) > MAX_SHAPES:
        notes.append(f"Shapes are drawn for the {MAX_SHAPES} strongest links.")
    return shapes[:MAX_SHAPES]


def _event(event: Event, index: dict[str, int]) -> Plain:
    names = [name for name in (event.source, event.target, event.channel) if name is not None]
    return {
        "sample": event.sample,
        "time": event.time,
        "type": event.type.replace("_", " "),
        "subject": printable((" → " if event.directed else " — ").join(names)),
        "detail": printable(event.detail),
        "channels": [index[name] for name in names if name in index],
    }


def _health(stretch: Stretch) -> list[Plain]:
    sums = [moment.sums for moment in stretch.moments]
    present = np.array([window.present for window in sums]).T
    counts = np.array([window.count for window in sums])
    means = np.where(present > 0, np.array([window.mean for window in sums]).T, np.nan)
    deviations = np.sqrt(np.array([window.squares for window in sums]).T.clip(0) / np.maximum(present, 1))
    missing = (counts - present) / np.maximum(counts, 1)
    rows = []
    for channel, name in enumerate(stretch.channels):
        troubles = [note.detail for note in stretch.moments[-1].graph.notes if note.channel == name]
        for kind, word in _CHANNEL_TROUBLES.items():
            if times := stretch.event_tally[kind, name]:
                troubles.append(f"{word} {'once' if times == 1 else f'{times:,} times'}")
        if absent := int(counts.sum() - present[channel].sum()):
            troubles.append(f"{_short(100 * absent / counts.sum(), 2):g}% of values missing")
        known = means[channel][present[channel] > 0]
        span = np.ptp(known) + deviations[channel].max() if known.size else 0.0
        rows.append(
            {
                "channel": channel,
                "trouble": printable("; ".join(troubles)),
                "means": _rounded(means[channel], span),
                "deviations": _rounded(deviations[channel], span),
                "missing": [_short(share, 2) or 0 for share in missing[channel]],
            }
        )
    return sorted(rows, key=lambda row: not row["trouble"])
