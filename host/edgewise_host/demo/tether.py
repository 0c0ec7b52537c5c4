"""`python -m edgewise_host.demo.tether MODULE ...` runs a module only for as long as its standard input stays open.

The demo holds the other end. So its children end with it even when it is killed outright.
"""

import os
import runpy
import sys
import threading


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
