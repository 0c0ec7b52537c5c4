"""What a user can set about the sensors. The format is not among it: that is read from the stream."""

import math
from typing import Any, Self

import msgspec

from edgewise_shared.errors import SettingError, check_rules
from edgewise_shared.ports import DEFAULT_BAUD


class SensorSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[sensor]` table of the settings file."""

    baud: int = DEFAULT_BAUD
    names: tuple[str, ...] = ()
    """Names in place of the stream's own, in order: for every column, or for all but the clocks."""
    pick: tuple[str, ...] = ()
    """Use only these columns, even one that looks like a clock."""
    drop: tuple[str, ...] = ()
    failure_codes: tuple[float, ...] = ()
    """Values that mean "no reading"."""
    silence: float = 0.0
    """Reopen the port after this many seconds without a byte. 0 goes by the sensor's own pace."""

    def __post_init__(self) -> None:
        rules = {
            "baud": (50 <= self.baud <= 100_000_000, "from 50 to 100,000,000"),
            "names": (all(self.names) and len(set(self.names)) == len(self.names), "distinct and not empty"),
            "drop": (not set(self.drop) & set(self.pick), "free of the names in 'pick'"),
            "failure_codes": (all(map(math.isfinite, self.failure_codes)), "finite numbers"),
            "silence": (0 <= self.silence < math.inf, "0 (automatic) or more seconds"),
        }
        check_rules(self, rules)

    def changed(self, **changes: Any) -> Self:
        """A copy with other values, checked like a settings file."""
        try:
            return msgspec.convert(msgspec.structs.asdict(self) | changes, type(self))
        except msgspec.ValidationError as error:
            raise SettingError(f"Bad sensor setting: {error}") from error


class OwnSettings(SensorSettings, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A `[sensors.NAME]` table of the settings file."""

    port: str
