"""From blocks of samples to snapshots and events: which model takes a block, and where a window ends."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec

from edgewise_device.online import OnlineEstimator
from edgewise_device.service.checkpoint import Bookmark, Checkpoint
from edgewise_device.service.incidents import IncidentLog
from edgewise_device.service.journal import Journal
from edgewise_device.service.settings_file import Settings
from edgewise_device.service.windows import OpenWindow, Reason, SnapshotRation, default_window
from edgewise_shared.arrays import Floats
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.events import Event
from edgewise_shared.graph import Graph
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import RawSamples, Snapshot, Span

log = logging.getLogger("edgewise.service")

_GRAPH_SHARE = 0.02


class _Arrival(NamedTuple):
    """So many samples had come by this time of the monotonic clock."""

    samples: int
    time: float


class Pipeline:
    """Windows end on multiples of the window length, so the parts of one that was closed early merge into it again.

    `faults` gives the totals of lost samples, rejected lines and reconnects.
    """

    def __init__(self, settings: Settings, journal: Journal, faults: Callable[[], tuple[int, int, int]]) -> None:
        self._settings = settings
        self._journal = journal
        self._faults = faults
        self.checkpoint = Checkpoint(settings.service.state, settings.service.checkpoint_minutes)
        self.estimator: OnlineEstimator | None = None
        self.channels = journal.earlier.channels
        self.samples = journal.earlier.samples
        """Taken in over all runs and models."""
        self.refused = 0
        """Samples of channels that the estimator would not take, for the reason in `problem`."""
        self._refusal: str | None = None
        self.period: float | None = None
        """Seconds from one sample to the next, for the graphs."""
        self.behind = False
        """Set it while samples pile up. Describing the graph then gets a small share of the time, and snapshots in
        between repeat the last one, whose `samples` tells its age."""
        self.window: OpenWindow | None = None
        self._ration = SnapshotRation(chosen=settings.service.window is not None)
        self._incidents = IncidentLog(journal, self._time_of)
        self._earlier = self._latest = _Arrival(self.samples, time.monotonic())
        self._gap = self.samples > 0
        self._graph: Graph | None = None
        self._graph_affordable = 0.0
        self._first_of_run = self.samples

    @property
    def problem(self) -> str | None:
        absent = {name for link in self._settings.estimator.forbid for name in link} - {"*", *self.channels}
        if absent and self.estimator and not self._refusal:
            return f"A forbidden link names {min(absent)!r}, which is no channel now. Check 'forbid' in the settings."
        return self._refusal

    @property
    def window_length(self) -> int:
        return self._settings.service.window or default_window(len(self.channels))

    def resume(self) -> None:
        """Go on with the checkpoint's model, if it can be read and was made under the present settings."""
        if (saved := self._saved_model()) is None:
            self._incidents.begin_model(self.samples)
            return
        what = f"Resuming the model after {saved.samples:,} samples"
        if replayed := self.checkpoint.replay(saved, self.samples):
            what += f", and {replayed:,} more from the store"
        saved.gap()
        numbers = self.checkpoint.bookmark.incidents if self.checkpoint.bookmark else {}
        offset = self.samples - saved.samples
        news = self._incidents.resume(numbers, saved.take_incidents(), offset, self.samples)
        self._incidents.record(news, offset, len(saved.channels))
        self._adopt(saved, what)

    def save_model(self, *, whole: bool = False) -> None:
        """Commit first, so that a resumed model knows no samples that the totals lack."""
        if model := self.estimator:
            bookmark = Bookmark(model.channels, model.samples, self.samples, dict(self._incidents.numbers))
            self.checkpoint.save(model, bookmark, whole=whole)

    def _saved_model(self) -> OnlineEstimator | None:
        try:
            saved = self.checkpoint.load(self._settings.estimator)
        except EdgewiseError as error:
            self._record(Event(0, "model_restarted", detail=str(error)), log_it=True)
            return None
        if saved is None:
            return None
        before, now = map(msgspec.structs.asdict, (saved.settings, self._settings.estimator))
        now["forbid"] = tuple(link for link in now["forbid"] if set(link) <= {"*", *saved.channels})
        if changed := [name for name in now if before[name] != now[name] and name != "budget_mb"]:
            self._record(Event(0, "model_restarted", detail=f"settings changed: {', '.join(changed)}"), log_it=True)
            return None
        self._settings.estimator.check_budget(saved.memory_bytes, len(saved.channels))
        return saved

    def take(self, item: Block | Event, arrival: float | None = None) -> None:
        """Records are dated by `arrival`, on the monotonic clock, however long the item has waited."""
        count = 0 if isinstance(item, Event) else len(item.samples)
        self._earlier = self._latest._replace(samples=self.samples)
        self._latest = _Arrival(self.samples + count, arrival or time.monotonic())
        if isinstance(item, Event):
            self.close_window("gap")
            self._record(item, log_it=item.type == "model_restarted")
            if item.type == "model_restarted":
                self.estimator = self._graph = None
        elif estimator := self._model_for(item):
            self._take_block(estimator, item)
        else:
            self.refused += len(item.samples)

    def _model_for(self, block: Block) -> OnlineEstimator | None:
        """A change of channels costs only the links of those that come or go."""
        channels, renamed = block.channels, block.renamed or {}
        if channels == self.channels and (self._refusal or (self.estimator and self.estimator.channels == channels)):
            return None if self._refusal else self.estimator
        self.close_window()
        if self.channels and channels != self.channels:
            detail = _difference(self.channels, channels, renamed)
            self._record(Event(0, "channels_changed", detail=detail), log_it=True)
            self._gap = True
        self.channels, self._graph, self._refusal = channels, None, None
        old, settings = self.estimator, self._settings.estimator
        try:
            if old and any(renamed.get(name, name) in channels for name in old.channels):
                self._adopt(old.with_channels(channels, renamed, settings.forbid), "Going on with the model")
            else:
                self._adopt(OnlineEstimator(channels, settings), "Starting a new model")
                self._incidents.begin_model(self.samples)
        except EdgewiseError as error:
            if self.samples == self._first_of_run and not old:  # Whoever started the service is there to read this.
                raise SettingError(str(error)) from error
            self._refusal = str(error)
            log.warning("%s Samples count as lost until the channels change.", error)
            return None
        self.checkpoint.begin_model()
        return self.estimator

    def _adopt(self, estimator: OnlineEstimator, what: str) -> None:
        self.estimator, self.channels = estimator, estimator.channels
        log.info(
            "%s: %d channels, %.1f MB of memory for the estimator and at most %d MB for the queue, "
            "a snapshot every %d samples.",
            *(what, len(self.channels), estimator.memory_bytes / 1e6),
            *(self._settings.service.queue_mb, self.window_length),
        )

    def _take_block(self, estimator: OnlineEstimator, block: Block) -> None:
        if block.gap:
            estimator.gap(block.lost or None)
            # A window that began at a gap swallows further ones, or a noisy line would make a snapshot of every sample.
            if not (self.window and self.window.gap):
                self.close_window("gap")
                self._gap = self.samples > 0 and self.window is None
        self._journal.raw.add(RawSamples(block.channels, self.samples, block.samples, block.gap or self._gap))
        rest, length = block.samples, self.window_length
        while len(rest):
            room = length - self.samples % length if self._ration.allows("length") else len(rest)
            self._learn(estimator, rest[:room])
            rest = rest[room:]
            if self.samples % length == 0:
                self.close_window("length")

    def _learn(self, estimator: OnlineEstimator, samples: Floats) -> None:
        if self.window is None:
            self.window, self._gap = OpenWindow(self.samples, gap=self._gap), False
        estimator.update(samples)
        self.window.add(samples)
        self.samples += len(samples)
        offset = self.samples - estimator.samples
        for event in estimator.take_events():
            self._store(event, event.sample + offset, self._time_of(event.sample + offset))
        self._incidents.record(estimator.take_incidents(), offset, len(self.channels))

    def _record(self, event: Event, *, log_it: bool = False) -> None:
        """For what happens between two samples."""
        if log_it:
            log.warning("%s", event)
        self._store(event, self.samples, event.time or self._time_of(self.samples + 1))

    def _store(self, event: Event, sample: int, when: float) -> None:
        self._journal.writer.add_events([msgspec.structs.replace(event, sample=sample, time=when)])

    def _time_of(self, samples: int) -> float:
        """When so many had come, in Unix seconds. It is right even if the clock has been set since."""
        earlier, period = self._earlier, self.period or 0.0
        if samples <= earlier.samples:
            came = earlier.time - (earlier.samples - samples) * period
        else:
            came = max(self._latest.time - max(self._latest.samples - samples, 0) * period, earlier.time)
        return time.time() - (time.monotonic() - came)

    def graph(self) -> Graph | None:
        """The same object until more samples come, or for a little longer while `behind`."""
        if self.estimator is None:
            return None
        started = time.monotonic()
        spared = self.behind and started < self._graph_affordable
        if self._graph is None or (self._graph.samples != self.estimator.samples and not spared):
            self._graph = msgspec.structs.replace(self.estimator.graph(), period_s=self.period)
            self._graph_affordable = started + (time.monotonic() - started) / _GRAPH_SHARE
        return self._graph

    def open_window(self) -> Snapshot | None:
        """The samples since the last snapshot, if there are any, with the graph as it was last described."""
        if (window := self.window) and (graph := self._graph or self.graph()):
            sums = window.sums()
            end = self._time_of(self.samples)
            span = Span(self.channels, window.first_sample, sums.count, end, window.gap, *self._faults())
            return Snapshot(span, sums, graph)
        return None

    def close_window(self, reason: Reason | None = None) -> None:
        """Make a snapshot. Given a `reason`, only if the card can bear one for that."""
        wanted = self.window and (reason is None or self._ration.allows(reason))
        if wanted and self.graph() and (snapshot := self.open_window()):
            self._ration.spend(self._journal.writer.add_snapshot(snapshot))
            self.window = None


def _difference(before: tuple[str, ...], after: tuple[str, ...], renamed: Mapping[str, str]) -> str:
    now = [renamed.get(name, name) for name in before]
    changes = {
        "new": [name for name in after if name not in now],
        "gone": [old for old, new in zip(before, now, strict=True) if new not in after],
        "renamed": [f"{old} to {new}" for old, new in zip(before, now, strict=True) if old != new and new in after],
    }
    parts = [f"{word}: {', '.join(names[:8])}{', ...' * (len(names) > 8)}" for word, names in changes.items() if names]
    return f"from {len(before)} to {len(after)} ({'; '.join(parts) or 'in another order'})"
