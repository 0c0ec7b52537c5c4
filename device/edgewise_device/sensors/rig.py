"""Which sensors a device has, each with its name, port and settings."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edgewise_device.readings.names import distinct, is_placeholder
from edgewise_device.sensors.settings import OwnSettings, SensorSettings
from edgewise_shared.errors import SettingError

MAX_SENSORS = 32
_NAME = r"[\w-]+"


class Sensor(NamedTuple):
    name: str
    port: str
    settings: SensorSettings


class Rig(NamedTuple):
    """`pick` and `drop` apply to the joined channels."""

    sensors: tuple[Sensor, ...]
    period: float | None = None
    pick: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()

    def joined_channels(self, sent: Sequence[Sequence[str]]) -> dict[tuple[int, str], str]:
        """The chosen channels' names, by the sensor's place and its own name for them.

        A name that two sensors send gets each one's name before it.

        >>> list(make_rig(["boiler=COM3", "room=COM4"]).joined_channels([["temp", "flow"], ["temp"]]).values())
        ['boiler.temp', 'flow', 'room.temp']
        """
        counts = Counter(name for own in sent for name in own)
        chosen = {}
        for at, (sensor, own) in enumerate(zip(self.sensors, sent, strict=True)):
            for name in own:
                spellings = {name, full := f"{sensor.name}.{name}"}
                if spellings.isdisjoint(self.drop) and not (self.pick and spellings.isdisjoint(self.pick)):
                    chosen[at, name] = full if counts[name] > 1 else name
        return dict(zip(chosen, distinct(list(chosen.values())), strict=True))

    def unknown_choice(self, sent: Sequence[Sequence[str]]) -> str | None:
        """The problem, if all sensors have shown their channels and a picked or dropped name is none of them."""
        pairs = [(sensor.name, name) for sensor, own in zip(self.sensors, sent, strict=True) for name in own]
        unknown = sorted({*self.pick, *self.drop}.difference(*((name, f"{by}.{name}") for by, name in pairs)))
        if unknown and all(sent):
            return f"There is no channel {unknown[0]!r}. Pick and drop among: {', '.join(map('.'.join, pairs))}."
        return None

    def with_options(self, options: Mapping[str, Any]) -> Rig:
        """Lay the options of a command line over the settings. Its `baud` and `names` hold one entry for each use."""
        count, options = len(self.sensors), dict(options)
        bauds, names = options.pop("baud", ()), options.pop("names", ())
        across = {key: options.pop(key) for key in ("pick", "drop") if key in options and count > 1}
        if count == 1:
            bauds, names = bauds[-1:], names and (sum(names, ()),)
        each = {"baud": bauds * count if len(bauds) == 1 else bauds, "names": names}
        for key, values in each.items():
            if len(values) not in (0, count):
                raise SettingError(f"There are {count} sensors. Give --{key} once for each, in the same order.")
        sensors = (
            sensor._replace(settings=sensor.settings.changed(**options, **{k: v[at] for k, v in each.items() if v}))
            for at, sensor in enumerate(self.sensors)
        )
        return self._replace(sensors=tuple(sensors), **across)


class Naming:
    """Tells a channel under a new name from a new channel. It is the same one if only its prefix has come or gone, or
    if it keeps its place and either name is a placeholder or the user's own.
    """

    def __init__(self, rig: Rig, sent: Sequence[Sequence[str]]) -> None:
        self._rig, self._sent = rig, list(sent)
        self._renamed: dict[str, str] = {}

    def follow(self, sent: Sequence[Sequence[str]]) -> dict[str, str]:
        """From old name to new, at the latest change of the sensors' channels."""
        if list(sent) != self._sent:
            before, after = map(self._rig.joined_channels, (self._sent, sent))
            keys = {key: key for key in before}
            for at, (sensor, olds, news) in enumerate(zip(self._rig.sensors, self._sent, sent, strict=True)):
                for old, new in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                    plainly = is_placeholder(old) or is_placeholder(new) or new in sensor.settings.names
                    if plainly and old not in news and new not in olds:
                        keys[at, old] = at, new
            self._renamed = {name: after[keys[key]] for key, name in before.items() if keys[key] in after}
            self._sent = list(sent)
        return self._renamed


def make_rig(
    ports: Sequence[str],
    shared: SensorSettings | None = None,
    tables: Mapping[str, OwnSettings] | None = None,
    period: float | None = None,
) -> Rig:
    """Each of `ports` is `PORT` or `NAME=PORT`. It takes the table with its name or port, or else `shared`.

    A sensor's default name is the end of its port's if that is a word, or else a number.

    >>> [sensor.name for sensor in make_rig(["/dev/ttyACM0", "boiler=COM3", "socket://rig:4000"]).sensors]
    ['ttyACM0', 'boiler', 'sensor3']
    """
    shared, tables = shared or SensorSettings(), tables or {}
    for name in tables:
        if not re.fullmatch(_NAME, name):
            raise SettingError(f"A sensor cannot be named {name!r}. Use letters, digits, _ and -.")
    tabled = {table.port: name for name, table in tables.items()}
    pairs = [m.groups() if (m := re.fullmatch(f"({_NAME})=(.*)", port)) else (tabled.get(port), port) for port in ports]
    ends = [name or re.split(r"[/\\]", port)[-1] for name, port in pairs]
    across = sum(name not in tables for name, _ in pairs) != 1
    if across and shared.names:
        raise SettingError("The names under [sensor] cannot be those of every sensor. Put them under [sensors.NAME].")
    common = shared.changed(pick=(), drop=()) if across else shared
    sensors = []
    for number, ((given, port), end) in enumerate(zip(pairs, ends, strict=True), 1):
        plain = re.fullmatch(r"[^\W\d][\w-]{0,15}", end) and ends.count(end) == 1
        sensors.append(Sensor(given or (end if plain else f"sensor{number}"), port, tables.get(given or "", common)))
    _check(sensors)
    return Rig(tuple(sensors), period, *((shared.pick, shared.drop) if across else ()))


def _check(sensors: Sequence[Sensor]) -> None:
    if len(sensors) > MAX_SENSORS:
        raise SettingError(f"There are {len(sensors)} sensors, and the limit is {MAX_SENSORS}. Leave some out.")
    if not all(sensor.port for sensor in sensors):
        raise SettingError("A sensor's port is empty. Give a serial port.")
    ports = [os.path.realpath(sensor.port) if os.path.lexists(sensor.port) else sensor.port for sensor in sensors]
    for what, values in (("port", ports), ("name", [sensor.name for sensor in sensors])):
        if len(set(values)) < len(values):
            raise SettingError(f"Two sensors have the {what} {max(values, key=values.count)}. Give each its own.")
