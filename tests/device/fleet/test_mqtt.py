"""The service against a real Mosquitto on loopback, which wants TLS and a password."""

import signal

import pytest

from support.programs import wait_for
from support.services import stream

NAMES = ("a/#", "+", "$SYS", "température")


def unplug_and_plug(service):
    before = len(service.events("sensor_lost"))
    service.sensor.unplug()
    service.until(lambda: len(service.events("sensor_lost")) > before)
    service.sensor.plug()


def delivered_once(broker):
    return [(event["type"], event["sample"]) for event in {e["id"]: e for e in broker.all("events")}.values()]


def stored(service):
    return [(event.type, event.sample) for event in service.stored("events")]


def test_events_health_and_the_graph_arrive_and_no_name_reaches_a_topic(service, broker):
    service.start(config=broker.config())
    service.send(stream(1500), NAMES)
    service.until(lambda: broker.last("health").get("samples") == broker.last("graph").get("samples") == 1500)
    assert broker.last("online") is True and broker.last("health")["running"]
    assert broker.last("graph")["channels"] == list(NAMES)
    links = [(link.source, link.target) for link in service.latest().graph.links]
    assert [(link["source"], link["target"]) for link in broker.last("graph")["links"]] == links != []
    service.sensor.unplug()
    service.until(lambda: broker.last("events").get("type") == "sensor_lost")
    service.stop()
    wait_for(lambda: broker.last("online") is False)
    assert not broker.last("health")["running"]
    assert delivered_once(broker) == stored(service)
    assert {topic for topic, _ in broker.heard} - {"site/one/incidents"} == {
        f"homeassistant/device/{service.status().device}/config",
        *(f"site/one/{end}" for end in ("online", "health", "graph", "events")),
    }


def test_the_will_tells_of_a_crash(service, broker):
    plain = {"tls": False, "port": broker.plain_port, "ca_file": "", "certificate_file": "", "key_file": ""}
    service.start(config=broker.config(topic="", **plain))
    service.until(lambda: broker.last("online") is True)
    service.kill()
    wait_for(lambda: (f"edgewise/{service.status().device}/online", False) in broker.heard)


def test_events_of_an_outage_are_delivered_afterwards_even_across_a_restart(service, broker):
    service.start(config=broker.config())
    service.until(lambda: broker.last("online") is True)
    broker.stop()
    service.send(stream(300), NAMES)
    unplug_and_plug(service)
    assert "Cannot publish" in service.until(lambda: service.status().problems)[0]
    service.stop()
    service.start(config=broker.config())
    service.send(stream(200))
    unplug_and_plug(service)
    broker.start()
    service.until(lambda: delivered_once(broker) == stored(service) and not service.status().problems)
    assert [sample for kind, sample in delivered_once(broker) if kind == "sensor_lost"] == [300, 500]
    service.stop()
    wait_for(lambda: broker.last("online") is False)
    broker.heard.clear()
    service.start(config=broker.config())
    service.until(lambda: broker.all("health"))
    assert broker.all("events") == []


def test_a_frozen_broker_holds_up_neither_samples_nor_a_stop(service, broker):
    service.start(config=broker.config())
    service.until(lambda: broker.last("online") is True)
    broker.process.send_signal(signal.SIGSTOP)
    service.send(stream(3000), NAMES)
    assert service.reaches(3000).lost_samples == 0
    service.stop()


@pytest.mark.parametrize(
    ("change", "cause"), [({"username": "other"}, "Not authorized"), ({"ca_file": "device.pem"}, "certificate verify")]
)
def test_a_refusal_or_an_untrusted_broker_is_named_and_gets_no_data(service, broker, change, cause):
    service.start(config=broker.config(**change))
    assert cause in service.until(lambda: service.status().problems)[0]
    service.stop()
    assert broker.heard == [] and "s3cret" not in service.log


@pytest.mark.parametrize("key", ["ca_file", "password_file", "certificate_file"])
def test_a_missing_file_is_refused_at_the_start(service, key):
    config = f'[mqtt]\nhost = "127.0.0.1"\nusername = "plant"\n{key} = "absent"'
    service.start(config=config, until=f"Cannot use the {key}").ends(status=2)
