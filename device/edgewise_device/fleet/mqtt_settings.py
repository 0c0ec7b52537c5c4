"""What a user can set about the broker."""

from pathlib import Path

import msgspec

from edgewise_shared.errors import SettingError

_TOPIC_RULE = "up to 256 characters, without +, # or $, and with no empty level"


def _is_topic(text: str) -> bool:
    return len(text) <= 256 and text.isprintable() and not set(text) & set("+#$") and all(text.split("/"))


class MqttSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[mqtt]` table of the settings file."""

    host: str
    port: int | None = None
    """8883 with TLS, else 1883."""
    topic: str | None = None
    """What this device's topics start with. By default, edgewise/ and the device's identity."""
    tls: bool = True
    ca_file: Path | None = None
    """Trust this authority in place of the system's."""
    certificate_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password_file: Path | None = None
    home_assistant: str = "homeassistant"
    """Its discovery prefix. Empty for no announcement."""

    def __post_init__(self) -> None:
        rules = {
            "host": (
                self.host != "" and not set(self.host) & set("/ "),
                "a name or address, without mqtt://",
            ),
            "port": (self.port is None or 0 < self.port < 65536, "from 1 to 65535"),
            "topic": (self.topic is None or _is_topic(self.topic), _TOPIC_RULE),
            "home_assistant": (not self.home_assistant or _is_topic(self.home_assistant), _TOPIC_RULE),
            "tls": (self.tls or not (self.ca_file or self.certificate_file), "true to use certificates"),
            "key_file": (self.certificate_file or not self.key_file, "given together with certificate_file"),
            "password_file": (self.username or not self.password_file, "given together with username"),
        }
        for name, (holds, allowed) in rules.items():
            if not holds:
                raise SettingError(f"{name} must be {allowed}.")
