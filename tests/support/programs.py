"""Running edgewise and outside programs from tests."""

import os
import shutil
import subprocess
import sys
import sysconfig
import time

import pytest

EDGEWISE = [sys.executable, "-m", "edgewise_host"]
EDGEWISE_DEVICE = [sys.executable, "-m", "edgewise_device"]


def needs(program):
    """The path of an outside program. Without it the test is skipped, or fails in CI."""
    path = shutil.which(program, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return path


def installed_environment():
    """Variables under which a shell finds this interpreter's `edgewise` and `edgewise-device`."""
    return os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}


def edgewise(*arguments, program=EDGEWISE, status=0, **options):
    """Run a command to its end, and check its exit status and that it printed no traceback."""
    done = subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_for(condition, seconds=180):
    """Poll until `condition()` is true, and return its value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.02)
    return value
