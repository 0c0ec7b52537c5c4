"""The one way in which edgewise compiles a function, with a cache that cannot stop the program."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# All of fastmath but "nnan" and "ninf", under which isnan() is false for NaN.
_FAST_MATH = {"nsz", "arcp", "contract", "reassoc"}


def kernel(function: Function) -> Function:
    """Compile on first call. The result releases the GIL, and division by zero gives inf or NaN as in NumPy."""
    compiled = numba.njit(function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile at every start.
        compiled._cache = _ForgivingCache(function)
    return cast(Function, compiled)


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """Takes a damaged entry for an absent one, and goes stale when any file of the function's package changes.

    Numba's own cache fails at every start after a power cut has left an empty file, and keeps a caller's old code
    when a callee in another file is edited.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _source_digest(Path(function.__code__.co_filename).parent)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Damaged bytes can fail in any way.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk or a damaged index only costs the next start a compile.
            super().save_overload(sig, data)


@functools.cache
def _source_digest(package: Path) -> str:
    sources = (path.read_bytes() for path in sorted(package.glob("*.py")))
    return hashlib.sha256(
        b"".join(source for source in sources if b"numba" in source or b"@kernel" in source)
    ).hexdigest()
