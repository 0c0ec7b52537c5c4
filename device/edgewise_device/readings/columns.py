"""Which columns are channels."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from edgewise_device.readings.clocks import CLOCK, find_clocks
from edgewise_shared.arrays import Floats


class Choices(Protocol):
    """What a user has said about the columns, as in `SensorSettings`."""

    @property
    def names(self) -> Sequence[str]: ...
    @property
    def pick(self) -> Sequence[str]: ...
    @property
    def drop(self) -> Sequence[str]: ...
    @property
    def failure_codes(self) -> Sequence[float]: ...


class Columns(NamedTuple):
    names: tuple[str, ...]
    """Of all columns, after any renaming."""
    used: list[int]
    reasons: dict[int, str]
    """Why each other column is no channel."""
    clocks: list[int]
    stamps: list[int]
    """Those of `clocks` that were written as dates."""
    failure_codes: Sequence[float]
    problem: str | None
    """What the user must put right."""

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.names[column] for column in self.used)

    @property
    def set_aside(self) -> dict[str, str]:
        return {self.names[column]: why for column, why in sorted(self.reasons.items())}

    def samples(self, rows: Floats) -> Floats:
        """The channels among rows of all columns, with NaN for each failure code."""
        return self.without_codes(rows if len(self.used) == rows.shape[1] else rows.take(self.used, axis=1))

    def without_codes(self, values: Floats) -> Floats:
        for code in self.failure_codes:
            values = np.where((values == code) | (values == np.float32(np.clip(code, -3e38, 3e38))), np.nan, values)
        return values


def choose_columns(
    found: Sequence[str], window: Floats, unusable: dict[int, str], choices: Choices, limit: int
) -> Columns:
    """Choose from the first rows, `window`. `limit` is the most channels that the caller can take.

    `unusable` gives the columns that cannot be channels, and why. That is `CLOCK` for one that holds dates as seconds.
    """
    given, pick, drop = choices.names, choices.pick, choices.drop
    names, problem = list(given if len(given) == len(found) else found), None
    stamps = [column for column, why in unusable.items() if why == CLOCK]
    clocks = find_clocks(names, window) | dict.fromkeys(stamps, CLOCK)
    reasons = clocks | unusable
    if given and len(given) != len(names):
        measured = [column for column in range(len(names)) if column not in reasons]
        if len(given) == len(measured):
            for column, name in zip(measured, given, strict=True):
                names[column] = name
        else:
            problem = f"{len(given)} names are set, but there are {len(measured)} channels. Name each one."
    for column, name in enumerate(names):
        if name in pick and column not in unusable:
            reasons.pop(column, None)
            clocks.pop(column, None)
        elif name in drop or pick:
            reasons.setdefault(column, "dropped" if name in drop else "not picked")
    if absent := [name for name in (*pick, *drop) if name not in names]:
        problem = f"There is no column {absent[0]!r}. Pick and drop among: {', '.join(names)}."
    used = [column for column in range(len(names)) if column not in reasons]
    if len(used) > limit:
        problem, used = f"There are {len(used)} channels, and the limit is {limit}. Pick fewer.", []
    elif not used and not problem:
        problem = f"No channel is left among {', '.join(names)}. Pick those that are measurements."
    return Columns(tuple(names), used, reasons, sorted(clocks), stamps, choices.failure_codes, problem)
