"""Child processes and a scratch folder that are gone when the demo ends, however it is asked to end."""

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
        self._signal: int | None = None
        self._shielded = False
        self._handlers = {number: signal.signal(number, self._interrupt) for number in _STOP_SIGNALS}
        self.folder = Path(tempfile.mkdtemp(prefix="edgewise-demo-"))
        return self

    def __exit__(self, *_: object) -> None:
        with self._shield():
            self.stop(*self._children)
            shutil.rmtree(self.folder, ignore_errors=True)
            for number, handler in self._handlers.items():
                signal.signal(number, handler)

    def start(self, name: str, *arguments: object) -> None:
        """Run Python with these arguments. What it prints goes to a log."""
        with self._shield(), (self.folder / f"{name}.log").open("wb") as log:
            command = [sys.executable, "-P", *map(str, arguments)]
            self._children[name] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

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
            self._children[name].wait()
            del self._children[name]

    def _interrupt(self, number: int, _: object) -> None:
        self._signal = number
        if not self._shielded:
            self._shielded = True  # A second Ctrl-C must not cut the clearing up short.
            raise SystemExit(128 + number)

    @contextlib.contextmanager
    def _shield(self) -> Iterator[None]:
        """Put off a signal, so that it cannot fall between starting a child and noting it."""
        self._shielded = True
        try:
            yield
        finally:
            self._shielded = False
        if self._signal is not None:
            self._interrupt(self._signal, None)
