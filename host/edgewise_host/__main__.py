"""`python -m edgewise_host` is the `edgewise` command."""

from edgewise_host.cli import main

main(prog_name="edgewise")
