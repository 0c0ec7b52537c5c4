"""Fill Numba's cache before the tests, so that workers and their subprocesses do not all compile the same kernels."""

import io
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from edgewise_host.cli import main as edgewise


def estimator():
    from edgewise_device.estimator.settings import EstimatorSettings
    from edgewise_device.online import warm_up

    warm_up(EstimatorSettings())


def the_rest():
    from edgewise_device.sensors import decoder

    decoder.warm_up()
    unseen = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(unseen), redirect_stderr(unseen):
        recording = str(Path(folder) / "plant.csv")
        for arguments in (
            ["emulate", "--samples", "600", "--out", recording],
            ["solve", recording],
            ["solve", recording, "--penalty", "switching"],
            ["infer", recording, "--method", "subgradient"],
        ):
            edgewise(arguments, standalone_mode=False)


if __name__ == "__main__":
    print("Compiling (for about a minute, on the first run only) ...", flush=True)
    with ProcessPoolExecutor(2) as pool:
        for job in [pool.submit(estimator), pool.submit(the_rest)]:
            job.result()
