"""Help, shell completion and ways of failing that all commands share."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import COMMANDS, unknown_words
from support.programs import EDGEWISE, EDGEWISE_DEVICE, edgewise, installed_environment, needs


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


@pytest.mark.parametrize(
    ("program", "typed", "advice"),
    [
        (EDGEWISE, "infre", "Did you mean 'infer'?"),
        (EDGEWISE, "probe", "one of 'edgewise-device'"),
        (EDGEWISE_DEVICE, "status", "one of 'edgewise'"),
    ],
)
def test_an_unknown_command_gets_advice(program, typed, advice):
    assert advice in edgewise(typed, program=program, status=2).stderr


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="there is no /dev/full")
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("samples", ["3", "3000"])
def test_output_to_a_full_disk_gets_one_line(monkeypatch, samples, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    with Path("/dev/full").open("wb") as full:
        command = [*EDGEWISE, "emulate", "--out", "-", "--samples", samples]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left" in done.stderr and done.stderr.count("\n") == 1


def test_ctrl_c_in_a_callback_from_c_is_not_lost(tmp_path):
    script = """
import ctypes, signal, time
from edgewise_host.cli import main
from edgewise_host.commands import status

def compile_for_long(**_):
    ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()
    for _ in range(2000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
status.command.callback = compile_for_long
main()
"""
    done = edgewise("status", tmp_path, program=[sys.executable, "-c", script], status=1)
    assert done.stderr.strip() == "Aborted!"
