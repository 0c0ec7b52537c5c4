"""SVG, PDF and PNG."""

from collections.abc import Callable, Iterable
from datetime import tzinfo
from typing import BinaryIO

from edgewise_host.export.records import DatedGraph

ENDINGS = (".svg", ".pdf", ".png")
MOST_MOMENTS = 500


def writer(
    ending: str, link: tuple[str, str] | None = None
) -> Callable[[BinaryIO, DatedGraph | Iterable[DatedGraph], tzinfo | None], None]:
    """It draws a graph or its `link`, or the strengths in many graphs. A missing library is named before any work."""
    from edgewise_shared import figures

    def write(file: BinaryIO, dated: DatedGraph | Iterable[DatedGraph], zone: tzinfo | None) -> None:
        if isinstance(dated, DatedGraph):
            sheet = dated.graph.plot_link(*link) if link else dated.graph.plot()
        else:
            sheet = figures.draw_strengths(list(dated), zone)
        sheet.write(file, ending)

    return write
