"""One module for each benchmark, with a function `measure()` that yields rows of the table."""

from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
