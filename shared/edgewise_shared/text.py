"""Text from outside, made fit for a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out control characters, so that a channel name cannot move the cursor or start a line."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out rows in left-aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)
