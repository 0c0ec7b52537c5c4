"""The settings file: one table for each part of the service, and no key that is not known."""

import difflib
import math
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.fleet.settings import MqttSettings
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.errors import SettingError, check_rules
from edgewise_shared.paths import expand_home
from edgewise_shared.ports import DEFAULT_BAUD

MAX_WINDOW = 1_000_000


class ServiceSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[service]` table."""

    sensor: str
    """The sensor's serial port or pyserial URL."""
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
            "link": (self.link not in ("", self.sensor), "a serial port other than the sensor's"),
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
    estimator: EstimatorSettings = EstimatorSettings()
    mqtt: MqttSettings | None = None


_TABLES: dict[str, type[msgspec.Struct]] = {
    "service": ServiceSettings,
    "sensor": SensorSettings,
    "estimator": EstimatorSettings,
    "mqtt": MqttSettings,
}


def load_settings(file: Path | None = None, **tables: dict[str, Any]) -> Settings:
    """Read `file`, if any, and lay `tables` over it. A relative path in the file counts from the file's folder."""
    merged = _read(file) if file else {}
    for name, changes in tables.items():
        merged[name] = merged.get(name, {}) | changes
    _check_names(merged, file)
    for key in ("sensor", "state"):
        if key not in merged.get("service", {}):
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
        for key in keys:
            if key not in _TABLES[table].__struct_fields__:
                raise SettingError(f"In {file}, [{table}] has no setting {key!r}. {_advice(key, table)}")


def _advice(key: str, table: str) -> str:
    for name, kind in _TABLES.items():
        if key in kind.__struct_fields__:
            return f"Put it under [{name}]."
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
        if not isinstance(value, dict):
            raise SettingError(f"In {file}, {key} stands outside any table. Put it under one, such as [service].")
    return tables
