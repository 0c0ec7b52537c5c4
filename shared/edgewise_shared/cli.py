"""The frame of both command-line tools: commands load when called, and errors print as one line."""

import importlib
import pkgutil
from typing import Any

import click

from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.text import printable

PATH_TEXT = click.Path(readable=False)
"""For a file, port or URL that the command checks itself. It stays as typed, and the shell completes it as a path."""


class CommandPackage(click.Group):
    """A group whose commands are the public modules of a package."""

    def __init__(self, *args: Any, package: str, **kwargs: Any) -> None:
        super().__init__(*args, context_settings={"help_option_names": ["-h", "--help"]}, **kwargs)
        self._package = package

    def list_commands(self, ctx: click.Context) -> list[str]:
        modules = pkgutil.iter_modules(importlib.import_module(self._package).__path__)
        return sorted(module.name for module in modules if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{self._package}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            hint = f" See '{(error.ctx or ctx).command_path} --help'."
            raise _failure(error.format_message() + hint, status=2) from error
        except EdgewiseError as error:
            raise _failure(str(error), status=2 if isinstance(error, SettingError) else 1) from error


def _failure(message: str, status: int) -> click.ClickException:
    failure = click.ClickException(printable(message))
    failure.exit_code = status  # type: ignore[misc, unused-ignore]
    return failure
