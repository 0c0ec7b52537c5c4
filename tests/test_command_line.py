"""Help and shell completion, for every command."""

import re
import subprocess

import pytest

from support.commands import COMMANDS, unknown_words
from support.programs import installed_environment, needs


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_with_options_that_exist(name):
    examples = re.findall(rf'{name}\b[^"\n]*', COMMANDS[name].help.partition("Example:")[2])
    assert examples
    assert [word for line in examples for word in unknown_words(line)] == []


def completions(line):
    """What bash offers on Tab at the end of `line`, after the set-up in docs/commands.md."""
    tool = line.split()[0]
    function = f"_{tool.replace('-', '_')}_completion"
    script = f"""
        eval "$(_{tool.replace("-", "_").upper()}_COMPLETE=bash_source {tool})"
        compopt() {{ echo FILES; }}
        COMP_WORDS=({line}{"''" * line.endswith(" ")}) COMP_CWORD={line.count(" ")}
        {function} {tool}
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run([needs("bash"), "-c", script], capture_output=True, text=True, env=installed_environment())
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("edgewise s", ["show", "solve", "status"]),
        ("edgewise infer --max", ["--max-lag"]),
        ("edgewise solve --penalty s", ["smooth", "switching"]),
        ("edgewise emulate lor", ["lorenz", "lorenz96"]),
        ("edgewise infer ", ["FILES"]),
        ("edgewise status /dev/tty", ["FILES"]),
        ("edgewise pull /dev/ttyUSB0 pl", ["FILES"]),
        ("edgewise-device pr", ["probe"]),
        ("edgewise-device run --sensor /dev/", ["FILES"]),
    ],
)
def test_completion_in_bash(line, offered):
    assert completions(line) == offered
