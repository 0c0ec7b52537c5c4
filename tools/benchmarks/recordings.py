"""Reading recordings, and writing them with the emulator.

Each file holds the `additive` scenario: 400,000 samples of 8 channels, or as many values in 76. Times are CPU time of
this process, the least of three runs with kernels loaded and the file in the page cache, from opening the file (layout
detection included) to its last block. pandas reads the same file with its C parser, dates parsed. Reading's share of
`infer` is the time to read a file over the time to read it and learn from it. Memory is the peak of a new process.
Whole commands are CPU time of a new process, beside one that only imports Numba.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import edfio
import numpy as np
import pandas as pd

from benchmarks import Row
from edgewise_host.emulator.catalogue import EmulatorSettings
from edgewise_host.emulator.outlets import FileOutlet
from edgewise_host.emulator.scenarios import scenario
from edgewise_host.emulator.stream import emulate
from edgewise_host.inference import infer
from edgewise_host.recordings import open_recording

SAMPLES, LONG = 400_000, 1_000_000
PEAK = """
import sys
from pathlib import Path
from edgewise_host.recordings import open_recording
for _ in open_recording(sys.argv[1]).blocks(): pass
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def seconds(work, runs=3, clock=time.process_time):
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def read(path):
    for _ in open_recording(path).blocks():
        pass


def emulated(channels=8, samples=SAMPLES, **settings):
    file = io.BytesIO()
    emulate(scenario("additive", channels).blocks(), FileOutlet(file), EmulatorSettings(samples=samples, **settings))
    return file.getvalue()


def texts():
    """Each with the arguments that pandas needs for it, or None if it cannot read it."""
    plain, holed = emulated(), emulated(faults={"missing": 10}, form="tuples").translate(None, b"() ")
    yield "plain", plain, {}
    yield "76 channels", emulated(76, SAMPLES * 8 // 76), {}
    yield "date column", emulated(clock="date"), {"parse_dates": [0]}
    yield "nan in every tenth row", holed, {}
    yield "empty cell in every tenth row", holed.replace(b"nan", b""), {}
    yield "semicolons, decimal commas", plain.replace(b",", b";").replace(b".", b","), {"sep": ";", "decimal": ","}
    yield "quoted cells, CRLF", b'"' + plain.replace(b",", b'","').replace(b"\n", b'"\r\n"')[:-1], {}
    yield "a unit in every cell", emulated(header=False).replace(b",", b" V,"), None
    yield "labelled capture", emulated(form="labels"), None


def process_seconds(*arguments):
    def children():
        return sum(os.times()[2:4])

    return seconds(partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True), 2, children)


def whole_commands(path) -> Iterator[Row]:
    infer_file = partial(process_seconds, "-m", "edgewise_host", "infer", path)
    path.write_bytes(emulated(3, 300))
    yield Row(
        "Whole infer, 3 x 300", f"{infer_file():.1f} s; importing Numba, {process_seconds('-c', 'import numba'):.1f} s"
    )
    frame = pd.DataFrame(scenario("additive").samples(LONG).round(4), columns=[f"sensor_{n}" for n in range(8)])
    frame.insert(
        0, "time", np.datetime_as_string(np.datetime64("2026-03-01T00:00:00") + np.arange(LONG), timezone="UTC")
    )
    totals = []
    for name, table in ("wide", frame), ("stacked", frame.melt("time", var_name="tag")):
        table.to_csv(path, index=False)
        totals.append(infer_file())
        measured = f"{totals[-1]:.1f} s, of which reading {seconds(partial(read, path)):.1f} s"
        yield Row(f"Whole infer, 8 x {LONG:,}, {name}", measured)
    yield Row("Stacked over wide", f"{totals[1] / totals[0]:.2f}x", "at most 2x")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recording")
        for name, text, arguments in texts():
            path.write_bytes(text)
            ours = seconds(partial(read, path))
            measured = f"{len(text) / ours / 1e6:.0f} MB/s"
            if arguments is not None:
                measured += f", {seconds(partial(pd.read_csv, path, **arguments)) / ours:.1f}x pandas"
            yield Row(f"Read text: {name}", measured)

        values = scenario("additive").samples(SAMPLES)
        np.save(Path(folder, "NPY.npy"), values)
        pd.DataFrame(values, columns=list("abcdefgh")).to_parquet(Path(folder, "Parquet.parquet"))
        edfio.Edf([edfio.EdfSignal(column, 400) for column in values.T]).write(Path(folder, "EDF.edf"))
        for binary in sorted(Path(folder).glob("*.*")):
            yield Row(f"Read {binary.stem}", f"{SAMPLES / seconds(partial(read, binary)) / 1e6:.1f} M samples/s")

        peaks = []
        for copies in (1, 10):
            path.write_bytes(emulated(header=False) * copies)
            peaks.append(int(subprocess.check_output([sys.executable, "-c", PEAK, path])) / 1024)
        yield Row("Peak memory, reading 27 MB and 270 MB of text", "{:.0f} MB and {:.0f} MB".format(*peaks), "flat")

        for form in ("csv", "labels", "frames"):
            yield Row(
                f"Emulate 8 channels: {form}", f"{SAMPLES / seconds(partial(emulated, form=form), 1):,.0f} samples/s"
            )

        for channels, samples in ((8, 2000), (8, 200_000), (76, 3000)):
            path.write_bytes(emulated(channels, samples, clock="date"))
            share = seconds(partial(read, path)) / seconds(lambda: infer(open_recording(path)), 2)
            yield Row(f"Reading's share of infer, {channels} x {samples:,} with dates", f"{share:.1%}", "under 20%")

        yield from whole_commands(path)
