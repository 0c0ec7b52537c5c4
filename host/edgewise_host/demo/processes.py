"""Child processes and a scratch folder that are gone when the demo ends, also on a signal."""

import contextlib
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from edgewise_shared.errors import EdgewiseError

_POLL_SECONDS = 0.1
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


class Processes:
    """Use it in a `with` statement, on the main thread."""

    def __enter__(self) -> Self:
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self.folder = Path(tempfile.mkdtemp(prefix="edgewise-demo-"))
        self._handlers = {number: signal.signal(number, _interrupt) for number in _STOP_SIGNALS}
        return self

    def __exit__(self, *_: object) -> None:
        _ignore_signals()
        self.stop(*self._children)
        shutil.rmtree(self.folder, ignore_errors=True)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def start(self, name: str, module: str, *arguments: object) -> None:
        """Run a Python module. What it prints goes to a log."""
        command = [sys.executable, "-P", "-m", "edgewise_host.tether", module, *map(str, arguments)]
        with _signals_put_off(), (self.folder / f"{name}.log").open("wb") as log:
            self._children[name] = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)

    def printed(self, name: str) -> list[str]:
        return (self.folder / f"{name}.log").read_text(errors="replace").splitlines()

    def has_ended(self, name: str) -> bool:
        return self._children[name].poll() == 0

    def wait(self, condition: Callable[[], object], seconds: float) -> None:
        """Until `condition()` is true. A child that fails meanwhile is an error, with its last words."""
        deadline = time.monotonic() + seconds
        while not condition():
            for name, child in self._children.items():
                if status := child.poll():
                    last = (self.printed(name) or ["It printed nothing."])[-1]
                    raise EdgewiseError(f"The demo's {name} stopped with status {status}. Its last line: {last}")
            if time.monotonic() > deadline:
                raise EdgewiseError(f"The demo got no further for {seconds:.0f} s. Try it on a less busy machine.")
            time.sleep(_POLL_SECONDS)

    def stop(self, *names: str) -> None:
        """Nothing that they would save is kept, so they need no warning."""
        for name in names:
            self._children[name].kill()
            self._children[name].communicate()
            del self._children[name]


def _interrupt(number: int, _: object) -> None:
    _ignore_signals()
    raise SystemExit(128 + number)


@contextlib.contextmanager
def _signals_put_off() -> Iterator[None]:
    """So that none falls between starting a child and noting it."""
    heard: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: heard.append(number)) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if heard:
        signal.raise_signal(heard[0])


def _ignore_signals() -> None:
    """A second Ctrl-C must not cut the clearing up short."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
