"""One module for each `edgewise` command, holding a Click command named `command`."""
