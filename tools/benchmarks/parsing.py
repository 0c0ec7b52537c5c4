"""How fast a sensor's bytes become samples, beside the usual pyserial loop.

Eight channels to three decimals come through a pty from `cat`. One reader is `SensorReader`; the other calls pyserial's
`readline()` and converts each line with `split` and `float`, on fewer lines as it is slow. Each rate is samples per
second of the reading process's CPU time, reading from the pty included. The rows "in memory" time the decoder alone,
fed 4 KiB at a time. The last rows are the reader's share of a core, over 5 s, while little or nothing comes.
"""

import contextlib
import os
import subprocess
import tempfile
import threading
import time
import tty
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import serial

from benchmarks import Row
from edgewise_device.sensors.decoder import StreamDecoder, warm_up
from edgewise_device.sensors.frames import FrameEncoder
from edgewise_device.sensors.reader import SensorReader
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.samples import Block

SAMPLES, READLINE_SAMPLES, CHANNELS = 200_000, 3000, 8


def printed(cell: str, between: str, width: int = CHANNELS, count: int = SAMPLES, shuffled: bool = False) -> bytes:
    rng = np.random.default_rng(0)
    rows = ([cell.format(*pair) for pair in enumerate(row)] for row in rng.normal(50, 20, (count, width)).tolist())
    return "".join(between.join(rng.permutation(row) if shuffled else row) + "\r\n" for row in rows).encode()


@contextlib.contextmanager
def port() -> Iterator[tuple[str, int]]:
    far, near = os.openpty()
    tty.setraw(near)
    try:
        yield os.ttyname(near), far
    finally:
        os.close(far)
        os.close(near)


@contextlib.contextmanager
def sending(data: bytes, far: int) -> Iterator[None]:
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        with subprocess.Popen(["cat"], stdin=file, stdout=far) as sender:
            yield
            sender.terminate()


def readline_rate(data: bytes, parse: Callable[[str], list[float]]) -> float:
    with port() as (name, far), serial.Serial(name, timeout=5) as line, sending(data, far):
        start = time.process_time()
        rows = [parse(line.readline().decode()) for _ in range(READLINE_SAMPLES)]
        return len(rows) / (time.process_time() - start)


def reader_rate(data: bytes) -> float:
    done, counts = threading.Event(), [0]

    def count(item: object) -> None:
        counts[0] += len(item.samples) if isinstance(item, Block) else 0
        if counts[0] == SAMPLES:
            done.set()

    with port() as (name, far), sending(data, far):
        reader = SensorReader(name, SensorSettings(), count)
        start = time.process_time()
        reader.start()
        assert done.wait(120), f"only {counts[0]} samples came"
        reader.stop()
        return SAMPLES / (time.process_time() - start)


def decoder_rate(data: bytes) -> str:
    decoder, start = StreamDecoder(), time.process_time()
    for at in range(0, len(data), 4096):
        decoder.feed(data[at : at + 4096])
    seconds = time.process_time() - start
    return f"{decoder.samples / seconds:,.0f} samples/s, {len(data) / seconds / 1e6:.0f} MB/s"


def core_share(name: str, meanwhile: Callable[[], object] = lambda: time.sleep(5)) -> str:
    reader = SensorReader(name, SensorSettings(), lambda item: None)
    reader.start()
    start, own, wall = time.process_time(), time.thread_time(), time.monotonic()
    meanwhile()
    share = (time.process_time() - start - (time.thread_time() - own)) / (time.monotonic() - wall)
    reader.stop()
    return f"{share:.2%} of a core"


def trickle(data: bytes, far: int) -> None:
    for line in data.splitlines(keepends=True)[:500]:
        os.write(far, line)
        time.sleep(0.01)


def measure() -> Iterator[Row]:
    warm_up()
    plain, labelled = printed("{1:.3f}", ","), printed("s{}:{:.3f}", " ")
    for what, data, parse, target in (
        ("Plain columns", plain, lambda line: [float(cell) for cell in line.split(",")], "50x"),
        ("Labelled lines", labelled, lambda line: [float(cell.split(":")[1]) for cell in line.split()], "20x"),
    ):
        ours, theirs = reader_rate(data), readline_rate(data, parse)
        yield Row(
            f"{what} through a pty", f"{ours:,.0f} samples/s, {ours / theirs:.0f}x readline() ({theirs:,.0f})", target
        )
    values = np.random.default_rng(0).integers(0, 65536, (SAMPLES // 4, CHANNELS)).astype(float)
    for what, data in (
        ("Plain columns", plain),
        ("Plain columns, 76 channels", printed("{1:.3f}", ",", 76, SAMPLES // 10)),
        ("Plain columns, 17 digits", printed("{1!r}", ",", count=SAMPLES // 4)),
        ("Labelled lines", labelled),
        ("Labels in random order", printed("s{}:{:.3f}", " ", count=SAMPLES // 20, shuffled=True)),
        ("Teleplot", printed(">s{}:{:.3f}", "\r\n", count=SAMPLES // 4)),
        ("Binary frames", FrameEncoder([f"s{n}" for n in range(CHANNELS)], kind="u16").encode(values)),
    ):
        yield Row(f"{what}, in memory", decoder_rate(data))
    with tempfile.TemporaryDirectory() as folder:
        yield Row("Reader, port absent", core_share(str(Path(folder, "port"))), "under 1%")
    with port() as (name, far):
        yield Row("Reader, port silent", core_share(name), "under 1%")
        yield Row("Reader, 100 samples/s", core_share(name, lambda: trickle(plain, far)))
