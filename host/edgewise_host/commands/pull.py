"""`edgewise pull`"""

import contextlib
from pathlib import Path

import click

from edgewise_host.link.baud_option import baud_option
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.text import printable


@click.command("pull")
@click.argument("devices", type=PATH_TEXT, metavar="DEVICE...", nargs=-1)
@click.argument("archive", type=click.Path(path_type=Path))
@click.option("--raw", is_flag=True, help="Also fetch the raw samples that the device still has.")
@click.option("--follow", is_flag=True, help="Keep the archive current, and reconnect, until Ctrl-C.")
@baud_option
def command(devices: tuple[str, ...], archive: Path, raw: bool, follow: bool, baud: int) -> None:
    """Copy what is new on devices into an archive.

    DEVICE is a serial port or pyserial URL, ssh://[user@]host/state-folder, or a local state folder.
    ARCHIVE is made if need be. A broken pull resumes, and one device that fails does not stop the rest.

    \b
    Example:
      edgewise pull /dev/ttyUSB0 plant.db
      edgewise pull ssh://north/var/lib/edgewise ssh://south/var/lib/edgewise plant.db --follow
    """
    from edgewise_host.link.fleet import pull_all
    from edgewise_host.output import progress

    if not devices:  # Click gives a lone argument to ARCHIVE, but it is the device that people type first.
        raise click.UsageError(
            "Missing argument 'ARCHIVE'. Name the device, then a file such as plant.db.", click.get_current_context()
        )
    if follow:
        with contextlib.suppress(KeyboardInterrupt):
            for outcome in pull_all(devices, archive, raw=raw, follow=True, baud=baud):
                _tell(*outcome)
            raise EdgewiseError("No device is left to follow.")
        return
    with progress("Pulling", 1) as advance:
        outcomes = list(pull_all(devices, archive, raw=raw, baud=baud, progress=advance))
    if len(outcomes) == 1 and isinstance(outcomes[0].result, EdgewiseError):
        raise outcomes[0].result
    if failed := sum(_tell(*outcome) for outcome in outcomes):
        raise EdgewiseError(f"{failed} of {len(outcomes)} devices could not be pulled.")


def _tell(device: str, result: object) -> bool:
    """Print an outcome, and return whether it is a failure."""
    failed = isinstance(result, EdgewiseError)
    click.echo(printable(f"{device}: {result}" if failed and device not in str(result) else str(result)), err=failed)
    return failed
