"""`edgewise watch`"""

import contextlib
import signal

import click

from edgewise_device.sensors.command_line import split_names
from edgewise_host.link.baud_option import baud_option
from edgewise_shared.cli import PATH_TEXT


@click.command("watch")
@click.argument("device", type=PATH_TEXT)
@click.option(
    "--channel",
    "channels",
    multiple=True,
    metavar="A,B,...",
    callback=split_names,
    help="Show only what concerns these channels.",
)
@click.option(
    "--every",
    "seconds",
    type=click.FloatRange(0.2, 86400),
    default=2.0,
    show_default=True,
    metavar="SECONDS",
    help="How often to ask.",
)
@baud_option
def command(device: str, channels: tuple[str, ...] | None, seconds: float, baud: int) -> None:
    """Show a device's incidents, links, rate, losses and events, live, until Ctrl-C.

    DEVICE is a serial port or pyserial URL, ssh://[user@]host/state-folder, or a local state folder.
    If the link is lost, the last state stays on show while it tries again.

    \b
    Example:
      edgewise watch /dev/ttyUSB0
      edgewise watch ssh://pi@rig/var/lib/edgewise --channel flow,pressure
    """
    from edgewise_host.watch.show import watch

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the terminal is put back.
    with contextlib.suppress(KeyboardInterrupt):
        watch(device, baud=baud, seconds=seconds, channels=channels or ())
