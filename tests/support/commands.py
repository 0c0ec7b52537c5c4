"""Every command of both tools, and a check of command lines that are shown to users."""

import re
import shlex

from edgewise_device.cli import main as device
from edgewise_host.cli import main as host

COMMANDS = {
    f"{tool.name} {name}": tool.get_command(None, name) for tool in (host, device) for name in tool.list_commands(None)
}


def unknown_words(line):
    """The command or options in a line such as 'edgewise pull --raw ...' that do not exist."""
    words = shlex.split(re.split(r" [|<>#&]", line)[0])
    name = " ".join(words[:2])
    if name not in COMMANDS:
        return [] if words[1] in {"--help", "--version"} else [name]
    known = {"--help", *(word for option in COMMANDS[name].params for word in (*option.opts, *option.secondary_opts))}
    return [word for word in words if word.startswith("--") and word.partition("=")[0] not in known]
