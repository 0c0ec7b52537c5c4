"""The online estimator as users call it."""

from collections.abc import Sequence
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgewise_device.estimator.averaging import Averager
from edgewise_device.estimator.checkpoint import VERSION, Header, open_checkpoint, read_buffers, write_checkpoint
from edgewise_device.estimator.method import Method
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_shared.arrays import Flags, Floats
from edgewise_shared.errors import SettingError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.samples import MAX_CHANNELS

MAX_EVENTS = 10_000
"""Events that wait to be taken. Beyond this the oldest go, so that memory stays fixed for a caller who takes none."""


class OnlineEstimator:
    """Learns which channel drives which from a stream, in fixed memory.

    `channels` is their names or their number. Keywords are those of `EstimatorSettings`. The result depends on the
    samples and settings alone: not on how the samples are cut into blocks, nor on `threads`.

    >>> x = np.random.default_rng(0).normal(size=(1000, 2))
    >>> x[2:, 1] += np.abs(x[:-2, 0])
    >>> estimator = OnlineEstimator(["pump", "flow"])
    >>> estimator.update(x)
    >>> [(link.label, link.lag) for link in estimator.graph().links]
    [('pump -> flow', 2)]
    """

    def __init__(
        self,
        channels: int | Sequence[str],
        settings: EstimatorSettings | None = None,
        *,
        threads: int = 1,
        **changes: Any,
    ) -> None:
        self.channels = _names(channels)
        self.settings = (settings or EstimatorSettings()).changed(**changes)
        self.samples = 0
        allowed = _allowed(self.channels, self.settings.forbid)
        self._method = _method(self.channels, self.settings, allowed, threads)
        self._averager = Averager(len(self.channels), self.settings.average)
        self.memory_bytes = sum(buffer.nbytes for buffer in self._buffers().values())
        """The size of all buffers, which never changes."""
        self.settings.check_budget(self.memory_bytes, len(self.channels))

    def update(self, samples: ArrayLike) -> None:
        """Take one sample, or many as the rows of an array or DataFrame. NaN or infinity marks a missing value."""
        rows = self._as_rows(samples)
        self.samples += len(rows)
        self._method.update(self._averager.add(rows) if self.settings.average > 1 else rows)
        del self._method.events[:-MAX_EVENTS]

    def gap(self) -> None:
        """Say that the next sample does not follow the last one, so that no lag reaches across."""
        self._averager.gap()
        self._method.gap()

    def graph(self) -> Graph:
        """The present links. Lags are in samples as they were given, also when they are averaged."""
        graph, step = self._method.graph(), self.settings.average
        links = tuple(msgspec.structs.replace(link, lag=link.lag * step) for link in graph.links)
        return msgspec.structs.replace(
            graph, samples=self.samples, links=links, cycles=tuple(c * step for c in graph.cycles)
        )

    def take_events(self) -> list[Event]:
        """The events since the last call."""
        events, self._method.events = self._method.events, []
        return [msgspec.structs.replace(event, sample=event.sample * self.settings.average) for event in events]

    def save(self, file: IO[bytes]) -> None:
        """Write the whole state to a binary file."""
        write_checkpoint(
            file, Header(VERSION, self.channels, self.settings, self.samples, self._method.events), self._buffers()
        )

    @classmethod
    def load(cls, file: IO[bytes], threads: int = 1) -> OnlineEstimator:
        """An estimator that continues exactly where the saved one stood."""
        with open_checkpoint(file) as (header, archive):
            estimator = cls(header.channels, header.settings, threads=threads)
            read_buffers(archive, estimator._buffers())
        estimator.samples, estimator._method.events = header.samples, header.events
        return estimator

    def __repr__(self) -> str:
        extent = f"{len(self.channels)} channels, {self.samples:,} samples"
        return f"<OnlineEstimator: {extent}, {self.memory_bytes / 1e6:.1f} MB>"

    def _buffers(self) -> dict[str, NDArray[Any]]:
        return self._method.buffers() | {"averager": self._averager.state}

    def _as_rows(self, samples: Any) -> Floats:
        if not isinstance(samples, np.ndarray) and hasattr(samples, "keys"):
            samples = self._by_name(samples)
        try:
            rows: Floats = np.array(samples, np.float64, copy=None, ndmin=2)
        except (TypeError, ValueError) as error:
            raise SettingError(f"Samples must be numbers, with NaN for a missing one ({error}).") from error
        if rows.shape[1:] != (len(self.channels),):
            raise SettingError(
                f"Samples have shape {np.shape(samples)}, but each row must hold {len(self.channels)} channels."
            )
        return rows

    def _by_name(self, table: Any) -> Any:
        """A DataFrame, Series or dict is matched by name. Only numbered channels take its columns as they come."""
        labels = {str(label): label for label in table.keys()}  # noqa: SIM118 - iterating a Series gives its values
        absent = [name for name in self.channels if name not in labels]
        if absent and self.channels != _names(len(self.channels)):
            raise SettingError(
                f"The samples have no column {absent[0]!r}. They need all of: {', '.join(self.channels)}."
            )
        return np.transpose([_numbers(name, table[labels[name]]) for name in (labels if absent else self.channels)])


def _numbers(name: str, column: Any) -> Any:
    if getattr(getattr(column, "dtype", None), "kind", "f") not in "biuf":
        raise SettingError(f"Column {name!r} holds {column.dtype}, not numbers. Leave it out of the channels.")
    return column.to_numpy(float, na_value=np.nan) if hasattr(column, "to_numpy") else column


def warm_up(settings: EstimatorSettings) -> None:
    """Compile, or load from the cache, every kernel that these settings need."""
    samples = np.random.default_rng(0).normal(size=(1600, 2))
    samples[1:, 1] += samples[:-1, 0]
    estimator = OnlineEstimator(2, settings, forbid=(), average=1)
    estimator.update(samples)
    estimator.graph()


def _method(channels: tuple[str, ...], settings: EstimatorSettings, allowed: Flags, threads: int) -> Method:
    if settings.method == "subgradient":
        from edgewise_device.estimator.subgradient import SubgradientMethod

        return SubgradientMethod(channels, settings, allowed)
    from edgewise_device.estimator.kernel_method import KernelMethod

    return KernelMethod(channels, settings, allowed, threads)


def _names(channels: int | Sequence[str]) -> tuple[str, ...]:
    if isinstance(channels, str) or getattr(channels, "ndim", 0) > 1:
        raise SettingError("Give the channels as a list of names or as their number, and the samples to update().")
    count = int(channels) if isinstance(channels, int | np.integer) else len(channels)
    if not 2 <= count <= MAX_CHANNELS:
        raise SettingError(f"Links need from 2 to {MAX_CHANNELS} channels, not {count}. Pick the channels to use.")
    names = (
        tuple(f"ch{n + 1}" for n in range(count))
        if isinstance(channels, int | np.integer)
        else tuple(map(str, channels))
    )
    if len(set(names)) < count:
        raise SettingError(f"Two channels are named {max(names, key=names.count)!r}. Give each its own name.")
    return names


def _allowed(channels: tuple[str, ...], forbid: Sequence[tuple[str, str]]) -> Flags:
    allowed = ~np.eye(len(channels), dtype=bool)
    for link in forbid:
        for name in set(link) - {"*", *channels}:
            raise SettingError(
                f"A forbidden link names {name!r}, which is no channel. They are: {', '.join(channels)}."
            )
        allowed[tuple(channels.index(name) if name in channels else slice(None) for name in link)] = False
    return allowed
