"""Each form and fault, as the device's decoder and the reader of recordings see it."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgewise_device.sensors.decoder import StreamDecoder
from edgewise_host.emulator.catalogue import CLOCKS, FORMS, LINE_ENDS, EmulatorSettings
from edgewise_host.emulator.outlets import FileOutlet
from edgewise_host.emulator.scenarios import scenario
from edgewise_host.emulator.stream import emulate
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.samples import Block
from support.recordings import read

LENGTH = 500
DUE = [200, 400]


@pytest.fixture(scope="module")
def plant():
    return scenario("plant")


def sent(blocks, **settings):
    file = io.BytesIO()
    emulate(blocks, FileOutlet(file), EmulatorSettings(samples=LENGTH, **settings))
    return file.getvalue()


def check(recording, plant, expected, named=True):
    order = [recording.channels.index(name) for name in plant.channels] if named else slice(None)
    assert_array_equal(recording.values[:, order], expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("line_end", LINE_ENDS)
def test_every_form_carries_the_same_samples(tmp_path, plant, form, line_end):
    recording = read(tmp_path / "capture", sent(plant.blocks(), form=form, line_end=line_end))
    check(recording, plant, plant.samples(LENGTH), named=form not in ("tuples", "units"))
    assert recording.cuts == []


@pytest.mark.parametrize("form", ["csv", "semicolons", "spaces", "units", "json"])
@pytest.mark.parametrize("clock", CLOCKS)
def test_clocks_show_dropped_samples(tmp_path, plant, form, clock):
    faults = {"drop": 200} | ({} if clock == "date" else {"wrap": 100})
    recording = read(tmp_path / "capture", sent(plant.blocks(), form=form, clock=clock, faults=faults))
    check(recording, plant, np.delete(plant.samples(LENGTH), np.r_[200:205, 400:405], axis=0), named=False)
    assert recording.cuts == [(200, 5), (395, 5)]


@pytest.mark.parametrize("form", ["csv", "tabs", "labels", "json", "frames"])
@pytest.mark.parametrize(
    ("fault", "lost", "cuts"),
    [
        ("cut", DUE, [200, 399]),
        ("garble", DUE, [200, 399]),
        ("reboot", [], DUE),
        ("chatter", [], []),
    ],
)
def test_faults_cost_only_the_samples_that_they_hit(tmp_path, plant, form, fault, lost, cuts):
    data = sent(plant.blocks(), form=form, faults={fault: 200})
    assert data != sent(plant.blocks(), form=form)
    recording = read(tmp_path / "capture", data)
    check(recording, plant, np.delete(plant.samples(LENGTH), lost, axis=0))
    assert [row for row, _ in recording.cuts] == cuts


def test_faults_at_the_start_and_of_size(tmp_path, plant):
    data = sent(plant.blocks(), faults={"partial": 200, "flood": 200})
    assert len(data) > 2 << 20
    check(read(tmp_path / "capture", data), plant, plant.samples(LENGTH)[1:], named=False)


def test_faults_of_value(tmp_path, plant):
    clean = plant.samples(LENGTH)

    def values(fault, every=200):
        return read(tmp_path / "capture", sent(plant.blocks(), faults={fault: every})).values

    assert np.nonzero(np.isnan(values("missing", 50)))[0].tolist() == list(range(50, LENGTH, 50))
    assert np.argwhere(values("failure-code") == -127).tolist() == [[200, 7], [400, 7]]
    assert np.nonzero(values("spike") - clean > 999)[0].tolist() == DUE
    assert_array_equal(values("stuck")[:, 0], np.r_[clean[:200, 0], [clean[200, 0]] * 200, clean[400:, 0]])
    assert_allclose(values("crosstalk")[:, 1], clean[:, 1] + 0.1 * clean[:, 0])


@pytest.mark.parametrize("form", ["csv", "frames"])
def test_a_change_of_channels(tmp_path, plant, form):
    data, decoder = sent(plant.blocks(), form=form, faults={"channels": 200}), StreamDecoder()
    blocks = [item for item in decoder.feed(data) + decoder.finish() if isinstance(item, Block)]
    assert {block.channels for block in blocks} == {plant.channels, plant.channels[:-1]}
    if form == "frames":
        assert np.isnan(read(tmp_path / "capture", data).values).sum(axis=0).tolist() == [0] * 7 + [200]
        return
    with pytest.raises(EdgewiseError, match="plit the file"):
        read(tmp_path / "capture", data)


def test_a_wrong_baud_rate_gives_no_samples(tmp_path, plant):
    with pytest.raises(EdgewiseError, match="no rows of numbers"):
        read(tmp_path / "capture", sent(plant.blocks(), faults={"wrong-baud": 200}))


def test_a_replay_keeps_awkward_names_values_and_gaps(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 3)) * (1e-30, 1, 1e30)
    values[7, 1] = np.nan
    names = ('Temp, "°C"', "100%s", "=1+1")
    blocks = [Block(names, values[:100]), Block(names, values[100:], gap=True, lost=7)]
    recording = read(tmp_path / "capture", sent(blocks, clock="counter"))
    assert recording.channels == ('Temp, "°C"', "100%s", "_=1+1")
    assert_array_equal(recording.values, values)
    assert recording.cuts == [(100, 7)]
