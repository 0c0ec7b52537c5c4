"""What every command does with its output: files that appear whole or not at all, and progress on a terminal."""

import contextlib
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from edgewise_host import terminal
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.text import printable

HTML_ENDINGS = (".html",)
TEXT_ENDINGS = (".csv", ".tsv", ".txt")
_FORMAT_ENDINGS = {
    *HTML_ENDINGS,
    *TEXT_ENDINGS,
    *(".json", ".npy", ".npz", ".parquet", ".edf", ".mat", ".h5", ".xls", ".xlsx", ".db"),
    *(".gz", ".zip", ".pdf", ".png", ".jpg", ".svg", ".dot", ".graphml"),
}


@contextlib.contextmanager
def output_file(path: Path, inputs: Iterable[Path | str] = (), endings: Sequence[str] = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only if the block ends without an error.

    It refuses to replace any of `inputs`, and a name that promises another format than that of `endings`.
    Enter it before long work, so that a bad path fails at once.
    """
    try:
        if path.exists() and not path.is_file():  # A pipe or device cannot be replaced, and a folder fails here.
            with path.open("wb") as file:
                yield file
            return
        if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise SettingError(f"{path} is also an input, and would be overwritten. Choose another name.")
        if endings and path.suffix.lower() in _FORMAT_ENDINGS.difference(endings):
            raise SettingError(f"This command writes no {path.suffix} file. End {path} in {' or '.join(endings)}.")
        target = path.resolve()
        draft = target.with_name(f".edgewise-{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    except BrokenPipeError:  # Click ends quietly on this one.
        raise
    except OSError as error:
        raise EdgewiseError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


@contextlib.contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a bar, or without a `total` a spinner, while standard error is a terminal.

    Gives a function to call with the amount done so far.
    """
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = [bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False)]
    if total is None:
        columns += [bars.TimeElapsedColumn()]
    else:
        columns += [bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeRemainingColumn()]
    display = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    with terminal.showing(display):
        task = display.add_task(printable(description), total=total)
        yield lambda done: display.update(task, completed=done)
