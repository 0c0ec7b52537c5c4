"""Pulling, and reading archives.

The line is two ptys joined by a relay that carries 11,520 bytes a second each way, 16 ms late, as a USB adapter at
115200 baud does. The share counts only the bytes of the records that end in the archive, against the whole run of
`edgewise pull`: start-up, framing, status, the latest graph and every turn-round are losses. The noisy line flips a
bit in one byte of 10,000.

The week is 8 channels at 100 Hz in windows of 200 samples, or 302,400 snapshots. Its pull is set beside SQLite copying
the same rows into a file with the same table. Start-up is the best of five runs, beside Python importing NumPy.
"""

import contextlib
import os
import select
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from pathlib import Path

import msgspec

from benchmarks import Row
from edgewise_host.link.pull import pull
from edgewise_shared.snapshot import Snapshot, Status
from edgewise_shared.store.archive import Archive
from edgewise_shared.store.folder import STORE
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.writer import StoreWriter

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from support.links import Noise, serving
from support.programs import EDGEWISE
from support.ptys import Pty
from support.stores import contents, write_store

LINE_BYTES_A_SECOND = 11_520
LATENCY_SECONDS = 0.016
WEEK = 7 * 86_400 * 100 // 200


@contextlib.contextmanager
def slow_line(folder, alter):
    stopping = threading.Event()

    def carry(source, target):
        travelling, free_at = deque(), 0.0
        while not stopping.is_set():
            if len(travelling) < 64 and select.select([source.fd], [], [], 0)[0]:  # A driver buffers 4 KB.
                data = os.read(source.fd, 64)
                free_at = max(free_at, time.monotonic()) + len(data) / LINE_BYTES_A_SECOND
                travelling.append((free_at + LATENCY_SECONDS, alter(data)))
            elif travelling and travelling[0][0] <= time.monotonic():
                target.write(travelling.popleft()[1])
            else:
                time.sleep(0.001)

    with Pty(folder / "device-end") as device, Pty(folder / "host-end") as host:
        threads = [threading.Thread(target=carry, args=ends) for ends in ((device, host), (host, device))]
        for thread in threads:
            thread.start()
        try:
            yield device.path, host.path
        finally:
            stopping.set()
            for thread in threads:
                thread.join()


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def command_seconds(*command):
    return seconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def line_share(folder, channels, snapshots, alter=bytes):
    state, archive = folder / "state", folder / "archive.db"
    write_store(state, snapshots, channels=channels, window=25 * channels, raw=False)
    with slow_line(folder, alter) as (device_end, port), serving(device_end, state):
        taken = command_seconds(*EDGEWISE, "pull", port, archive)
    pulled = contents(archive)
    assert pulled == contents(state)
    size = sum(record.size for records in pulled.values() for record in records)
    return f"{size / taken / LINE_BYTES_A_SECOND:.0%} ({size / 1000:.0f} KB in {taken:.1f} s)"


def write_week(folder):
    pool = write_store(folder / "pool", 100, channels=8, window=200)
    (state := folder / "week").mkdir()
    with StoreWriter(state) as writer:
        for index in range(WEEK):
            made = pool[index % len(pool)]
            span = msgspec.structs.replace(made.span, first_sample=200 * index, time=1.8e9 + 2 * index)
            writer.add_snapshot(Snapshot(span, made.sums, made.graph))
            if index == WEEK - 1 or writer.due:
                writer.commit(Status(channels=span.channels, samples=span.end_sample))
    return state


def copy_rows(state, path):
    Archive(path).close()
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("ATTACH ? AS source", [str(state / STORE)])
        connection.execute("INSERT INTO snapshots SELECT * FROM source.snapshots")


def measure():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Row("Share of a 115200-baud line, 8 channels", line_share(folder / "a", 8, 250), "80%")
        yield Row("Share of the line, 76 channels", line_share(folder / "b", 76, 12), "80%")
        yield Row("Share of a noisy line, 8 channels", line_share(folder / "c", 8, 200, Noise(["flipped"], 10_000)))

        state, archive = write_week(folder), folder / "week.db"
        taken = command_seconds(*EDGEWISE, "pull", state, archive)
        floor = seconds(lambda: copy_rows(state, folder / "copy.db"))
        size = archive.stat().st_size / 1e6
        yield Row(f"Pull a week ({size:.0f} MB) from a folder", f"{taken:.1f} s, {taken / floor:.1f}x a copy in SQLite")
        yield Row("Pull it again, in Python", f"{seconds(lambda: pull(str(state), archive)) * 1000:.0f} ms")
        with open_store(archive) as store:
            history, numbered = store.history(), []
            taken = seconds(lambda: numbered.extend(sequence for sequence, _ in history.numbered_spans()))
            yield Row("Read the week's spans", f"{taken:.1f} s")
            taken = seconds(lambda: [history.graph(sequence) for sequence in numbered[:: WEEK // 200]])
            yield Row("Then 200 of its graphs", f"{taken * 1000:.0f} ms")
            yield Row("Read all its window sums", f"{seconds(lambda: deque(history.windows(), 0)):.1f} s")

        floor = min(command_seconds(sys.executable, "-c", "import numpy") for _ in range(5))
        for command, source in (("status", state), ("show", archive)):
            taken = min(command_seconds(*EDGEWISE, command, source) for _ in range(5))
            yield Row(f"`edgewise {command}` on the week", f"{taken:.2f} s, {taken / floor:.1f}x importing NumPy")
