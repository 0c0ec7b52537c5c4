"""An emulated sensor for a user's own tests."""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgewise_host.emulator.scenarios import scenario
from edgewise_host.emulator.system import TrueLink
from edgewise_shared.errors import EdgewiseError, SettingError

_OPTIONS = {"samples", "rate", "form", "line_end", "header", "clock", "outage"}


@dataclass(frozen=True)
class Sensor:
    port: str
    """For `serial.serial_for_url`, or for `edgewise-device run --sensor`."""
    channels: tuple[str, ...]
    links: tuple[TrueLink, ...]


@contextlib.contextmanager
def emulate(
    name: str = "plant",
    *,
    channels: int | None = None,
    seed: int = 0,
    inject: str | Iterable[str] = (),
    faults: Mapping[str, int] | None = None,
    **options: Any,
) -> Iterator[Sensor]:
    """Offer a simulated sensor on a port for as long as the `with` block lasts. It starts to send once it is read.

    The keywords are the options of `edgewise emulate`, such as `rate=0`, `form="json"` or `faults={"unplug": 500}`.
    It runs as a process of its own, so a test that is busy or blocked does not hold it up.
    """
    if unknown := options.keys() - _OPTIONS:
        raise SettingError(f"emulate has no option {min(unknown)}. Choose from: {', '.join(sorted(_OPTIONS))}.")
    injections = [inject] if isinstance(inject, str) else list(inject)
    system = scenario(name, channels, seed, inject=injections)
    arguments = [name, f"--seed={seed}", "--header" if options.pop("header", True) else "--no-header"]
    options["channels"] = channels
    arguments += [f"--{key.replace('_', '-')}={value}" for key, value in options.items() if value is not None]
    arguments += [f"--inject={fault}" for fault in injections]
    arguments += [f"--fault={fault}:{every}" for fault, every in (faults or {}).items()]
    with tempfile.TemporaryDirectory(prefix="edgewise-") as folder:
        if sys.platform != "win32":  # A name that stays the same when the port is unplugged and comes back.
            arguments.append(f"--port={Path(folder, 'sensor')}")
        command = [sys.executable, "-P", "-m", "edgewise_host.tether", "edgewise_host", "emulate", *arguments]
        with (log := Path(folder, "log")).open("wb") as file:
            child = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=file)
        try:
            yield Sensor(_announced_port(child, log), system.channels, system.links)
        finally:
            child.kill()
            child.communicate()


def _announced_port(child: subprocess.Popen[bytes], log: Path) -> str:
    while not (announced := re.search("Sensor on (.*), waiting", log.read_text(errors="replace"))):
        if child.poll() is not None:
            message = "".join(log.read_text(errors="replace").splitlines()[-1:]).removeprefix("Error: ")
            raise (SettingError if child.returncode == 2 else EdgewiseError)(message or "The emulator stopped.")
        time.sleep(0.02)
    return announced[1]
