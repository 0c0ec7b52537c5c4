"""The frame of both command-line tools: commands load when called, and errors print as one line."""

import _thread
import contextlib
import difflib
import importlib
import pkgutil
import sys
import threading
from collections.abc import Iterator
from typing import Any

import click

from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.text import printable

PATH_TEXT = click.Path(readable=False)
"""For a file, port or URL that the command checks itself. It stays as typed, and the shell completes it as a path."""


class CommandPackage(click.Group):
    """A group whose commands are the public modules of a package. `companion` names the other tool."""

    def __init__(self, *args: Any, package: str, companion: str, **kwargs: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **kwargs)
        self._package, self._companion = package, companion

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{self._package}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] in names or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        close = difflib.get_close_matches(args[0].lower(), names, n=1, cutoff=0.75)
        advice = f"Did you mean '{close[0]}'?" if close else f"Is it one of '{self._companion}'?"
        raise click.UsageError(f"No such command '{args[0]}'. {advice}", ctx)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _insistent_interrupts():
                return super().invoke(ctx)
        except click.UsageError as error:
            hint = f" See '{(error.ctx or ctx).command_path} --help'."
            raise _failure(error.format_message() + hint, status=2) from error
        except EdgewiseError as error:
            raise _failure(str(error), status=2 if isinstance(error, SettingError) else 1) from error
        except BrokenPipeError:  # Click ends quietly on this one.
            raise
        except OSError as error:
            raise _failure(_output_problem() or str(error), status=1) from error


@contextlib.contextmanager
def _insistent_interrupts() -> Iterator[None]:
    """Repeat a Ctrl-C that lands in a callback from C, as while Numba compiles. Python would print it and go on."""
    usual = sys.unraisablehook

    def hook(unraisable: sys.UnraisableHookArgs) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, _thread.interrupt_main).start()
        else:
            usual(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual


def _output_problem() -> str | None:
    try:
        sys.stdout.flush()
    except OSError as error:
        with contextlib.suppress(OSError):
            sys.stdout.close()  # Or Python tries again as it exits, and complains at length.
        return f"Cannot write the output: {error.strerror}. Send it to another place."
    return None


def _failure(message: str, status: int) -> click.ClickException:
    failure = click.ClickException(printable(message))
    failure.exit_code = status  # type: ignore[misc, unused-ignore]
    return failure
