"""`edgewise-device run` as a real process on a pty, for tests to feed, question and kill."""

import contextlib
import functools
import io
import multiprocessing
import multiprocessing.forkserver
import os
import subprocess
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from edgewise_device.cli import main
from edgewise_host.emulator.scenarios import scenario
from edgewise_host.link.client import connect
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.spool import remove_spool
from support.programs import EDGEWISE_DEVICE, wait_for
from support.ptys import Pty


def stream(length, channels=4, seed=0):
    return scenario("linear", channels, seed).samples(length)


def lines(samples, names=None):
    text = io.BytesIO()
    np.savetxt(text, samples, fmt="%.5f", delimiter=",", header=",".join(names or ()), comments="", encoding="utf-8")
    return text.getvalue()


@functools.cache
def _forks():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.warm_service"])
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH")]))
    with mock.patch.dict(os.environ, PYTHONPATH=path):
        multiprocessing.forkserver.ensure_running()
    return context


def _forked_main(arguments, log, environment, folder):
    """The real command, with two faults that files in `folder` switch on: a wrong clock and a stalled estimator."""
    from edgewise_device.online import OnlineEstimator

    os.dup2(os.open(log, os.O_WRONLY), 2)
    os.environ.update(environment)
    true_time, update = time.time, OnlineEstimator.update

    def wrong_time():
        with contextlib.suppress(FileNotFoundError):
            return true_time() + float((folder / "clock-error").readlink().name)
        return true_time()

    def stalling_update(estimator, samples):
        wait_for(lambda: not (folder / "stall").exists())
        update(estimator, samples)

    time.time, OnlineEstimator.update = wrong_time, stalling_update
    main(arguments)


class Service:
    """One device: a sensor's pty, a state folder, and at most one process on them."""

    def __init__(self, folder, *options):
        self._options = options
        self.folder = folder
        self.state = folder / "state"
        self.sensor = Pty(folder / "sensor")
        self._log = folder / "log"
        self._process = None

    def arguments(self, *options, config=""):
        (self.folder / "settings.toml").write_text(config)
        fixed = ("run", "--sensor", self.sensor.path, "--state", self.state, "--config", self.folder / "settings.toml")
        return [str(argument) for argument in (*fixed, *self._options, *options)]

    def start(self, *options, config="", environment=None, fresh=False, until="Ready"):
        """`fresh` starts a new interpreter. Otherwise the process is forked from one that has loaded the kernels."""
        arguments = self.arguments(*options, config=config)
        with self._log.open("w") as log:
            if fresh:
                variables = os.environ | (environment or {})
                self._process = subprocess.Popen([*EDGEWISE_DEVICE, *arguments], stderr=log, env=variables)
            else:
                self._process = _forks().Process(
                    target=_forked_main, args=(arguments, self._log, environment or {}, self.folder)
                )
                self._process.start()
        self.says(until)
        return self

    @property
    def pid(self):
        return self._process.pid

    @property
    def exit_status(self):
        return self._process.poll() if isinstance(self._process, subprocess.Popen) else self._process.exitcode

    @property
    def log(self):
        return self._log.read_text()

    def until(self, condition):
        """Like `wait_for`, but it fails at once if the process ends."""

        def check():
            ended = self.exit_status is not None
            value = condition()
            assert value or not ended, self.log
            return value

        return wait_for(check, seconds=400)

    def says(self, words):
        self.until(lambda: words in self.log)

    def send(self, samples, names=None):
        self.sensor.write(lines(samples, names))
        self.sensor.drain()

    def status(self):
        with connect(str(self.state)) as client:
            return client.status()

    def reaches(self, samples):
        """The status, once it shows that many samples."""
        status = self.until(lambda: (status := self.status()).samples >= samples and status)
        assert status.samples == samples
        return status

    def latest(self):
        with connect(str(self.state)) as client:
            return client.latest(events=1000)

    def events(self, *types):
        return [event for event in self.latest().events if event.type in types]

    def stored(self, what):
        """All that the `History` method of this name gives."""
        with connect(str(self.state)) as client:
            client.before_pull(raw=what == "raw")
        with open_store(self.state) as store:
            return list(getattr(store.history(), what)())

    def spans(self):
        return [span for _, span in self.stored("numbered_spans")]

    def ends(self, status=0):
        wait_for(lambda: self.exit_status is not None)
        assert self.exit_status == status, self.log
        assert "Traceback" not in self.log, self.log

    def stop(self, status=0):
        self._process.terminate()
        self.ends(status)

    def kill(self):
        if self._process and self.exit_status is None:
            self._process.kill()
            wait_for(lambda: self.exit_status is not None)

    def close(self):
        self.kill()
        remove_spool(self.state)
        self.sensor.unplug()


@pytest.fixture
def service(tmp_path):
    """It is patient with silence, so that a slow test does not pass for a lost sensor."""
    with contextlib.closing(Service(tmp_path, "--silence", 3600)) as device:
        yield device
