"""Libraries that a plain install leaves out."""

import contextlib
from collections.abc import Iterator

from edgewise_shared.errors import EdgewiseError


@contextlib.contextmanager
def needing(packages: str) -> Iterator[None]:
    """Put it around the import of an optional library, so that its absence names what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise EdgewiseError(f"{error.name} is not installed. Run: pip install {packages}") from error
