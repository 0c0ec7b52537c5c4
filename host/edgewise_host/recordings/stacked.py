"""Tables in which a column says whose reading each row is, as historians and databases export them."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from edgewise_device.readings.clocks import DATE, find_clocks, named_clocks, words
from edgewise_device.readings.columns import choose_columns
from edgewise_device.readings.dates import DAY
from edgewise_device.readings.dials import Dial
from edgewise_device.readings.names import distinct
from edgewise_host.recordings.options import RecordingOptions
from edgewise_host.recordings.order import time_dial
from edgewise_host.recordings.recording import Recording
from edgewise_host.recordings.rows import HEXADECIMAL, MAX_COLUMNS, TEXT, Table, held
from edgewise_host.recordings.series import Series, share_near
from edgewise_shared.arrays import Flags, Floats, Ints

_IDENTITY = re.compile(
    r"(sensor|node|device|dev|station|channel|site|location|tag|var|variable|host|mote|entity|metric|measure|item|point"
    r"|signal|parameter|series|metadata|statistic)s? ?(id|name|no|path|eui)?|id|name|topic|field|measurement|key|mac"
    r"|capteur|messstelle"
)
_QUANTITY_TOO = re.compile(r"(sensor|signal|point|field|measure(ment)?|var(iable)?|parameter|metric|location|key)s?")
_MAYBE_IDENTITY = re.compile(r".+ id|addr(ess)?|register|room|zone|board|logger|machine|asset|meter|probe")
_VALUE = re.compile(r"(\w+ )?(\w*(value|wert)|val|valeur|valor|state|reading|payload)( double)?|v")
_THE_VALUE = re.compile(r"(var|tag|measure|mess)? ?(value|wert)( double)?|val|valeur|valor|payload")
_REMARK = re.compile(
    r"(\w+ )?(\w*(quali\w+|integrity|validity)|status|flags?|comments?|remarks?|notes?)( code| detail)?"
    r"|table|result|trial|ns|ms|millitm|min(imum)?|max(imum)?"
)
_OPC_GOOD, _OPC_UNCERTAIN = 192, 64
_LOOKED_AT = 20_000
_SHORTEST_COUNTER = 16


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


def is_entity_history(names: Sequence[str]) -> bool:
    """Home Assistant's, in which further columns hold attributes."""
    return {"entity id", "state"} <= set(map(words, names))


def value_column(names: Sequence[str], numeric: Collection[int]) -> int | None:
    """The one column of values, if the names say that the table is stacked."""
    if is_entity_history(names):
        return list(map(words, names)).index("state")
    values = _matching(_VALUE, names)
    if len(values) != 1 or not (named := naming_columns(names, numeric)):
        return None
    return values[0] if set(numeric) <= {*values, *named, *_matching(_REMARK, names), *named_clocks(names)} else None


def naming_columns(names: Sequence[str], numeric: Collection[int]) -> list[int]:
    """Those that name a series or a device. Numbers under "sensor" may as well be its readings."""
    doubtful = [] if _matching(_THE_VALUE, names) else [n for n in _matching(_QUANTITY_TOO, names) if n in numeric]
    return [column for column in _matching(_IDENTITY, names) if column not in doubtful]


def bookkeeping(names: Sequence[str], head: Floats, options: RecordingOptions) -> dict[int, str]:
    """The numbers that a database or logger puts beside the channels of a wide table."""
    found = dict.fromkeys(_opc_qualities(names, head), "a quality code")
    for column, (before, name) in enumerate(itertools.pairwise(map(words, names)), 1):
        if (before, name) == ("result", "table"):
            found[column] = "a table's number"
        elif before.endswith("time") and name in ("ms", "millitm") and np.isin(head[:, column], range(1000)).all():
            found[column] = DATE
    return {column: why for column, why in found.items() if names[column] not in options.pick}


def _matching(pattern: re.Pattern[str], names: Sequence[str]) -> list[int]:
    return [column for column, name in enumerate(names) if pattern.fullmatch(words(name))]


def _opc_qualities(names: Sequence[str], head: Floats) -> list[int]:
    return [column for column in _matching(_REMARK, names) if np.mean(head[:, column] == _OPC_GOOD) > 0.5]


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
    first = head[:: 1 + len(head) // _LOOKED_AT]
    numeric = [column for column in range(len(names)) if column not in table.unusable]
    named, remarks, valued = naming_columns(names, numeric), _matching(_REMARK, names), _matching(_VALUE, names)
    texts = [column for column, why in table.unusable.items() if why in (TEXT, HEXADECIMAL)]
    clocks = {*find_clocks(names, head).keys() - valued, *(dial.columns if dial else ())}
    hinted = {*_matching(_IDENTITY, names), *_matching(_MAYBE_IDENTITY, names)}
    others = {*(numeric if dial and dial.dated else hinted), *texts} - {*named, *remarks, *valued, *(clocks - hinted)}
    if not table.decoded and not is_entity_history(names):
        times = dial.read(head) * (dial.unit or 0.001) if dial and not dial.counter else None
        unpicked = (column for column in sorted(others) if names[column] not in options.pick)
        proven = (n for n in unpicked if _tells_apart(head[:, n], times, n in texts, n in hinted))
        named += itertools.islice(proven, 1)
    candidates = {*named} if is_entity_history(names) else {*named, *texts} - {*remarks}
    keys = [
        column
        for column in sorted(candidates, key=lambda n: (n not in named, n not in texts, n))
        if names[column] not in options.drop and _recurs(first[:, column])
    ]
    keys = [names.index(name) for name in options.split_by] or keys
    if not keys:
        return None
    if not dial or dial.counter:
        dial = _shared_count(names, head, keys, table, options)
    aside = {*keys, *table.unusable, *clocks, *(dial.columns if dial else ())}
    wanted = [
        n for n in range(len(names)) if not (n in aside or names[n] in options.drop or np.isnan(head[:, n]).all())
    ]
    wanted = [n for n in wanted if names[n] in options.pick] or wanted
    times = dial.read(head) if dial else None
    apart = next((key for key in keys if _side_by_side(head, key, key in named, times, wanted)), None)
    # Beside its reading, a stacked table may repeat it, grade it, or say what never changes in a series.
    changing = [n for n in wanted if n in valued or not (n in remarks or _is_fixed(head[:_LOOKED_AT], keys, n))]
    # Only a column that is plainly the value outweighs others that change. A "valve state" is one channel of many.
    plain = is_entity_history(names) or _matching(_THE_VALUE, names)
    values = (plain and [n for n in changing if n in valued]) or changing or wanted
    single = len(values) == 1 or (bool(values) and _are_alternatives(first[:, values]))
    declared = keys[0] in named and (set(changing) <= set(valued) or is_entity_history(names))
    single &= len(wanted) == 1 or (not options.split_by and (apart is not None or declared))
    if single or options.split_by:
        if dial and options.use_time:
            graded = [n for n in remarks if n in texts] + _opc_qualities(names, first)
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


def _recurs(keys: Floats) -> bool:
    known = keys[~np.isnan(keys)]
    return len(np.unique(known)) <= min(len(known) / 2, MAX_COLUMNS)


def _tells_apart(keys: Floats, times: Floats | None, worded: bool, hinted: bool) -> bool:
    """Whether a column behaves as one that names series, whatever it is called."""
    first = keys[:_LOOKED_AT]
    if not worded and np.any(first % 1 != 0):
        return False
    count = len(np.unique(first))
    in_turn = hinted and 1 < count < min(_SHORTEST_COUNTER, len(first) / 3) and np.all(first[count:] == first[:-count])
    if times is None or in_turn:
        return bool(in_turn)
    steps = np.abs(np.diff(times[:_LOOKED_AT]))
    if count > 1 and _changes(first).mean() > 0.3 and np.mean(steps == 0) < 0.1 and not _is_steady(steps):
        own = [np.abs(np.diff(times[rows])) for rows in _groups(first[:, None])]
        # Each keeps a pace that all together lack. So do the weekdays in a table without weekends.
        return all(len(steps) > 3 and _is_steady(steps) and np.median(steps) < DAY for steps in own)
    if worded or np.all(np.diff(times) > 0) or (sharing := len(times) / len(np.unique(times))) < 1.5:
        return False
    return 1 < len(np.unique(keys)) <= 1.5 * sharing and len(np.unique(times + 1j * keys)) > 0.99 * len(times)


def _is_steady(steps: Floats) -> bool:
    return share_near(steps, float(np.median(steps)), 0.25) >= 0.8


def _shared_count(
    names: tuple[str, ...], head: Floats, keys: list[int], table: Table, options: RecordingOptions
) -> Dial | None:
    """A clock that shows only within one series. A count is one if the series share it, and a row number is not."""
    own = head[np.all(head[:, keys] == head[0, keys], axis=1)]
    dial = time_dial(names, own, table, options) if len(own) > 1 else None
    shared = dial and (len(np.unique(dial.read(head))) < 0.75 * len(head) or not dial.counter)
    return dial if shared else None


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
            bad = [key for key in np.unique(rows[:, column]) if table.labels.get(key, "").lower().startswith("bad")]
            grades = rows[:, column]
            unfit = np.isin(grades, bad) if column in table.unusable else (grades < _OPC_UNCERTAIN) | (grades > 255)
            readings[1:, unfit] = np.nan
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
