"""SVG, PDF and PNG."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from edgewise_host.output import output_file
from edgewise_shared.errors import SettingError

if TYPE_CHECKING:
    from edgewise_shared.figures import Sheet

ENDINGS = (".svg", ".pdf", ".png")


@contextlib.contextmanager
def figure_file(path: Path, inputs: Iterable[Path | str]) -> Iterator[Callable[[Sheet], None]]:
    """Gives a function that saves a figure there. Enter it before long work, to name a missing library first."""
    if (ending := path.suffix.lower()) not in ENDINGS:
        raise SettingError(f"Cannot write a figure as {path.name}. End it in one of: {', '.join(ENDINGS)}")
    import edgewise_shared.figures  # noqa: F401

    with output_file(path, inputs) as file:
        yield lambda sheet: sheet.write(file, ending)
