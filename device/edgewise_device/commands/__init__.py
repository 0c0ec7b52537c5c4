"""One module for each `edgewise-device` command, holding a Click command named `command`."""
