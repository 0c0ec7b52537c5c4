"""A real Mosquitto on loopback, which wants TLS and a password."""

import contextlib
import getpass
import json
import signal
import socket
import subprocess

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support.programs import needs, wait_for


def make_certificate(folder, name):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    command = [needs("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files]
    subprocess.run(command, check=True, capture_output=True)


class Broker:
    """It keeps its sessions over a restart, so the watcher misses nothing."""

    def __init__(self, folder):
        self.folder, self.heard, self.process = folder, [], None
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.port, self.plain_port = one.getsockname()[1], other.getsockname()[1]
        for name in ("broker", "device"):
            make_certificate(folder, name)
        (folder / "password").write_text("s3cret #1\n")
        subprocess.run([needs("mosquitto_passwd"), "-b", "-c", folder / "users", "plant", "s3cret #1"], check=True)
        (folder / "access").write_text("user plant\ntopic readwrite #\n")
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npassword_file {folder}/users\nacl_file {folder}/access\n"
            "max_inflight_messages 3\n"
            f"persistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\ncertfile {folder}/broker.pem\nkeyfile {folder}/broker.key\n"
            f"cafile {folder}/device.pem\nrequire_certificate true\n"
            f"listener {self.plain_port} 127.0.0.1\n"
        )

    def start(self):
        command = [needs("mosquitto"), "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)

    def allow(self, *topics):
        """Restart it with an account that may write only these."""
        (self.folder / "access").write_text(
            "user plant\ntopic read #\n" + "".join(f"topic write {t}\n" for t in topics)
        )
        self.stop()
        self.start()

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()

    @contextlib.contextmanager
    def watched(self):
        subscribed = []
        watcher = Client(CallbackAPIVersion.VERSION2, "watcher", clean_session=False)
        watcher.username_pw_set("plant", "s3cret #1")
        watcher.reconnect_delay_set(0.1, 0.1)
        watcher.on_connect = lambda client, *_: client.subscribe("#", qos=1)
        watcher.on_subscribe = lambda *_: subscribed.append(True)
        watcher.on_message = lambda _, __, message: self.heard.append((message.topic, json.loads(message.payload)))
        watcher.connect_async("127.0.0.1", self.plain_port)
        watcher.loop_start()
        try:
            wait_for(lambda: subscribed)
            yield
        finally:
            watcher.disconnect()
            watcher.loop_stop()

    def config(self, **changes):
        table = {"host": "127.0.0.1", "port": self.port, "topic": "site/one", "username": "plant"}
        table |= {"password_file": "password", "ca_file": "broker.pem"}
        table |= {"certificate_file": "device.pem", "key_file": "device.key"} | changes
        return "[mqtt]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if value != "")

    def all(self, subject):
        return [payload for topic, payload in self.heard if topic.endswith("/" + subject)]

    def last(self, subject):
        return (self.all(subject) or [{}])[-1]


@pytest.fixture
def broker(tmp_path):
    broker = Broker(tmp_path)
    broker.start()
    try:
        with broker.watched():
            yield broker
    finally:
        broker.stop()
