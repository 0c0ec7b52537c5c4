"""`report` and `export` on archives of a week and of a month, and the demo.

Each figure is one whole process: its wall time, and its peak memory. The archive was just written, so it is in the
page cache. Snapshots repeat a cycle of 64, with the sums of an emulated system and, for each channel, three links of
random strength. Every 1000th follows a gap, and every 100th has an event. The baseline reads and decodes every
snapshot's graph and sums, which any report that did not sample would have to; it is timed on 2,000 and scaled.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import Row
from edgewise_host.emulator.scenarios import scenario
from edgewise_shared.events import Event
from edgewise_shared.graph import Evidence, Graph, Link, Response
from edgewise_shared.packing import pack
from edgewise_shared.snapshot import Span, Status
from edgewise_shared.store.archive import Archive
from edgewise_shared.store.database import Record
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.records import pack_past_graph
from edgewise_shared.window_sums import WindowSums

DAY = 86_400
START = 1.9e9
CASES = ((8, 200, 5), (76, 2000, 120))
"""Channels, samples in a snapshot (the device's default), and seconds between snapshots."""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _run("demo", "--out", folder / "demo.html")  # Fills Numba's cache.
        yield Row("demo, warm cache", f"{_run('demo', '--out', folder / 'demo.html')[0]:.1f} s")
        for (channels, window, pause), (span, days) in itertools.product(CASES, {"week": 7, "month": 30}.items()):
            archive, count = folder / "archive.db", days * DAY // pause
            _write_archive(archive, channels, window, pause, count)
            case = f"{channels} channels, a {span} ({count:,} snapshots, {archive.stat().st_size / 1e6:,.0f} MB)"
            seconds, words = _timed(folder / "out.html", "report", archive)
            yield Row(f"report, {case}", f"{words}; {_read_all(archive) / seconds:.1f}x as fast as decoding it all")
            yield Row("export of the latest graph, GraphML", _timed(folder / "out.graphml", "export", archive)[1])
            for suffix in ("csv", "npz") if span == "week" else ("csv",):
                seconds, words = _timed(folder / f"out.{suffix}", "export", archive, "--history")
                yield Row(
                    f"export --history, {suffix.upper()}", f"{words}; {3 * channels * count / seconds:,.0f} links/s"
                )
            archive.unlink()


def _run(*arguments: object) -> tuple[float, float]:
    """Seconds and megabytes. A small go-between starts the command, or it would inherit this process's peak."""
    go_between = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", go_between, sys.executable, "-m", "edgewise_host", *map(str, arguments)]
    began = time.perf_counter()
    peak = int(subprocess.run(command, check=True, capture_output=True).stdout)
    return time.perf_counter() - began, peak / (1e6 if os.uname().sysname == "Darwin" else 1e3)


def _timed(out: Path, *arguments: object) -> tuple[float, str]:
    seconds, memory = _run(*arguments, "--out", out)
    size = out.stat().st_size
    out.unlink()
    return seconds, f"{seconds:.1f} s, {memory:,.0f} MB of memory, a file of {size / 1e6:,.2f} MB"


def _read_all(archive: Path) -> float:
    with open_store(archive) as store:
        history, began = store.history(), time.perf_counter()
        for sequence, _ in itertools.islice(history.numbered_spans(), 2000):
            history.graph(sequence), history.sums(sequence)
        return (time.perf_counter() - began) / 2000 * history.count()


def _write_archive(path: Path, channels: int, window: int, pause: int, count: int) -> None:
    system, rng = scenario("linear", channels), np.random.default_rng(0)
    names = system.channels
    shape = Response(-1.0, 1.0, tuple(map(tuple, rng.normal(size=(3, 13)).tolist())))
    cycle = []
    for samples in np.split(system.samples(64 * window), 64):
        links = tuple(
            Link(names[target - step], names[target], "lagged", True, step, round(rng.uniform(0.1, 0.9), 4), shape)
            for target, step in itertools.product(range(channels), (1, 2, 5))
        )
        graph = Graph(names, window, True, links, Evidence(*rng.exponential(3, (2, channels, channels)).astype("f4")))
        cycle.append((pack(WindowSums.of(samples), numeric=True), pack_past_graph(graph)))
    status = Status(channels=names, samples=count * window, device="0" * 16, name="rig", time=START + count * pause)
    with Archive(path) as archive:
        history = archive.enrol(status, graph)
        for first in range(0, count, 10_000):
            batch = range(first, min(first + 10_000, count))
            spans = (Span(names, n * window, window, START + (n + 1) * pause, n % 1000 == 0, n // 1000) for n in batch)
            rows = [Record(n + 1, (pack(span), *cycle[n % 64])) for n, span in zip(batch, spans, strict=True)]
            archive.add(history, "snapshots", rows)
            events = {
                n: Event(n * window, "channel_deviates", channel=names[0], time=START + n * pause) for n in batch[::100]
            }
            archive.add(history, "events", [Record(n + 1, (pack(event),)) for n, event in events.items()])
