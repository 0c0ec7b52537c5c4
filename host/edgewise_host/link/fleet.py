"""Pulling several devices at once, each from its own thread, so that none waits for another."""

import contextlib
import queue
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from edgewise_host.link.client import connect
from edgewise_host.link.pull import PullResult, pull_from
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.ports import DEFAULT_BAUD
from edgewise_shared.store.archive import check_archive

FOLLOW_SECONDS = 5.0
MAX_DEVICES = 256


class Outcome(NamedTuple):
    device: str
    result: PullResult | EdgewiseError


def pull_all(
    devices: Sequence[str],
    archive: Path,
    *,
    raw: bool = False,
    follow: bool = False,
    baud: int = DEFAULT_BAUD,
    progress: Callable[[float], None] = lambda share: None,
) -> Iterator[Outcome]:
    """Yield each device's outcome as it comes. With `follow`, pull and reconnect for ever, and yield what is news."""
    shares = dict.fromkeys(devices, 0.0)
    if len(shares) > MAX_DEVICES:
        raise SettingError(f"One pull takes at most {MAX_DEVICES} devices. Run several; they may share the archive.")
    check_archive(archive)
    outcomes: queue.SimpleQueue[Outcome | None] = queue.SimpleQueue()
    stopping = threading.Event()

    def results(device: str) -> Generator[PullResult | EdgewiseError]:
        def advance(done: int, total: int) -> None:
            shares[device] = done / total
            progress(sum(shares.values()) / len(shares))

        while True:
            try:
                with connect(device, baud) as client:
                    while True:
                        yield pull_from(client, archive, raw=raw, progress=advance)
            except EdgewiseError as error:
                yield error

    def work(device: str) -> None:
        try:
            with contextlib.closing(results(device)) as rounds:
                before = None
                for result in rounds:
                    trouble = str(result) if isinstance(result, EdgewiseError) else result.status.store.problem or ""
                    if trouble != before or (result and isinstance(result, PullResult)):
                        outcomes.put(Outcome(device, result))
                    before = trouble
                    if not follow or isinstance(result, SettingError) or stopping.wait(FOLLOW_SECONDS):
                        return
        except Exception as error:
            outcomes.put(Outcome(device, EdgewiseError(f"The pull failed unexpectedly: {error!r}.")))
        finally:
            outcomes.put(None)

    for device in shares:
        threading.Thread(target=work, args=(device,), daemon=True).start()
    try:
        for _ in shares:
            yield from iter(outcomes.get, None)
    finally:
        stopping.set()
