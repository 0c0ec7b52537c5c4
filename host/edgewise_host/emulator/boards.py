"""One system on several boards, each with some of its channels and its own rate."""

import functools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from edgewise_host.emulator.catalogue import EmulatorSettings
from edgewise_host.emulator.outlets import Outlet
from edgewise_host.emulator.stream import emulate
from edgewise_host.emulator.system import Scenario
from edgewise_shared.errors import SettingError
from edgewise_shared.samples import Block


def emulate_boards(
    system: Scenario,
    outlets: Sequence[Outlet],
    rates: Sequence[float],
    settings: EmulatorSettings,
    on_ready: Callable[[Outlet], None] = lambda outlet: None,
) -> int:
    """Give each outlet the next few channels. The last one suffers the faults. Returns the system's count of samples.

    The system steps at the highest of `rates`. It starts with the first reader, and waits for no board after that.
    """
    if len(outlets) > len(system.channels):
        raise SettingError(f"There are only {len(system.channels)} channels to share out. Give fewer ports.")
    if not all(rates):
        raise SettingError("Several boards keep time together, so none can have rate 0. Give a --rate above 0.")
    start = functools.cache(time.monotonic)
    outcomes: queue.SimpleQueue[int | Exception] = queue.SimpleQueue()

    def run(outlet: Outlet, blocks: Iterable[Block], own: EmulatorSettings) -> None:
        try:
            outcomes.put(emulate(blocks, outlet, own, lambda _: on_ready(outlet), shared_start=start))
        except Exception as error:
            outcomes.put(error)

    threads = []
    shares = np.array_split(np.arange(len(system.channels)), len(outlets))
    for outlet, rate, share in zip(outlets, rates, shares, strict=True):
        step = max(rates) / rate
        own = replace(
            settings,
            rate=rate,
            samples=settings.samples and max(1, round(settings.samples / step)),
            period_s=settings.period_s and settings.period_s * step,
            faults=settings.faults if outlet is outlets[-1] else {},
        )
        blocks = _sampled(system.blocks(), slice(share[0], share[-1] + 1), step)
        threads.append(threading.Thread(target=run, args=(outlet, blocks, own), daemon=True))
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            if isinstance(outcome := outcomes.get(), Exception):
                raise outcome
    finally:
        for outlet in outlets:
            outlet.unplug(gently=False)
    return settings.samples or 0


def _sampled(blocks: Iterable[Block], columns: slice, step: float) -> Iterator[Block]:
    """The system's latest values, once every `step` of its samples."""
    due = 0.0
    for block in blocks:
        times = np.arange(due, len(block.samples) - 1e-6, step)
        due += len(times) * step - len(block.samples)
        if len(times):
            yield Block(block.channels[columns], block.samples[(times + 1e-7).astype(int), columns])
