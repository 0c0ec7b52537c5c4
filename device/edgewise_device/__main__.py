"""`python -m edgewise_device` is the `edgewise-device` command."""

from edgewise_device.cli import main

main(prog_name="edgewise-device")
