"""Settling the order of a file's dates, and noting their zone.

Each date is read in all three orders, and the one under which time runs most evenly is taken.
"""

import re

import numpy as np

from edgewise_device.readings.dates import ORDERS, ZONE
from edgewise_host.recordings.clock import Calendar
from edgewise_shared.arrays import Floats


class DateReader:
    """It chooses part by part, as a recording's first day does not tell the orders apart."""

    def __init__(self, calendar: Calendar, order: str | None, example: str) -> None:
        self._calendar = calendar
        likeliest = "month" if example.lower().rstrip(". ").endswith(("am", "pm", ".m")) else "day"
        likeliest = "year" if re.match(r"\d\d?-\d", example) else likeliest
        self._unevenness = np.array(
            [0.01 * (name != likeliest) + 1e12 * (order not in (None, name)) for name in ORDERS]
        )
        self._last: Floats = np.empty((0, ZONE))
        self._order = 0

    def seconds(self, readings: Floats) -> Floats:
        """`readings` has the rows that `add_date` has filled."""
        calendar, known = self._calendar, ~np.isnan(readings[:, :ZONE])
        counts = [np.count_nonzero(column) for column in known.T]
        self._unevenness += 100.0 * (max(counts) - np.array(counts))  # A date that cannot be weighs most.
        if sorted(counts)[1]:
            steps = np.diff(np.concatenate([self._last, readings[:, :ZONE]]).T)
            changes, smaller = np.abs(np.diff(steps)), np.minimum(np.abs(steps[:, 1:]), np.abs(steps[:, :-1]))
            orders, _ = large = np.nonzero(changes > 3600)
            self._unevenness += np.bincount(orders, np.log1p(changes[large] / (3600 + smaller[large])), ZONE)
        order = int(self._unevenness.argmin())
        if len(self._last) and np.isfinite(jump := self._last[0, self._order] - self._last[0, order]):
            calendar.shift += jump  # So that time stays continuous if the choice has changed.
        self._order = order
        seconds = readings[:, order]
        if counts[order]:
            self._last = readings[len(known) - 1 - known[::-1, order].argmax(), None, :ZONE].copy()
            rivals = (self._unevenness < self._unevenness[order] + 0.1) & (self._last[0] != self._last[0, order])
            calendar.doubt = ORDERS[order] if rivals.any() else ""
        self._note_zones(seconds, readings[:, ZONE])
        return np.asarray(seconds + calendar.shift)

    def _note_zones(self, seconds: Floats, offsets: Floats) -> None:
        """Of each stretch with one offset, the first and the last time are kept."""
        if len(offsets) and not np.isnan(low := np.fmin.reduce(offsets)):
            if np.fmax.reduce(offsets) == low:
                seconds, offsets = np.array([np.fmin.reduce(seconds), np.fmax.reduce(seconds)]), np.full(2, low)
            seen = np.vstack([*self._calendar.offsets, np.column_stack([seconds, offsets])])
            seen = seen[seen[:, 0].argsort(kind="stable")]
            seen = seen[~np.isnan(seen).any(axis=1)]
            changes = np.diff(seen[:, 1], prepend=np.nan, append=np.nan) != 0
            self._calendar.offsets = list(map(tuple, seen[changes[1:] | changes[:-1]].tolist()))
            self._calendar.unix = True
