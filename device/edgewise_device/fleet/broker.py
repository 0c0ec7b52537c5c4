"""One connection to an MQTT broker. It is used by one thread, and thrown away at the first failure."""

import ssl
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from edgewise_device.fleet.settings import MqttSettings
from edgewise_shared.errors import SettingError

KEEP_ALIVE_SECONDS = 30
ANSWER_SECONDS = 30.0


class Message(NamedTuple):
    topic: str
    payload: bytes
    retain: bool


class Access:
    """The broker's address and the credentials, read once at the start so that a bad file is refused there."""

    def __init__(self, settings: MqttSettings) -> None:
        self.host = settings.host
        self.port = settings.port or (8883 if settings.tls else 1883)
        self.username = settings.username
        self.password = self.tls = None
        reading = "password_file"
        try:
            if settings.password_file:
                self.password = settings.password_file.read_text("utf-8-sig").rstrip("\r\n")
            if settings.tls:
                reading = "ca_file"
                self.tls = ssl.create_default_context(cafile=settings.ca_file)
                if settings.certificate_file:
                    reading = "certificate_file or key_file"
                    self.tls.load_cert_chain(settings.certificate_file, settings.key_file, password="")
        except (OSError, ValueError) as error:
            raise SettingError(f"Cannot use the {reading} under [mqtt]: {error}. Check the file.") from error


class Connection:
    """Every failure is an `OSError`."""

    def __init__(self, access: Access, client_id: str, will: Message) -> None:
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        self._refusal: str | None = None
        client.on_connect = self._answered
        client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        client.username_pw_set(access.username, access.password)
        if access.tls:
            client.tls_set_context(access.tls)
        try:
            client.connect(access.host, access.port, KEEP_ALIVE_SECONDS)
        except UnicodeError as error:
            raise ConnectionError("that is not a host's name") from error
        try:
            self._wait_until(client.is_connected)
        except OSError:
            self.drop()
            raise

    def _answered(self, _client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._refusal = f"it answered '{reason}'"

    def publish(self, messages: Iterable[Message]) -> None:
        """Return once the broker has acknowledged them all."""
        receipts = [self._client.publish(topic, payload, qos=1, retain=retain) for topic, payload, retain in messages]
        if any(receipt.rc != MQTTErrorCode.MQTT_ERR_SUCCESS for receipt in receipts):
            raise ConnectionError("the connection was lost")
        self._wait_until(lambda: all(receipt.is_published() for receipt in receipts))

    def poll(self, seconds: float = 0.0) -> None:
        """Exchange what is waiting, and keep the connection alive."""
        if self._client.loop(seconds) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise ConnectionError(self._refusal or "the connection was lost")

    def _wait_until(self, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + ANSWER_SECONDS
        while not done():
            if time.monotonic() > deadline:
                raise TimeoutError("it does not answer")
            self.poll(1.0)

    def drop(self) -> None:
        """Close without a goodbye, so that the broker publishes the will."""
        if connected := self._client.socket():
            connected.close()

    def close(self) -> None:
        self._client.disconnect()
