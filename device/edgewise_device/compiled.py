"""The one way in which edgewise compiles a function, with a cache that never runs damaged or outdated code.

Numba has no public way to replace its cache, so pyproject.toml admits only the releases that this was tested with.
"""

import contextlib
import enum
import functools
import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_OPTIONS = {
    "nogil": True,
    "fastmath": {"nsz", "arcp", "contract", "reassoc"},  # Not "nnan" and "ninf", under which isnan() is never true.
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_LIBRARIES = {*sys.stdlib_module_names, "llvmlite", "numba", "numpy", "scipy"}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call. The result releases the GIL, and division by zero gives inf or NaN as in NumPy."""
    return cast(Function, _compiled(function, _OPTIONS))


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that makes no array, and so counts no references. That saves about 20 ns a call for each array given."""
    return cast(Function, _compiled(function, _OPTIONS | {"_nrt": False}))


def _compiled(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compiled = numba.njit(function, **options)
    compiled._cache = _SealedCache(function, options)
    return compiled


class _SealedCache(NullCache):  # type: ignore[misc]
    """One file for each signature. It starts with a digest of its machine code and of all that went into that.

    Numba's own cache runs a damaged file, and keeps a caller's old code when a callee in another file is edited.
    Here any failure, such as a torn write, a full disk or no writable folder, only costs a compile.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    @functools.cached_property
    def _codec(self) -> Any:
        return CompileResultCacheImpl(self._function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            seal, _, code = self._file(signature, context.codegen()).read_bytes().partition(b"\n")
            if seal == self._seal(signature, code):
                rtsys.initialize(context)  # Not context.refresh(), which imports 11 MB of compiler.
                return self._codec.rebuild(context, _Unpickler(io.BytesIO(code)).load())
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            if self._codec.check_cachable(result):
                code = dumps(self._codec.reduce(result))
                self._file(signature, result.codegen).write_bytes(self._seal(signature, code) + b"\n" + code)

    def _file(self, signature: Any, codegen: Any) -> Path:
        variant = _digest(signature, codegen.magic_tuple(), sys.implementation.cache_tag, numba.config.BOUNDSCHECK)
        name = f"{self._function.__module__.rpartition('.')[2]}.{self._function.__name__}.{variant[:16]}.nbc"
        return Path(self._codec.locator.get_cache_path(), name)

    def _seal(self, signature: Any, code: bytes) -> bytes:
        made_with = numba.__version__, np.__version__, numba.config.OPT
        made_of = _ingredients((self._function, signature, *self._options.items()), set())
        return _digest(*made_with, *made_of, hashlib.sha256(code).digest()).encode()


class _Unpickler(pickle.Unpickler):
    """Numba would import the parts of its compiler that made the code, for globals that only object mode reads."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        return (lambda _, *rest: found(__name__, *rest)) if name == "_rebuild_env" else found


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _ingredients(value: Any, seen: set[int]) -> Iterator[object]:
    """All that Numba builds into the code when it meets `value`, as things whose repr is the same in each process."""
    value = inspect.unwrap(value) if callable(value) else value
    yield getattr(value, "_fields", None)  # A named tuple or its class.
    parts: Any = ()
    if isinstance(value, numba.types.BaseTuple):
        yield getattr(value, "fields", None)
        parts = value.types
    elif isinstance(value, tuple):
        yield len(value)
        parts = value
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, enum.EnumType):
        yield value.__members__
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
        parts = value.co_consts
    elif inspect.isfunction(value):
        yield value.__module__, value.__qualname__
        if id(value) not in seen and str(value.__module__).partition(".")[0] not in _LIBRARIES:
            seen.add(id(value))
            cells = (cell.cell_contents for cell in value.__closure__ or ())
            parts = value.__code__, value.__defaults__, *cells, *_named(value.__globals__, _names(value.__code__))
    else:
        yield value, getattr(value, "_field_defaults", None)
    for part in parts:
        yield from _ingredients(part, seen)


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that the code reads."""
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return list(dict.fromkeys([*code.co_names, *inner]))


def _named(scope: dict[str, Any], names: list[str]) -> Iterator[object]:
    """The values of these names in `scope`, and in each module of our own that they name."""
    for name in filter(scope.__contains__, names):
        if not isinstance(value := scope[name], ModuleType):
            yield value
        elif value.__name__.partition(".")[0] not in _LIBRARIES:
            yield from _named(vars(value), [other for other in names if other != name])
