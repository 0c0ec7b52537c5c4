"""The message by which Home Assistant discovers the device. Its entities read the topics that are published anyway."""

import importlib.metadata

_NEWEST = "(value_json.open_incidents[-1].{} | truncate(250) if value_json.open_incidents else 'No incident')"


def discovery(topic: str, device: str, name: str) -> dict[str, object]:
    """The payload for PREFIX/device/DEVICE/config. A state there holds at most 255 characters."""

    def health(platform: str, name: str, value: str, **rest: str) -> dict[str, object]:
        value = f"'ON' if {value} else 'OFF'" if platform == "binary_sensor" else value
        return {
            "platform": platform,
            "name": name,
            "state_topic": f"{topic}/health",
            "value_template": f"{{{{ {value} }}}}",
            "availability_topic": f"{topic}/online",
            "payload_available": "true",
            "payload_not_available": "false",
            **rest,
        }

    link = {"device_class": "connectivity", "entity_category": "diagnostic"}
    count = {"state_class": "total", "entity_category": "diagnostic"}
    entities: dict[str, dict[str, object]] = {
        "incident": health("binary_sensor", "Incident", "value_json.open_incidents", device_class="problem"),
        "cause": health("sensor", "Cause", _NEWEST.format("cause")),
        "detail": health("sensor", "What happened", _NEWEST.format("detail")),
        "problem": health("binary_sensor", "Device problem", "value_json.problems", device_class="problem"),
        "sensor": health("binary_sensor", "Sensor", "value_json.sensor_connected", **link),
        "lost": health("sensor", "Lost samples", "value_json.lost_samples", **count),
        "online": {
            "platform": "binary_sensor",
            "name": "Online",
            "state_topic": f"{topic}/online",
            "payload_on": "true",
            "payload_off": "false",
            **link,
        },
        "opened": {  # It is always available, so its state changes once for each incident and at no other time.
            "platform": "event",
            "name": "New incident",
            "state_topic": f"{topic}/incidents",
            "event_types": ["opened"],
            "value_template": "{{ value if value_json.event_type == 'opened' else '{}' }}",
        },
    }
    version = importlib.metadata.version("edgewise")
    return {
        "device": {"identifiers": [device], "name": f"edgewise {name}", "model": "edgewise", "sw_version": version},
        "origin": {"name": "edgewise", "sw_version": version},
        "qos": 1,
        "components": {key: entity | {"unique_id": f"edgewise_{device}_{key}"} for key, entity in entities.items()},
    }
