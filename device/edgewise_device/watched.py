"""The default method together with its monitor, which asks for the graph when it has a model to fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.kernel_method import KernelMethod
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.estimator.workers import single_threaded_blas
from edgewise_device.monitoring.monitor import Monitor
from edgewise_shared.arrays import Flags, Floats, Ints
from edgewise_shared.graph import Graph


class WatchedMethod:
    def __init__(self, channels: tuple[str, ...], settings: EstimatorSettings, allowed: Flags, threads: int) -> None:
        self.learner, self.monitor = KernelMethod(channels, settings, allowed, threads), Monitor(channels)
        self.events = self.monitor.events = self.learner.events

    def buffers(self) -> dict[str, NDArray[Any]]:
        return self.learner.buffers() | self.monitor.buffers()

    def begin_at(self, sample: int) -> None:
        self.learner.begin_at(sample)
        self.monitor.begin_at(sample)

    def adopt(self, old: WatchedMethod, places: Ints) -> None:
        """`places` gives each channel's number in `old`, or -1."""
        here = np.flatnonzero(places >= 0)
        self.learner.adopt(old.learner, here, places[here])
        self.monitor.adopt(old.monitor, here, places[here])

    def gap(self, lost: int | None) -> None:
        self.learner.gap(lost)
        self.monitor.gap(lost)

    def update(self, samples: Floats) -> None:
        if not samples.flags.carray:  # Read-only or strided rows would have the kernels compiled again.
            samples = samples.copy()
        while len(samples):
            taken = self.monitor.update(samples)
            self.learner.update(samples[:taken])
            if self.monitor.is_due():
                with single_threaded_blas():
                    self.monitor.follow(self.learner.wiring, self.learner.pyramid)
            samples = samples[taken:]

    def graph(self) -> Graph:
        return self.learner.graph()
