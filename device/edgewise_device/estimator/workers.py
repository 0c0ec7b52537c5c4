"""Threads for work on many targets. The kernels release the GIL."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import threadpoolctl

TARGETS_PER_THREAD = 8  # With fewer, handing the work over costs more than it saves.


class Workers:
    def __init__(self, threads: int, targets: int) -> None:
        threads = max(min(threads, targets // TARGETS_PER_THREAD), 1)
        self._map = ThreadPoolExecutor(threads).map if threads > 1 else map

    def for_each(self, work: Callable[[int], None], targets: Iterable[int]) -> None:
        list(self._map(work, targets))


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The products here are small, so BLAS's own threads would only spin. `threadpool_limits` takes too long."""
    threaded = [(library, threads) for library in _blas_libraries() if (threads := library.get_num_threads()) > 1]
    for library, _ in threaded:
        library.set_num_threads(1)
    try:
        yield
    finally:
        for library, threads in threaded:
            library.set_num_threads(threads)


@functools.cache
def _blas_libraries() -> list[Any]:
    return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)
