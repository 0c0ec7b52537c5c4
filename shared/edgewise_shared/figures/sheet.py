"""What all figures share. None touches pyplot, so drawing needs no screen and leaves no state behind."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib
from matplotlib.figure import Figure

from edgewise_shared.errors import EdgewiseError, SettingError

BLUE, ORANGE, GREY, INK = "#0a66b0", "#c26a00", "#6b7785", "#17212b"
_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # A dollar sign in a name is no formula.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays text, which can be edited and searched.
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
}


class Sheet(Figure):
    """A Matplotlib figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=110)
        return picture.getvalue()

    def write(self, file: BinaryIO, ending: str) -> None:
        with matplotlib.rc_context(_STYLE):
            self.savefig(file, format=ending.removeprefix("."))

    def saved(self, path: Path | str | None) -> Sheet:
        """Itself, after writing it to `path` if there is one."""
        if path is None:
            return self
        if (ending := Path(path).suffix.lower()) not in (".svg", ".pdf", ".png"):
            raise SettingError(f"Cannot write a figure as {path}. End it in .svg, .pdf or .png.")
        self.write(picture := io.BytesIO(), ending)
        try:
            Path(path).write_bytes(picture.getvalue())
        except OSError as error:
            raise EdgewiseError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
        return self


@contextlib.contextmanager
def new_sheet(width: float, height: float) -> Iterator[Sheet]:
    """Sizes are in inches. What is drawn within the block takes the house style."""
    with matplotlib.rc_context(_STYLE):
        yield Sheet(figsize=(width, height), layout="constrained")
