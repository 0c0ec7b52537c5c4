"""How fast a stream this board holds: made-up sensor lines go through the service's own decoder, model and store."""

import contextlib
import io
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.online import OnlineEstimator, warm_up
from edgewise_device.sensors import decoder
from edgewise_device.service.journal import Journal, Sources
from edgewise_device.service.pipeline import Pipeline
from edgewise_device.service.settings_file import ServiceSettings, Settings
from edgewise_device.service.trial_signals import SIGNALS, Signal
from edgewise_shared.snapshot import Status

_ROWS = 200
_FEWEST_SAMPLES = 1000
"""With fewer, the estimator would hardly have begun its search."""
_BITS_PER_BYTE = 10


class Capacity(msgspec.Struct, frozen=True):
    channels: int
    highest_rate: float
    """Samples a second with one core fully used, on the costliest kind of signal."""
    advised_rate: float
    """Half of that, or less if the queue would not last through the longest stall."""
    longest_stall: float
    """Seconds."""
    estimator_bytes: int
    line_bytes: float
    rates: dict[str, float]
    """The highest rate for each kind of signal, the lowest first."""

    def __str__(self) -> str:
        kinds = "".join(f"{rate:>12,.0f}  {kind}\n" for kind, rate in self.rates.items())
        return (
            f"With {self.channels} channels this machine holds at most {self.highest_rate:,.0f} samples a second "
            f"of the costliest kind:\n{kinds}"
            f"Stay below {self.advised_rate:,.0f}, which leaves room for heat and other programs.\n"
            f"The estimator needs {self.estimator_bytes / 1e6:.1f} MB. "
            f"Its longest step took {self.longest_stall:.2f} s.\n"
            f"A UART may be the tighter limit: 115200 baud carries about "
            f"{115200 / _BITS_PER_BYTE / self.line_bytes:,.0f} such lines a second."
        )


class _Trial(NamedTuple):
    rate: float
    stall: float
    line_bytes: float


def measure_capacity(channels: int, estimator: EstimatorSettings, seconds: float) -> Capacity:
    """Share about `seconds` among the kinds of signal. Compiling and making up the lines are not timed."""
    estimator_bytes = OnlineEstimator(channels, estimator).memory_bytes  # It may refuse, before the wait to compile.
    warm_up(estimator)
    decoder.warm_up()
    trials = [_try(_lines(signal, channels), estimator, seconds / len(SIGNALS)) for signal in SIGNALS.values()]
    rates, stalls, line_bytes = zip(*trials, strict=True)
    queue_samples = ServiceSettings(sensor="none", state=Path()).queue_mb * 1e6 / (8 * channels)
    advised = min(*rates, queue_samples / max(stalls)) / 2
    by_kind = dict(sorted(zip(SIGNALS, rates, strict=True), key=lambda pair: pair[1]))
    return Capacity(channels, min(rates), advised, max(stalls), estimator_bytes, max(line_bytes), by_kind)


def _try(lines: Iterator[bytes], estimator: EstimatorSettings, seconds: float) -> _Trial:
    """From an empty model."""
    with tempfile.TemporaryDirectory() as folder:
        service = ServiceSettings(sensor="none", state=Path(folder))
        with contextlib.closing(Journal(service.state, service.disk_mb)) as journal:
            pipeline = Pipeline(Settings(service=service, estimator=estimator), journal, faults=lambda: (0, 0, 0))
            stream = decoder.StreamDecoder()
            spent = stall = 0.0
            while spent < seconds or pipeline.samples < _FEWEST_SAMPLES:
                text, started = next(lines), time.perf_counter()
                for item in stream.feed(text):
                    pipeline.take(item)
                journal.tend(Sources(Status, pipeline.graph, pipeline.open_window))
                step = time.perf_counter() - started
                spent, stall = spent + step, max(stall, step)
    return _Trial(pipeline.samples / spent, stall, len(text) / _ROWS)


def _lines(signal: Signal, channels: int) -> Iterator[bytes]:
    for values in signal(np.random.default_rng(0), channels):
        for part in np.split(values, len(values) // _ROWS):
            np.savetxt(text := io.BytesIO(), part, fmt="%.3f", delimiter=",")
            yield text.getvalue()
