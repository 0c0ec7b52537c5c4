"""Sources at different rates join one grid, and no reading counts before its time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgewise_device.readings.grid import Grid
from edgewise_shared.samples import Block


def joined(sources, seconds, grid=None, read_every=0.25):
    """Each source's readings are their own times, and arrive in blocks. Gives the blocks, and each channel's column."""
    grid, blocks = grid or Grid(patience=1), []
    for now in np.arange(read_every, seconds + 3, read_every):
        for name, times in sources.items():
            new = times[(times >= now - read_every) & (times < now)]
            grid.add(Block((name,), new[:, None], times=new))
        blocks += grid.take(now)
    columns = {
        name: np.concatenate(
            [b.samples[:, b.channels.index(name)] if name in b.channels else np.nan * b.times for b in blocks]
        )
        for name in sources
    }
    return blocks, columns | {"tick": np.concatenate([block.times for block in blocks])}


def test_the_fastest_source_passes_unchanged_and_a_slow_one_is_held():
    fast, slow = np.arange(3000) * 0.02001, np.arange(0.013, 60, 0.5)
    blocks, found = joined({"slow": slow, "fast": fast}, 60)
    assert_array_equal(found["fast"], fast)
    assert_array_equal(found["slow"][50:], slow[np.searchsorted(slow, fast[50:] + 2e-5, "right") - 1])
    assert not any(block.gap for block in blocks)


def test_clocks_that_drift_apart_stay_within_a_step():
    one, other = np.arange(6000) * 0.01, 0.004 + np.arange(5990) * 0.010015
    _, found = joined({"one": one, "other": other}, 60)
    assert_array_equal(found["one"][:6000], one)
    late = (found["tick"] - found["other"])[2:5990]
    assert late.min() > -2e-5
    assert late.max() < 0.0101


def test_a_faster_source_is_averaged():
    times = np.arange(1000) * 0.01
    _, found = joined({"a": times}, 10, Grid(0.1))
    assert_allclose(found["a"][1:99], found["tick"][1:99] - 0.045)


@pytest.mark.parametrize("silent", ["a", "b"])
def test_a_silent_source_is_missing_and_leaves_the_rest_running(silent):
    sources = {"a": np.arange(600) * 0.1, "b": 0.03 + np.arange(600) * 0.1}
    sources[silent] = np.delete(sources[silent], range(200, 400))
    blocks, found = joined(sources, 60)
    assert np.isnan(found[silent][204:398]).all()
    assert np.isfinite(found[silent][404:598]).all()
    assert np.isfinite(found["ab".replace(silent, "")][2:598]).all()
    assert not any(block.gap for block in blocks)


def test_silence_of_all_is_a_gap():
    times = np.delete(np.arange(600) * 0.1, range(200, 400))
    blocks, found = joined({"a": times}, 60)
    assert_array_equal(found["a"], times)
    assert [block.lost for block in blocks if block.gap] == [200]


def test_a_long_outage_costs_no_time():
    grid, times = Grid(), np.concatenate([np.arange(50.0), 1e12 + np.arange(50.0)])
    grid.add(Block(("a",), times[:, None], times=times))
    assert [(len(block.samples), block.lost) for block in grid.take()] == [(50, 0), (50, 10**12 - 50)]


def test_channels_come_and_go():
    grid = Grid(patience=1)
    blocks, found = joined({"a": np.arange(300) * 0.1, "b": 10 + np.arange(100) * 0.1}, 30, grid)
    assert list(dict.fromkeys(block.channels for block in blocks)) == [("a",), ("a", "b")]
    assert np.isfinite(found["b"]).sum() in (100, 101)
    grid.forget(["b"])
    assert grid.channels == ("a",)


def test_late_readings_are_not_averaged_into_the_present():
    grid, times = Grid(patience=1), np.arange(100.0)
    grid.add(Block(("a",), times[:60, None], times=times[:60]))
    list(grid.take(60))
    grid.add(Block(("a",), times[60:, None], times=times[60:]))
    grid.add(Block(("b",), times[:, None], times=times))
    [block] = grid.take(100)
    assert_array_equal(block.samples.T, [times[60:], times[60:]])
