"""An open recording, whatever its format, and the account of how it was read."""

import contextlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from edgewise_shared.errors import EdgewiseError
from edgewise_shared.samples import Block
from edgewise_shared.text import printable

MAX_COLUMNS = 10_000
_NAMES_SHOWN = 12


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@dataclass
class Recording:
    """Use it in a `with` block. The counts and notes are complete once `blocks()` has run out."""

    name: str
    form: str = ""
    """The format, in words."""
    channels: tuple[str, ...] = ()
    set_aside: dict[str, str] = field(default_factory=dict)
    """For each column that is not a channel, why."""
    notes: dict[str, str] = field(default_factory=dict)
    """By topic, all else that was skipped or assumed."""
    samples: int = 0
    gaps: int = 0
    lost: int = 0
    share_read: Callable[[], float] | None = None
    """From 0 to 1. None if the length is not known, as on a pipe."""
    source: Iterator[Block] = field(default_factory=lambda: iter(()), repr=False)
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, repr=False)

    def blocks(self) -> Iterator[Block]:
        """The samples, oldest first. They can be gone through once."""
        with self, self.reading():
            for block in self.source:
                self.samples += len(block.samples)
                self.gaps += block.gap
                self.lost += block.lost
                yield block

    def as_dict(self) -> dict[str, Any]:
        return {
            "form": self.form,
            "used": list(self.channels),
            "set_aside": self.set_aside,
            "gaps": self.gaps,
            "lost_samples": self.lost,
            "notes": list(self.notes.values()),
        }

    def summary(self) -> str:
        """Which columns are used, which are set aside and why, and what else was skipped."""
        more = len(self.channels) - _NAMES_SHOWN
        used = ", ".join(self.channels[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)
        lines = [f"{self.name}: {self.form}", f"  Channels: {used}"]
        lines += [f"  Set aside: {name} ({why})" for name, why in self.set_aside.items()]
        if self.gaps:
            lines += [f"  Gaps: {self.gaps:,}" + f", with {counted(self.lost, 'sample')} lost" * (self.lost > 0)]
        lines += [f"  Note: {note}" for note in self.notes.values()]
        return "\n".join(map(printable, lines))

    def refusal(self, reason: str) -> EdgewiseError:
        """`reason` follows the file's name."""
        return EdgewiseError(f"{self.name} {reason}")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, UnicodeError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise EdgewiseError(f"Cannot read {self.name}: {cause}. Check the path and the file.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()
