"""How fast a stream this board holds: made-up sensor lines go through the service's own decoder, model and store."""

import contextlib
import io
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from edgewise_device.estimator.online import OnlineEstimator, warm_up
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.sensors import decoder
from edgewise_device.service.journal import Journal, Sources
from edgewise_device.service.pipeline import Pipeline
from edgewise_device.service.settings import ServiceSettings, Settings
from edgewise_shared.snapshot import Status

_ROWS = 200
_BITS_PER_BYTE = 10


class Capacity(msgspec.Struct, frozen=True):
    channels: int
    highest_rate: float
    """Samples a second with one core fully used."""
    advised_rate: float
    """Half of that, or less if the queue would not last through the longest stall."""
    longest_stall: float
    """Seconds."""
    estimator_bytes: int
    line_bytes: float

    def __str__(self) -> str:
        return (
            f"With {self.channels} channels this machine holds at most {self.highest_rate:,.0f} samples a second.\n"
            f"Stay below {self.advised_rate:,.0f}, which leaves room for heat and other programs.\n"
            f"The estimator needs {self.estimator_bytes / 1e6:.1f} MB. "
            f"Its longest step took {self.longest_stall:.2f} s.\n"
            f"A UART may be the tighter limit: 115200 baud carries about "
            f"{115200 / _BITS_PER_BYTE / self.line_bytes:,.0f} such lines a second."
        )


def measure_capacity(channels: int, estimator: EstimatorSettings, seconds: float) -> Capacity:
    """Work for about `seconds`, from an empty model. Compiling and making up the lines are not timed."""
    OnlineEstimator(channels, estimator)  # Refuse too many channels before the wait for the compiler.
    warm_up(estimator)
    decoder.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        service = ServiceSettings(sensor="none", state=Path(folder))
        with contextlib.closing(Journal(service.state, service.disk_mb)) as journal:
            pipeline = Pipeline(Settings(service=service, estimator=estimator), journal, faults=lambda: (0, 0, 0))
            lines, stream = _lines(channels), decoder.StreamDecoder()
            spent = stall = 0.0
            while spent < seconds or not pipeline.estimator:
                text, started = next(lines), time.perf_counter()
                for item in stream.feed(text):
                    pipeline.take(item)
                journal.tend(Sources(Status, pipeline.graph, pipeline.open_window))
                step = time.perf_counter() - started
                spent, stall = spent + step, max(stall, step)
    highest = pipeline.samples / spent
    queue_samples = service.queue_mb * 1e6 / (8 * channels)
    advised = min(highest, queue_samples / stall) / 2
    return Capacity(channels, highest, advised, stall, pipeline.estimator.memory_bytes, len(text) / _ROWS)


def _lines(channels: int) -> Iterator[bytes]:
    """Noise, in which each channel follows the one before it and, through a curve, one further up."""
    random = np.random.default_rng(0)
    while True:
        values = random.standard_normal((10 * _ROWS, channels))
        for target in range(1, channels):
            values[1:, target] += 0.5 * values[:-1, target - 1]
            values[2:, target] += np.cos(values[:-2, target // 2])
        for part in np.split(values, 10):
            np.savetxt(text := io.BytesIO(), part, fmt="%.3f", delimiter=",")
            yield text.getvalue()
