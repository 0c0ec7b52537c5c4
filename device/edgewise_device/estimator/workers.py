"""Threads for work on many nodes. The kernels release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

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
