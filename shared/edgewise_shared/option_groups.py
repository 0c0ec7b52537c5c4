"""Options that several commands share, handed to each as one argument."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

Command = Callable[..., None]


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, ())}


def option_group(
    options: Sequence[Callable[[Command], Command]], keyword: str, names: Collection[str], build: Callable[..., object]
) -> Callable[[Command], Command]:
    """A decorator that adds `options`, and passes `build` of their values, by `names`, as the argument `keyword`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**arguments: Any) -> None:
            arguments[keyword] = build(**{name: arguments.pop(name) for name in names})
            command(**arguments)

        decorated: Command = gather
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
