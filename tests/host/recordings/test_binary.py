"""NPY, Parquet and EDF, written by their own libraries."""

import sys

import edfio
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgewise_shared.errors import EdgewiseError
from support.recordings import read

VALUES = np.random.default_rng(0).normal(size=(150_000, 3))


@pytest.mark.parametrize("array", [VALUES, np.asfortranarray(VALUES), VALUES.astype(">f4"), (99 * VALUES).astype("i2")])
def test_npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    recording = read(tmp_path / "a.npy")
    assert recording.channels == ("ch1", "ch2", "ch3")
    assert_array_equal(recording.values, array)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (VALUES.T, "--channels-in rows"),
        (VALUES[0], "samples x channels"),
        (VALUES * 1j, "complex"),
        (VALUES[:9].astype(object), "objects"),
    ],
)
def test_npy_of_another_shape_or_type(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(EdgewiseError, match=cause):
        read(tmp_path / "a.npy")


def test_npy_with_a_channel_in_each_row(tmp_path):
    np.save(tmp_path / "a.npy", VALUES.T.copy())
    assert_array_equal(read(tmp_path / "a.npy", channels_in="rows").values, VALUES)


@pytest.fixture
def frame():
    times = pd.date_range("2026-01-01", periods=len(VALUES), freq="s")
    frame = pd.DataFrame({"at": times, "a": VALUES[:, 0], "note": "ok", "on": VALUES[:, 1] > 0})
    frame.loc[5, "a"] = np.nan
    return frame.drop([100_000, 100_001])


@pytest.mark.parametrize("form", ["npy", "parquet", "indexed", "zoned", "dates as text"])
def test_tables_with_names_and_times(tmp_path, frame, form):
    path = tmp_path / "table"
    if form == "npy":
        with path.open("wb") as file:
            np.save(file, frame.to_records(index=False, column_dtypes={"note": "U2"}))
    else:
        stored = frame.reset_index(drop=True)
        stored["at"] = stored["at"].dt.tz_localize("UTC") if form == "zoned" else stored["at"]
        stored["at"] = stored["at"].astype(str) if form == "dates as text" else stored["at"]
        (stored.set_index("at") if form == "indexed" else stored).to_parquet(path)
    recording = read(path)
    assert (recording.channels, set(recording.set_aside)) == (("a", "on"), {"at", "note"})
    assert_array_equal(recording.values, frame[["a", "on"]].astype(float))
    assert recording.cuts == [(100_000, 2)]


@pytest.fixture
def edf(tmp_path):
    rates = {"fast": 500, "eeg": 100, "eog": 100, "slow": 1, "odd": 30}
    signals = [
        edfio.EdfSignal(np.resize(VALUES[n:, 0], 2000 * rate), rate, label=name)
        for n, (name, rate) in enumerate(rates.items())
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(1, None, "mark")]).write(tmp_path / "a.edf")
    return tmp_path / "a.edf"


def test_edf_takes_the_fastest_rate_that_two_signals_share(edf):
    recording = read(edf)
    assert recording.channels == ("eeg", "eog")
    assert "1 Hz" in recording.set_aside["slow"]
    assert_array_equal(recording.values.T, [signal.data for signal in edfio.read_edf(edf).signals[1:3]])


def test_edf_signals_picked_across_rates_are_averaged(edf):
    eeg = edfio.read_edf(edf).get_signal("eeg").data
    assert_allclose(read(edf, pick=("eeg", "slow")).values[:, 0], eeg.reshape(-1, 100).mean(1))
    with pytest.raises(EdgewiseError, match="no multiples"):
        read(edf, pick=("eeg", "odd"))


def test_bdf(tmp_path):
    edfio.Bdf([edfio.BdfSignal(VALUES[:1000, n], 100, label=name) for n, name in enumerate("ab")]).write(tmp_path / "a")
    assert_allclose(read(tmp_path / "a").values, VALUES[:1000, :2], atol=1e-5)


def test_files_cut_short(tmp_path, frame, edf):
    np.save(tmp_path / "a.npy", VALUES)
    frame.to_parquet(tmp_path / "a.parquet")
    for path in (tmp_path / "a.npy", tmp_path / "a.parquet", edf):
        with pytest.raises(EdgewiseError, match="cut short"):
            read(tmp_path / "cut", path.read_bytes()[:300])
    recording = read(edf, edf.read_bytes()[:100_000])
    assert recording.samples > 0
    assert "record" in recording.summary()


def test_a_missing_extra_is_named(edf, monkeypatch):
    monkeypatch.setitem(sys.modules, "edfio", None)
    with pytest.raises(EdgewiseError, match="pip install edfio"):
        read(edf)


def test_edf_with_interruptions_at_fractions_of_a_second(tmp_path):
    signals = [edfio.EdfSignal(VALUES[:900, n], 100, label=name) for n, name in enumerate("ab")]
    data = edfio.Edf(signals, annotations=[edfio.EdfAnnotation(0, None, "room for onsets")]).to_bytes()
    for second in range(8, 4, -1):
        data = data.replace(b"+%d\x14\x14\0\0\0\0" % second, b"+%d.25\x14\x14\0" % second)
    recording = read(tmp_path / "a.edf", data.replace(b"EDF+C", b"EDF+D"))
    assert_allclose(recording.values, VALUES[:900, :2], atol=1e-3)
    assert (recording.cuts, recording.period_s) == ([(500, 25)], 0.01)
