"""SIGTERM and Ctrl-C, turned into a request that the working loop meets between two blocks."""

import _thread
import contextlib
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

# Long enough for kernels to load from a warm cache, so that the samples that wait for them are not lost.
_PATIENCE_SECONDS = 10.0


class Stop:
    def __init__(self) -> None:
        self.requests = 0
        self._first = 0.0
        self._interruptible = False

    @property
    def waited(self) -> float:
        """Seconds since the first request, or 0."""
        return time.monotonic() - self._first if self.requests else 0.0

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        earlier = {number: signal.signal(number, self._request) for number in (signal.SIGTERM, signal.SIGINT)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _request(self, *_: object) -> None:
        self._first = self._first or time.monotonic()
        self.requests += 1
        if self._interruptible and self.requests > 1:
            raise KeyboardInterrupt

    def sit_through(
        self, long_call: Callable[[], None], meanwhile: Callable[[], None], worth_it: Callable[[], bool]
    ) -> bool:
        """Make a call that cannot look for requests, and tell whether it came to its end.

        A request breaks it off: at once, or after a while if it is `worth_it`. Another thread calls `meanwhile` five
        times a second. The call itself stays on this one, since a process cannot safely exit while LLVM is at work.
        """
        over = threading.Event()

        def attend() -> None:
            while not over.wait(0.2):
                meanwhile()
                if self.requests and (self.waited > _PATIENCE_SECONDS or not worth_it()):
                    _thread.interrupt_main()

        def report_others(failure: sys.UnraisableHookArgs) -> None:
            """An interrupt that lands in one of LLVM's callbacks is dropped. The next one follows, so say nothing."""
            if failure.exc_type is not KeyboardInterrupt:
                report(failure)

        report, sys.unraisablehook = sys.unraisablehook, report_others
        attendant = threading.Thread(target=attend, name="attendant")
        attendant.start()
        try:
            self._interruptible = True
            long_call()
        except KeyboardInterrupt:
            return False
        finally:
            self._interruptible = False
            over.set()
            attendant.join()
            sys.unraisablehook = report
        return True
