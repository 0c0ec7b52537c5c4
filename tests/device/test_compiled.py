"""The cache of compiled code, across real processes."""

import os
import subprocess
import sys

import pytest

SOURCES = {
    "far.py": """
import collections
import numpy as np
from edgewise_device.compiled import kernel
Pair = collections.namedtuple("Pair", "first second")
SCALE = 10
TABLE = np.zeros(2000)
OFFSET = 0

@kernel
def shifted(x, by=0):
    return x + OFFSET + by

def unrelated():
    return 1
""",
    "near.py": """
import far
from far import (
    shifted,
)
from edgewise_device.compiled import kernel

@kernel
def total(pair):
    return far.SCALE * shifted(pair.first) + int(far.TABLE[1000])

print(total(far.Pair(1, 2)), "compiled" if total.stats.cache_misses else "loaded")
""",
}
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000));"


@pytest.fixture
def run(tmp_path):
    def run(first="", **variables):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        command = [sys.executable, "-B", "-c", first + "import near"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    for name, text in SOURCES.items():
        (tmp_path / name).write_text(text)
    assert run() == "10 compiled"
    return run


def edit(folder, old, new):
    (folder / "far.py").write_text((folder / "far.py").read_text().replace(old, new))


def test_it_compiles_again_for_just_the_edits_that_reach_the_code(run, tmp_path):
    for old, new, expected in [
        ("return 1", "return 2", "10 loaded"),
        ("SCALE = 10", "SCALE = 20", "20 compiled"),
        ("OFFSET = 0", "OFFSET = 1", "40 compiled"),
        ("by=0", "by=1", "60 compiled"),
        ("first second", "second first", "80 compiled"),
        ("TABLE = np.zeros(2000)", "TABLE = np.zeros(2000); TABLE[1000] = 1", "81 compiled"),
        ("+ by", "- by", "41 compiled"),
    ]:
        edit(tmp_path, old, new)
        assert run() == expected, new


def test_damaged_code_is_never_run(run, tmp_path):
    for file in tmp_path.rglob("*.nbc"):
        data = bytearray(file.read_bytes())
        assert len(data) > 8192
        data[4096:8192] = bytes(4096)
        file.write_bytes(data)
    assert (run(), run()) == ("10 compiled", "10 loaded")


def test_old_code_is_not_run_after_a_failed_save(run, tmp_path):
    edit(tmp_path, "SCALE = 10", "SCALE = 20")
    assert (run(FULL_DISK), run()) == ("20 compiled", "20 compiled")


def test_code_with_bounds_checks_is_kept_apart(run):
    assert (run(NUMBA_BOUNDSCHECK="1"), run()) == ("10 compiled", "10 loaded")


APART = """
import sys, job
from edgewise_device.compiling import release_compiler, warm_up_apart
def resident_kb():
    return int(open("/proc/self/status").read().partition("VmRSS:")[2].split()[0])
warm_up_apart(job.warm_up)
print("loaded" if job.far.shifted.stats.cache_hits else "compiled")
if sys.platform == "linux":
    before = resident_kb()
    release_compiler()
    assert resident_kb() < before - 10_000
print(job.far.shifted(1.5))
"""


@pytest.mark.parametrize(("first", "expected"), [("", "loaded"), (FULL_DISK, "compiled")])
def test_kernels_are_compiled_in_another_process_if_the_cache_can_bring_them_over(tmp_path, first, expected):
    (tmp_path / "far.py").write_text(SOURCES["far.py"])
    (tmp_path / "job.py").write_text("import far\ndef warm_up():\n    far.shifted(1)")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": path}
    said = subprocess.check_output([sys.executable, "-B", "-c", first + APART], env=environment, text=True)
    assert said.split() == [expected, "1.5"]
