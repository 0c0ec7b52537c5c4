"""Sharing the terminal with a program that may ask a question on it, as SSH does. A live display would erase that."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Protocol


class Display(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...


_lock = threading.Lock()
_displays: list[Display] = []
_borrowers: list[None] = []


def is_lent() -> bool:
    return bool(_borrowers)


@contextlib.contextmanager
def showing(display: Display) -> Iterator[None]:
    """Run the display, except while the terminal is lent."""
    try:
        with _lock:
            _displays.append(display)
            if not is_lent():
                display.start()
        yield
    finally:
        with _lock:
            _displays.remove(display)
            if not is_lent():
                display.stop()


@contextlib.contextmanager
def lent() -> Iterator[None]:
    """Several threads may hold it at once."""
    with _lock:
        for display in () if is_lent() else _displays:
            display.stop()
        _borrowers.append(None)
    try:
        yield
    finally:
        with _lock:
            _borrowers.pop()
            for display in () if is_lent() else _displays:
                display.start()
