"""One side's graph, with the models and the steps that it rests on."""

import os
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgewise_device.estimator.kernel_method import KernelMethod
from edgewise_device.estimator.model.models import Models
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.online import allowed_links
from edgewise_host.inference import pieces
from edgewise_host.output import progress
from edgewise_host.recordings import Recording
from edgewise_shared.arrays import Floats
from edgewise_shared.graph import Graph


class Learned(NamedTuple):
    graph: Graph
    models: Models
    steps: list[tuple[Floats, NDArray[np.int8]]]
    """For each level, its last values as [channel, step], and their joints."""


def learn(recording: Recording, channels: tuple[str, ...], settings: EstimatorSettings) -> Learned:
    """As `infer` does, from these channels alone, and with no watch for incidents."""
    method = KernelMethod(channels, settings, allowed_links(channels, settings.forbid), os.process_cpu_count() or 1)
    columns = [recording.channels.index(name) for name in channels]
    with progress(f"Learning from {recording.name}", None if recording.share_read is None else 1) as advance:
        for block, share in pieces(recording, short=False):
            if block.gap:
                method.gap(block.lost or None)
            method.update(np.ascontiguousarray(block.samples[:, columns]))
            method.events.clear()
            advance(share)
        method.conclude()
    held = method.pyramid
    steps = [(held.recent(level, held.length), held.recent_joints(level, held.length)) for level in range(held.levels)]
    return Learned(
        replace(method.graph(), samples=recording.samples, period_s=recording.period_s), method.models, steps
    )
