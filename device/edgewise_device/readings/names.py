"""Names for columns."""

import re
from collections.abc import Sequence

MAX_NAME = 200


def placeholder(column: int) -> str:
    return f"ch{column + 1}"


def is_placeholder(name: str) -> bool:
    return re.fullmatch(r"(ch\d+)?", name) is not None


def column_names(header: Sequence[str], width: int) -> tuple[str, ...]:
    """`width` distinct names from a header's cells. The last cell of a short header heads all remaining columns."""
    cells = [cell.strip()[:MAX_NAME] for cell in header[:width]] or [""]
    if extra := width - len(cells):
        cells[-1:] = [cells[-1] and f"{cells[-1]} {number + 1}" for number in range(extra + 1)]
    return distinct([cell or placeholder(column) for column, cell in enumerate(cells)])


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Number the repeats: x, x 2, x 3."""
    given = set(names)
    if len(given) == len(names):
        return tuple(names)
    result: dict[str, None] = {}
    numbers = dict.fromkeys(names, 1)
    for name in names:
        free = name
        while free in result or (free != name and free in given):
            numbers[name] += 1
            free = f"{name} {numbers[name]}"
        result[free] = None
    return tuple(result)
