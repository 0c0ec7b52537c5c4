"""What the estimator needs of the machine and of the process."""

import os
import sys

from edgewise_shared.errors import EdgewiseError


def require_64_bits() -> None:
    """A 32-bit Raspberry Pi OS may run a 64-bit kernel and call itself aarch64, so ask the pointers, not the name."""
    if sys.maxsize < 2**32:
        raise EdgewiseError(
            "This Python is 32-bit, and the estimator's compiler (Numba) needs 64 bits. "
            "Install the 64-bit Raspberry Pi OS, which runs on a Zero 2 W, a Pi 3 and all later boards."
        )


def prepare_process() -> None:
    """Call it before NumPy is imported. The estimator uses one core, and BLAS's idle threads would spin on the rest."""
    require_64_bits()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
