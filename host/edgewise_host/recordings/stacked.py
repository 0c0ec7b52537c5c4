"""Tables in which a column says whose reading each row is, as historians and databases export them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.clocks import find_clocks, words
from edgewise_device.readings.columns import choose_columns
from edgewise_device.readings.dials import Dial
from edgewise_device.readings.names import distinct
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.rows import MAX_COLUMNS, TEXT, Table, held
from edgewise_host.recordings.series import Series
from edgewise_shared.arrays import Floats, Ints

_IDENTITY = re.compile(
    r"(sensor|node|device|dev|station|channel|site|tag|variable|host|mote|entity|metric|item|point|signal|parameter"
    r"|series|metadata|statistic) ?(id|name|no|path|eui)?|id|name|topic|field|measurement|key|mac"
)
_VALUE = re.compile(r"(\w+ )?(value|val|state|reading)|v")
_REMARK = re.compile(r"(\w+ )?(quality|status|flags?|comments?|remarks?|notes?)( code)?|table|result")
_LOOKED_AT = 20_000


class Stack(NamedTuple):
    names: tuple[str, ...]
    keys: list[int]
    """The columns that may tell series apart, the likeliest first."""
    values: list[int]
    dial: Dial


def value_column(names: Sequence[str], numeric: Iterable[int]) -> int | None:
    """The one column of values, if the names say that the table is stacked."""
    spelled = [words(name) for name in names]
    values = [column for column, name in enumerate(spelled) if _VALUE.fullmatch(name)]
    clocks = find_clocks(names, np.zeros((2, len(names))))
    others = {n for n in numeric if not (_IDENTITY.fullmatch(spelled[n]) or _REMARK.fullmatch(spelled[n]))}
    stacked = len(values) == 1 and others <= {*values, *clocks} and any(map(_IDENTITY.fullmatch, spelled))
    return values[0] if stacked else None


def find_stack(
    names: tuple[str, ...],
    head: Floats,
    table: Table,
    dial: Dial | None,
    recording: Recording,
    options: RecordingOptions,
) -> Stack | None:
    """None if each row is a sample of one system. Rows from several devices, read as one series, would be nonsense."""
    if absent := [name for name in options.split_by if name not in names]:
        raise recording.refusal(f"has no column {absent[0]!r}. Split by one of: {', '.join(names)}.")
    first, spelled = head[:_LOOKED_AT], [words(name) for name in names]
    named = [column for column, name in enumerate(spelled) if _IDENTITY.fullmatch(name)]
    texts = [column for column, why in table.unusable.items() if why == TEXT and column not in named]
    keys = [
        column
        for column in named + texts
        if names[column] not in options.drop
        and not _REMARK.fullmatch(spelled[column])
        and len(np.unique(first[:, column])) <= min(len(first) / 2, MAX_COLUMNS)
    ]
    keys = [names.index(name) for name in options.split_by] or keys
    if not keys:
        return None
    aside = {*keys, *table.unusable, *find_clocks(names, first), *(dial.columns if dial else ())}
    numeric = [n for n in range(len(names)) if n not in aside and not np.isnan(head[:, n]).all()]
    wanted = [n for n in numeric if names[n] not in options.drop]
    wanted = [n for n in wanted if names[n] in options.pick] or wanted
    if (value := value_column(names, wanted)) is not None and value not in aside:
        wanted = [value]
    times = dial.read(first) if dial and not dial.counter else None
    if len(wanted) == 1 or options.split_by:
        if dial and times is not None and options.use_time:
            return Stack(names, keys, wanted, dial)
        if any(np.ptp(first[:, key]) > 0 for key in keys):
            raise recording.refusal("holds several series, and only their times can line them up. Add or use a clock.")
    for key in keys:
        if _takes_turns(first, key, key in named, times, wanted):
            raise recording.refusal(
                f"seems to hold several series in turn, told apart by {names[key]!r}. Give --split-by to make "
                "channels for each device, or --drop that column if it is one series."
            )
    return None


def _takes_turns(rows: Floats, key: int, named: bool, times: Floats | None, measured: list[int]) -> bool:
    keys = rows[:, key]
    turns, count = keys[1:] != keys[:-1], len(np.unique(keys))
    if count < 2 or all(len(np.unique(keys[~np.isnan(rows[:, column])])) < 2 for column in measured):
        return False  # Devices that have columns of their own cannot be mixed up.
    if times is None:
        return bool(turns.mean() > 0.3 and (named or np.array_equal(keys[count:], keys[:-count])))
    at_once = np.diff(times) == 0
    return bool(turns.mean() > 0.3 if named else at_once.mean() > 0.3 and turns[at_once].mean() > 0.95)


def unstack(stack: Stack, table: Table, recording: Recording, options: RecordingOptions) -> list[Series]:
    """Read the whole table, and give each series that the user wants, in order of time."""
    names, keys, values, dial = stack
    qualities = [n for n, why in table.unusable.items() if why == TEXT and _REMARK.fullmatch(words(names[n]))]
    groups: dict[bytes, list[Floats]] = defaultdict(list)
    for rows in held((part.values for part in table.rows if len(part.values)), recording, len(values) + 1):
        readings = np.vstack([dial.read(rows), rows[:, values].T])
        if qualities and (bad := [key for key, text in table.labels.items() if text.lower().startswith("bad")]):
            readings[1:, np.isin(rows[:, qualities], bad).any(axis=1)] = np.nan
        for members in _groups(np.nan_to_num(rows[:, keys], copy=False)):
            groups[np.nan_to_num(rows[members[0], keys]).tobytes()].append(readings.take(members, axis=1))
        if len(groups) > MAX_COLUMNS:
            raise recording.refusal(f"has over {MAX_COLUMNS:,} series. If a column does not name them, --drop it.")
    found = [[table.labels.get(key, f"{key:.15g}") for key in np.frombuffer(group).tolist()] for group in groups]
    titles, telling = _titles(found)
    series = []
    for title, parts in zip(titles, groups.values(), strict=True):
        readings = np.hstack(parts)
        parts.clear()
        for column, row in zip(values, readings[1:], strict=True):
            one = Series.of(title if len(values) == 1 else f"{title}.{names[column]}", readings[0], row, dial)
            repeats = (np.diff(one.times) == 0) & (np.diff(one.values) != 0) if one.was_unordered else [0]
            if np.mean(repeats) > 0.3:
                raise recording.refusal(
                    f"has several values of {one.name} at the same times. Name the columns that tell them apart "
                    "with --split-by, or save each trial as a file of its own."
                )
            series.append(one)
    recording.form += f", stacked by {' and '.join(names[keys[place]] for place in telling)}"
    return _chosen(series, {names[n] for n in range(len(names))}, recording, options)


def _groups(keys: Floats) -> list[Ints]:
    """The numbers of the rows that have the same keys, in order of first appearance."""
    mixed = np.zeros(len(keys), np.uint64)
    for column in np.ascontiguousarray(keys.T).view(np.uint64):
        mixed = mixed * np.uint64(0x9E3779B97F4A7C15) + (column ^ column >> np.uint64(29))
    known = np.unique(mixed[:256])
    codes = np.searchsorted(known, mixed)
    if np.any(known.take(codes, mode="clip") != mixed):
        codes = np.searchsorted(np.unique(mixed), mixed)
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")
    return sorted(np.split(order, np.cumsum(np.bincount(codes))[:-1]), key=lambda members: members[0])


def _titles(found: list[list[str]]) -> tuple[tuple[str, ...], list[int]]:
    """A name for each series from the fewest keys that tell them apart, and which keys those are."""
    telling = list(range(len(found[0])))
    for place in sorted(telling, key=lambda place: (len({keys[place] for keys in found}), -place)):
        rest = [other for other in telling if other != place]
        if rest and len({tuple(keys[other] for other in rest) for keys in found}) == len(found):
            telling = rest
    titles = [".".join(filter(None, (keys[place] for place in telling)))[:200] or "unnamed" for keys in found]
    return distinct(titles), telling


def _chosen(series: list[Series], columns: set[str], recording: Recording, options: RecordingOptions) -> list[Series]:
    """`pick` and `drop` may name series as well as columns."""
    choices = options.columns.changed(
        pick=[name for name in options.pick if name not in columns],
        drop=[name for name in options.drop if name not in columns],
    )
    empty = {n: "no numbers" for n, one in enumerate(series) if np.isnan(one.values).all()}
    chosen = choose_columns([one.name for one in series], np.empty((0, len(series))), empty, choices, MAX_COLUMNS)
    if chosen.problem:
        raise recording.refusal(f"cannot be read as asked. {chosen.problem}")
    recording.channels, recording.set_aside = chosen.channels, chosen.set_aside
    return [
        series[n]._replace(name=chosen.names[n], values=chosen.without_codes(series[n].values)) for n in chosen.used
    ]
