"""Which other programs have a serial port open. Only Linux tells, and only of those that this account may look at."""

import contextlib
import os
import re
from pathlib import Path


def other_readers(device: str) -> list[str]:
    """Each as "name (process 123)". The program at the far end of a pty holds this end too, and is left out."""
    device = os.path.realpath(device)
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if process.name != str(os.getpid()) and _reads(process, device):
                found.append(f"{(process / 'comm').read_text(errors='replace').strip()} (process {process.name})")
    return found


def _reads(process: Path, device: str) -> bool:
    files: dict[str, list[str]] = {}
    with os.scandir(process / "fd") as entries:
        for entry in entries:
            with contextlib.suppress(OSError):  # It was closed meanwhile.
                files.setdefault(os.readlink(entry), []).append(entry.name)  # noqa: PTH115 - twice as fast

    def facts(name: str, *paths: str) -> list[str]:
        texts = ((process / "fdinfo" / number).read_text() for path in paths for number in files.get(path, ()))
        return [value for text in texts for value in re.findall(rf"(?m)^{name}:\s*(\d+)", text)]

    readable = any(int(flags, 8) & os.O_ACCMODE != os.O_WRONLY for flags in facts("flags", device))
    return readable and device.removeprefix("/dev/pts/") not in facts("tty-index", "/dev/ptmx", "/dev/pts/ptmx")
