"""What several sensors cost beside one, and whether drifting clocks move a link.

The emulator sends eight channels on each pty, at 100 samples a second on the first and 70 on the others. The cost is
this process's CPU time over 10 s for reading, decoding and joining, without the estimator. The month is simulated: two
boards take a reading every 30 s, one of them 100 ppm slower, and each reading arrives up to 50 ms late.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import Row
from edgewise_device.sensors.group import SensorGroup
from edgewise_device.sensors.joining import Joiner
from edgewise_device.sensors.rig import make_rig
from edgewise_shared.samples import Block

SECONDS, MONTH, STEP, DRIFT = 10.0, 30 * 86_400, 30.0, 1e-4


def core_share(count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        ports = [str(Path(folder, f"board{n}")) for n in range(count)]
        options = [f"--channels={8 * count}", *(f"--port={port}" for port in ports), "--rate=100"]
        command = [sys.executable, "-m", "edgewise_host", "emulate", "linear", *options, *["--rate=70"] * (count - 1)]
        widths = [0]
        group = SensorGroup(
            make_rig(ports),
            lambda item: widths.extend([len(item.channels)] * len(item.samples) if isinstance(item, Block) else []),
            Path(folder, "sensor.json"),
        )
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as emulator:
            group.start()
            while widths.count(8 * count) < 300 and emulator.poll() is None:
                time.sleep(0.1)
                group.tend()
            start, wall, before = time.process_time(), time.monotonic(), len(widths)
            while (elapsed := time.monotonic() - wall) < SECONDS:
                time.sleep(0.1)
                group.tend()
            share, samples = (time.process_time() - start) / elapsed, len(widths) - before
            group.stop()
            emulator.terminate()
    assert samples > 90 * elapsed, f"only {samples} samples came"
    return share


def ages_in_a_month() -> str:
    """Each board reads the true time, so a joined sample shows how far apart its two readings were taken."""
    rng, joiner, blocks = np.random.default_rng(0), Joiner(make_rig(["a", "b"]), [(), ()], None), list[Block]()
    taken = [(t, board) for board in (0, 1) for t in np.arange(7.0 * board, MONTH, STEP * (1 + DRIFT * board))]
    arrivals = sorted((t + rng.uniform(0, 0.05), board, t) for t, board in taken)
    for count, (now, board, value) in enumerate(arrivals):
        joiner.add(board, Block(("ab"[board],), np.array([[value]])), now)
        if count % 20 == 19:
            blocks += joiner.take(now)
    first, second = np.concatenate([block.samples for block in blocks if len(block.channels) == 2]).T
    ages = (first - second) / STEP
    return (
        f"the second board's reading is {np.nanmin(ages):.2f} to {np.nanmax(ages):.2f} samples older than the first's; "
        f"counting samples would have slipped by {MONTH * DRIFT / STEP:.1f}"
    )


def measure() -> Iterator[Row]:
    one = core_share(1)
    yield Row("1 sensor", f"{one:.1%} of a core")
    for count in (2, 20):
        share = core_share(count)
        yield Row(f"{count} sensors", f"{share:.1%} of a core, {share / one:.1f}x one sensor")
    yield Row("A month at 100 ppm", ages_in_a_month(), "0 to 1")
