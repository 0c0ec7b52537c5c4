"""A full store merges its old snapshots, and pulls make an archive of them in which each sample counts once."""

import itertools
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from edgewise_device.link.answers import answer
from edgewise_device.service.wear import SNAPSHOT_BYTES_A_DAY
from edgewise_host.link.pull import pull
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.incidents import Incident
from edgewise_shared.link.messages import GetRecords
from edgewise_shared.snapshot import RawSamples, Snapshot, Span, Status
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums
from support.programs import edgewise
from support.stores import chain_graph, contents, record

MB = 1_000_000
WINDOW = 10
NAMES = tuple(f"ch{n}" for n in range(12))
GRAPH = chain_graph(NAMES, 0, np.random.default_rng(0))


def signal(snapshots, seed=0):
    rng = np.random.default_rng(seed)
    samples = 1000 + rng.normal(size=(snapshots * WINDOW, len(NAMES))).cumsum(axis=1)
    samples[rng.random(len(samples)) < 0.1, 3] = np.nan
    samples[:, 5] = 7.25
    return samples


def run(state, samples, snapshots, *, outages=()):
    """One run of a service that has 1 MB, on the next windows of `samples`."""
    state.mkdir(exist_ok=True)
    with StoreWriter(state, budget_bytes=MB) as writer:
        start = writer.status.samples
        for first in range(start, start + snapshots * WINDOW, WINDOW):
            pause = sum(seconds for at, seconds in outages if at <= first)
            span = Span(NAMES, first, WINDOW, 1.8e9 + first + pause, gap=first in dict(outages))
            writer.add_snapshot(Snapshot(span, WindowSums.of(samples[first : first + WINDOW]), GRAPH))
        writer.commit(Status(channels=NAMES, samples=span.end_sample, details={"window": WINDOW}))


def exact_spans(path, samples):
    """The spans, once each window's sums have been checked against its samples, and that they follow each other."""
    with open_store(path) as store:
        windows = list(store.history().windows())
    for span, sums in windows:
        true = WindowSums.of(samples[span.first_sample : span.end_sample])
        assert (sums.count, sums.squares[5]) == (span.samples, 0)
        np.testing.assert_allclose(sums.about(true.mean), true.about(true.mean), rtol=1e-7, atol=1e-6)
    spans = [span for span, _ in windows]
    assert [span.first_sample for span in spans] == [0, *(span.end_sample for span in spans[:-1])]
    return spans


def test_many_times_the_budget_is_kept_whole_and_coarser_with_age(tmp_path):
    samples = signal(3000)
    run(tmp_path, samples, 3000)
    lengths = [span.samples for span in exact_spans(tmp_path, samples)]
    assert (sum(lengths), lengths[-1]) == (len(samples), WINDOW)
    assert max(lengths) >= 8 * WINDOW
    assert (tmp_path / "store.db").stat().st_size <= MB
    with open_store(tmp_path) as store:
        promised = store.history().status.store.full_detail_samples
    assert promised <= WINDOW * lengths.count(WINDOW) < 6 * promised
    assert "full detail" in edgewise("status", tmp_path).stdout


def test_a_year_of_the_fastest_stream_fits(tmp_path):
    """To scale: a year's ration of snapshots stands to this budget as it does to the default one."""
    names, rng = tuple(map(str, range(76))), np.random.default_rng(0)
    sums, graph = WindowSums.of(rng.normal(size=(100, 76))), chain_graph(names, 0, rng)
    budget, written, first = 4 * MB, 0, 0
    with StoreWriter(tmp_path, budget_bytes=budget) as writer:
        while written / budget < 366 * SNAPSHOT_BYTES_A_DAY / (1000 * MB):
            written += writer.add_snapshot(Snapshot(Span(names, first, 100, 1.8e9 + first), sums, graph))
            first += 100
        writer.commit(Status(channels=names, samples=first))
    with open_store(tmp_path) as store:
        assert sum(span.samples for _, span in store.history().numbered_spans()) == first


def test_pulls_at_any_moments_count_each_sample_once_and_keep_the_finest_copy(tmp_path):
    state, archive, samples = tmp_path / "state", tmp_path / "archive.db", signal(3000)
    held = []
    for snapshots in (101, 903, 2, 1633, 57, 304):
        run(state, samples, snapshots)
        result = pull(str(state), archive)
        assert not result.expired + result.lost
        assert contents(archive)["snapshots"][: len(held)] == held
        held = contents(archive)["snapshots"]
        assert not pull(str(state), archive)
    spans = exact_spans(archive, samples)
    assert spans[-1].end_sample == len(samples)
    assert [span.samples for span in spans[:101]] == [WINDOW] * 101
    assert spans[101].samples > WINDOW


def test_a_restored_backup_is_found_out_after_thinning(tmp_path):
    state, archive, samples = tmp_path / "state", tmp_path / "archive.db", signal(1500)
    run(state, samples, 4)
    backup = shutil.copytree(state, tmp_path / "backup")
    run(state, samples, 60)
    pull(str(state), archive)
    run(backup, samples, 900, outages=[(40, 5.0)])
    with pytest.raises(EdgewiseError, match="a copy or was restored"):
        pull(str(backup), archive)


def test_a_host_of_the_first_release_is_told_to_upgrade_before_it_counts_twice(tmp_path):
    run(tmp_path, signal(1000), 1000)
    with open_store(tmp_path) as store:
        query = GetRecords(store.history().status.device, "snapshots", 10**10 + 3, 0, 1000)
    assert "Upgrade" in answer(tmp_path, query).reason
    assert answer(tmp_path, replace(query, time=1.0)).records


def test_a_long_outage_stays_visible_and_short_ones_do_not_stop_the_thinning(tmp_path):
    samples = signal(3000)
    run(tmp_path, samples, 3000, outages=[(30, 1e6), *((first, 1.0) for first in range(100, 30_000, 20))])
    spans = exact_spans(tmp_path, samples)
    assert (spans[1].first_sample, spans[1].gap) == (30, True)


def test_incidents_and_the_samples_around_them_outlast_the_rest(tmp_path):
    with StoreWriter(tmp_path, budget_bytes=4 * MB) as writer:
        writer.add_incidents([Incident(20_000, "a", ("a",), ("a",), "a fell", end=20_100)])
        names = tuple(map(str, range(100)))
        for first in range(0, 400_000, 200):
            samples = np.random.default_rng(first).integers(2, size=(200, 100)).astype(float)
            writer.add_raw(RawSamples(names, first, samples))
        record(writer, 3000, raw=False)
    with open_store(tmp_path) as store:
        assert [incident.sample for incident in store.history().incidents()] == [20_000]
        firsts = [raw.first_sample for raw in store.history().raw()]
    assert {18_000, 20_000, 22_000, 399_800} <= set(firsts)
    assert not {0, 100_000} & set(firsts)


def test_solve_takes_coarse_and_fine_windows_together(tmp_path):
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(60_000, len(NAMES)))
    for (source, target), part in zip(((0, 1), (2, 3)), np.split(samples, [25_600]), strict=True):
        part[:, target] = part[:, source] + 0.3 * part[:, target]
    run(tmp_path, samples, 6000)
    for options in ((), ("--window", 100)):
        edgewise("solve", tmp_path, "--out", tmp_path / "graphs.npz", *options)
        with np.load(tmp_path / "graphs.npz") as solved:
            pairs, starts, changes = solved["pairs"], solved["window_start"], solved["change_samples"]
            strongest = list(map(tuple, pairs[solved["weights"].argmax(axis=1)].tolist()))
        assert [pair for pair, _ in itertools.groupby(strongest)] == [(0, 1), (2, 3)]
        assert abs(starts[strongest.index((2, 3))] - 25_600) <= 64 * WINDOW
        assert len(changes) == 1
