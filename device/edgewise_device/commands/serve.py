"""`edgewise-device serve`"""

from pathlib import Path

import click

from edgewise_shared.paths import expand_home


@click.command("serve")
@click.argument("state", type=click.Path(path_type=Path, readable=False))
def command(state: Path) -> None:
    """Answer a host on standard input and output.

    The host runs this through SSH for a device named ssh://HOST/STATE. To allow a key nothing else, make it that
    key's forced command in authorized_keys.

    \b
    Example:
      command="edgewise-device serve /var/lib/edgewise",restrict ssh-ed25519 AAAA...
    """
    from edgewise_device.link.server import serve_standard_streams

    serve_standard_streams(expand_home(state))
