"""The estimator's promises as an object: invariance, exact restoring, fixed memory and clear errors."""

import doctest
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks._systems import NUISANCES, chain, gates
from edgewise_device import OnlineEstimator, online
from edgewise_shared.errors import EdgewiseError, SettingError

quick = settings(max_examples=8, deadline=None, derandomize=True, database=None)


def eventful(length=6000):
    rng = np.random.default_rng(0)
    x = gates(rng, length)[0]
    x[length // 2 :, 8] = 2 * rng.normal(size=length - length // 2)
    x[rng.random(x.shape) < 0.01] = np.nan
    return np.column_stack([x, NUISANCES["hum"](rng, rng.normal(size=(length, 4)))])


STREAM = eventful()


def outcome(estimator):
    return estimator.graph().as_dict(), estimator.graph().evidence.lagged.tobytes(), estimator.take_events()


def run(blocks, **options):
    estimator = OnlineEstimator(STREAM.shape[1], **options)
    for block in blocks:
        estimator.update(block)
    return estimator


def saved(estimator):
    file = io.BytesIO()
    estimator.save(file)
    return file.getvalue()


@quick
@given(st.lists(st.integers(0, len(STREAM)), max_size=40), st.sampled_from([0, None, 1000]), st.sampled_from([1, 3]))
def test_blocks_do_not_matter(cuts, memory, average):
    options = {"memory": memory, "average": average}
    assert outcome(run(np.split(STREAM, sorted(cuts)), **options)) == outcome(run([STREAM], **options))


def test_single_samples_threads_and_looking_do_not_matter():
    whole = outcome(run([STREAM]))
    assert {"link_appeared", "link_vanished", "channel_deviates"} <= {event.type for event in whole[2]}
    assert outcome(run(STREAM)) == whole
    assert outcome(run([STREAM], threads=2)) == whole
    watched = run([])
    for block in np.split(STREAM, 20):
        watched.update(block)
        watched.graph()
    assert outcome(watched) == whole


def test_units_and_offsets_do_not_matter():
    rng = np.random.default_rng(1)
    moved = (STREAM + rng.normal(0, 1000, 16)) * 10 ** rng.uniform(-9, 9, 16)
    plain, other = run([STREAM]).graph(), run([moved]).graph()
    assert [(link.label, link.lag) for link in other.links] == [(link.label, link.lag) for link in plain.links]
    np.testing.assert_allclose([k.strength for k in other.links], [k.strength for k in plain.links], atol=2e-3)


@quick
@given(st.integers(0, len(STREAM)), st.sampled_from([0, None, 1000]), st.sampled_from([1, 3]))
def test_a_restored_estimator_continues_exactly(cut, memory, average):
    first = run([STREAM[:cut]], memory=memory, average=average)
    second = OnlineEstimator.load(io.BytesIO(saved(first)))
    for estimator in (first, second):
        estimator.update(STREAM[cut:])
    assert outcome(second) == outcome(first)


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-100], lambda b: b[:9000] + b"x" * 8 + b[9008:]])
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(EdgewiseError, match="damaged"):
        OnlineEstimator.load(io.BytesIO(damage(saved(run([STREAM[:500]])))))


def test_a_newer_state_is_refused():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.json", '{"version": 99}')
    with pytest.raises(EdgewiseError, match="newer edgewise"):
        OnlineEstimator.load(file)


def test_memory_does_not_grow():
    estimator, rng = OnlineEstimator(4), np.random.default_rng(0)
    estimator.update(rng.normal(size=(20_000, 4)))
    tracemalloc.start()
    for _ in range(200):
        estimator.update(rng.normal(size=(1000, 4)))
    grown = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert grown < 300_000


def test_the_core_keeps_the_links_and_is_small():
    x = np.random.default_rng(0).normal(size=(9000, 76))
    x[1:, 1::2] += x[:-1, ::2]
    first, file = OnlineEstimator(76), io.BytesIO()
    first.update(x[:6000])
    first.save(file, whole=False)
    assert len(file.getvalue()) < 4e6
    second = OnlineEstimator.load(file)
    assert len(second.graph().links) >= 38
    assert second.graph().links == first.graph().links
    second.take_events()
    second.update(x[6000:])
    assert not [event for event in second.take_events() if event.source]


def test_channels_come_go_and_get_new_names_with_the_rest_kept():
    x = chain(np.random.default_rng(0), 8000)[0]
    first = OnlineEstimator(list("abcde"))
    first.update(x[:4000, :5])
    second = first.with_channels(list("fedcB"), renamed={"b": "B"})
    assert {link.label for link in second.graph().links} == {"B -> c", "c -> d", "d -> e"}
    second.take_events()
    second.update(x[4000:, :0:-1])
    assert [(event.type, event.source, event.target) for event in second.take_events() if event.source] == [
        ("link_appeared", "e", "f")
    ]


def test_a_link_ends_when_its_product_loses_the_other_factor():
    x = np.random.default_rng(0).normal(size=(4000, 3))
    x[1:, 2] += x[:-1, 0] * x[:-1, 1]
    estimator = OnlineEstimator(list("abc"))
    estimator.update(x)
    assert len(estimator.graph().links) == 2
    assert not estimator.with_channels(list("ac")).graph().links


def test_tables_are_matched_by_name():
    names = [f"sensor {n}" for n in range(16)]
    frame = pd.DataFrame(STREAM[:1000], columns=names)
    by_name, by_place = OnlineEstimator(frame.columns), OnlineEstimator(names)
    by_name.update(frame[names[::-1]].assign(remark="text").iloc[:998].convert_dtypes())
    by_name.update(frame.iloc[998])
    by_name.update(frame.iloc[999].to_dict())
    by_place.update(STREAM[:1000].tolist())
    assert outcome(by_name) == outcome(by_place)
    assert by_name.graph().to_networkx().has_edge("sensor 0", "sensor 8", "lagged")
    with pytest.raises(SettingError, match="no column 'sensor 3'"):
        by_name.update(frame.drop(columns="sensor 3"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OnlineEstimator(1), "from 2 to 512"),
        (lambda: OnlineEstimator(513), "from 2 to 512"),
        (lambda: OnlineEstimator("ab"), "list of names"),
        (lambda: OnlineEstimator(pd.DataFrame(STREAM)), "the samples to update"),
        (lambda: OnlineEstimator(2, forbid=["ch1->ch2"]), "Write it as"),
        (lambda: OnlineEstimator(2).update(pd.DataFrame({"at": pd.to_datetime([1]), "x": [1]})), "Column 'at'"),
        (lambda: OnlineEstimator(["a", "b", "a"]), "named 'a'"),
        (lambda: OnlineEstimator(2, memroy=5), "memroy"),
        (lambda: OnlineEstimator(2, false_link_rate=float("nan")), "false_link_rate"),
        (lambda: OnlineEstimator(2, forbid=[("ch1", "pump")]), "'pump', which is no channel"),
        (lambda: OnlineEstimator(76, budget_mb=10), "needs [0-9,]+ bytes"),
        (lambda: OnlineEstimator(2).update(np.zeros((2, 5))), "2 channels"),
        (lambda: OnlineEstimator(2).update(["a", "b"]), "must be numbers"),
    ],
)
def test_mistakes_get_a_message(call, message):
    with pytest.raises(SettingError, match=message):
        call()


def test_the_docstring_example():
    assert doctest.testmod(online) == (0, 5)
