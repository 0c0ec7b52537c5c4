"""The paper's Algorithm 1 as a method: each channel is predicted from the others at the same instant.

Samples are standardised and learned a tick at a time, so the way in which they arrive cannot change the result.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.paper.descent import Parameters, allocate_models, descend, model_shapes
from edgewise_device.estimator.paper.scaling import MOMENTS, standardise
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_shared.arrays import Flags, Floats
from edgewise_shared.events import Event, EventType
from edgewise_shared.graph import ChannelNote, Evidence, Graph, Link

TICK = 64
MEMORY = 1000  # Unless the user sets one.
READY_SAMPLES = 512
DIVERGED = 4.0  # Squared errors this many times those of no model at all.
VANISHED = 0.5  # The share of the threshold below which a link's loss is an event, so that events do not flicker.


class SubgradientMethod:
    def __init__(self, channels: tuple[str, ...], settings: EstimatorSettings, allowed: Flags) -> None:
        """`allowed` is [source][target]."""
        count = len(channels)
        self.events: list[Event] = []
        self._channels, self._settings, self._allowed = channels, settings, np.ascontiguousarray(allowed.T)
        self._memory = MEMORY if settings.memory is None else settings.memory
        self._parameters = Parameters(
            float(settings.sparsity),
            float(settings.kernel_width),
            float(settings.coherence),
            1 / self._memory if self._memory else 0.0,
        )
        self._clock = np.zeros(1, np.int64)
        self._pending = np.zeros((TICK, count))
        self._moments = np.zeros(count, MOMENTS)
        self._progress = np.zeros(count)  # Of each node's learning. From 1 on, its lack of a link means something.
        self._announced = np.zeros((count, count), bool)
        model_bytes = 8 * sum(map(math.prod, model_shapes(count, settings.atoms).values()))
        settings.check_budget(model_bytes + sum(part.nbytes for part in self._small_buffers().values()), count)
        self.models = allocate_models(count, settings.atoms, settings.step_size)

    def buffers(self) -> dict[str, NDArray[Any]]:
        return self.models._asdict() | self._small_buffers()

    def update(self, samples: Floats) -> None:
        taken = 0
        while taken < len(samples):
            filled = int(self._clock[0]) % TICK
            count = min(len(samples) - taken, TICK - filled)
            self._pending[filled : filled + count] = samples[taken : taken + count]
            self._clock[0] += count
            taken += count
            if filled + count == TICK:
                self._learn(standardise(self._moments, self._pending, self._memory))
                self._announce()

    def graph(self) -> Graph:
        names, norms = self._channels, self._norms()
        links = tuple(
            Link(names[source], names[target], "instant", True, 0, round(float(norms[source, target]), 4))
            for source, target in np.argwhere(self._reaching(self._settings.threshold)).tolist()
        )
        evidence = Evidence(np.zeros(norms.shape, np.float32), norms.astype(np.float32))
        return Graph(names, int(self._clock[0]), self._ready(), links, evidence, tuple(self._notes()))

    def _small_buffers(self) -> dict[str, NDArray[Any]]:
        return {
            "clock": self._clock,
            "pending": self._pending,
            "moments": self._moments,
            "progress": self._progress,
            "announced": self._announced,
        }

    def _learn(self, standard: Floats) -> None:
        models, limits = self.models, DIVERGED * (np.nansum(standard**2, axis=0) + TICK)
        for node, name in enumerate(self._channels):
            squared_errors, squared_values = descend(models, self._parameters, node, self._allowed[node], standard)
            if squared_errors <= limits[node]:
                # A step closes about mu |k|^2 / sigma^4 of the gap to a true slope: little, if no atom is near.
                closed = models.step_sizes[node] * squared_values / np.clip(self._parameters.width, 1, 1e9) ** 4
                self._progress[node] += min(closed, TICK / READY_SAMPLES)
                continue
            models.coefficients[node] = models.derivative_norms[node] = self._progress[node] = 0
            models.step_sizes[node] /= 4
            detail = f"its model diverged, and starts again with a step size of {models.step_sizes[node]:.3g}"
            self.events.append(Event(int(self._clock[0]), "model_restarted", channel=name, detail=detail))

    def _announce(self) -> None:
        if not self._ready():
            return
        threshold = self._settings.threshold
        linked = np.where(self._announced, self._reaching(VANISHED * threshold), self._reaching(threshold))
        for source, target in np.argwhere(linked != self._announced).tolist():
            what: EventType = "link_appeared" if linked[source, target] else "link_vanished"
            ends = self._channels[source], self._channels[target]
            self.events.append(Event(int(self._clock[0]), what, *ends, detail="same instant"))
        self._announced[:] = linked

    def _ready(self) -> bool:
        """Whether most models have learned for long enough, and none is still making up for having diverged."""
        used = self._moments["variance"] > 0
        settled, slowed = self._progress[used] >= 1, self.models.step_sizes[used] < self._settings.step_size
        return bool(np.count_nonzero(settled) > max(len(settled) / 2, 1) and not (slowed & ~settled).any())

    def _norms(self) -> Floats:
        """Lambda as [source][target], with 0 for channels that are left out."""
        used = self._moments["variance"] > 0
        norms = np.zeros(self._allowed.shape)
        norms.T[~np.eye(len(norms), dtype=bool)] = self.models.derivative_norms.ravel()
        return np.where(used & used[:, None], norms, 0)

    def _reaching(self, threshold: float) -> Flags:
        norms = self._norms()
        return (norms >= threshold) & (norms > 0) & self._ready()

    def _notes(self) -> Iterator[ChannelNote]:
        for name, moments in zip(self._channels, self._moments, strict=True):
            if moments["absent"]:
                yield ChannelNote(name, "missing", f"has had no usable value for {moments['absent']:,.0f} samples")
            elif self._clock[0] >= TICK and moments["variance"] == 0:
                yield ChannelNote(name, "constant", "is constant and is left out")
            elif moments["unchanged"] >= READY_SAMPLES:
                yield ChannelNote(
                    name, "stuck", f"has been stuck at {moments['last']:g} for {moments['unchanged']:,.0f} samples"
                )
