"""The online estimator as users call it."""

import functools
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike, NDArray

from edgewise_device.estimator.paper.method import SubgradientMethod
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.estimator.signal.averaging import Averager
from edgewise_device.saving import checkpoint, format_1
from edgewise_device.saving.core import core_of, restore_core
from edgewise_device.watched import WatchedMethod
from edgewise_shared.arrays import Flags, Floats
from edgewise_shared.errors import SettingError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.incidents import Incident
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
        allowed = allowed_links(self.channels, self.settings.forbid)
        self._method = (
            WatchedMethod(self.channels, self.settings, allowed, threads)
            if self.settings.method == "kernel"
            else SubgradientMethod(self.channels, self.settings, allowed)
        )
        self._watched = self._method if isinstance(self._method, WatchedMethod) else None
        self._average, self._threads = self.settings.average or 1, threads
        self._averager = Averager(len(self.channels), self._average)
        self.memory_bytes = sum(buffer.nbytes for buffer in self._buffers().values())
        """The size of all buffers, which never changes."""
        self.settings.check_budget(self.memory_bytes, len(self.channels))

    def update(self, samples: ArrayLike) -> None:
        """Take one sample, or many as the rows of an array or DataFrame. NaN or infinity marks a missing value."""
        rows = self._as_rows(samples)
        self.samples += len(rows)
        self._method.update(self._averager.add(rows) if self._average > 1 else rows)
        del self._method.events[:-MAX_EVENTS]

    def gap(self, lost: int | None = None) -> None:
        """Say that the next sample does not follow the last one, so that no lag reaches across.

        Give the number of `lost` samples if it is known. Channels that are far slower than that then carry on.
        """
        self._averager.gap()
        if self._watched:
            self._watched.gap(lost and lost // self._average + 1)

    def conclude(self) -> None:
        """Take the newest samples into the graph now, and not at the next review. Call it at the end of a recording."""
        if self._watched:
            self._watched.learner.conclude()

    def graph(self) -> Graph:
        """The present links. Lags are in samples as they were given, also when they are averaged."""
        return replace(self._method.graph(), samples=self.samples)

    def take_events(self) -> list[Event]:
        """The events since the last call."""
        events = sorted(self._method.events, key=lambda event: (event.sample, event.channel is None))
        self._method.events.clear()
        return [replace(event, sample=event.sample * self._average) for event in events]

    def take_incidents(self) -> list[Incident]:
        """The incidents that were opened, changed or closed since the last call, as they now stand."""
        incidents = self._watched.monitor.take_incidents() if self._watched else []
        return [_stretched(incident, self._average) for incident in incidents]

    def with_channels(
        self,
        channels: Sequence[str],
        renamed: Mapping[str, str] | None = None,
        forbid: Sequence[tuple[str, str]] | None = None,
    ) -> OnlineEstimator:
        """An estimator for other channels, which keeps all that is known of those that stay.

        `renamed` maps an old name to its new one. `forbid` replaces the setting, less the links of absent channels.
        The subgradient method starts afresh.
        """
        names = {name: (renamed or {}).get(name, name) for name in self.channels} | {"*": "*"}
        if forbid is None:
            forbid = [(names[source], names[target]) for source, target in self.settings.forbid]
        forbid = [link for link in forbid if set(link) <= {"*", *channels}]
        other = OnlineEstimator(channels, self.settings, threads=self._threads, forbid=forbid)
        if self._watched and other._watched:
            place_of = {names[name]: place for place, name in enumerate(self.channels)}
            places = np.array([place_of.get(name, -1) for name in other.channels])
            other._watched.adopt(self._watched, places)
            other._averager.adopt(self._averager, places)
            other.samples = self.samples
        return other

    def save(self, file: IO[bytes], whole: bool = True) -> None:
        """Write the state to a binary file. Unless `whole`, it holds all that is decided but few of the samples."""
        header = checkpoint.Header(checkpoint.VERSION, self.channels, self.settings, self.samples, self._method.events)
        buffers = self._buffers()
        if self._watched:
            learner = self._watched.learner
            header.incidents, header.whole = list(self._watched.monitor.incidents.values()), whole
            header.former = list(learner.describer.former.values())
            if not whole:
                del buffers["rings"], buffers["joints"]
                buffers |= core_of(learner.pyramid, learner.models.state["level"])
        checkpoint.write_checkpoint(file, header, buffers)

    @classmethod
    def load(cls, file: IO[bytes], threads: int = 1, wanted: EstimatorSettings | None = None) -> OnlineEstimator:
        """An estimator that continues where the saved one stood: exactly, if that was saved whole by this version.

        Version 0.1.0 saved its defaults as if they had been set. They become automatic, unless they are `wanted`.
        """
        with checkpoint.open_checkpoint(file) as (header, archive):
            read, old = functools.partial(checkpoint.read_array, archive), header.version == 1
            settings = (
                format_1.meant_settings(header.settings, wanted or EstimatorSettings()) if old else header.settings
            )
            estimator = cls(header.channels, settings, threads=threads)
            watched, buffers = estimator._watched, estimator._buffers()
            if watched and old:
                _relearn(watched, *format_1.held_samples(read))
                header.former = list(format_1.decided_links(read, header.channels, header.settings))
                buffers = {"averager": buffers["averager"]}
            if not header.whole:
                del buffers["rings"], buffers["joints"]
            checkpoint.read_buffers(archive, buffers)
            if watched and not header.whole:
                restore_core(watched.learner.pyramid, read)
        if watched:
            watched.monitor.incidents = {incident.sample: incident for incident in header.incidents}
            for former in header.former:
                watched.learner.describer.keep(former)
        estimator.samples, estimator._method.events[:] = header.samples, header.events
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
    samples = np.random.default_rng(0).normal(size=(1600, 2)) + 2 * np.sin(np.arange(1600))[:, None]
    samples[1:, 1] += samples[:-1, 0]
    samples[-80:, 0] = 0
    estimator = OnlineEstimator(2, settings, forbid=(), average=1, memory=None)
    estimator.update(samples)
    estimator.graph()


def _relearn(method: WatchedMethod, first: int, runs: list[Floats]) -> None:
    method.begin_at(first)
    for index, run in enumerate(runs):
        if index:
            method.gap(None)
        method.update(np.ascontiguousarray(run))
    method.learner.conclude()


def _stretched(incident: Incident, average: int) -> Incident:
    """Counted in samples as they were given."""
    traces = tuple(
        replace(trace, first_sample=trace.first_sample * average, samples_per_value=trace.samples_per_value * average)
        for trace in incident.traces
    )
    return replace(
        incident, sample=incident.sample * average, end=incident.end and incident.end * average, traces=traces
    )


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


def allowed_links(channels: tuple[str, ...], forbid: Sequence[tuple[str, str]]) -> Flags:
    allowed = ~np.eye(len(channels), dtype=bool)
    for link in forbid:
        for name in set(link) - {"*", *channels}:
            raise SettingError(
                f"A forbidden link names {name!r}, which is no channel. They are: {', '.join(channels)}."
            )
        allowed[tuple(channels.index(name) if name in channels else slice(None) for name in link)] = False
    return allowed
