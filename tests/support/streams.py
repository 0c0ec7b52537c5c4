"""Decoding a sensor's bytes in tests."""

from dataclasses import dataclass

import numpy as np

from edgewise_device.sensors.decoder import StreamDecoder
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.samples import Block


@dataclass
class Decoded:
    items: list
    decoder: StreamDecoder | None = None

    @property
    def blocks(self):
        return [item for item in self.items if isinstance(item, Block)]

    @property
    def events(self):
        return [item.type for item in self.items if not isinstance(item, Block)]

    @property
    def samples(self):
        return np.concatenate([block.samples for block in self.blocks])

    @property
    def count(self):
        return sum(len(block.samples) for block in self.blocks)

    @property
    def gaps(self):
        """The number of lost samples, by the index of the first sample after each gap."""
        starts = np.cumsum([0] + [len(block.samples) for block in self.blocks])
        return {int(start): block.lost for start, block in zip(starts, self.blocks, strict=False) if block.gap}

    def summary(self):
        """All that must not depend on how the bytes were cut into reads."""
        rows = [(block.channels, repr(row)) for block in self.blocks for row in block.samples.tolist()]
        return rows, self.gaps, self.events, self.decoder.rejected


def decode(data, chunk=1 << 30, known=(), **settings):
    data = data.encode() if isinstance(data, str) else data
    decoder = StreamDecoder(SensorSettings(**settings), known)
    items = [item for at in range(0, len(data), chunk) for item in decoder.feed(data[at : at + chunk])]
    return Decoded(items + decoder.finish(), decoder)


def readings(count=200, seed=0):
    """A temperature, a humidity and a pressure difference, to two decimals."""
    return np.round(np.random.default_rng(seed).normal((21.5, 48, 0), (0.5, 3, 2), (count, 3)), 2)


def lines(form, rows):
    """Format each row. `i` is its index, `ms` a clock at 20 ms and `time` a time of day at one second."""
    return [
        form.format(*row, i=i, ms=183204 + 20 * i, time=f"{10 + i // 3600}:{i // 60 % 60:02}:{i % 60:02}")
        for i, row in enumerate(np.asarray(rows).tolist())
    ]


def text(form, rows):
    return "".join(lines(form, rows))
