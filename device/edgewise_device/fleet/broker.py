"""One connection to an MQTT broker. It is used by one thread, and thrown away at the first failure."""

import itertools
import ssl
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edgewise_device.fleet.mqtt_settings import MqttSettings
from edgewise_shared.errors import SettingError

KEEP_ALIVE_SECONDS = 30
ANSWER_SECONDS = 30.0
_MOST_IN_FLIGHT = 20
_STRICT_FAILURES = range(78, 95)  # OpenSSL's codes for the checks of VERIFY_X509_STRICT.
_STRICT_ADVICE = (
    ". Python checks certificates strictly, and those from Mosquitto's own recipe lack extensions that it needs. "
    "Make new ones as docs/fleets.md shows"
)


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


class Denied(Exception):
    """The broker refused a message, and the connection lives on."""


class _OlderBroker(ConnectionError):
    pass


def connect(access: Access, client_id: str, will: Message) -> Connection:
    """By MQTT 5 if the broker knows it: under 3.1.1 it acknowledges even a message that it throws away."""
    try:
        return Connection(access, client_id, will, MQTTProtocolVersion.MQTTv5)
    except _OlderBroker:
        return Connection(access, client_id, will, MQTTProtocolVersion.MQTTv311)


class Connection:
    """Every failure is an `OSError`."""

    def __init__(self, access: Access, client_id: str, will: Message, protocol: MQTTProtocolVersion) -> None:
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        self._failure = ConnectionError("the connection was lost")
        self._verdicts: dict[int, ReasonCode] = {}
        self._in_flight = _MOST_IN_FLIGHT
        client.on_connect = self._answered
        client.on_publish = lambda _client, _data, number, reason, _: self._verdicts.update({number: reason})
        client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        client.username_pw_set(access.username, access.password)
        if access.tls:
            client.tls_set_context(access.tls)
        try:
            client.connect(access.host, access.port, KEEP_ALIVE_SECONDS)
        except UnicodeError as error:
            raise ConnectionError("that is not a host's name") from error
        except ssl.SSLCertVerificationError as error:
            advice = _STRICT_ADVICE * (error.verify_code in _STRICT_FAILURES)
            raise ConnectionError(f"certificate verify failed ({error.verify_message}){advice}") from error
        try:
            self._wait_until(client.is_connected)
        except OSError:
            self.drop()
            raise

    def _answered(self, _client: Client, _data: Any, _flags: Any, reason: ReasonCode, properties: Any) -> None:
        self._in_flight = min(getattr(properties, "ReceiveMaximum", _MOST_IN_FLIGHT), _MOST_IN_FLIGHT)
        if reason.is_failure:
            kind = _OlderBroker if reason == "Unsupported protocol version" else ConnectionError
            self._failure = kind(f"it answered '{reason}'")

    def publish(self, messages: Iterable[Message]) -> None:
        """Return once the broker has accepted them all."""
        for batch in itertools.batched(messages, self._in_flight, strict=False):
            self._verdicts.clear()
            receipts = [self._client.publish(topic, payload, qos=1, retain=retain) for topic, payload, retain in batch]
            if any(receipt.rc != MQTTErrorCode.MQTT_ERR_SUCCESS for receipt in receipts):
                raise self._failure
            self._wait_until(lambda: len(self._verdicts) == len(receipts))  # noqa: B023
            for message, receipt in zip(batch, receipts, strict=True):
                if (verdict := self._verdicts[receipt.mid]).is_failure:
                    raise Denied(f"it answered '{verdict}' for {message.topic}")

    def poll(self, seconds: float = 0.0) -> None:
        """Exchange what is waiting, and keep the connection alive."""
        if self._client.loop(seconds) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise self._failure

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
