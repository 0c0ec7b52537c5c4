"""Tables in which a column says whose reading each row is, as historians and databases export them."""

import functools
import itertools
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
from edgewise_shared.arrays import Flags, Floats, Ints

_IDENTITY = re.compile(
    r"(sensor|node|device|dev|station|channel|site|location|tag|var|variable|host|mote|entity|metric|measure|item|point"
    r"|signal|parameter|series|metadata|statistic)s? ?(id|name|no|path|eui)?|id|name|topic|field|measurement|key|mac"
    r"|target|capteur|messstelle"
)
_VALUE = re.compile(r"(\w+ )?(\w*(value|wert)|val|valeur|valor|state|reading|payload)( double)?|v")
_REMARK = re.compile(
    r"(\w+ )?(\w*(quali\w+|integrity|validity)|status|flags?|comments?|remarks?|notes?)( code| detail)?"
    r"|table|result|trial|ns|ms|millitm"
)
_OPC_GOOD, _OPC_USABLE = 192, (64, 255)
_LOOKED_AT = 20_000


class Stack(NamedTuple):
    names: tuple[str, ...]
    keys: list[int]
    """The columns that may tell series apart, the likeliest first."""
    values: list[int]
    dial: Dial
    alternatives: bool
    """The `values` are one reading, which stands in the column for its type."""
    qualities: list[int]
    """The columns that may call a reading bad."""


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
    first, spelled = head[:: 1 + len(head) // _LOOKED_AT], [words(name) for name in names]
    named = [column for column, name in enumerate(spelled) if _IDENTITY.fullmatch(name)]
    texts = [column for column, why in table.unusable.items() if why == TEXT]
    remarks = [column for column, name in enumerate(spelled) if _REMARK.fullmatch(name)]
    keys = [
        column
        for column in sorted({*named, *texts} - {*remarks}, key=lambda n: (n not in named, n not in texts, n))
        if names[column] not in options.drop and len(np.unique(first[:, column])) <= min(len(first) / 2, MAX_COLUMNS)
    ]
    keys = [names.index(name) for name in options.split_by] or keys
    if not keys:
        return None
    valued = {column for column, name in enumerate(spelled) if _VALUE.fullmatch(name)}
    aside = {*keys, *table.unusable, *find_clocks(names, head).keys() - valued, *(dial.columns if dial else ())}
    wanted = [
        n for n in range(len(names)) if not (n in aside or names[n] in options.drop or np.isnan(head[:, n]).all())
    ]
    wanted = [n for n in wanted if names[n] in options.pick] or wanted
    times = dial.read(head) if dial and not dial.counter else None
    apart = next((key for key in keys if _side_by_side(head, key, key in named, times, wanted)), None)
    # Beside its reading, a stacked table may repeat it, grade it, or say what never changes in a series.
    changing = [n for n in wanted if n in valued or not (n in remarks or _is_fixed(head[:_LOOKED_AT], keys, n))]
    values = [n for n in changing if n in valued] or changing
    single = len(values) == 1 or (bool(values) and _are_alternatives(first[:, values]))
    declared = keys[0] in named and valued.issuperset(changing)
    single &= len(wanted) == 1 or (not options.split_by and (apart is not None or declared))
    if single or options.split_by:
        if dial and times is not None and options.use_time:
            graded = [n for n in remarks if n in texts or np.mean(first[:, n] == _OPC_GOOD) > 0.5]
            recording.set_aside |= {names[n]: "not the column of values" for n in wanted if single and n not in values}
            return Stack(names, keys, values if single else wanted, dial, single, graded)
        if any(np.ptp(first[:, key]) > 0 for key in keys):
            raise recording.refusal("holds several series, and only their times can line them up. Add or use a clock.")
    if apart is not None and (apart in named or _changes(head[:, apart]).mean() > 0.3):
        raise recording.refusal(
            f"seems to hold several series, told apart by {names[apart]!r}. Give --split-by to make "
            "channels for each device, or --drop that column if it is one series."
        )
    return None


def _changes(series: Floats) -> Flags:
    return np.asarray(series[1:] != series[:-1])


def _is_fixed(rows: Floats, keys: list[int], column: int) -> bool:
    cells = np.nan_to_num(rows[:, [column, *keys]])
    return not any(_changes(cells[members, 0]).any() for members in _groups(cells[:, 1:]))


def _are_alternatives(cells: Floats) -> bool:
    return not np.any(np.fmax.reduce(cells, axis=1) > np.fmin.reduce(cells, axis=1))


def _side_by_side(rows: Floats, key: int, named: bool, times: Floats | None, measured: list[int]) -> bool:
    """Whether the series that a column tells apart cover the same time, in turns or one whole series after another."""
    turns = _changes(rows[:, key])
    if times is not None and turns.any() and turns.mean() <= 0.3:
        steps = np.diff(times)
        against = steps * np.sign(np.nansum(np.sign(steps))) < 0
        return bool(against[turns].mean() > 0.5)
    rows, turns = rows[:_LOOKED_AT], turns[: _LOOKED_AT - 1]
    keys = rows[:, key]
    count = len(np.unique(keys))
    if count < 2 or all(len(np.unique(keys[~np.isnan(rows[:, column])])) < 2 for column in measured):
        return False  # Devices that have columns of their own cannot be mixed up.
    if times is None:
        return bool(turns.mean() > 0.3 and (named or np.array_equal(keys[count:], keys[:-count])))
    at_once = np.diff(times[:_LOOKED_AT]) == 0
    return bool(named or (at_once.mean() > 0.3 and turns[at_once].mean() > 0.95))


def unstack(stack: Stack, table: Table, recording: Recording, options: RecordingOptions) -> list[Series]:
    """Read the whole table, and give each series that the user wants, in order of time."""
    names, keys, values, dial, alternatives, qualities = stack
    groups: dict[bytes, list[Floats]] = defaultdict(list)
    for rows in held((part.values for part in table.rows if len(part.values)), recording, len(values) + 1):
        cells = [rows[:, column] for column in values]
        readings = np.vstack([dial.read(rows), *([functools.reduce(np.fmax, cells)] if alternatives else cells)])
        for column in qualities:
            bad = [key for key, text in table.labels.items() if text.lower().startswith("bad")]
            grades, worded = rows[:, column], column in table.unusable
            readings[1:, np.isin(grades, bad) if worded else np.abs(grades - np.clip(grades, *_OPC_USABLE)) > 0] = (
                np.nan
            )
        for members in _groups(np.nan_to_num(rows[:, keys], copy=False)):
            groups[np.nan_to_num(rows[members[0], keys]).tobytes()].append(readings.take(members, axis=1))
        if len(groups) > MAX_COLUMNS:
            raise recording.refusal(f"has over {MAX_COLUMNS:,} series. If a column does not name them, --drop it.")
    found = [[table.labels.get(key, f"{key:.15g}") for key in np.frombuffer(group).tolist()] for group in groups]
    numeric = [any(not np.isnan(part[1:]).all() for part in parts) for parts in groups.values()]
    titles, telling = _titles(found, numeric)
    series = []
    for title, parts in zip(titles, groups.values(), strict=True):
        readings = np.hstack(parts)
        parts.clear()
        for column, row in zip(values, readings[1:], strict=not alternatives):
            one = Series.of(title if len(readings) == 2 else f"{title}.{names[column]}", readings[0], row, dial)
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


def _titles(found: list[list[str]], numeric: list[bool]) -> tuple[tuple[str, ...], list[int]]:
    """A name for each series from the fewest keys that tell the `numeric` ones apart, and which keys those are."""
    telling, used = list(range(len(found[0]))), list(itertools.compress(found, numeric))
    for place in sorted(telling, key=lambda place: (len({keys[place] for keys in used}), -place)):
        rest = [other for other in telling if other != place]
        if rest and len({tuple(keys[other] for other in rest) for keys in used}) == len(used):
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
    recording.channels, recording.set_aside = chosen.channels, recording.set_aside | chosen.set_aside
    return [
        series[n]._replace(name=chosen.names[n], values=chosen.without_codes(series[n].values)) for n in chosen.used
    ]
