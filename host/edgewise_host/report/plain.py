"""Numbers, cut down to what the page shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

Plain = dict[str, Any]


def short(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def rounded(values: Any, span: float) -> list[Any]:
    """To a thousandth of the range that is drawn. NaN becomes null in the page."""
    decimals = 3 - int(np.floor(np.log10(span))) if 1e-200 < span < np.inf else 6
    plain: list[Any] = np.round(values, decimals).tolist()
    return plain


def span_ends(low: float, high: float, digits: int = 3) -> list[str]:
    """With enough digits to tell them apart."""
    spare = np.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 3
    return [f"{short(end, digits + max(0, int(spare))):.12g}" for end in (low, high)]


def chart(curves: dict[str, Sequence[float | None]], **rest: Any) -> Plain:
    """For `chart` in charts.js: the values of each style of line, as whole numbers from 0 to 100."""
    values = np.array(list(curves.values()), float)
    known = values[np.isfinite(values)]
    least, most = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    levels = 100 * (values - least) / (most - least) if most > least else 50 + 0 * values
    rows = [[round(level) if -1 < level < 101 else None for level in row] for row in levels.tolist()]
    return {"curves": list(zip(curves, rows, strict=True)), "levels": span_ends(least, most)} | rest
