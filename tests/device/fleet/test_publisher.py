"""The publisher between a real store and a real broker."""

import contextlib
import re
import select
import socket
import subprocess
import threading
from pathlib import Path

import jinja2
import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from edgewise_device.fleet.mqtt import Publisher
from edgewise_device.fleet.mqtt_settings import MqttSettings
from edgewise_shared.events import Event
from edgewise_shared.incidents import Incident, Trace
from edgewise_shared.snapshot import Status
from edgewise_shared.store.writer import StoreWriter
from support.programs import wait_for
from support.stores import chain_graph

LEAK = Incident(100, "flow", ("flow", "pump"), ("flow",), "flow fell " * 40, traces=(Trace("flow", 0, 1, (1.0,)),))


class Device:
    def __init__(self, folder, broker, writer):
        self._folder, self._broker, self.writer, self.publisher = folder, broker, writer, None

    def start(self, **changes):
        self.stop()
        table = {"host": "127.0.0.1", "port": self._broker.plain_port, "tls": False, "topic": "site/one"}
        table |= {"username": "plant", "password_file": self._broker.folder / "password"}
        self.publisher = Publisher(MqttSettings(**table | changes), self._folder, self.writer.status.device)

    def stop(self):
        if self.publisher:
            self.publisher.close()
        self.publisher = None

    def store(self, *incidents, events=(), graph=None):
        self.writer.add_incidents(incidents)
        self.writer.add_events(events)
        self.writer.commit(Status())
        if self.publisher:
            self.publisher.offer(self.writer.status, graph)


@pytest.fixture
def device(tmp_path, broker):
    (state := tmp_path / "state").mkdir()
    with StoreWriter(state, name="rig") as writer:
        yield (device := Device(state, broker, writer))
        device.stop()


def steps(broker):
    return [(message["sample"], message["event_type"]) for message in broker.all("incidents")]


def test_an_incident_is_opened_changed_and_closed_once_each(device, broker):
    device.store(replace(LEAK, sample=10, end=20))
    device.start()
    for count, copy in enumerate([LEAK, replace(LEAK, cause="pump"), replace(LEAK, cause="pump", end=180)], start=1):
        device.store(copy)
        wait_for(lambda: len(steps(broker)) == count)  # noqa: B023
        device.start()
    assert steps(broker) == [(100, "opened"), (100, "changed"), (100, "closed")]
    first, _, last = broker.all("incidents")
    assert (first["cause"], first["detail"], first["end"], last["end"]) == ("flow", LEAK.detail, None, 180)
    assert "traces" not in first


def test_one_that_came_and_went_during_an_outage_is_still_announced(device, broker):
    device.start()
    device.stop()
    device.store(LEAK)
    device.store(
        replace(LEAK, end=150), replace(LEAK, sample=200), events=[Event(n, "sensor_lost") for n in range(250)]
    )
    device.start()
    wait_for(lambda: len(broker.all("events")) == 250)
    assert steps(broker) == [(100, "opened"), (100, "closed"), (200, "opened")]
    assert device.publisher.problem is None


def test_a_refused_topic_is_a_problem_that_loses_nothing_and_holds_up_no_other(device, broker):
    broker.allow("site/one/online", "site/one/health", "site/one/events")
    device.start()
    device.store(LEAK, events=[Event(1, "sensor_lost")])
    wait_for(
        lambda: "'Not authorized' for site/one/incidents" in str(device.publisher.problem) and broker.all("events")
    )
    broker.allow("site/one/#")
    wait_for(lambda: steps(broker) == [(100, "opened")] and device.publisher.problem is None)
    assert not broker.all("config")


def test_links_carry_their_gain_and_times(device, broker):
    graph = chain_graph(("pump", "flow"), 500, np.random.default_rng(0))
    link = replace(graph.links[0], gain=2.5, delay_samples=4, response_samples=30, support=0.9)
    device.start()
    device.store(graph=replace(graph, links=(link,), period_s=2.0))
    (sent,) = wait_for(lambda: broker.last("graph"))["links"]
    assert [sent[key] for key in ("gain", "delay_s", "response_s", "support", "lag")] == [2.5, 8, 60, 0.9, 1]


def test_the_entities_of_home_assistant_follow_an_incident(device, broker):
    def states():
        entities, last = broker.last("config")["components"], dict(broker.heard)
        return {
            key: jinja2.Template(entity.get("value_template", "{{ value }}"), undefined=jinja2.StrictUndefined).render(
                value_json=last[entity["state_topic"]], value=msgspec.json.encode(last[entity["state_topic"]]).decode()
            )
            for key, entity in entities.items()
        }

    device.start()
    device.store(LEAK)
    wait_for(lambda: steps(broker) and broker.last("health"))
    during = states()
    assert (during["incident"], during["cause"], during["problem"], during["online"]) == ("ON", "flow", "OFF", "true")
    assert 200 < len(during["detail"]) <= 255 and '"event_type":"opened"' in during["opened"]
    device.store(replace(LEAK, end=150))
    wait_for(lambda: len(steps(broker)) == 2 and not broker.last("health")["open_incidents"])
    assert [states()[key] for key in ("incident", "cause", "opened")] == ["OFF", "No incident", "{}"]


def test_a_broker_that_knows_only_mqtt_3_still_gets_everything(device, broker):
    def older_broker():
        with server.accept()[0] as first:
            assert b"MQTT\5" in first.recv(4096)
            first.sendall(b"\x20\2\0\1")  # CONNACK: unacceptable protocol version.
        near, far = server.accept()[0], socket.create_connection(("127.0.0.1", broker.plain_port))
        with near, far, contextlib.suppress(OSError):
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(4096):
                (far if ready is near else near).sendall(data)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=older_broker, daemon=True).start()
        device.start(port=server.getsockname()[1])
        device.store(LEAK)
        wait_for(lambda: steps(broker) == [(100, "opened")])


@pytest.mark.filterwarnings("ignore:unclosed <ssl:ResourceWarning")  # paho leaves a failed handshake to the collector.
def test_certificates_without_extensions_are_explained_and_those_of_the_manual_work(device, broker):
    lax = """
        openssl req -new -x509 -noenc -extensions v3_ca -subj /CN=CA -keyout ca.key -out ca.crt
        openssl req -new -noenc -subj /CN=localhost -keyout server.key -out server.csr
        openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt
    """
    manual = re.search(r"```bash\n(.*?)```", (Path(__file__).parents[3] / "docs/fleets.md").read_text(), re.DOTALL)[1]

    def start_with(recipe):
        install = "cp server.crt broker.pem; cp server.key broker.key"
        subprocess.run(["sh", "-ec", recipe + install], cwd=broker.folder, check=True, capture_output=True)
        broker.allow("#")
        own = {"certificate_file": broker.folder / "device.pem", "key_file": broker.folder / "device.key"}
        device.start(host="localhost", port=broker.port, tls=True, ca_file=broker.folder / "ca.crt", **own)

    start_with(lax)
    wait_for(lambda: "Make new ones as docs/fleets.md shows" in str(device.publisher.problem))
    start_with(manual.replace("broker.example.org", "localhost"))
    wait_for(lambda: broker.last("online") is True)
