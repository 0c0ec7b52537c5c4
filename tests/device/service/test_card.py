"""What the service writes, what it keeps of the raw samples, and what a crash costs."""

import stat

import numpy as np
import pytest

from edgewise_device import OnlineEstimator
from edgewise_device.service import journal, raw_samples
from edgewise_device.service.journal import Sources
from edgewise_device.service.raw_samples import RawKeeper
from edgewise_host.link.client import connect
from edgewise_host.link.pull import pull
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import RawSamples, Status, samples_near_incident
from edgewise_shared.store.held import HeldRecords
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.records import unpack_raw
from edgewise_shared.store.spool import find_spool, read_pending, remove_spool
from support.hastened import hastened
from support.services import stream

NAMES = ("pump", "flow", "level", "valve")


@pytest.mark.parametrize(("channels", "rate", "hours", "most_mb"), [(8, 1, 4, 30), (8, 100, 1, 1000)])
def test_a_watched_service_writes_little(tmp_path, channels, rate, hours, most_mb):
    with hastened(tmp_path, channels, rate) as device:
        device.run(1800)
        before = device.bytes_written
        device.run(hours * 3600, asking=["look"])
        assert 0 < (device.bytes_written - before) * 24 / hours < most_mb * 1e6


def test_past_its_ration_the_latest_graph_gives_way_to_the_last_snapshots_until_the_stop(tmp_path, monkeypatch):
    def stored_links():
        with open_store(tmp_path) as store:
            return store.history().latest_graph().links

    monkeypatch.setattr(journal, "GRAPH_BYTES_A_DAY", 0)
    monkeypatch.setattr(journal, "BURST_BYTES", 1)
    with hastened(tmp_path, 4, 1) as device:
        device.run(1800)
        assert stored_links() and all(link.response is None for link in stored_links())
        device.journal.finish(Sources(Status, device.pipeline.graph, lambda: None))
        assert stored_links() and all(link.response is not None for link in stored_links())


def test_past_their_ration_incidents_are_stored_without_traces(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "INCIDENT_BYTES_A_DAY", 0)
    monkeypatch.setattr(journal, "BURST_BYTES", 1)
    samples = stream(12_000)
    samples[4000:4300, 1] += 30
    samples[10_000:, 2] += 30
    with hastened(tmp_path, 4, 1) as device:
        for part in np.split(samples, 2):
            device.pipeline.take(Block(NAMES, part))
            device.journal.commit(Status(), None)
    with open_store(tmp_path) as store:
        first, *_, last = store.history().incidents()
    assert first.traces and last.sample > 6000 and not last.traces


def test_a_glance_sees_this_moment_and_touches_no_file_on_the_card(service):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in (service.state, *service.state.glob("*[!m]"))}

    service.start(config="[service]\ncheckpoint_minutes = 1e6")
    service.send(stream(100), NAMES)
    service.reaches(100)
    before = stamps()
    service.send(stream(1900))
    with connect(str(service.state)) as client:
        service.until(lambda: client.latest(whole=False).graph.samples == 2000)
        assert any(event.type == "link_appeared" for event in client.latest(whole=False).events)
    assert stamps() == before


@pytest.mark.parametrize(("channels", "rate"), [(8, 1), (8, 100)])
def test_a_power_cut_costs_at_most_ten_minutes_of_learning(tmp_path, channels, rate):
    taken = 0
    for seconds in (2900, 1130):
        with hastened(tmp_path, channels, rate) as device:
            learned = device.pipeline.estimator.samples if taken else 0
            assert taken - 600 * rate <= learned <= taken
            device.run(seconds)
            taken = device.pipeline.estimator.samples
            device.cut_the_power()
    with hastened(tmp_path, channels, rate) as device:
        assert taken - 600 * rate <= device.pipeline.estimator.samples <= taken
    with connect(str(tmp_path)) as client:
        marks = [event for event in client.latest(10_000).events if event.type == "service_interrupted"]
    assert len(marks) == 2


def test_a_kill_loses_no_sample_that_was_taken_and_counts_those_that_waited(service):
    samples = stream(2158)
    service.start()
    service.send(samples[:300], NAMES)
    service.until(lambda: (service.state / "checkpoint").exists())
    service.send(samples[300:])
    service.until(lambda: read_pending(service.state).status.samples == 2158)
    service.kill()
    service.start()
    assert (service.status().samples, service.status().lost_samples) == (2158, 0)
    assert sum(span.samples for span in service.spans()) == service.latest().graph.samples == 2158
    np.testing.assert_array_equal(np.concatenate([raw.samples for raw in service.stored("raw")]), samples)
    assert [event.sample for event in service.events("service_interrupted")] == [2158]
    service.kill()

    service.start(environment={"NUMBA_CACHE_DIR": str(service.folder / "cold")}, fresh=True, until="Loading")
    service.send(stream(500))
    service.until(lambda: (pending := read_pending(service.state)) and pending.queued == 500)
    service.kill()
    assert service.start().status().lost_samples == 500


def test_a_replay_gives_the_model_every_sample_once(service):
    samples = stream(1500)
    service.start()
    service.send(samples[:700], NAMES)
    service.stop()
    service.start()
    service.send(samples[700:])
    service.reaches(1500)
    service.stored("raw")
    service.kill()
    remove_spool(service.state)
    assert "after 700 samples, and 800 more" in service.start().log
    expected = OnlineEstimator(NAMES)
    expected.update(samples[:700])
    expected.gap()
    expected.update(samples[700:])
    assert service.latest().graph.links == expected.graph().links != ()


def kept(records):
    return [unpack_raw(packed) for (packed,) in records.held["raw"]]


def feed(keeper, first, end, channels=50):
    names = tuple(map(str, range(channels)))
    for start in range(first, end, 500):
        keeper.add(RawSamples(names, start, np.full((500, channels), 1.5)))


def test_small_blocks_are_joined_but_never_across_a_gap():
    samples, keeper = np.random.default_rng(0).normal(size=(30_020, 2)), RawKeeper(records := HeldRecords(), True)
    for first in range(20):
        keeper.add(RawSamples(("a", "b"), first, samples[first : first + 1], gap=first == 10))
    keeper.add(RawSamples(("a", "b"), 20, samples[20:]))
    keeper.before_commit()
    assert [raw.first_sample for raw in kept(records) if raw.gap] == [10]
    assert 2 < len(kept(records)) < 6
    np.testing.assert_array_equal(np.concatenate([raw.samples for raw in kept(records)]), samples)


def test_a_fast_stream_is_kept_around_an_incident_and_at_its_end():
    keeper, margin = RawKeeper(records := HeldRecords(), None), samples_near_incident(50)
    feed(keeper, 0, 100_000)
    keeper.before_commit()
    assert sum(len(raw.samples) for raw in kept(records)) <= 2500
    keeper.keep_around(100_000, 50)
    feed(keeper, 100_000, 200_000)
    keeper.on_request()
    held = {sample for raw in kept(records) for sample in range(raw.first_sample, raw.end_sample)}
    recent = raw_samples.RECENT_BYTES // (8 * 50)
    assert {*range(100_000 - margin, 100_000 + margin), *range(200_000 - recent, 200_000)} <= held
    assert not {50_000, 150_000} & held


def test_all_samples_can_be_kept():
    keeper = RawKeeper(records := HeldRecords(), True)
    feed(keeper, 0, 100_000)
    keeper.before_commit()
    assert sum(len(raw.samples) for raw in kept(records)) == 100_000


def test_a_pull_gets_the_recent_samples_of_a_fast_stream(service, tmp_path):
    samples = stream(4000, channels=40)
    service.start("--average", 50)
    service.send(samples)
    service.reaches(4000)
    pull(str(service.state), tmp_path / "archive.db", raw=True)
    np.testing.assert_array_equal(np.concatenate([raw.samples for raw in raw_of(tmp_path / "archive.db")]), samples)


def raw_of(path):
    with open_store(path) as store:
        return list(store.history().raw())


@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o755, 0o750), (0o1777, 0o1777)])
def test_other_accounts_cannot_read_what_is_kept(service, before, after):
    if before:
        service.state.mkdir()
        service.state.chmod(before)
    service.start()
    service.send(stream(300), NAMES)
    service.until(lambda: (service.state / "checkpoint").exists() and service.status())
    assert stat.S_IMODE(service.state.stat().st_mode) == after
    for path in (*service.state.glob("store.db*"), service.state / "checkpoint", find_spool(service.state)):
        assert not path.stat().st_mode & stat.S_IRWXO, path
