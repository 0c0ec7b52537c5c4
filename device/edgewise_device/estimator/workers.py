"""Threads for work on many nodes. The kernels release the GIL."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import threadpoolctl

Result = TypeVar("Result")
NODES_PER_THREAD = 8  # With fewer, handing the work over costs more than it saves.


class Workers:
    def __init__(self, threads: int, nodes: int) -> None:
        threads = max(min(threads, nodes // NODES_PER_THREAD), 1)
        self._map = ThreadPoolExecutor(threads).map if threads > 1 else map
        self._edges = [nodes * share // threads for share in range(threads + 1)]

    def by_share(self, work: Callable[[int, int], Result]) -> list[Result]:
        """Call `work(first, last)` on shares that together cover all nodes."""
        return list(self._map(work, self._edges[:-1], self._edges[1:]))

    def by_node(self, work: Callable[[int], Result], nodes: Iterable[int]) -> list[Result]:
        return list(self._map(work, nodes))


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
