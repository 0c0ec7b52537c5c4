"""Small jobs through the public functions that reach compiled code. As a program, it prints their results as JSON."""

import json
import sys
import tempfile
from pathlib import Path

import numba
import numpy as np

from edgewise_device import compiled


def samples(length=700):
    x = np.random.default_rng(0).normal(size=(length, 3))
    x[2:, 1] += 2 * np.tanh(x[:-2, 0])
    x[:, 2] += 2 * x[:, 0]
    return x.round(3)


def estimator():
    from edgewise_device import OnlineEstimator

    found = {}
    for method in ("kernel", "subgradient"):
        model, x = OnlineEstimator(3, method=method), samples()
        x[300:310, 1] = np.nan
        model.update(x[:400])
        model.gap()
        model.update(x[400:])
        found |= {f"{method} {link.label} {link.lag}": link.strength for link in model.graph().links}
    return found


def solver():
    from edgewise_host import solve

    return {
        f"{prior} {penalty}": solve(samples(120), window=20, prior=prior, penalty=penalty).weights.ravel().tolist()
        for prior in ("log-degree", "fixed-total")
        for penalty in ("smooth", "switching")
    }


def parsers():
    from edgewise_host.recordings import open_recording
    from support.streams import decode

    rows = [",".join(map(str, row)) for row in samples(100)]
    rows[50], rows[60] = "1e-3,nan,-.5", "1,,2"
    dated = (f"2026-03-01 10:{n // 60:02}:{n % 60:02},{row}" for n, row in enumerate(rows))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "rig.csv")).write_text("\n".join(["time,a,b,c", *dated]))
        with open_recording(path) as recording:
            read = np.concatenate([block.samples for block in recording.blocks()])
    heard = decode("\n".join(["", "a,b,c", *rows, "1.5,"]).encode(), chunk=1000).samples
    return {"file": read.ravel().tolist(), "port": heard.ravel().tolist()}


def as_python(function, compile_it=compiled.kernel):
    """NUMBA_DISABLE_JIT would not do: a kernel that names a machine instruction or a C function has no Python form."""
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    if any(type(value).__name__ in ("_Intrinsic", "ExternalFunction") for value in named):
        return compile_it(function)
    return numba.extending.register_jitable(function)


if __name__ == "__main__":
    if "uncompiled" in sys.argv:
        compiled.kernel = compiled.lean_kernel = as_python
    print(json.dumps(globals()[sys.argv[1]]()))
