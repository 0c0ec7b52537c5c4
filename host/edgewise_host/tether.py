"""`python -m edgewise_host.tether MODULE ...` runs a module only for as long as its standard input stays open.

The parent holds the other end, so the child ends with it even when it is killed outright.
"""

import os
import runpy
import sys
import threading


def _end_with_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


if __name__ == "__main__":
    # On Windows, loading NumPy looks at standard input, and waits for as long as another thread is reading that.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=(pipe,), daemon=True).start()
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
