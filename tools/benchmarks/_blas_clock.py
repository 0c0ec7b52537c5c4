"""Times the estimator's BLAS updates where they happen. Install it in a process that has loaded no kernel yet."""

import ctypes
import importlib
import time

import llvmlite.binding

SYMBOL = "edgewise_dsyrk"
_Routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)


class BlasClock:
    """The kernels find dsyrk by name, so this takes its name and calls it between two readings of the CPU clock."""

    def __init__(self) -> None:
        importlib.import_module("edgewise_device.estimator.sums")
        self._dsyrk = _Routine(llvmlite.binding.address_of_symbol(SYMBOL))
        self._routine = _Routine(self._timed)
        llvmlite.binding.add_symbol(SYMBOL, ctypes.cast(self._routine, ctypes.c_void_p).value)
        self._overhead = 0.0
        self.reset()
        # A product of size 0 does no work, and so shows what ctypes and the clock add to each call.
        kept = [ctypes.c_char(b"U"), ctypes.c_char(b"T"), ctypes.c_int(0), ctypes.c_int(1), ctypes.c_double(1)]
        upper, transposed, zero, one, real = map(ctypes.addressof, kept)
        for _ in range(10_000):
            self._routine(upper, transposed, zero, zero, real, real, one, real, real, one)
        self._overhead = self.seconds / self.calls

    def reset(self) -> None:
        self.seconds, self.calls = 0.0, 0

    def _timed(self, *arguments: int) -> None:
        started = time.thread_time()
        self._dsyrk(*arguments)
        self.seconds += time.thread_time() - started - self._overhead
        self.calls += 1
