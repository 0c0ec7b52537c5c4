"""Each channel's level over time, its range, and what is wrong with it."""

from collections.abc import Sequence

import numpy as np

from edgewise_host.report.plain import Plain, rounded, short, span_ends
from edgewise_host.report.stretch import Stretch
from edgewise_shared.text import printable
from edgewise_shared.window_sums import WindowSums

_CHANNEL_TROUBLES = {"channel_deviates": "deviated", "channel_stuck": "stuck", "channel_missing": "missing"}


def health(stretch: Stretch) -> list[Plain]:
    sums = [moment.sums for moment in stretch.moments]
    present = np.array([window.present for window in sums]).T
    counts = np.array([window.count for window in sums])
    means = np.where(present > 0, np.array([window.mean for window in sums]).T, np.nan)
    deviations = np.sqrt(np.array([window.squares for window in sums]).T.clip(0) / np.maximum(present, 1))
    missing = (counts - present) / np.maximum(counts, 1)
    ranges = _ranges(sums, stretch.moments[-1].sample - stretch.start)
    notes = [note for note in stretch.moments[-1].graph.notes if note.condition != "learning"]
    rows = []
    for channel, name in enumerate(stretch.channels):
        troubles = [note.detail for note in notes if note.channel == name]
        for kind, word in _CHANNEL_TROUBLES.items():
            if times := stretch.event_tally[kind, name]:
                troubles.append(f"{word} {'once' if times == 1 else f'{times:,} times'}")
        if absent := int(counts.sum() - present[channel].sum()):
            troubles.append(f"{short(100 * absent / counts.sum(), 2):g}% of values missing")
        known = means[channel][present[channel] > 0]
        span = np.ptp(known) + deviations[channel].max() if known.size else 0.0
        rows.append(
            {
                "channel": channel,
                "trouble": printable("; ".join(troubles)),
                "range": ranges[channel],
                "means": rounded(means[channel], span),
                "deviations": rounded(deviations[channel], span),
                "missing": [short(share, 2) or 0 for share in missing[channel]],
            }
        )
    return sorted(rows, key=lambda row: not row["trouble"])


def _ranges(sums: Sequence[WindowSums], samples: int) -> list[str]:
    """The lowest and highest values. If they are not known of all the samples, the words say so."""
    known = [window for window in sums if window.count and window.extremes is not None]
    if not known:
        return ["range not recorded"] * len(sums[0].mean)
    extremes = np.array([window.extremes for window in known])
    words = "{} to {}" if sum(window.count for window in known) >= samples else "at least {} to {}"
    ends = zip(np.fmin.reduce(extremes[:, 0]), np.fmax.reduce(extremes[:, 1]), strict=True)
    return [words.format(*span_ends(low, high, 4)) if low <= high else "no values" for low, high in ends]
