import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgewise_device.service.backlog import Backlog
from edgewise_shared.events import Event
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import Status
from edgewise_shared.store.reader import open_store
from support.hastened import hastened
from support.services import stream


def numbered(start, length, channels=("a", "b"), **flags):
    return Block(channels, np.arange(start, start + length, dtype=float)[:, None].repeat(len(channels), 1), **flags)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.none() | st.integers(1, 200), max_size=80))
def test_each_sample_comes_out_in_order_or_is_counted_and_every_hole_is_a_gap(steps):
    backlog, sent, blocks = Backlog(10_000), 0, []
    for length in steps:
        if length:
            backlog.put(numbered(sent, length))
            sent += length
        elif block := backlog.take():
            blocks.append(block)
        assert backlog.size <= backlog.capacity
    blocks += iter(backlog.take, None)
    assert sum(len(block.samples) for block in blocks) + backlog.lost == sent
    assert backlog.size == 0
    expected = 0
    for block in blocks:
        numbers = block.samples[:, 0]
        assert (np.diff(numbers) == 1).all()
        assert numbers[0] >= expected and (block.gap, block.lost) == (numbers[0] > expected, numbers[0] - expected)
        expected = numbers[-1] + 1


def test_blocks_are_not_joined_across_a_gap_an_event_or_a_change_of_channels():
    backlog = Backlog(100_000)
    event = Event(0, "sensor_rebooted")
    for item in (numbered(0, 1), numbered(1, 2), numbered(0, 4, gap=True, lost=9), event, numbered(0, 5)):
        backlog.put(item)
    backlog.put(numbered(0, 6, ("a", "c")))
    assert [item if item is event else len(item.samples) for item in iter(backlog.take, None)] == [3, 4, event, 5, 6]
    assert backlog.lost == 9


def test_a_full_queue_still_takes_an_event_but_not_events_without_end():
    backlog = Backlog(100_000)
    for start in range(1000):
        backlog.put(numbered(start, 1))
    for _ in range(1000):
        backlog.put(Event(0, "sensor_lost"))
    assert backlog.overloaded and backlog.size <= backlog.capacity
    assert isinstance(list(iter(backlog.take, None))[-1], Event)


def test_abandoned_samples_count_as_lost():
    backlog = Backlog(100_000)
    backlog.put(numbered(0, 30))
    assert (backlog.abandon(), backlog.lost, backlog.take()) == (30, 30, None)


def test_records_are_dated_by_when_their_samples_came_however_long_they_waited(tmp_path):
    samples = stream(6000)
    samples[4000:, 1] += 30
    backlog = Backlog(1_000_000)
    with hastened(tmp_path, 4, 1) as device:
        device.pipeline.period, start = 1.0, time.time()
        for part in np.split(samples, 60):
            device.wait(len(part))
            backlog.put(Block(("pump", "flow", "level", "valve"), part))
        for item in iter(backlog.take, None):
            device.pipeline.take(item, backlog.arrival)
        device.journal.commit(Status(), None)
    with open_store(tmp_path) as store:
        history = store.history()
        events, incidents = list(history.events()), list(history.incidents())
        dated = [(span.end_sample, span.time) for _, span in history.numbered_spans()]
    assert events and incidents and dated
    for sample, moment in [*dated, *((one.sample, one.time) for one in (*events, *incidents))]:
        assert moment - start == pytest.approx(sample, abs=2)
