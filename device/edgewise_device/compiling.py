"""Compiles kernels in processes of their own, so that a service which runs for months holds none of that memory.

Numba never gives back what a compile took, which is more than the estimator itself needs. The kernels come over
through the cache. Where that cannot be written, they are compiled here after all.
"""

import contextlib
import ctypes
import mmap
import pickle
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from numba.core import event

LARGEST_KB = 205_000
"""A compiling process that has grown to this leaves the next kernel to a fresh one."""
_UNCHANGED_LLVM = re.compile(r"^(\w+)-(\w+) r-.*libllvmlite.*\n(?:[A-Z].*\n)*?Anonymous: +0 kB", re.MULTILINE)


class _Uncompiled(BaseException):
    """Holds the kernel and its argument types."""


class _Gate(event.Listener):  # type: ignore[misc]
    """Stops this thread before it compiles a kernel, unless it `may`. What that kernel calls always passes."""

    def __init__(self, may: Callable[[], bool]) -> None:
        self._may, self._thread, self._depth = may, threading.current_thread(), 0

    def on_start(self, compiling: event.Event) -> None:
        if threading.current_thread() is self._thread:
            self._depth += 1
            if self._depth == 1 and not self._may():
                raise _Uncompiled(compiling.data["dispatcher"], compiling.data["args"])

    def on_end(self, _: event.Event) -> None:
        self._depth -= threading.current_thread() is self._thread


def warm_up_apart(warm_up: Callable[[], None]) -> None:
    """Call `warm_up`, with all that it would compile put into the cache first. It must be picklable."""
    tried = None
    while (missing := _first_refused(warm_up, may=lambda: False)) and missing != tried:
        tried = missing
        with contextlib.suppress(OSError):
            _call_in_another_process(warm_up)
    if missing:
        warm_up()


def release_compiler() -> None:
    """Give Linux back the 65 MB of LLVM's own code that loading the kernels has read. It is read again if needed."""
    with contextlib.suppress(OSError):
        for bounds in _UNCHANGED_LLVM.findall(Path("/proc/self/smaps").read_text(errors="replace")):
            start, end = (int(address, 16) for address in bounds)
            ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


def _first_refused(warm_up: Callable[[], None], may: Callable[[], bool]) -> tuple[object, ...] | None:
    try:
        with event.install_listener("numba:compile", _Gate(may)):
            warm_up()
    except _Uncompiled as refused:
        return refused.args
    return None


def _call_in_another_process(warm_up: Callable[[], None]) -> None:
    """Its errors are not shown. They come again when the call is made here."""
    command = [sys.executable, "-P", "-m", __name__, pickle.dumps(warm_up).hex()]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:  # A plain wait could not be interrupted from another thread.
                time.sleep(0.05)
        finally:
            process.kill()


def _has_room() -> bool:
    with contextlib.suppress(OSError):
        return int(Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]) < LARGEST_KB
    return True


if __name__ == "__main__":
    _first_refused(pickle.loads(bytes.fromhex(sys.argv[1])), _has_room)
