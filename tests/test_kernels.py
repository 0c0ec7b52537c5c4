"""Compiled code gives the answers of its Python source, stays inside its arrays, and is compiled ahead of need."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import kernel_tour


def python(*arguments, **variables):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables
    done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("job", "mode"),
    [*itertools.product(["estimator", "solver"], ["uncompiled", "bounds checked"]), ("parsers", "bounds checked")],
)
def test_the_answers_are_the_same(job, mode):
    """The parsers cannot run uncompiled: they add up bytes, which Numba widens and NumPy does not."""
    expected = getattr(kernel_tour, job)()
    found = python("-m", "support.kernel_tour", job, mode, NUMBA_BOUNDSCHECK=str(int(mode == "bounds checked")))
    assert expected and found.keys() == expected.keys()
    for name, values in expected.items():
        assert found[name] == pytest.approx(values, rel=0.02, abs=0.005, nan_ok=True), name


WARM_UP = """
import gc, io, json, numba, numpy
from edgewise_device.online import OnlineEstimator, warm_up
from edgewise_host.emulator.scenarios import scenario

def loaded():
    kernels = (k for k in gc.get_objects() if issubclass(type(k), numba.core.dispatcher.Dispatcher))
    ours = (k for k in kernels if k.py_func.__module__.startswith("edgewise_device."))
    return {f"{k.__name__}{signature}" for k in ours for signature in k.signatures}

model = OnlineEstimator(6)
warm_up(model.settings)
before = loaded()
samples = scenario("interacting", 6).samples(8000)
samples[3000:3200, 0], samples[5000:5400, 1], samples[6000:, 2] = numpy.nan, 0, samples[6000:, 2] + 20
for block in (samples[0], samples[1:4000], samples[4000:]):
    model.update(block)
    model.graph()
    model.take_events()
    model.gap()
model.save(io.BytesIO())
print(json.dumps([len(before), sorted(loaded() - before)]))
"""


def test_warming_up_leaves_nothing_to_compile():
    """In a process of its own, where no earlier test has loaded a kernel."""
    loaded, late = python("-c", WARM_UP)
    assert loaded > 0
    assert late == []
