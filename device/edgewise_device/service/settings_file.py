"""The settings file: one table for each part of the service, and no key that is not known."""

import difflib
import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.fleet.mqtt_settings import MqttSettings
from edgewise_device.sensors.rig import Rig, make_rig
from edgewise_device.sensors.settings import OwnSettings, SensorSettings
from edgewise_shared.errors import SettingError, check_rules
from edgewise_shared.paths import expand_home
from edgewise_shared.ports import DEFAULT_BAUD

MAX_WINDOW = 1_000_000


class ServiceSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[service]` table."""

    sensor: str | tuple[str, ...] = ()
    """The serial port or pyserial URL of each sensor that has no table of its own."""
    period: float | None = None
    """Seconds between the samples into which the sensors are joined. By default, the fastest sensor's."""
    state: Path
    """The folder of the store and the checkpoint."""
    link: str | None = None
    """The serial port on which to answer the host."""
    link_baud: int = DEFAULT_BAUD
    window: int | None = None
    """Samples in a snapshot. By default it grows with the number of channels."""
    disk_mb: int = 1000
    keep_samples: bool | None = None
    """Store all raw samples, or none. By default, as many as an SD card bears."""
    queue_mb: int = 20
    checkpoint_minutes: float | None = None
    """By default a crash costs at most 10 minutes of learning."""
    prometheus: Path | None = None
    """The textfile to keep current."""

    def __post_init__(self) -> None:
        minutes = self.checkpoint_minutes
        rules = {
            "sensor": (self.sensor != "", "a serial port"),
            "period": (self.period is None or 1e-5 <= self.period <= 86_400, "from 0.00001 to 86,400 seconds"),
            "link": (self.link != "", "a serial port"),
            "link_baud": (50 <= self.link_baud <= 100_000_000, "from 50 to 100,000,000"),
            "window": (self.window is None or 2 <= self.window <= MAX_WINDOW, f"from 2 to {MAX_WINDOW:,}"),
            "disk_mb": (self.disk_mb >= 1, "at least 1"),
            "queue_mb": (self.queue_mb >= 1, "at least 1"),
            "checkpoint_minutes": (minutes is None or 0 < minutes < math.inf, "above 0"),
            "prometheus": (self.prometheus is None or self.prometheus.suffix == ".prom", "a file that ends in .prom"),
        }
        check_rules(self, rules)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    service: ServiceSettings
    sensor: SensorSettings = SensorSettings()
    sensors: dict[str, OwnSettings] = {}
    estimator: EstimatorSettings = EstimatorSettings()
    mqtt: MqttSettings | None = None

    def rig(self, only: Sequence[str] = ()) -> Rig:
        """The sensors of both `[service]` and `[sensors]`, or `only` those that a command line names."""
        listed = [self.service.sensor] if isinstance(self.service.sensor, str) else self.service.sensor
        ports = only or [*listed, *(f"{name}={own.port}" for name, own in self.sensors.items())]
        if not ports:
            raise SettingError("No sensor is given. Add --sensor, or set it under [service] in the --config file.")
        rig = make_rig(ports, self.sensor, self.sensors, self.service.period)
        if any(sensor.port == self.service.link for sensor in rig.sensors):
            raise SettingError(f"The link is {self.service.link}. Give a serial port other than the sensor's.")
        return rig


_TABLES: dict[str, type[msgspec.Struct]] = {
    "service": ServiceSettings,
    "sensor": SensorSettings,
    "sensors": OwnSettings,
    "estimator": EstimatorSettings,
    "mqtt": MqttSettings,
}


def load_settings(file: Path | None = None, **tables: dict[str, Any]) -> Settings:
    """Read `file`, if any, and lay `tables` over it. A relative path in the file counts from the file's folder."""
    merged = _read(file) if file else {}
    for name, changes in tables.items():
        merged[name] = merged.get(name, {}) | changes
    _check_names(merged, file)
    common = {key: value for key, value in merged.get("sensor", {}).items() if key not in ("names", "pick", "drop")}
    merged["sensors"] = {name: common | own for name, own in merged.get("sensors", {}).items()}
    for key in ("sensor", "state"):
        if key not in merged.get("service", {}) and not (key == "sensor" and merged.get("sensors")):
            raise SettingError(f"No {key} is given. Add --{key}, or set it under [service] in the --config file.")

    def to_path(_: type, text: str) -> Path:
        return (file.parent if file else Path()) / expand_home(text)

    try:
        return msgspec.convert(merged, Settings, dec_hook=to_path)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`")
        raise SettingError(f"Bad setting{f' for {file}' if file else ''}: {cause}") from error


def _check_names(tables: dict[str, Any], file: Path | None) -> None:
    """Before all else, since a misspelt or misplaced key would pass for a missing one."""
    for table, keys in tables.items():
        if table not in _TABLES:
            known = ", ".join(f"[{name}]" for name in _TABLES)
            raise SettingError(f"In {file}, there is no table [{table}]. Choose from: {known}.")
        for title, part in _parts(table, keys, file):
            for key in part:
                if key not in _TABLES[table].__struct_fields__:
                    raise SettingError(f"In {file}, [{title}] has no setting {key!r}. {_advice(key, table)}")


def _parts(table: str, keys: dict[str, Any], file: Path | None) -> list[tuple[str, dict[str, Any]]]:
    if table != "sensors":
        return [(table, keys)]
    if not all(isinstance(part, dict) for part in keys.values()):
        raise SettingError(f"In {file}, [sensors] holds a setting. Give each sensor a table, such as [sensors.boiler].")
    return [(f"sensors.{name}", part) for name, part in keys.items()]


def _advice(key: str, table: str) -> str:
    for name, kind in _TABLES.items():
        if key in kind.__struct_fields__:
            return f"Put it under [{name}{'.NAME' * (name == 'sensors')}]."
    known = _TABLES[table].__struct_fields__
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."


def _read(file: Path) -> dict[str, Any]:
    try:
        tables = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingError(f"Cannot read {file}: {error.strerror}. Check the name.") from error
    except ValueError as error:
        raise SettingError(f"{file} is not TOML: {error}. Correct it there.") from error
    for key, value in tables.items():
        if isinstance(value, list) and key in ("sensor", "sensors"):
            raise SettingError(f"In {file}, {key} is a list. Give each sensor a table, such as [sensors.boiler].")
        if not isinstance(value, dict):
            raise SettingError(f"In {file}, {key} stands outside any table. Put it under one, such as [service].")
    return tables
