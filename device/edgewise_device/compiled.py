"""The one way in which edgewise compiles a function, with a cache that cannot stop the program."""

import contextlib
import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# All of fastmath but "nnan" and "ninf", under which isnan() is false for NaN.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call. The result releases the GIL, and division by zero gives inf or NaN as in NumPy."""
    compiled = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile at every start.
        compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Takes a damaged entry for an absent one, and goes stale when the function's module or an imported one changes.

    Numba's own cache fails at every start after a power cut has left an empty file, and keeps a caller's old code
    when a callee in another file is edited.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _source_digest(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Not the public method, which first imports the whole compiler: 11 MB that a warm start does not need.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # Damaged bytes can fail in any way.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk or a damaged index only costs the next start a compile.
            super().save_overload(sig, data)


@functools.cache
def _source_digest(module: str) -> str:
    """A digest of a module's source and of every edgewise module that it imports from at its top level."""
    source = Path(sys.modules[module].__file__ or "").read_bytes()
    imported = re.findall(rb"^from (edgewise_[\w.]+) import", source, re.MULTILINE)
    digests = (_source_digest(name.decode()) for name in imported)
    return hashlib.sha256(source + "".join(digests).encode()).hexdigest()
