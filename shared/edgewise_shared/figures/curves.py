"""One link's step response and shape, and all links' strengths over time."""

import textwrap
from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from edgewise_shared.errors import EdgewiseError
from edgewise_shared.figures.sheet import BLUE, GREY, ORANGE, Sheet, new_sheet
from edgewise_shared.graph import Graph, Link, Response, StepResponse
from edgewise_shared.text import printable, short_names, time_unit

MOST_ROWS = 16


def draw_link(link: Link, period_s: float | None) -> Sheet:
    panels = sum(curve is not None for curve in (link.step_response, link.response))
    if not panels:
        raise EdgewiseError(
            f"No curves were kept for {link.label}. Draw it from the latest graph, or from a recording."
        )
    source, target = short_names([link.source, link.target], 24)
    with new_sheet(max(4.6, 3.5 * panels), 3.1) as sheet:
        words = ", ".join(filter(None, [link.effect(period_s), link.certainty and f"support {link.certainty}"]))
        sheet.suptitle(
            f"{source} {'→' if link.directed else '—'} {target}\n{textwrap.fill(printable(words), 50 * panels)}"
        )
        axes = list(sheet.subplots(1, panels, squeeze=False)[0])
        if link.step_response:
            _draw_step(axes[0], link, link.step_response, period_s, source)
        if link.response:
            _draw_shape(axes[-1], link.response, source)
        for panel in axes:
            panel.set_ylabel(f"change of {target}")
    return sheet


def _draw_step(axes: Axes, link: Link, step: StepResponse, period_s: float | None, source: str) -> None:
    length, unit = (1, "samples") if period_s is None else time_unit(step.samples[-1] * period_s)
    scale = (period_s or 1) / length
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.plot(np.multiply(step.samples, scale), step.changes, color=BLUE)
    if link.gain is not None:
        axes.axhline(link.gain, color=GREY, linewidth=0.8, linestyle=":", label="settled")
        if link.response_samples is not None:
            axes.plot(link.response_samples * scale, 0.63 * link.gain, "o", color=ORANGE, markersize=4, label="63%")
        axes.legend(loc="center right")
    axes.set_xlabel(f"{unit} after {source} steps up by 1")


def _draw_shape(axes: Axes, shape: Response, source: str) -> None:
    low, typical, high = shape.curves
    values = np.linspace(shape.low, shape.high, len(typical))
    axes.plot(values, typical, color=BLUE, label="typical", zorder=3)
    if shape.interacts:
        axes.plot(values, low, ":", color=GREY, label="low")
        axes.plot(values, high, "--", color=GREY, label="high")
        axes.legend(title="other inputs")
    axes.set_xlabel(source)


def draw_strengths(history: Sequence[tuple[int, float | None, Graph]], zone: tzinfo | None = None) -> Sheet:
    """A row for each link, blank where it is absent. Each graph comes after its sample and its time, if known."""
    graphs = [graph for _, _, graph in history]
    times = [time for _, time, _ in history if time is not None]
    moments: list[Any] = [sample for sample, _, _ in history]
    if len(times) == len(history) and times == sorted(times):  # A clock that jumps back would fold the chart.
        moments = [datetime.fromtimestamp(time, UTC).astimezone(zone) for time in times]
    strengths: dict[str, Any] = {}
    latest: dict[str, Link] = {}
    for place, graph in enumerate(graphs):
        for link in graph.links:
            strengths.setdefault(link.label, np.full(len(graphs), np.nan))[place] = link.strength
            latest[link.label] = link
    if not strengths:
        raise EdgewiseError("There is no link at any moment, so there are no strengths to draw. Record more.")
    labels = sorted(strengths, key=lambda label: -np.nansum(strengths[label]))[:MOST_ROWS]
    channels = list(dict.fromkeys(name for link in latest.values() for name in (link.source, link.target)))
    names = dict(zip(channels, short_names(channels, 20), strict=True))
    with new_sheet(7, 0.9 + 0.42 * len(labels)) as sheet:
        rows = sheet.subplots(len(labels), 1, sharex=True, squeeze=False)[:, 0]
        for axes, label in zip(rows, labels, strict=True):
            link = latest[label]
            colour = GREY if link.doubtful else BLUE if link.kind == "lagged" else ORANGE
            axes.fill_between(moments, strengths[label], color=colour, alpha=0.2, linewidth=0)
            axes.plot(moments, strengths[label], ".-", color=colour, linewidth=1, markersize=1)
            name = f"{names[link.source]} {'→' if link.directed else '—'} {names[link.target]}{' ?' * link.doubtful}"
            axes.set_ylabel(name, rotation=0, ha="right", va="center")
            axes.tick_params("y", labelsize=7)
            # Slow links are far weaker than fast ones, and an early estimate can be wild.
            axes.set_ylim(0, 1.1 * min(np.nanmax(strengths[label]), 3 * np.nanmedian(strengths[label])) or 1)
        some = f": the {len(labels)} strongest of {len(strengths):,}" * (len(labels) < len(strengths))
        rows[0].set_title(f"Strength of each link{some}", loc="left")
        if isinstance(first := moments[0], datetime):
            locator = dates.AutoDateLocator(tz=first.tzinfo)  # type: ignore[no-untyped-call]
            rows[-1].xaxis.set_major_locator(locator)
            rows[-1].xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=first.tzinfo))  # type: ignore[no-untyped-call]
        rows[-1].set_xlabel(f"time ({first.tzinfo})" if isinstance(first, datetime) else "sample")
    return sheet
