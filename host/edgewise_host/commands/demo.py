"""`edgewise demo`"""

from pathlib import Path

import click

from edgewise_shared.text import printable


@click.command("demo")
@click.option(
    "--out",
    metavar="FILE.html",
    type=click.Path(path_type=Path),
    default="edgewise-demo.html",
    show_default=True,
    help="Where to write the report.",
)
def command(out: Path) -> None:
    """Run the whole path, with no hardware.

    An emulated plant feeds the real device service through a serial port. The snapshots are pulled over a second
    one and solved, and the links found are printed beside the true ones. Near the end the plant's flow is blocked,
    and the incident that names it is shown. Then a report is written.

    \b
    Example:
      edgewise demo
    """
    from edgewise_host.demo.run import run_demo

    run_demo(out, click.echo)
    click.echo(f"Wrote the report {printable(str(out))}. Open it in a browser.")
