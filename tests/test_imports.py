"""What each part may import."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from support.stores import write_store

ROOT = Path(__file__).parent.parent
POSIX_ONLY = {"fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty"}


def python(program, *arguments):
    """What a new interpreter prints last."""
    done = subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1].split()


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("package", "above"), [("shared", {"edgewise_device", "edgewise_host"}), ("device", {"edgewise_host"})]
)
def test_imports_run_from_host_to_device_to_shared(package, above):
    imports = {path: set(imported_packages(path)) for path in (ROOT / package).rglob("*.py")}
    assert any("edgewise_shared" in packages for packages in imports.values())
    assert [path for path, packages in imports.items() if packages & above] == []


@pytest.mark.parametrize("package", ["edgewise_host", "edgewise_device"])
def test_help_loads_no_heavy_library(package):
    program = f"""
import sys
from {package}.cli import main
for command in [[], *([name] for name in main.list_commands(None))]:
    main([*command, "--help"], standalone_mode=False)
print(*sys.modules)
"""
    modules = set(python(program))
    assert "click" in modules
    assert not modules & {"numba", "llvmlite", "scipy", "jinja2"}


def test_talking_to_a_device_needs_no_numba(tmp_path):
    write_store(tmp_path / "state", 5)
    program = """
import sys
from edgewise_host.cli import main
state, archive = sys.argv[1:]
for arguments in (["status", state], ["pull", state, archive], ["show", archive]):
    main(arguments, standalone_mode=False)
print(*sys.modules)
"""
    modules = set(python(program, tmp_path / "state", tmp_path / "plant.db"))
    assert (tmp_path / "plant.db").exists()
    assert not modules & {"numba", "llvmlite"}


def test_the_host_loads_nothing_that_only_posix_has():
    """Libraries make their own choice by platform, so only edgewise's imports are refused."""
    program = """
import builtins, importlib, pkgutil, sys
true_import = builtins.__import__

def without_posix(name, scope=None, *rest, **named):
    if name in sys.argv and (scope or {}).get("__name__", "").startswith("edgewise_"):
        sys.exit(f"{scope['__name__']} imports {name}")
    return true_import(name, scope, *rest, **named)

builtins.__import__ = without_posix
import edgewise_host
for module in pkgutil.walk_packages(edgewise_host.__path__, "edgewise_host."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
print(*sys.modules)
"""
    assert {"edgewise_host.emulator.outlets", "edgewise_host.demo.cable"} <= set(python(program, *POSIX_ONLY))
