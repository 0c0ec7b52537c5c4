"""The service's own working loop on a clock that jumps, so that hours of a stream pass in seconds. Linux only."""

import contextlib
import itertools
import time
from pathlib import Path
from unittest import mock

import numpy as np

from edgewise_device.fleet.reports import Reports
from edgewise_device.service.journal import Journal
from edgewise_device.service.running import _Service
from edgewise_device.service.settings_file import load_settings
from edgewise_device.service.stopping import Stop
from edgewise_shared.samples import Block
from edgewise_shared.store.folder import hold_folder
from edgewise_shared.store.spool import find_spool, remove_spool
from support.services import stream

STEP_SECONDS = 21


class Hastened:
    def __init__(self, folder, channels, rate, stack, service):
        self._folder = folder
        self._names = tuple(f"ch{n}" for n in range(channels))
        steps = min(1000, 2_000_000 // (STEP_SECONDS * rate * channels))
        self._blocks = itertools.cycle(np.split(stream(steps * STEP_SECONDS * rate, channels, seed=1), steps))
        self._passed = 0.0
        self._now, self._epoch = time.monotonic(), time.time()
        stack.enter_context(mock.patch("time.monotonic", lambda: self._now + self._passed))
        stack.enter_context(mock.patch("time.time", lambda: self._epoch + self._passed))
        stack.enter_context(hold_folder(folder))
        settings = load_settings(service={"sensor": "none", "state": str(folder), **service})
        self.journal = Journal(folder, settings.service.disk_mb, settings.service.keep_samples)
        self._service = _Service(settings, settings.rig(), self.journal, Reports(settings, "none"), Stop())
        self.pipeline = self._service._pipeline
        self.pipeline.resume()
        self._cut = False

    @property
    def bytes_written(self):
        """By this thread, to any file. The spool is in memory, and does not count."""
        return int(Path("/proc/thread-self/io").read_text().partition("wchar:")[2].split()[0])

    def wait(self, seconds):
        self._passed += seconds

    def run(self, seconds, asking=()):
        """At each step, a reader makes each wish in `asking`."""
        for _ in range(seconds // STEP_SECONDS):
            self.wait(STEP_SECONDS)
            for wish in asking:
                (find_spool(self._folder) / f"{wish}-wanted").touch()
            self._service._receive(Block(self._names, next(self._blocks).round(5)))
            while self._service._step():
                pass

    def cut_the_power(self):
        self._cut = True

    def close(self):
        if self._cut:
            self.journal.writer.close()
            remove_spool(self._folder)
        else:
            self.journal.close()


@contextlib.contextmanager
def hastened(folder, channels, rate, **service):
    with contextlib.ExitStack() as stack:
        yield stack.enter_context(contextlib.closing(Hastened(folder, channels, rate, stack, service)))
