"""The service: its parts, its working loop, and the order in which it starts and stops."""

import contextlib
import functools
import gc
import logging
import sys
import time

import msgspec

from edgewise_device.compiling import release_compiler, warm_up_apart
from edgewise_device.fleet.reports import Reports
from edgewise_device.link.server import LinkServer
from edgewise_device.online import warm_up
from edgewise_device.sensors.group import SensorGroup
from edgewise_device.sensors.rig import Rig
from edgewise_device.service.backlog import Backlog
from edgewise_device.service.journal import Journal, Sources
from edgewise_device.service.pace import Pace
from edgewise_device.service.pipeline import Pipeline
from edgewise_device.service.settings_file import Settings
from edgewise_device.service.stopping import Stop
from edgewise_device.service.systemd import notify
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.events import Event
from edgewise_shared.samples import Block
from edgewise_shared.snapshot import Status
from edgewise_shared.store.folder import hold_folder

log = logging.getLogger("edgewise.service")

REST_SECONDS = 0.1
"""The loop sleeps this long when nothing waits, so that lines which come one by one are handled in batches."""
LONGEST_WINDOW_SECONDS = 60.0
DRAIN_SECONDS = 30.0
"""After a request to stop, samples that still wait by then count as lost."""
_BEHIND_BYTES = 500_000
_OVERLOAD = "Samples come faster than the estimator takes them. See 'edgewise-device bench', and set 'average'."


def run_service(settings: Settings, rig: Rig | None = None) -> None:
    """Run until SIGTERM or SIGINT, then save and return. Call it from the main thread."""
    # A port's buffer holds a few kilobytes, so the sensor's thread must not wait long while this one compiles.
    sys.setswitchinterval(0.0005)
    stop, folder = Stop(), settings.service.state
    with (
        stop.on_signals(),
        hold_folder(folder),
        contextlib.closing(Journal(folder, settings.service.disk_mb, settings.service.keep_samples)) as journal,
        contextlib.closing(Reports(settings, journal.writer.status.device)) as reports,
        contextlib.ExitStack() as running,
    ):
        if settings.service.link:
            link = LinkServer(settings.service.link, folder, baud=settings.service.link_baud)
            link.start()
            running.callback(link.stop)
        _Service(settings, rig or settings.rig(), journal, reports, stop).run()


class _Service:
    def __init__(self, settings: Settings, rig: Rig, journal: Journal, reports: Reports, stop: Stop) -> None:
        self._settings = settings
        self._journal = journal
        self._reports = reports
        self._stop = stop
        self._backlog = Backlog(settings.service.queue_mb * 1_000_000)
        self._pace = Pace()
        self._sensors = SensorGroup(rig, self._receive, settings.service.state / "sensor.json")
        self._pipeline = Pipeline(settings, journal, self._faults)
        self._phase = "compiling"
        self._sources = Sources(
            lambda: self._status(stored=True),
            self._pipeline.graph,
            self._pipeline.open_window,
            lambda: self._backlog.samples,
        )
        self._tended = -1.0
        self._was_overloaded = False

    def _receive(self, item: Block | Event) -> None:
        if isinstance(item, Block):
            self._pace.note(len(item.samples))
        self._backlog.put(item)

    def run(self) -> None:
        self._sensors.start()
        try:
            if self._compile():
                self._work()
        finally:
            notify("STOPPING=1")
            self._sensors.stop()
            if abandoned := self._backlog.abandon():
                log.warning("%s samples were still waiting, and count as lost.", f"{abandoned:,}")
            self._phase, self._pipeline.behind = "stopped", False
            self._pipeline.close_window()
            self._journal.finish(self._sources)
            self._reports.events_stored()
            self._reports.send(self._status(), self._pipeline.graph())
        self._pipeline.save_model(whole=True)  # Not after a failure, which may have left it halfway through an update.
        if self._journal.problem:
            raise EdgewiseError(f"Stopped, but the newest records are not saved. {self._journal.problem}")
        log.info("Stopped after %s samples.", f"{self._pipeline.samples:,}")

    def _compile(self) -> bool:
        log.info("Loading the estimator. The first start compiles it, which takes minutes on a small board.")
        load = functools.partial(warm_up, self._settings.estimator)
        return self._stop.sit_through(
            lambda: warm_up_apart(load), meanwhile=self._tend, worth_it=lambda: self._backlog.size > 0
        )

    def _work(self) -> None:
        release_compiler()
        gc.freeze()  # A collection that walked all of Numba's objects would hold up the sensor's thread.
        self._pipeline.resume()
        self._phase = "running"
        log.info("Ready. See the graph with: edgewise show %s", self._settings.service.state)
        notify("READY=1")
        while not self._stop.requests:
            if not all(reader.alive for reader in self._sensors.readers):
                raise EdgewiseError("A sensor's reader has failed. Start the service again.")
            if not self._step():
                time.sleep(REST_SECONDS)
        self._sensors.stop()
        while self._stop.waited < DRAIN_SECONDS and self._step():
            pass

    def _step(self) -> bool:
        """Take what has waited longest, do what is due, and tell whether more is waiting."""
        pipeline = self._pipeline
        paused = self._pace.paused
        pipeline.period = self._sensors.period
        pipeline.behind = self._backlog.size > _BEHIND_BYTES
        if item := self._backlog.take():
            pipeline.take(item, self._backlog.arrival)
        if paused and not item:
            pipeline.close_window("pause")
        elif pipeline.window and time.monotonic() - pipeline.window.opened > LONGEST_WINDOW_SECONDS:
            pipeline.close_window("length")
        if pipeline.estimator and pipeline.checkpoint.due(pipeline.estimator, self._journal.raw.whole_from):
            self._journal.commit(self._status(stored=True), pipeline.graph())
            self._reports.events_stored()
            pipeline.save_model()
        self._tend()
        return self._backlog.size > 0

    def _tend(self) -> None:
        self._sensors.tend()
        now = time.monotonic()
        # The broker gets its events from the store, so they go there without the usual wait.
        if self._journal.tend(self._sources, alerts=self._settings.mqtt is not None):
            self._reports.events_stored()
        if now - self._tended >= 1:
            self._tended = now
            notify("WATCHDOG=1")
            if self._backlog.overloaded and not self._was_overloaded:
                log.warning("%s Those turned away count as lost.", _OVERLOAD)
            self._was_overloaded = self._backlog.overloaded
            if self._reports.due(status := self._status()):
                self._reports.send(status, self._pipeline.graph())

    def _faults(self) -> tuple[int, int, int]:
        earlier = self._journal.earlier
        return (
            earlier.lost_samples + self._backlog.lost + self._pipeline.refused,
            earlier.rejected_lines + sum(reader.rejected for reader in self._sensors.readers),
            earlier.reconnects + sum(reader.reconnects for reader in self._sensors.readers),
        )

    def _status(self, *, stored: bool = False) -> Status:
        """A status that reaches the store proves that the store can be written, so it leaves that problem out."""
        pipeline, stopped = self._pipeline, self._phase == "stopped"
        lost, rejected, reconnects = self._faults()
        sensors = self._sensors.statuses()
        problems = (
            *self._sensors.problems,
            pipeline.problem,
            pipeline.checkpoint.problem,
            _OVERLOAD if self._backlog.overloaded else None,
            None if stored else self._journal.problem,
            *self._reports.problems,
        )
        details: dict[str, str | int | float] = {
            "phase": self._phase,
            "sensor": ", ".join(sensor.port for sensor in sensors),
            "queued_bytes": self._backlog.size,
        }
        if pipeline.estimator:
            details |= {"window": pipeline.window_length, "estimator_bytes": pipeline.estimator.memory_bytes}
        if aside := [f"{name} ({why})" for sensor in sensors for name, why in sensor.set_aside.items()]:
            details["set_aside"] = "; ".join(aside)
        return msgspec.structs.replace(
            self._journal.writer.stamped(self._journal.writer.status),
            channels=pipeline.channels,
            samples=pipeline.samples,
            lost_samples=lost,
            rejected_lines=rejected,
            reconnects=reconnects,
            rate=0.0 if stopped else self._pace.rate,
            sensor_connected=all(sensor.connected for sensor in sensors) and not stopped,
            sensors=sensors,
            problems=() if stopped else tuple(filter(None, problems)),
            details=details,
            time=time.time(),
            running=not stopped and not stored,
        )
